//! Other providers, sub-agents and forks. A sub-agent can have a provider of its own, so one launch covers every route.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::task::{LAST_WORDS, PROMPT, Task};
use super::{Tools, connect, steps_of};
use crate::support::model::{Reply, model};
use crate::support::opencode::{Line, OpenCode};

on_both_lines!(sub_agents_finish_a_pruned_task_on_every_route, a_fork_goes_on_with_the_pruned_history_of_its_origin);

/// Each provider and model, and the path that the upstream must get after `/PROVIDER/inference/`.
const ROUTES: [(&str, &str, &str); 6] = [
    ("opencode", "claude-sonnet-4-6", "anthropic/v1/messages"),
    ("opencode", "gpt-5.4", "openai/v1/responses"),
    ("opencode", "deepseek-v4-pro", "openai/v1/chat/completions"),
    ("opencode", "gemini-3.8-flash", "google/v1beta/models/gemini-3.8-flash:streamGenerateContent"),
    ("openrouter", "anthropic/claude-sonnet-4.6", "openai/v1/chat/completions"),
    ("custom", "house-model", "openai/v1/chat/completions"),
];

/// Enough to pass the trigger of [`settings`].
const CHECKS: usize = 12;

fn sub_agents_finish_a_pruned_task_on_every_route(opencode: OpenCode) {
    let task = Task::new(Tools::of(opencode.line), CHECKS);
    task.prepare(&opencode.project);
    let (tool, key) = if opencode.line == Line::One { ("task", "subagent_type") } else { ("subagent", "agent") };
    let delegate = |index| (tool, json!({key: format!("route-{index}"), "description": "Checks", "prompt": PROMPT}));
    let mut delegation = Some(Reply::calls((0..ROUTES.len()).map(delegate)));
    let mut tasks = HashMap::new();
    let mock = model(move |request| match request.header("x-opencode-parent-session-id") {
        Some(_) => tasks.entry(request.session().to_owned()).or_insert(task).reply(request),
        None => delegation.take().unwrap_or(Reply::text("They are done.")),
    });
    let mut config = json!({"model": "custom/house-model", "provider": {"custom": {
        "npm": "@ai-sdk/openai-compatible", "models": {"house-model": {}},
    }}});
    for (index, (provider, model, _)) in ROUTES.iter().enumerate() {
        config["agent"][format!("route-{index}")] =
            json!({"mode": "subagent", "description": "Runs checks", "model": format!("{provider}/{model}")});
    }
    let settings = settings(ROUTES.map(|(_, model, _)| model));
    let proxy = connect(&opencode, &mock, &ROUTES.map(|(provider, ..)| provider), settings, config);

    let parent = opencode.prompt("Delegate.", None);

    let records = proxy.records();
    for (provider, model, path) in ROUTES {
        let mut of_children = records.iter().filter(|record| record.parent.as_ref() == Some(&parent));
        let child = of_children.find(|record| record.provider == provider && record.model == model);
        let steps = steps_of(&mock, &child.unwrap_or_else(|| panic!("{provider}/{model} was not used")).session);
        assert!(steps[0].path.starts_with(&format!("/{provider}/inference/{path}")), "{}", steps[0].path);
        task.assert_pruned_and_recovered(&steps);
    }
    assert_eq!(steps_of(&mock, &parent)[1].text().matches(LAST_WORDS).count(), ROUTES.len());
    let usage = proxy.usage();
    assert_eq!((&usage[0]["key"], &usage[0]["requests"]), (&json!(parent), &json!(records.len())));
}

fn a_fork_goes_on_with_the_pruned_history_of_its_origin(opencode: OpenCode) {
    let task = Task::new(Tools::of(opencode.line), CHECKS);
    task.prepare(&opencode.project);
    let mut script = task;
    let mock = model(move |request| script.reply(request));
    let config = json!({"model": "google/gemini-3.8-flash"});
    let proxy = connect(&opencode, &mock, &["google"], settings(["gemini-3.8-flash"]), config);

    let origin = opencode.prompt(PROMPT, None);
    let fork = opencode.prompt_with("Once more?", &["--session", &origin, "--fork"]);

    let steps = steps_of(&mock, &origin);
    task.assert_pruned_and_recovered(&steps);
    assert_ne!(fork, origin);
    let (before, after) = (steps.last().unwrap().history(), steps_of(&mock, &fork)[0].history());
    assert!(after.starts_with(&before), "the fork cannot read its origin's cache");
    assert_eq!(proxy.usage().as_array().unwrap().len(), 2);
}

/// A preset and a window with which a short task is cut once.
fn settings<const N: usize>(models: [&str; N]) -> Value {
    let limits = models.map(|model| (model, json!({"contextLimit": 70_000, "outputLimit": 8_000})));
    json!({"mode": "enforce", "compaction": {"preset": "max"}, "models": Value::from_iter(limits)})
}
