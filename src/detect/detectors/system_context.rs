//! The system text, which opens every request, is very long.

use super::prelude::*;
use crate::model::Share;

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let (facts, budget) = (inquiry.facts, inquiry.settings.thresholds.max_system_tokens);
    let newest = facts.prompts().next_back().map(|(_, prompt)| prompt);
    let Some(prompt) = newest.filter(|prompt| prompt.system().assumed() > budget) else { return vec![] };
    let size = prompt.system();
    let largest_part = prompt.shares.iter().filter_map(|(share, tokens)| match share {
        Share::Instructions(path) => Some((*tokens, path.as_str())),
        Share::SkillList => Some((*tokens, "the list of skills")),
        _ => None,
    });
    let detail = largest_part.max().map(|(tokens, name)| format!(" Of that, {tokens} are {name}."));
    let seen = Observation {
        code: Code::OversizedSystemContext,
        subject: None,
        severity: Severity::Warning,
        confidence: Level::Medium,
        cause: format!("The system text is {size} tokens, over the budget of {budget}.{}", detail.unwrap_or_default()),
        evidence: json!({ "systemTokensEstimate": size, "budget": budget }),
        tokens: Some(excess(size, budget)),
        cost: facts.carrying_cost(0..facts.steps.len(), |step| {
            step.record.prompt.as_ref().map(|prompt| excess(prompt.system(), budget)).unwrap_or_default()
        }),
    };
    vec![seen.advise(Advice {
        recommendation:
            "Keep in AGENTS.md only what every task needs, and move the rest to skills, which load on demand.".into(),
        kind: PatchKind::Prompt,
        target: "AGENTS.md and .opencode/skills/",
        summary: "Split the instructions into skills".into(),
        change: "Move each section that serves one kind of task to .opencode/skills/<name>/SKILL.md.".into(),
        risk: Level::Medium,
    })]
}
