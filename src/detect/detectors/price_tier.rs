//! The prompt grew into a long-context tier, where every token of a request costs more.

use super::prelude::*;

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let dearer = inquiry.facts.records.iter().filter(|record| !record.failed()).filter_map(|record| {
        let usage = record.usage?;
        Some((usage.prompt(), record.rates?.cost(&usage) - record.base_rates?.cost(&usage)))
    });
    let dearer: Vec<_> = dearer.filter(|(_, surcharge)| surcharge.0 > 0).collect();
    let Some(smallest) = dearer.iter().map(|(prompt, _)| *prompt).min() else { return vec![] };
    let seen = Observation {
        code: Code::LongContextTier,
        subject: None,
        severity: Severity::Warning,
        confidence: Level::High,
        cause: format!("{} of {smallest} tokens or more paid the long-context rates.", count(dearer.len(), "request")),
        evidence: json!({ "requests": dearer.len(), "smallestPromptTokens": smallest }),
        tokens: None,
        cost: Some(dearer.iter().map(|(_, surcharge)| *surcharge).sum()),
    };
    let advice = Advice {
        recommendation: "Compact or start a new session before the prompt is this large.".into(),
        kind: PatchKind::Compaction,
        target: "active OpenCode session",
        summary: "Stay under the price tier".into(),
        change: "Run /compact. Enforce mode prunes ahead of a tier.".into(),
        risk: Level::Medium,
    };
    vec![seen.advise(advice).fixed_by(enforce_to_prune(inquiry.settings))]
}
