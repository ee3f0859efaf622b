//! Caps and pruning, through the real binary to a strict provider.
//!
//! An [`Agent`] checks the standing promises at every step, so each test asserts only what is particular to it.

mod bills;
mod caps;
mod care;
mod generated;
mod healing;
mod histories;
mod ladder;
mod modes;
mod own_calls;
mod reasoning;

use serde_json::{Value, json};

use crate::support::opencode::Line;
use crate::support::{Agent, Host, Setup};

const LINES: [Line; 2] = [Line::One, Line::Two];

/// Cuts at 12,000 tokens, which is after some 16 ordinary steps, and keeps about the newest four.
fn eager(host: Host) -> Setup {
    Agent::on(host).settings(json!({"compaction": eagerly()}))
}

fn eagerly() -> Value {
    json!({"preset": "custom", "custom": {"triggerPercent": 6, "targetPercent": 3, "recentToolTokens": 3_000}})
}

/// A line that only the result of the ordinary step with this number has, unless that step is a read.
fn output_of(step: usize) -> String {
    format!("compute(\"step{step}\", 7)")
}
