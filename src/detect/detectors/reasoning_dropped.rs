//! The provider left out earlier reasoning, because what came before it had changed.

use super::prelude::*;
use crate::model::{Note, Preset};

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let steps = &inquiry.facts.steps;
    let drops = steps.iter().enumerate().flat_map(|(index, step)| {
        step.record.notes.iter().filter_map(move |note| match note {
            Note::ReasoningDropped(blocks @ 1..) => Some((index, *blocks)),
            _ => None,
        })
    });
    let drops: Vec<_> = drops.collect();
    // Each request names the same blocks again, so they are not added up.
    let (Some(&(first, _)), Some(blocks)) = (drops.first(), drops.iter().map(|(_, blocks)| *blocks).max()) else {
        return vec![];
    };
    let ours = steps[..=first]
        .iter()
        .flat_map(|step| &step.record.cuts)
        .any(|cut| cut.rewritten.0 > 0 || !cut.removed_calls.is_empty());
    let why = if ours { "a cut by spanknsave" } else { "a change to the earlier history, tools or system text" };
    let seen = Observation {
        code: Code::ReasoningDropped,
        subject: None,
        severity: Severity::Warning,
        confidence: Level::High,
        cause: format!("After {why}, the provider left out up to {}.", count(blocks as usize, "reasoning block")),
        evidence: json!({ "blocks": blocks, "requests": drops.len(), "afterOurCut": ours }),
        tokens: None,
        cost: None,
    };
    let recommendation = if ours {
        "If the agent loses its thread, use the light preset, which cuts only when the window is nearly full."
    } else {
        "Look for a plugin that rewrites messages, and leave tools and instructions alone during a task."
    };
    let advice = Advice {
        recommendation: recommendation.into(),
        kind: PatchKind::Configuration,
        target: if ours { "spank-n-save.json#compaction" } else { "opencode.json" },
        summary: if ours { "Prune less" } else { "Keep the history unchanged" }.into(),
        change: if ours { r#"{"compaction": {"preset": "light"}}"# } else { "Switch off plugins that edit messages." }
            .into(),
        risk: Level::Low,
    };
    let can_ease = ours && inquiry.settings.pruning.preset != Preset::Light;
    vec![seen.advise(advice).fixed_by(can_ease.then_some(SettingChange::Preset(Preset::Light)))]
}
