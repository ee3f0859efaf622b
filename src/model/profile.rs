//! What is known of one model at one provider.

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Price, Rate, Rates, Tokens};

#[derive(Clone, Debug, PartialEq)]
pub struct ModelProfile {
    /// `None` when unknown, never zero.
    pub context_limit: Option<Tokens>,
    /// Only where the prompt alone has a lower limit than the context.
    pub input_limit: Option<Tokens>,
    pub output_limit: Option<Tokens>,
    pub price: Option<Price>,
    /// The family's usual rates as multiples of the input rate, to plan by when `price` is unknown or zero.
    pub usual_ratios: Rates,
    /// The default lifetime of a cache entry, where the provider states one. A request may ask for a longer one.
    pub cache_lifetime: Option<SignedDuration>,
    pub cache_lookup: CacheLookup,
    pub reasoning_binding: ReasoningBinding,
}

/// Where a provider that caches without markers can resume after an edit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum CacheLookup {
    #[default]
    LongestPrefix,
    /// Only where a recent request ended (GPT-5.6 and later).
    RequestEndings,
}

/// What an edit does to the reasoning that follows it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ReasoningBinding {
    #[default]
    Unbound,
    /// Any edit voids it (Claude 5.1 and later).
    Prefix,
    /// Inserting or changing content voids it; deleting whole items does not (GPT-6.2 and later).
    SurvivesDeletion,
}

impl ModelProfile {
    /// The largest prompt that the model takes.
    pub fn window(&self) -> Option<Tokens> {
        self.input_limit.into_iter().chain(self.context_limit).min()
    }
}

/// A model of which nothing is known.
impl Default for ModelProfile {
    fn default() -> Self {
        Self {
            context_limit: None,
            input_limit: None,
            output_limit: None,
            price: None,
            usual_ratios: Rates {
                input: Rate(1.0),
                output: Rate(5.0),
                cache_read: Rate(0.1),
                cache_write: Rate(1.0),
                cache_write_long: Rate(2.0),
            },
            cache_lifetime: None,
            cache_lookup: CacheLookup::default(),
            reasoning_binding: ReasoningBinding::default(),
        }
    }
}
