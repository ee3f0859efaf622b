//! A message of the user's is very long.

use std::cmp::Reverse;

use super::prelude::*;

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let (facts, budget) = (inquiry.facts, inquiry.settings.thresholds.max_prompt_tokens);
    let longest = facts.prompts().map(|(index, prompt)| (prompt.user_prompt, Reverse(index))).max();
    let Some((size, Reverse(first))) = longest.filter(|(size, _)| size.assumed() > budget) else { return vec![] };
    let over = excess(size, budget);
    inquiry.claimed_additions[first] += over;
    let seen = Observation {
        code: Code::OversizedUserPrompt,
        subject: None,
        severity: Severity::Warning,
        confidence: Level::Medium,
        cause: format!(
            "One message of yours was {size} tokens, over the budget of {budget}. Every later request repeats it."
        ),
        evidence: json!({ "promptTokensEstimate": size, "budget": budget }),
        tokens: Some(over),
        cost: facts.carrying_cost(facts.stay_from(first), |_| over),
    };
    vec![seen.advise(Advice {
        recommendation:
            "Put long logs and documents in a file that the agent can search, and standing rules in a skill.".into(),
        kind: PatchKind::Prompt,
        target: ".opencode/skills/<domain>/SKILL.md",
        summary: "Move standing text out of the message".into(),
        change: "Save text that you paste often as a skill, and name files instead of pasting them.".into(),
        risk: Level::Low,
    })]
}
