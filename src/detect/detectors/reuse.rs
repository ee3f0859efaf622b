//! How much of each prompt could have come from the cache, and did not. Both cache detectors start here.

use jiff::SignedDuration;

use crate::detect::{Facts, Step};
use crate::model::{CacheBreak, EstimatedTokens, NanoUsd, Tokens, Usage};

/// Above every provider's smallest cache entry, and above the rounding of those that cache in blocks.
pub const NOTICEABLE: Tokens = Tokens(5_000);

pub struct Reuse<'a> {
    /// Of `step`, among the session's steps.
    pub index: usize,
    pub step: &'a Step<'a>,
    pub usage: Usage,
    /// Tokens that the previous request had sent too.
    pub resent: Tokens,
    pub pause: SignedDuration,
    /// The most far-reaching change since the previous request.
    pub change: Option<CacheBreak>,
}

impl Reuse<'_> {
    pub fn missed(&self) -> Tokens {
        self.resent - self.usage.cache_read
    }

    pub fn surcharge(&self) -> Option<NanoUsd> {
        Some(self.step.paid?.surcharge(self.missed()))
    }

    pub fn route(&self) -> (&str, &str) {
        (&self.step.record.provider, &self.step.record.model)
    }
}

/// A compacted or rewound history is a new prompt, of which little was there to reuse.
pub fn reuses<'a>(facts: &'a Facts<'a>) -> Vec<Reuse<'a>> {
    let pairs = facts.sized().zip(facts.sized().skip(1));
    pairs
        .filter_map(|((previous, earlier, before), (index, step, usage))| {
            // Attempts that reported no usage lie between, and what they changed counts too.
            let since = &facts.steps[previous + 1..=index];
            let breaks = || since.iter().flat_map(Step::breaks).copied();
            if breaks().any(|change| matches!(change, CacheBreak::Compacted | CacheBreak::Rewound)) {
                return None;
            }
            let calls = since.iter().flat_map(|step| &step.record.calls);
            let new: EstimatedTokens = calls.map(|call| call.arguments + call.capped_to.unwrap_or(call.result)).sum();
            let resent = before.prompt().min(usage.prompt() - new.assumed().scaled(step.scale));
            let pause = step.record.at.duration_since(earlier.record.at);
            Some(Reuse {
                index,
                step,
                usage,
                resent,
                pause,
                change: breaks().find(|change| *change != CacheBreak::FirstStep),
            })
        })
        .collect()
}
