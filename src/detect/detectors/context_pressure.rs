//! The context is near the model's limit.

use super::prelude::*;

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let thresholds = &inquiry.settings.thresholds;
    let Some((_, step, usage)) = inquiry.facts.sized().next_back() else { return vec![] };
    let Some(limit) = step.record.context_limit.filter(|limit| limit.0 > 0) else { return vec![] };
    let (size, fill) = (usage.total(), usage.total().as_f64() / limit.as_f64());
    let (severity, freed) = match fill {
        _ if fill >= thresholds.critical_context_ratio => (Severity::Critical, 0.45),
        _ if fill >= thresholds.warning_context_ratio => (Severity::Warning, 0.3),
        _ => return vec![],
    };
    let seen = Observation {
        code: Code::ContextPressure,
        subject: None,
        severity,
        confidence: Level::High,
        cause: format!("The context holds {size} tokens, {}% of the model's {limit}.", percent(fill)),
        evidence: json!({ "latestContextTokens": size, "contextLimit": limit, "contextPercent": percent(fill) }),
        tokens: Some(EstimatedTokens(size.0).scaled(freed)),
        // A risk to the next requests, not a waste in the past ones.
        cost: None,
    };
    let advice = Advice {
        recommendation: "Compact at the end of this task, or start a new session for the next one.".into(),
        kind: PatchKind::Compaction,
        target: "active OpenCode session",
        summary: "Compact the session".into(),
        change: "Run /compact once the current task is done. Enforce mode prunes old tool traffic instead.".into(),
        risk: Level::Medium,
    };
    vec![seen.advise(advice).fixed_by(enforce_to_prune(inquiry.settings))]
}
