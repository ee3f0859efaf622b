//! A task of 25 tool steps in each of the main dialects: pruned, metered, reported, and nothing lost.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use spanknsave::model::{Client, Ending, RequestKind, Tokens};

use super::task::{LAST_WORDS, PROMPT, Task};
use super::{Tools, connect, steps_of};
use crate::support::model::{model, strings};
use crate::support::opencode::{Line, OpenCode};
use crate::support::stdout_of;

on_both_lines!(
    anthropic_is_pruned_by_the_settings_of_a_project_entered_in_a_sub_folder,
    responses_is_pruned_and_the_project_gains_no_file,
    chat_completions_is_pruned_by_a_named_preset,
);

fn anthropic_is_pruned_by_the_settings_of_a_project_entered_in_a_sub_folder(mut opencode: OpenCode) {
    let root = opencode.project.clone();
    stdout_of(Command::new("git").arg("init").arg(&root).output().unwrap());
    fs::create_dir(root.join(".opencode")).unwrap();
    fs::write(root.join(".opencode/spank-n-save.json"), r#"{"mode": "enforce"}"#).unwrap();
    opencode.project = root.join("packages/app");

    let report = run_task(&opencode, "anthropic", "claude-sonnet-4-6", json!({}));

    assert_eq!(report.parent().unwrap(), root.join(".opencode/spank-n-save/reports"));
}

fn responses_is_pruned_and_the_project_gains_no_file(opencode: OpenCode) {
    let report = run_task(&opencode, "openai", "gpt-5.4", json!({"mode": "enforce"}));

    assert!(report.starts_with(opencode.home.path().join(".local/state/spanknsave")), "{report:?}");
    assert_eq!(entries(&opencode.project), ["check.sh", "logs"]);
}

fn chat_completions_is_pruned_by_a_named_preset(opencode: OpenCode) {
    run_task(&opencode, "deepseek", "deepseek-v4-pro", json!({"mode": "enforce", "compaction": {"preset": "max"}}));
}

/// Gives the path of the report.
fn run_task(opencode: &OpenCode, provider: &str, model_id: &str, mut settings: Value) -> PathBuf {
    let task = Task::new(Tools::of(opencode.line), 25);
    task.prepare(&opencode.project);
    let mut script = task;
    let mock = model(move |request| script.reply(request));
    // The task outgrows this window, so a cut comes whether or not it pays.
    settings["models"][model_id] = json!({"contextLimit": 80_000, "outputLimit": 8_000});
    let proxy = connect(opencode, &mock, &[provider], settings, json!({"model": format!("{provider}/{model_id}")}));

    let session = opencode.prompt(PROMPT, None);

    let steps = steps_of(&mock, &session);
    task.assert_pruned_and_recovered(&steps);

    let stored = strings(&opencode.export(&session));
    assert!(task.outputs().all(|output| stored.contains(output.trim_end())), "the export lacks an output");
    assert!(stored.contains(LAST_WORDS) && !stored.contains("[spanknsave"), "the export is not the conversation");

    let records = proxy.records();
    let client = if opencode.line == Line::One { Client::OpenCode1 } else { Client::OpenCode2 };
    assert!(records.iter().all(|it| it.session == session && it.client == client), "{records:#?}");
    let of_kind = |kind| Vec::from_iter(records.iter().filter(|record| record.kind == kind));
    assert_eq!(of_kind(RequestKind::Title).len(), 1);
    let metered = of_kind(RequestKind::Step);
    assert_eq!(
        Vec::from_iter(metered.iter().map(|record| (record.ending, record.usage.unwrap().prompt()))),
        Vec::from_iter(steps.iter().map(|step| (Ending::Complete, Tokens(step.tokens() as u64)))),
    );
    let failed = metered.iter().flat_map(|record| &record.calls).filter(|call| call.failed);
    assert_eq!(Vec::from_iter(failed.map(|call| call.tool.as_str())), ["read"; 6]);

    let is_report = |file: &PathBuf| file.ends_with(format!("spanknsave-{session}.json"));
    let [report] = Vec::from_iter(opencode.home.files().into_iter().filter(is_report)).try_into().unwrap();
    let content: Value = serde_json::from_slice(&fs::read(&report).unwrap()).unwrap();
    assert_eq!(content["summary"]["sessionID"], session);
    report
}

fn entries(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names = Vec::from_iter(names);
    names.sort();
    names
}
