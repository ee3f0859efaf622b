//! A fix that `spanknsave patch` proposes saves what its finding said.

use std::fs::{self, File};
use std::process::Command;

use serde_json::{Value, json};

use super::{Tools, connect, steps_of};
use crate::support::model::{Reply, model};
use crate::support::opencode::OpenCode;
use crate::support::stdout_of;

on_both_lines!(switching_off_an_unused_mcp_server_shrinks_requests_by_what_the_finding_said);

/// Enough for a finding.
const STEPS: usize = 4;

fn switching_off_an_unused_mcp_server_shrinks_requests_by_what_the_finding_said(opencode: OpenCode) {
    let script = opencode.home.write("mcp_server.py", include_str!("mcp_server.py"));
    // By default OpenCode 2 sends no definitions for a server's tools.
    let server = json!({"type": "local", "command": ["python3", script], "codemode": false, "timeout": 120_000});
    fs::write(opencode.project.join("opencode.json"), format!("{:#}\n", json!({"mcp": {"tracker": server}}))).unwrap();
    let (tools, mut steps_with_server) = (Tools::of(opencode.line), 0);
    // The server may join after the first steps.
    let mock = model(move |request| {
        steps_with_server += usize::from(request.text().contains("tracker_action_0"));
        if steps_with_server < STEPS { Reply::calls([tools.read("opencode.json")]) } else { Reply::text("Done.") }
    });
    let proxy = connect(&opencode, &mock, &["anthropic"], json!({}), json!({"model": "anthropic/claude-sonnet-4-6"}));
    let printed = |args| stdout_of(opencode.spanknsave(args).output().unwrap());

    let before = opencode.prompt("Look around.", None);
    proxy.settle();
    let report: Value = serde_json::from_str(&printed(&["report", "--json"])).unwrap();
    let diff = File::open(opencode.home.write("fix.diff", printed(&["patch", "--only", "UNUSED_TOOLS"]))).unwrap();
    stdout_of(Command::new("patch").arg("-p1").current_dir(&opencode.project).stdin(diff).output().unwrap());
    let after = opencode.prompt("Look around.", None);

    let finding = report["findings"].as_array().unwrap().iter().find(|finding| finding["code"] == "UNUSED_TOOLS");
    let promised = finding.unwrap()["estimatedSavingsTokens"].as_f64().unwrap();
    let [before, after] = [before, after].map(|session| {
        let step = steps_of(&mock, &session).pop().unwrap();
        step.tokens() - json!(step.history()).to_string().len() / 4
    });
    let saved = (before - after) as f64;
    assert!((saved - promised).abs() <= 0.2 * promised, "{saved} tokens were saved, and {promised} promised");
}
