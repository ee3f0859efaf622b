//! A response was very long, its reasoning aside.

use super::prelude::*;

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let settings = inquiry.settings;
    let budget = settings.thresholds.max_assistant_output_tokens;
    let outputs = inquiry.facts.metered().map(|(_, step, usage)| (step, usage.output - step.reasoning()));
    let long: Vec<_> = outputs.filter(|(_, output)| *output > budget).collect();
    let Some(longest) = long.iter().map(|(_, output)| *output).max() else { return vec![] };
    let seen = Observation {
        code: Code::ExcessiveAssistantOutput,
        subject: None,
        severity: Severity::Warning,
        confidence: Level::High,
        cause: format!("{} ran over {budget} output tokens; the longest had {longest}.", count(long.len(), "response")),
        evidence: json!({ "outputTokens": longest, "budget": budget }),
        tokens: Some(EstimatedTokens((longest - budget).0)),
        cost: known_sum(long.iter().map(|(step, output)| Some(step.paid?.output.of(*output - budget)))),
    };
    let advice = Advice {
        recommendation: "Ask for edits in place of whole files, and for shorter answers.".into(),
        kind: PatchKind::Configuration,
        target: ".opencode/spank-n-save.json#maxOutputTokens",
        summary: "Cap the length of a response".into(),
        change: format!(r#"{{"maxOutputTokens": {}}}, in enforce mode. A cap can end a tool call midway."#, budget.0),
        risk: Level::Medium,
    };
    vec![
        seen.advise(advice)
            .auto_applicable_if(settings.mode == Mode::Enforce && settings.caps.max_output_tokens.is_some()),
    ]
}
