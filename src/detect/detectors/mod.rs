//! The detectors, a file each, and the bookkeeping that keeps two of them from pricing the same token.

mod answer_cut;
mod assistant_output;
mod cache_miss;
mod context_growth;
mod context_pressure;
mod duplicate_calls;
mod failing_loop;
mod not_caching;
mod price_tier;
mod reasoning_dropped;
mod reasoning_share;
mod rereads;
mod retries;
mod reuse;
mod system_context;
mod tool_output;
mod tool_schemas;
mod unused_tools;
mod user_prompt;

use std::collections::BTreeMap;

pub use cache_miss::cache_misses;

use super::advice::known_sum;
use super::{Call, Facts};
use crate::model::{EstimatedTokens, Finding, NanoUsd, Settings};

/// The more particular explanation of a token comes first, and claims it.
pub const ALL: [fn(&mut Inquiry) -> Vec<Finding>; 18] = [
    failing_loop::detect,
    rereads::detect,
    duplicate_calls::detect,
    tool_output::detect,
    user_prompt::detect,
    context_growth::detect,
    unused_tools::detect,
    tool_schemas::detect,
    system_context::detect,
    not_caching::detect,
    cache_miss::detect,
    price_tier::detect,
    context_pressure::detect,
    reasoning_share::detect,
    assistant_output::detect,
    answer_cut::detect,
    reasoning_dropped::detect,
    retries::detect,
];

pub struct Inquiry<'a> {
    facts: &'a Facts<'a>,
    settings: &'a Settings,
    /// For each call, whether a finding has priced it.
    claimed_calls: Vec<bool>,
    /// For each step, how much of what it added a finding has priced.
    claimed_additions: Vec<EstimatedTokens>,
    /// The names of the tools whose definitions a finding has priced.
    claimed_tools: foldhash::HashSet<&'a str>,
}

impl<'a> Inquiry<'a> {
    pub fn new(facts: &'a Facts<'a>, settings: &'a Settings) -> Self {
        Self {
            facts,
            settings,
            claimed_calls: vec![false; facts.calls.len()],
            claimed_additions: vec![EstimatedTokens::ZERO; facts.steps.len()],
            claimed_tools: Default::default(),
        }
    }

    /// The unclaimed among the newest calls, each with its index.
    fn open_calls(&self) -> impl Iterator<Item = (usize, &'a Call<'a>)> {
        let calls = &self.facts.calls;
        let older = calls.len().saturating_sub(self.settings.thresholds.max_tool_observations_per_session);
        calls.iter().enumerate().skip(older).filter(|(index, _)| !self.claimed_calls[*index])
    }

    /// The unclaimed repeats of each call that was repeated, in the order of those calls.
    fn repeats(&self) -> impl Iterator<Item = (&'a Call<'a>, Vec<usize>)> + use<'a> {
        let mut groups = BTreeMap::<usize, Vec<usize>>::new();
        for (index, call) in self.open_calls() {
            if let Some(original) = call.original {
                groups.entry(original).or_default().push(index);
            }
        }
        let calls = &self.facts.calls;
        groups.into_iter().map(move |(original, repeats)| (&calls[original], repeats))
    }

    /// Claims `part` of each of these calls, and gives its size and what carrying it has cost.
    fn claim(
        &mut self,
        calls: &[usize],
        part: impl Fn(&Call) -> EstimatedTokens,
    ) -> (EstimatedTokens, Option<NanoUsd>) {
        let (mut size, mut cost) = (EstimatedTokens::ZERO, None);
        for &index in calls {
            let call = &self.facts.calls[index];
            let tokens = part(call);
            self.claimed_calls[index] = true;
            self.claimed_additions[call.carried.start] += tokens;
            size += tokens;
            cost = known_sum([cost, self.facts.carrying_cost(call.carried.clone(), |_| tokens)]);
        }
        (size, cost)
    }
}

/// What every detector uses.
mod prelude {
    pub use serde_json::json;

    pub use super::Inquiry;
    pub use crate::detect::advice::{Advice, Observation, count, enforce_to_prune, known_sum, percent};
    pub use crate::model::{Code, EstimatedTokens, Finding, Level, Mode, PatchKind, SettingChange, Severity, Tokens};

    pub fn excess(size: EstimatedTokens, budget: Tokens) -> EstimatedTokens {
        size - EstimatedTokens(budget.0)
    }
}
