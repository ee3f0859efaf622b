//! What tokens cost.

use serde::{Deserialize, Serialize};

use super::{NanoUsd, Tokens, Usage};

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Rate(pub f64);

impl Rate {
    pub fn of(self, tokens: Tokens) -> NanoUsd {
        NanoUsd::from_dollars(tokens.as_f64() * self.0 / 1e6)
    }
}

/// The rates that apply to one request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rates {
    pub input: Rate,
    pub output: Rate,
    pub cache_read: Rate,
    /// Equals `input` where the provider charges nothing extra for a write.
    pub cache_write: Rate,
    pub cache_write_long: Rate,
}

impl Rates {
    pub fn cost(&self, usage: &Usage) -> NanoUsd {
        self.prompt_cost(usage) + self.output.of(usage.output)
    }

    pub fn prompt_cost(&self, usage: &Usage) -> NanoUsd {
        let long = usage.cache_write_long.min(usage.cache_write);
        self.input.of(usage.input)
            + self.cache_read.of(usage.cache_read)
            + self.cache_write.of(usage.cache_write - long)
            + self.cache_write_long.of(long)
    }
}

/// A model's rates, by size of prompt.
#[derive(Clone, Debug, PartialEq)]
pub struct Price {
    pub base: Rates,
    /// In rising order of `above`.
    pub tiers: Vec<Tier>,
}

/// Long-context rates. They apply to the whole of a request whose prompt is larger than `above`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tier {
    pub above: Tokens,
    pub rates: Rates,
}

impl Price {
    pub fn tier(&self, prompt: Tokens) -> Option<&Tier> {
        self.tiers.iter().rev().find(|tier| prompt > tier.above)
    }

    pub fn rates(&self, prompt: Tokens) -> Rates {
        self.tier(prompt).map_or(self.base, |tier| tier.rates)
    }

    pub fn cost(&self, usage: &Usage) -> NanoUsd {
        self.rates(usage.prompt()).cost(usage)
    }
}
