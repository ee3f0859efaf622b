//! The tool definitions, which every request carries whether or not they are used, are very long.

use super::prelude::*;
use super::unused_tools::{TARGET, unused_families};
use crate::detect::{Step, tool_families};

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let (facts, budget) = (inquiry.facts, inquiry.settings.thresholds.max_tool_schema_tokens);
    let Some(newest) = facts.steps.last() else { return vec![] };
    let size: EstimatedTokens = newest.tools.iter().map(|(_, tokens)| *tokens).sum();
    if size.assumed() <= budget {
        return vec![];
    }
    let unclaimed_excess = |step: &Step| {
        let unclaimed = step.tools.iter().filter(|(name, _)| !inquiry.claimed_tools.contains(name.as_str()));
        excess(unclaimed.map(|(_, tokens)| *tokens).sum(), budget)
    };
    let unused = unused_families(facts);
    let names: Vec<_> = unused.iter().map(|(pattern, _)| pattern.as_str()).collect();
    let detail = if names.is_empty() { String::new() } else { format!(" Never called: {}.", names.join(", ")) };
    let seen = Observation {
        code: Code::ToolSchemaBloat,
        subject: None,
        severity: Severity::Warning,
        confidence: Level::Low,
        cause: format!("The tool definitions are {size} tokens, over the budget of {budget}.{detail}"),
        evidence: json!({ "toolSchemaTokensEstimate": size, "budget": budget }),
        tokens: Some(excess(size, budget)),
        cost: facts.carrying_cost(0..facts.steps.len(), unclaimed_excess),
    };
    let advice = Advice {
        recommendation: "Switch off the tools that this project does not need, or give them to one agent only.".into(),
        kind: PatchKind::Configuration,
        target: TARGET,
        summary: "Offer fewer tools".into(),
        change: format!(
            r#"{{"tools": {{{0}: false}}, "agent": {{"<agent>": {{"tools": {{{0}: true}}}}}}}}"#,
            json!(names.first().unwrap_or(&"<server>_*"))
        ),
        risk: Level::Low,
    };
    let tools = unused.iter().flat_map(|(_, family)| family.tools.iter().copied());
    let open: Vec<_> = tools.filter(|(name, _)| !inquiry.claimed_tools.contains(name.as_str())).cloned().collect();
    // Some clients' own tools are over the default budget, and there is little to do about those.
    let only_built_in = tool_families(newest.tools).iter().all(|family| {
        family.pattern.is_none() || family.tools.iter().all(|(name, _)| inquiry.claimed_tools.contains(name.as_str()))
    });
    let setting = (!open.is_empty()).then_some(SettingChange::DisableTools(open));
    vec![seen.advise(advice).fixed_by(setting).minor_if(only_built_in || unclaimed_excess(newest).0 == 0)]
}
