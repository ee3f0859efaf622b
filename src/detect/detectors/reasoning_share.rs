//! A response was mostly reasoning, and a lot of it.

use super::prelude::*;

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let thresholds = &inquiry.settings.thresholds;
    let mut heavy = Vec::new();
    for (_, step, usage) in inquiry.facts.metered() {
        let reasoning = step.reasoning();
        let share = reasoning.as_f64() / usage.output.as_f64();
        if reasoning >= thresholds.min_reasoning_tokens && share > thresholds.max_reasoning_ratio {
            let over = (reasoning.as_f64() - usage.output.as_f64() * thresholds.max_reasoning_ratio).round();
            heavy.push((Tokens(over as u64), step, usage, share));
        }
    }
    let Some(&(over, step, usage, share)) = heavy.iter().max_by_key(|(over, ..)| *over) else { return vec![] };
    let (reasoning, mark) = (step.reasoning(), if usage.reasoning.0 == 0 { "~" } else { "" });
    let seen = Observation {
        code: Code::HighReasoningShare,
        subject: None,
        severity: Severity::Info,
        confidence: Level::Medium,
        cause: format!(
            "{} went mostly to reasoning; the worst spent {mark}{reasoning} tokens on it, {}% of its output.",
            count(heavy.len(), "response"),
            percent(share)
        ),
        evidence: json!({
            "reasoningTokens": reasoning, "outputTokens": usage.output - reasoning, "reasoningPercent": percent(share),
        }),
        tokens: Some(EstimatedTokens(over.0)),
        cost: known_sum(heavy.iter().map(|(over, step, ..)| Some(step.paid?.output.of(*over)))),
    };
    vec![seen.advise(Advice {
        recommendation:
            "Use a lower reasoning effort for routine work, and keep the high one for hard problems.".into(),
        kind: PatchKind::Configuration,
        target: "OpenCode agent/model configuration",
        summary: "Lower the reasoning effort".into(),
        change: "Choose a lower variant of the model when a session starts: a switch midway loses the cache.".into(),
        risk: Level::Medium,
    })]
}
