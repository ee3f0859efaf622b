//! Puts findings in order: by priority in a report's data, and by what they cost where a person reads them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::advice::known_sum;
use crate::model::{Dollars, Finding, Level, NanoUsd, Severity};

/// A finding that cost less than this share of the session's bill is minor.
const MINOR_SHARE: f64 = 0.01;

/// Findings with one code and subject, taken together.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Merged {
    /// The costliest of them.
    pub worst: Finding,
    pub count: usize,
    /// Of all of them.
    pub estimated_cost: Option<Dollars>,
    pub minor: bool,
}

/// The critical first, then the costliest, and the minor last.
pub fn merge<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Merged> {
    let mut groups = BTreeMap::<_, Vec<&Finding>>::new();
    for finding in findings {
        groups.entry((finding.code, &finding.subject)).or_default().push(finding);
    }
    let merge_group = |group: Vec<&Finding>| {
        let worst = group.iter().min_by_key(|finding| worth(finding, finding.minor, finding.estimated_cost))?;
        let cost = known_sum(group.iter().map(|finding| finding.estimated_cost.map(|cost| cost.0)));
        Some(Merged {
            worst: (*worst).clone(),
            count: group.len(),
            estimated_cost: cost.map(Dollars),
            minor: worst.minor,
        })
    };
    let mut merged: Vec<_> = groups.into_values().filter_map(merge_group).collect();
    merged.sort_by_key(|group| worth(&group.worst, group.minor, group.estimated_cost));
    merged
}

pub(super) fn rank(findings: &mut [Finding], bill: NanoUsd) {
    for finding in &mut *findings {
        finding.priority_score = priority(finding);
        finding.minor |= finding.estimated_cost.is_some_and(|Dollars(cost)| cost < bill.scaled(MINOR_SHARE));
    }
    findings.sort_by_key(|finding| {
        (Reverse((finding.priority_score, finding.estimated_savings_tokens.unwrap_or_default())), finding.code)
    });
}

fn worth(finding: &Finding, minor: bool, cost: Option<Dollars>) -> impl Ord + use<> {
    (
        minor,
        Reverse((
            finding.severity == Severity::Critical,
            cost,
            finding.priority_score,
            finding.estimated_savings_tokens,
        )),
    )
}

fn priority(finding: &Finding) -> u8 {
    let severity = match finding.severity {
        Severity::Info => 20.0,
        Severity::Warning => 50.0,
        Severity::Critical => 85.0,
    };
    let confidence = match finding.confidence {
        Level::Low => 0.5,
        Level::Medium => 0.75,
        Level::High => 1.0,
    };
    let risk = match finding.proposed_patch.risk {
        Level::Low => 0.0,
        Level::Medium => 4.0,
        Level::High => 10.0,
    };
    let tokens = finding.estimated_savings_tokens.unwrap_or_default().as_f64().max(1.0);
    let bonus = (4.0 * tokens.log10()).round().min(15.0);
    f64::clamp(severity * confidence + bonus - risk, 0.0, 100.0).round() as u8
}
