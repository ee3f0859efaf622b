//! An MCP server or plugin whose tools are paid for on every request and never called.

use foldhash::HashSet;

use super::prelude::*;
use crate::detect::{Facts, Step, ToolFamily, tool_families};

pub const TARGET: &str = "opencode.json";

/// A session must have had the chance to call them.
const FEWEST_STEPS: usize = 3;
const SMALLEST: EstimatedTokens = EstimatedTokens(500);

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let facts = inquiry.facts;
    let mut findings = Vec::new();
    for (pattern, family) in unused_families(facts) {
        let members: HashSet<_> = family.tools.iter().map(|(name, _)| name.as_str()).collect();
        let share = |step: &Step| -> EstimatedTokens {
            step.tools.iter().filter(|(name, _)| members.contains(name.as_str())).map(|(_, tokens)| *tokens).sum()
        };
        let (requests, size) = (facts.steps.iter().filter(|step| share(step).0 > 0).count(), family.tokens());
        if requests < FEWEST_STEPS || size < SMALLEST {
            continue;
        }
        inquiry.claimed_tools.extend(&members);
        let seen = Observation {
            code: Code::UnusedTools,
            subject: Some(pattern.clone()),
            severity: Severity::Warning,
            confidence: Level::High,
            cause: format!(
                "{pattern} ({}) added {size} tokens to each of {requests} requests and was never called.",
                count(family.tools.len(), "tool")
            ),
            evidence: json!({
                "family": pattern, "tools": family.tools.len(), "tokensPerRequest": size, "requests": requests,
            }),
            tokens: Some(size),
            cost: facts.carrying_cost(0..facts.steps.len(), share),
        };
        let advice = Advice {
            recommendation: "Switch it off in OpenCode's config until you need it.".into(),
            kind: PatchKind::Configuration,
            target: TARGET,
            summary: format!("Switch off {pattern}"),
            change: r#"Set "enabled": false in the server's entry under "mcp"."#.into(),
            risk: Level::Low,
        };
        let tools = family.tools.into_iter().cloned().collect();
        findings.push(seen.advise(advice).fixed_by(Some(SettingChange::DisableTools(tools))));
    }
    findings
}

/// Largest first. A sub-agent has a narrow task, so what it leaves unused says nothing about the project.
pub fn unused_families<'a>(facts: &Facts<'a>) -> Vec<(String, ToolFamily<'a>)> {
    let Some(newest) = facts.steps.last().filter(|step| step.record.parent.is_none()) else { return vec![] };
    let mut unused: Vec<_> = tool_families(newest.tools)
        .into_iter()
        .filter(|family| !family.tools.iter().any(|(name, _)| facts.called.contains(name.as_str())))
        .filter_map(|family| Some((family.pattern.clone()?, family)))
        .collect();
    unused.sort_by_key(|(_, family)| std::cmp::Reverse(family.tokens()));
    unused
}
