//! The agent had to fetch back what our pruning removed.

use super::prelude::*;
use crate::model::{Preset, Totals};

/// An occasional look into the archive is what it is for.
const FEWEST_CALLS: usize = 3;
const SMALLEST: EstimatedTokens = EstimatedTokens(2_000);

/// While fetching back costs less than this share of what cuts saved, a gentler preset would be the dearer one.
const TOLERABLE_SHARE: f64 = 0.5;

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let facts = inquiry.facts;
    let calls: Vec<_> =
        inquiry.open_calls().filter(|(_, call)| call.record.fetched_back).map(|(index, _)| index).collect();
    // Claimed even below the floor: the agent is not to be blamed for these.
    let (size, cost) = inquiry.claim(&calls, |call| call.size());
    if calls.len() < FEWEST_CALLS || size < SMALLEST {
        return vec![];
    }
    let saved = Totals::of(facts.records.iter().copied()).saved;
    let tolerable = cost.is_some_and(|cost| cost < (saved.pruning + saved.caps).scaled(TOLERABLE_SHARE));
    let seen = Observation {
        code: Code::PruningRereads,
        subject: None,
        severity: if tolerable { Severity::Info } else { Severity::Warning },
        confidence: Level::Medium,
        cause: format!("{} fetched back {size} tokens that spanknsave had removed.", count(calls.len(), "call")),
        evidence: json!({ "calls": calls.len(), "tokensEstimate": size }),
        tokens: Some(size),
        cost,
    };
    let advice = Advice {
        recommendation: "Name the files that the agent keeps needing in compaction.protectedPaths, or prune less."
            .into(),
        kind: PatchKind::Configuration,
        target: "spank-n-save.json#compaction",
        summary: "Prune less".into(),
        change: r#"{"compaction": {"preset": "light"}}"#.into(),
        risk: Level::Low,
    };
    let can_ease = !tolerable && inquiry.settings.pruning.preset != Preset::Light;
    vec![seen.advise(advice).minor_if(tolerable).fixed_by(can_ease.then_some(SettingChange::Preset(Preset::Light)))]
}
