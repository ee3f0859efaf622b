//! The same call failed in the same way, again and again.

use super::prelude::*;

/// Trying once more is reasonable.
const FEWEST_ATTEMPTS: usize = 3;

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let loops =
        inquiry.repeats().filter(|(first, repeats)| first.record.failed && repeats.len() + 1 >= FEWEST_ATTEMPTS);
    loops
        .map(|(first, repeats)| {
            let (tool, attempts) = (&first.record.tool, repeats.len() + 1);
            let (size, cost) = inquiry.claim(&repeats, |call| call.size());
            let seen = Observation {
                code: Code::FailingCallLoop,
                subject: Some(tool.clone()),
                severity: Severity::Warning,
                confidence: Level::High,
                cause: format!("The same {tool} call failed {attempts} times with the same error."),
                evidence: json!({ "tool": tool, "attempts": attempts }),
                tokens: Some(size),
                cost,
            };
            seen.advise(Advice {
                recommendation: "Mend what the call needs, or tell the agent what to do instead.".into(),
                kind: PatchKind::Workflow,
                target: "agent tool-use policy",
                summary: "Stop after a repeated failure".into(),
                change: "Add to AGENTS.md: \"When a call fails twice in the same way, change the approach or ask.\""
                    .into(),
                risk: Level::Low,
            })
        })
        .collect()
}
