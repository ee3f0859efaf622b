//! OpenCode's own compaction, once pruning has let its stored history grow far past the window.

use std::fs;

use serde_json::json;
use spanknsave::model::RequestKind;

use super::{Tools, connect, steps_of};
use crate::support::model::{Reply, model};
use crate::support::opencode::{Line, OpenCode};

on_both_lines!(a_history_three_times_the_window_is_compacted_in_one_request_that_fits);

const WINDOW: usize = 60_000;
const STEPS: usize = 45;

/// OpenCode 1 keeps 2,000 characters of each result in its request, so it takes many small ones to overfill that.
const CALLS_IN_A_STEP: usize = 4;
const RESULT_BYTES: usize = 4 * 3 * WINDOW / (STEPS * CALLS_IN_A_STEP);

const PROMPT: &str = "Read the logs, and never touch the lockfile.";
const SUMMARY: &str = "The logs were all read.";

fn a_history_three_times_the_window_is_compacted_in_one_request_that_fits(opencode: OpenCode) {
    for log in 0..STEPS * CALLS_IN_A_STEP {
        let line = format!("log {log:03} has nothing out of the ordinary to say today\n");
        fs::write(opencode.project.join(format!("{log}.log")), line.repeat(RESULT_BYTES / line.len() + 1)).unwrap();
    }
    let tools = Tools::of(opencode.line);
    // OpenCode goes by reported usage, so a long answer that ends just past its threshold makes it compact.
    let past_threshold = if opencode.line == Line::One { 53_000 } else { 45_000 };
    let mut steps = 0..STEPS;
    let mock = model(move |request| {
        if request.is_compaction() {
            return Reply::text(format!("## Objective\n- {SUMMARY}"));
        }
        let Some(step) = steps.next() else { return Reply::text("Done.") };
        let reads = (0..CALLS_IN_A_STEP).map(|call| tools.read(&format!("{}.log", step * CALLS_IN_A_STEP + call)));
        let extra_output = if steps.is_empty() { past_threshold - request.tokens() } else { 0 };
        Reply { extra_output, ..Reply::calls(reads) }
    });
    let settings = json!({"mode": "enforce", "compaction": {"preset": "max"}, "models": {"claude-sonnet-4-6": {"contextLimit": WINDOW, "outputLimit": 8_000}}});
    let config = json!({"model": "anthropic/claude-sonnet-4-6", "provider": {"anthropic": {"models": {
        "claude-sonnet-4-6": {"limit": {"context": WINDOW, "output": 8_000}},
    }}}});
    let proxy = connect(&opencode, &mock, &["anthropic"], settings, config);

    let session = opencode.prompt(PROMPT, None);

    let requests = mock.requests();
    let sizes = Vec::from_iter(requests.iter().map(|request| request.tokens()));
    assert!(sizes.iter().all(|&size| size < WINDOW), "{sizes:?}");
    let compactions = Vec::from_iter(requests.iter().filter(|request| request.is_compaction()));
    assert_eq!(compactions.len(), 1, "{sizes:?}");
    assert!(compactions[0].text().contains(PROMPT) && compactions[0].text().contains("[spanknsave"));
    let steps = steps_of(&mock, &session);
    assert_eq!(steps.iter().position(|step| step.text().contains(SUMMARY)), Some(STEPS), "{sizes:?}");
    assert_eq!(proxy.records().iter().filter(|record| record.kind == RequestKind::Compaction).count(), 1);
}
