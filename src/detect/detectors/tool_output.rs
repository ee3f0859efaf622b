//! A tool's result was very long, and went to the provider whole.

use std::cmp::Reverse;

use super::prelude::*;
use crate::model::{CallRecord, ToolKind};

const MOST_FINDINGS: usize = 3;

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let budget = inquiry.settings.caps.max_tool_output_tokens;
    let is_oversized = |call: &CallRecord| call.capped_to.is_none() && call.result.assumed() > budget;
    let mut calls: Vec<_> = inquiry.open_calls().filter(|(_, call)| is_oversized(call.record)).collect();
    calls.sort_by_key(|(_, call)| Reverse(call.record.result));
    calls.into_iter().take(MOST_FINDINGS).map(|(index, call)| finding(inquiry, index, call.record)).collect()
}

fn finding(inquiry: &mut Inquiry, index: usize, call: &CallRecord) -> Finding {
    let (settings, CallRecord { tool, result, kind, .. }) = (inquiry.settings, call);
    let budget = settings.caps.max_tool_output_tokens;
    let (over, cost) = inquiry.claim(&[index], |call| excess(call.record.result, budget));
    let requests = count(inquiry.facts.calls[index].carried.len(), "request");
    let seen = Observation {
        code: Code::OversizedToolOutput,
        subject: Some(tool.clone()),
        severity: Severity::Warning,
        confidence: Level::High,
        cause: format!(
            "One {tool} result was {result} tokens, over the budget of {budget}, and {requests} carried it."
        ),
        evidence: json!({ "tool": tool, "outputTokensEstimate": result, "budget": budget, "alreadyTruncated": false }),
        tokens: Some(over),
        cost,
    };
    let (capped, enforcing) = (settings.caps.applies_to(tool, *kind), settings.mode == Mode::Enforce);
    let habit = match kind {
        ToolKind::Read => "Ask the agent to search first and read line ranges.",
        ToolKind::Shell => "Ask the agent to use quiet flags, or to filter long output.",
        ToolKind::SubAgent => "Ask sub-agents for a shorter report.",
        ToolKind::Skill => "Shorten the skill, and move its reference material to files that it names.",
        _ => "Ask the agent for narrower queries, or for a page at a time.",
    };
    let cap = if capped && !enforcing { " Enforce mode cuts such results and archives the rest." } else { "" };
    let advice = Advice {
        recommendation: format!("{habit}{cap}"),
        kind: PatchKind::Tooling,
        target: ".opencode/spank-n-save.json#maxToolOutputTokens",
        summary: format!("Bound the results of {tool}"),
        change: if capped {
            format!("In enforce mode, results of {tool} are cut to {budget} tokens.")
        } else {
            format!(
                "The cap spares {tool}. It would apply if enforcementToolAllowlist named it and the denylist did not."
            )
        },
        risk: Level::Low,
    };
    let setting = (capped && !enforcing).then_some(SettingChange::Enforce);
    seen.advise(advice).auto_applicable_if(capped && enforcing).fixed_by(setting)
}
