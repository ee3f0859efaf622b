//! `run` and `setup` with the real OpenCode of both release lines. Each launch takes seconds, so each test is a story.
#![cfg(target_os = "linux")]

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::Proxy;
use crate::support::acp::Editor;
use crate::support::opencode::{Line, OpenCode, ScriptedProvider, finish, offline, stdout_of};

const SONNET: &str = "anthropic/claude-sonnet-4-6";

#[test]
fn opencode_1_runs_through_a_private_proxy() {
    offline(Line::One, runs_through_a_private_proxy);
}

#[test]
fn opencode_2_runs_through_a_private_proxy() {
    offline(Line::Two, runs_through_a_private_proxy);
}

#[test]
fn opencode_1_is_set_up_and_restored() {
    offline(Line::One, is_set_up_and_restored);
}

#[test]
fn opencode_2_is_set_up_and_restored() {
    offline(Line::Two, is_set_up_and_restored);
}

fn runs_through_a_private_proxy(opencode: OpenCode) {
    let (usual, own) = (ScriptedProvider::start(&json!([])), ScriptedProvider::start(&json!([])));
    let anthropic = json!({ "options": { "baseURL": usual.url, "apiKey": "dummy-key" } });
    let model = json!({ "provider": { "api": own.url } });
    let split = json!({ "npm": "@ai-sdk/openai-compatible", "api": usual.url, "models": { "a": {}, "b": model } });
    let config =
        json!({ "$schema": "https://opencode.ai/config.json", "provider": { "anthropic": anthropic, "split": split } });
    let file = opencode.configure(&config);
    keep_free_models_local(&opencode, &own);
    let through = |args: &[&str]| opencode.spanknsave(&[&["run", "--", "opencode"], args].concat());
    let listing: &[&[&str]] = match opencode.line {
        Line::One => &[&["models"]],
        Line::Two => &[&["models"], &["api", "GET", "/api/model/default"]],
    };
    let models =
        |command: &dyn Fn(&[&str]) -> Command| Vec::from_iter(listing.iter().map(|args| ids(&mut command(args))));
    assert_eq!(models(&through), models(&|args| opencode.private(args)));
    if opencode.line == Line::Two {
        stdout_of(finish(&mut opencode.command(&["service", "start"])));
    }

    // OpenCode 1 is left to choose: naming its free models in the config must not make them the default.
    let first: &[&str] = if opencode.line == Line::One { &["run", "hi"] } else { &["run", "-m", SONNET, "hi"] };
    let task = finish(&mut through(first));
    assert!(String::from_utf8_lossy(&task.stderr).contains("spanknsave metered"), "{task:?}");
    stdout_of(task);
    assert_eq!(usual.requests("agent")[0]["body"]["model"], "claude-sonnet-4-6");

    let mut editor =
        Editor::start(through(&["acp"]).env("OPENCODE_CONFIG_CONTENT", r#"{"model":"split/b"}"#), &opencode);
    editor.prompt("hi");
    assert!(editor.command(&opencode, "/spanknsave report").contains("split/b"));
    editor.close();
    assert_eq!(Vec::from_iter(own.requests("agent").iter().map(|request| &request["body"]["model"])), ["b"]);

    if opencode.line == Line::Two {
        stdout_of(finish(&mut opencode.command(&["run", "-m", SONNET, "the service still goes direct"])));
    }
    assert_eq!(metered_sessions(&opencode), 2);
    assert_eq!(fs::read_to_string(file).unwrap(), config.to_string());
    assert_eq!(fs::read_dir(&opencode.project).unwrap().count(), 0);
}

fn is_set_up_and_restored(opencode: OpenCode) {
    let provider = ScriptedProvider::start(&json!([]));
    let (group, options) = if opencode.line == Line::One { ("provider", "options") } else { ("providers", "settings") };
    let url = &provider.url;
    let original = format!(
        "{{\n  // 我的\n  \"{group}\": {{\n    \"anthropic\": {{ \"{options}\": {{ \"baseURL\": \"{url}\", \"apiKey\": \"dummy-key\" }} }},\n  }},\n}}\n"
    );
    let git =
        |args: &[&str]| stdout_of(Command::new("git").args(args).current_dir(&opencode.project).output().unwrap());
    git(&["init", "--quiet"]);
    keep_free_models_local(&opencode, &provider);
    let file = opencode.configure(&original);
    let models = ids(&mut opencode.private(&["models"]));
    // OpenCode 1 has added a line of its own.
    opencode.configure(&original);
    let spanknsave = |args: &[&str]| stdout_of(finish(&mut opencode.spanknsave(args)));

    spanknsave(&["setup", "--dry-run"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), original);
    let shown = spanknsave(&["setup", "--yes", "--no-service"]);
    assert!(!shown.contains("could not be asked"), "{shown}");
    let mut proxy = Proxy::spawn(&opencode.home, &mut opencode.home.command(&["proxy"]));
    assert!(spanknsave(&["status"]).contains("up at 127.0.0.1:7726"));
    assert_eq!(ids(&mut opencode.private(&["models"])), models);
    let task: &[&str] = if opencode.line == Line::One { &["run", "hi"] } else { &["run", "-m", SONNET, "hi"] };
    stdout_of(finish(&mut opencode.private(task)));
    proxy.stop();
    assert_eq!(provider.requests("agent")[0]["body"]["model"], "claude-sonnet-4-6");

    stdout_of(finish(&mut opencode.spanknsave(&[
        "run",
        "--",
        "opencode",
        "run",
        "-m",
        SONNET,
        "with that proxy down",
    ])));
    spanknsave(&["setup", "--undo", "--yes"]);

    assert_eq!((provider.requests("agent").len(), metered_sessions(&opencode)), (2, 2));
    assert_eq!(fs::read_to_string(&file).unwrap(), original);
    assert_eq!(git(&["status", "--porcelain", "--ignored"]), "");
}

/// So that even a failing test aims nothing at their real address.
fn keep_free_models_local(opencode: &OpenCode, mock: &ScriptedProvider) {
    opencode.home.set(&json!({ "providers": { "opencode": { "upstream": mock.url } } }));
}

/// The ids in a list of models, or in one model as JSON.
fn ids(command: &mut Command) -> String {
    let printed = stdout_of(finish(command));
    let ids = match serde_json::from_str::<Value>(&printed) {
        Ok(model) => format!("{}/{}", model["data"]["providerID"].as_str().unwrap(), model["data"]["id"]),
        Err(_) => printed,
    };
    assert!(ids.contains('/'), "{ids}");
    ids
}

fn metered_sessions(opencode: &OpenCode) -> usize {
    opencode.home.json(&["usage", "--by", "session", "--json"]).as_array().unwrap().len()
}
