//! What each stretch of one prompt cost.

use std::ops::Range;

use crate::model::{NanoUsd, Rate, Rates, RequestRecord, Tokens, Usage};

/// A cache holds the opening of a prompt, so its first tokens were read and the rest were sent afresh.
#[derive(Clone, Copy, Debug)]
pub struct Paid {
    pub cached: Tokens,
    pub read: Rate,
    /// Uncached input and cache writes, blended as this request had them.
    pub fresh: Rate,
    pub output: Rate,
}

impl Paid {
    pub fn at(rates: &Rates, usage: &Usage) -> Self {
        let uncached = Usage { cache_read: Tokens::ZERO, ..*usage };
        let fresh = match uncached.prompt() {
            Tokens::ZERO => rates.input,
            tokens => Rate(rates.prompt_cost(&uncached).dollars() * 1e6 / tokens.as_f64()),
        };
        Self { cached: usage.cache_read, read: rates.cache_read, fresh, output: rates.output }
    }

    /// Without a long-context surcharge, which is a finding of its own.
    pub fn at_base_rates(record: &RequestRecord) -> Option<Self> {
        Some(Self::at(&record.base_rates.or(record.rates)?, &record.usage?))
    }

    /// For the tokens at these places in the prompt.
    pub fn for_stretch(&self, stretch: Range<Tokens>) -> NanoUsd {
        let boundary = self.cached.max(stretch.start).min(stretch.end);
        self.read.of(boundary - stretch.start) + self.fresh.of(stretch.end - boundary)
    }

    /// What these tokens cost more for not being read from the cache.
    pub fn surcharge(&self, tokens: Tokens) -> NanoUsd {
        (self.fresh.of(tokens) - self.read.of(tokens)).max(NanoUsd::ZERO)
    }
}
