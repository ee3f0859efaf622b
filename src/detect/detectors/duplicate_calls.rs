//! A call returned just what an earlier one had, while that was still in the prompt.

use super::prelude::*;

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let threshold = inquiry.settings.thresholds.duplicate_tool_call_threshold;
    let (mut groups, mut tools, mut repeats) = (0, Vec::new(), Vec::new());
    for (original, copies) in inquiry.repeats().filter(|(_, copies)| copies.len() + 1 >= threshold) {
        groups += 1;
        repeats.extend(copies);
        if !tools.contains(&original.record.tool.as_str()) {
            tools.push(&original.record.tool);
        }
    }
    if repeats.is_empty() {
        return vec![];
    }
    let (size, cost) = inquiry.claim(&repeats, |call| call.result_sent());
    let seen = Observation {
        code: Code::DuplicateToolCalls,
        subject: None,
        severity: Severity::Warning,
        confidence: Level::High,
        cause: format!(
            "{} ({}) returned {size} tokens that were already in the prompt.",
            count(repeats.len(), "repeated call"),
            tools.join(", ")
        ),
        evidence: json!({ "duplicateGroups": groups, "repeatedTools": tools, "threshold": threshold }),
        tokens: Some(size),
        cost,
    };
    vec![seen.advise(Advice {
        recommendation: "Ask the agent to use a result that it has unless something has changed since.".into(),
        kind: PatchKind::Workflow,
        target: "agent tool-use policy",
        summary: "Reuse earlier results".into(),
        change: "Add to AGENTS.md: \"Do not repeat a read or a search unless the files have changed.\"".into(),
        risk: Level::Medium,
    })]
}
