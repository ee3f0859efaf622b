//! Finds waste in a session's records, prices it, and proposes the smallest fix. No IO.

mod advice;
mod detectors;
mod facts;
mod families;
mod paid;
mod rank;

pub use advice::{count, known_sum, percent};
pub use detectors::cache_misses;
pub use facts::{Call, Facts, Step};
pub use families::{ToolFamily, tool_families};
pub use paid::Paid;
pub use rank::{Merged, merge};

use crate::model::{Finding, Settings, Totals};

/// A session's findings, highest priority first.
pub fn findings(facts: &Facts, settings: &Settings) -> Vec<Finding> {
    let mut inquiry = detectors::Inquiry::new(facts, settings);
    let mut findings: Vec<_> = detectors::ALL.iter().flat_map(|detect| detect(&mut inquiry)).collect();
    rank::rank(&mut findings, Totals::of(facts.records.iter().copied()).cost);
    findings
}
