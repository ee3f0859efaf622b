//! What we saved, by lever.

use serde::{Deserialize, Serialize};

use super::NanoUsd;

/// An estimated saving, by lever. Each is net of what the lever cost, so any may be negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Saving {
    /// Oversized tool results cut before their first send.
    pub caps: NanoUsd,
    /// Old traffic removed, less cache rewrites and fetching it back.
    pub pruning: NanoUsd,
    /// Caches that did not expire, less the refreshes.
    pub refreshes: NanoUsd,
    /// OpenCode's compaction requests that were not needed, less our summaries.
    pub compactions: NanoUsd,
}

impl Saving {
    pub fn total(&self) -> NanoUsd {
        self.caps + self.pruning + self.refreshes + self.compactions
    }
}

impl std::ops::AddAssign for Saving {
    fn add_assign(&mut self, other: Self) {
        self.caps += other.caps;
        self.pruning += other.pruning;
        self.refreshes += other.refreshes;
        self.compactions += other.compactions;
    }
}
