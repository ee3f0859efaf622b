//! Requests failed and were sent again.

use super::prelude::*;
use crate::model::NanoUsd;

const FEWEST: usize = 2;

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let records = &inquiry.facts.records;
    let retries = records.iter().filter(|record| record.retry).count();
    if retries < FEWEST {
        return vec![];
    }
    let billed = known_sum(records.iter().filter(|record| record.failed()).map(|record| record.cost));
    let seen = Observation {
        code: Code::RetryWaste,
        subject: None,
        severity: Severity::Warning,
        confidence: Level::Medium,
        cause: format!("{retries} requests were sent again after a failure."),
        evidence: json!({ "retries": retries }),
        tokens: None,
        cost: billed.filter(|cost| *cost > NanoUsd::ZERO),
    };
    vec![
        seen.advise(Advice {
            recommendation:
                "Check the provider's status and your rate limits. A stream that breaks midway is still billed.".into(),
            kind: PatchKind::Workflow,
            target: "agent retry policy",
            summary: "Find the cause of the failures".into(),
            change:
                "Run fewer sessions at once if the errors are rate limits; otherwise try another route to the model."
                    .into(),
            risk: Level::Low,
        }),
    ]
}
