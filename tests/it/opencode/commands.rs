//! Our commands and our refusal at a budget, as the real OpenCode sends and shows them.

use std::fs;

use serde_json::json;

use super::connect;
use crate::support::acp::Editor;
use crate::support::model::{Reply, model};
use crate::support::opencode::{OpenCode, finish};

on_both_lines!(commands_are_answered_in_every_dialect_and_kept_from_the_model_and_a_budget_stops_it);

/// One for each dialect. The session goes on with the last.
const MODELS: [(&str, &str); 5] = [
    ("openai", "gpt-5.4"),
    ("deepseek", "deepseek-v4-pro"),
    ("google", "gemini-3.8-flash"),
    ("amazon-bedrock", "anthropic.claude-sonnet-4-6"),
    ("anthropic", "claude-sonnet-4-6"),
];

fn commands_are_answered_in_every_dialect_and_kept_from_the_model_and_a_budget_stops_it(opencode: OpenCode) {
    let mock = model(|request| match request.last_message() {
        _ if request.is_compaction() => Reply::text("## Objective\n- Greetings."),
        last if last.contains("Fill the window") && !last.contains("checkpoint") => {
            Reply { extra_output: 990_000, ..Reply::text("Filled.") }
        }
        _ => Reply::text("Hello."),
    });
    let mut config = opencode.home.json(&["commands"]);
    config["model"] = json!("anthropic/claude-sonnet-4-6");
    for (provider, model) in MODELS {
        let template = config["command"]["spanknsave"]["template"].clone();
        config["command"][provider] = json!({"template": template, "model": format!("{provider}/{model}")});
    }
    let settings = json!({"mode": "enforce", "models": {"claude-sonnet-4-6": {"cost": {"input": 3, "output": 1000}}}});
    let proxy = connect(&opencode, &mock, &MODELS.map(|(provider, _)| provider), settings, config);

    let mut editor = Editor::start(&mut opencode.command(&["acp"]), &opencode);
    for (provider, _) in MODELS {
        let reply = editor.command(&opencode, &format!("/{provider} help"));
        assert!(reply.contains("in enforce mode"), "{provider}: {reply}");
    }
    assert!(mock.requests().is_empty());
    assert_eq!(editor.prompt("Good morning"), "Hello.");
    assert!(editor.command(&opencode, "/spanknsave report").contains("measured"));
    assert!(editor.command(&opencode, "/better-compact").contains("next step"));
    editor.prompt("Fill the window");
    editor.command(&opencode, "/spanknsave context");
    editor.prompt("Good night");
    let session = editor.session.clone();
    editor.close();

    let secret = fs::read_to_string(opencode.home.path().join(".local/state/spanknsave/command-key")).unwrap();
    let requests = mock.requests();
    assert!(requests.iter().any(|request| request.is_compaction() && request.text().contains("Good morning")));
    for request in &requests {
        for ours in [secret.as_str(), "spanknsave key", "answered this itself"] {
            assert!(!request.text().contains(ours), "{:?}", request.history());
        }
    }

    // These digits are among those on which OpenCode 1 retries.
    opencode.home.stdout(&["config", "set", "budgets.sessionDollars", "500"]);
    let refused = finish(&mut opencode.private(&["run", "--session", &session, "More"]));
    let log = proxy.log();
    let refusals = Vec::from_iter(log.lines().filter_map(|line| line.split_once("spanknsave sent nothing")));
    let shown = String::from_utf8_lossy(&[refused.stdout, refused.stderr].concat()).into_owned();
    assert!(matches!(refusals[..], [(_, message)] if shown.contains(message)), "{shown}\n{log}");
    assert_eq!(mock.requests().len(), requests.len());
}
