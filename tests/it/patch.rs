//! `spanknsave patch`, with its diffs applied by the real `patch` and `git apply`.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use spanknsave::config::jsonc;
use spanknsave::model::*;

use crate::support::Home;
use crate::support::chat::Chat;

const TOOLS: [&[&str]; 2] = [&["patch", "-p1", "-i"], &["git", "apply"]];
const GLOBAL: &str = ".config/opencode/opencode.json";

const CONFIG: &str = r#"{
  // my servers
  "mcp": {
    "my.jira": {
      "environment": { "JIRA": "hunter2" },
      "type": "local", // started on demand
      "command": ["jira-mcp"],
    },
  },
  "provider": { "anthropic": { "options": { "apiKey": "hunter2" } } }
}"#;

fn with_unused_server() -> Home {
    let home = Home::default();
    Chat::new("ses").offering(&[("my_jira_get", 2_000)]).works(3).in_project(&home.folder("app")).save(&home);
    home
}

fn apply(home: &Home, tool: &[&str], folder: &Path, args: &[&str]) -> String {
    let diff = home.stdout(&[&["patch"], args].concat());
    let file = home.write("fix.diff", &diff);
    let output = Command::new(tool[0]).args(&tool[1..]).arg(file).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{tool:?}: {output:?}\n{diff}");
    diff
}

fn config(file: &Path) -> serde_json::Value {
    jsonc::parse(&fs::read_to_string(file).unwrap()).unwrap()
}

#[test]
fn an_unused_server_is_switched_off_with_comments_kept_and_no_key_shown() {
    for text in [CONFIG.to_owned(), CONFIG.replace('\n', "\r\n"), format!("\u{feff}{CONFIG}\n")] {
        for tool in TOOLS {
            let home = with_unused_server();
            let file = home.write("app/opencode.jsonc", &text);

            let diff = apply(&home, tool, &home.folder("app"), &[]);

            assert!(!diff.contains("hunter2") && diff.contains("Risk: low. Expected saving: ~2,000 tokens"), "{diff}");
            assert_eq!(config(&file)["mcp"]["my.jira"]["enabled"], false);
            let after = fs::read_to_string(&file).unwrap();
            assert_eq!(after.split_inclusive('\n').filter(|line| !line.contains("enabled")).collect::<String>(), text);
            assert_eq!(home.stdout(&["patch"]), "", "what is applied is not proposed again");
        }
    }
}

#[test]
fn a_global_server_in_the_second_lines_form_is_switched_off_in_that_form() {
    let home = with_unused_server();
    let file = home.write(GLOBAL, format!("{:#}", json!({ "mcp": { "servers": { "my_jira": { "type": "local" } } } })));

    apply(&home, TOOLS[0], home.path(), &[]);

    assert_eq!(config(&file)["mcp"]["servers"]["my_jira"]["disabled"], true);
}

#[test]
fn a_server_that_another_project_uses_is_hidden_in_this_one_only() {
    for tool in TOOLS {
        let home = with_unused_server();
        home.write(GLOBAL, CONFIG);
        Chat::new("other").calls("my_jira_get", 10).in_project(&home.folder("other")).save(&home);

        apply(&home, tool, &home.folder("app"), &["ses"]);

        assert_eq!(config(&home.folder("app").join("opencode.json")), json!({ "tools": { "my_jira_*": false } }));
    }
}

#[test]
fn a_change_on_the_line_of_a_key_is_given_in_words() {
    let home = with_unused_server();
    home.write(GLOBAL, jsonc::parse(CONFIG).unwrap().to_string());

    let said = home.stdout(&["patch"]);

    assert!(
        said.contains("set mcp.my.jira.enabled to false") && said.lines().all(|line| line.starts_with('#')),
        "{said}"
    );
    assert!(!said.contains("hunter2"));
}

#[test]
fn our_own_setting_is_changed_in_the_file_that_decides_it() {
    let home = Home::with(&json!({ "mode": "observe" }));
    let file = home.write("app/.opencode/spank-n-save.json", "{\n  \"mode\": \"suggest\" // for now\n}\n");
    Chat::new("ses").calls("bash", 30_000).in_project(&home.folder("app")).save(&home);

    assert_eq!(home.stdout(&["patch", "--only", "unused_tools"]), "");
    apply(&home, TOOLS[1], &home.folder("app"), &[]);

    assert_eq!(fs::read_to_string(file).unwrap(), "{\n  \"mode\": \"enforce\" // for now\n}\n");
}

#[test]
fn enforce_mode_is_not_proposed_where_it_would_have_lost() {
    let home = Home::default();
    let loss = Some(Saving { pruning: NanoUsd(-1), ..Saving::default() });
    Chat::new("gains").calls("bash", 30_000).save(&home);
    Chat::new("loses").calls("bash", 30_000).all(|step| step.would_save = loss).save(&home);

    assert_eq!(home.stdout(&["patch", "loses"]), "");
    apply(&home, TOOLS[0], home.path(), &["gains"]);
    assert_eq!(config(&home.path().join(".config/opencode/spank-n-save.json")), json!({ "mode": "enforce" }));
}
