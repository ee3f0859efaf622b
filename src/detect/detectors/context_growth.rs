//! One step added a great deal to the prompt.

use std::ops::Range;

use super::prelude::*;
use crate::detect::Step;
use crate::model::CacheBreak;

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let (facts, budget) = (inquiry.facts, inquiry.settings.thresholds.max_context_growth_tokens_per_turn);
    let mut jumps = Vec::new();
    for ((previous, earlier, before), (index, step, after)) in facts.sized().zip(facts.sized().skip(1)) {
        let over = EstimatedTokens((after.prompt() - before.prompt() - budget).0);
        if over.0 > 0 && are_comparable(earlier, step) {
            let claimed: EstimatedTokens = inquiry.claimed_additions[previous + 1..=index].iter().copied().sum();
            let unexplained = over.scaled(1.0 / step.scale) - claimed;
            jumps.push((over, before.prompt(), after.prompt(), unexplained, index));
        }
    }
    let Some(&(over, before, after, ..)) = jumps.iter().max() else { return vec![] };
    let growth = after - before;
    let costs =
        jumps.iter().map(|&(.., unexplained, index)| facts.carrying_cost(stay(inquiry, index), |_| unexplained));
    let seen = Observation {
        code: Code::RapidContextGrowth,
        subject: None,
        severity: Severity::Warning,
        confidence: Level::Medium,
        cause: format!(
            "{} added more than {budget} tokens to the prompt; the largest jump was {growth}.",
            count(jumps.len(), "step")
        ),
        evidence: json!({
            "previousInputTokens": before, "latestInputTokens": after, "growthTokens": growth, "budget": budget,
        }),
        tokens: Some(over),
        cost: known_sum(costs),
    };
    let advice = Advice {
        recommendation:
            "Have a sub-agent do wide reading and return a summary. `spanknsave context` names the largest calls."
                .into(),
        kind: PatchKind::Workflow,
        target: "prompt and tool-result pipeline",
        summary: "Bound what one step adds".into(),
        change:
            "In AGENTS.md, ask for a search before a read, for line ranges, and for a sub-agent to survey many files."
                .into(),
        risk: Level::Medium,
    };
    vec![seen.advise(advice).minor_if(jumps.iter().all(|&(.., unexplained, _)| unexplained.0 == 0))]
}

/// Another model counts differently, and a plan that ends brings back what was there all along.
fn are_comparable(earlier: &Step, later: &Step) -> bool {
    let left_out = |step: &Step| step.record.prompt.as_ref().map(|prompt| prompt.left_out);
    let plan_ended = later.has(CacheBreak::OurEdit) && left_out(later) < left_out(earlier);
    earlier.record.model == later.record.model && !plan_ended
}

/// What a step added is mostly its calls, so it stays as long as they do.
fn stay(inquiry: &Inquiry, step: usize) -> Range<usize> {
    let calls = inquiry.facts.calls.iter().filter(|call| call.carried.start == step);
    calls.max_by_key(|call| call.size()).map_or_else(|| inquiry.facts.stay_from(step), |call| call.carried.clone())
}
