//! `spanknsave replay`, on exports and on OpenCode's own database.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::support::opencode::{Line, OpenCode, ScriptedProvider, offline};
use crate::support::{Home, shared};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/session.json.gz");

#[test]
fn the_example_shows_a_saving_and_findings_and_leaves_no_file() {
    let home = Home::default();

    let text = home.stdout(&["replay", "--example"]);

    for expected in ["Recorded", "preset auto", "preset max", "CACHE_MISS (idle)", "OVERSIZED_TOOL_OUTPUT (bash)"] {
        assert!(text.contains(expected), "{text}");
    }
    assert_eq!(home.files(), Vec::<&Path>::new());
}

#[test]
fn the_simulation_of_an_unchanged_session_gives_its_recorded_bill_and_pruning_gives_less() {
    let total = &Home::default().json(&["replay", "--json", EXAMPLE])["total"];

    let (recorded, simulated) = (number(&total["cost"]), number(&total["withoutUs"]["cost"]));
    assert!((simulated / recorded - 1.0).abs() < 0.02, "{total}");
    assert!(number(&total["presets"][0]["cost"]) < simulated * 0.9, "{total}");
}

#[test]
fn a_miss_that_the_provider_caused_is_simulated_too() {
    let mut export = unpacked(EXAMPLE.as_ref());
    for tokens in messages(&mut export).filter_map(|message| message["info"].get_mut("tokens")) {
        let prompt = number(&tokens["cache"]["read"]) + number(&tokens["cache"]["write"]);
        *tokens = json!({ "input": prompt, "output": tokens["output"] });
    }

    let session = replay(&export);

    let uncached = number(&session["input"]) * 3e-6;
    assert!(number(&session["withoutUs"]["cost"]) > uncached, "{session}");
    assert_eq!(session["findings"][0]["code"], "NOT_CACHING");
}

#[test]
fn another_model_brings_its_own_prices_and_window_and_leaves_the_recorded_bill() {
    let priced = |window: u64| {
        let model = json!({ "contextLimit": window, "cost": { "input": 1, "output": 0, "cacheRead": 1 } });
        let home = Home::default();
        home.write("own.json", json!({ "models": { "small": model } }).to_string());
        home.json(&["replay", "--json", "--example", "--config", "own.json", "--model", "local/small"])["total"].take()
    };

    let (wide, narrow) = (priced(1_000_000), priced(80_000));

    let tokens = number(&wide["withoutUs"]["promptTokens"]);
    assert!((number(&wide["withoutUs"]["cost"]) - tokens / 1e6).abs() < 1e-6, "{wide}");
    assert!(number(&narrow["withoutUs"]["promptTokens"]) < tokens * 0.8, "OpenCode would have compacted: {narrow}");
    assert_eq!(wide["cost"], narrow["cost"]);
    assert!(Home::default().failure(&["replay", "--example", "--model", "local/small"]).contains("no price"));
}

#[test]
fn an_unknown_price_is_unknown_and_a_subscription_is_priced_as_the_api_would_be() {
    let without_cost = |model: &str| {
        let mut export = unpacked(EXAMPLE.as_ref());
        for message in messages(&mut export) {
            (message["info"]["cost"], message["info"]["modelID"]) = (json!(0), json!(model));
        }
        replay(&export)
    };

    let (unknown, covered) = (without_cost("home-made"), without_cost("claude-sonnet-4-6"));

    assert_eq!([&unknown["apiEquivalentCost"], &unknown["presets"][0]["saved"]], [&Value::Null; 2]);
    assert_eq!(covered["cost"], 0.0);
    let paid = replay(&unpacked(EXAMPLE.as_ref()));
    assert!((number(&covered["apiEquivalentCost"]) - number(&paid["cost"])).abs() < 1e-4);
}

#[test]
fn opencodes_own_pruning_is_named_as_the_cause_of_the_miss_that_followed() {
    let mut export = unpacked(EXAMPLE.as_ref());
    let later = export["messages"][12]["info"].clone();
    export["messages"][2]["parts"][0]["state"]["time"] = json!({ "compacted": later["time"]["created"] });
    let cache = &later["tokens"]["cache"];
    export["messages"][12]["info"]["tokens"]["cache"] =
        json!({ "read": 0, "write": number(&cache["read"]) + number(&cache["write"]) });

    let session = replay(&export);

    let miss = session["findings"].as_array().unwrap().iter().find(|it| it["subject"] == "history edited").unwrap();
    assert!(miss["cause"].as_str().unwrap().contains("OpenCode cleared old tool results"), "{miss}");
}

#[test]
fn a_session_that_cannot_be_read_is_named_and_the_rest_go_on() {
    let home = Home::default();
    let packed = fs::read(EXAMPLE).unwrap();
    home.write("cut.json.gz", &packed[..packed.len() / 2]);
    home.write("other.json", "[1, 2]");
    home.write(
        "odd.json",
        json!({ "info": { "id": "a" }, "messages": [{ "info": { "role": "assistant" } }] }).to_string(),
    );
    let bad = ["cut.json.gz", "other.json", "odd.json", "absent.json"];

    let output = home.run(&[&["replay", "--json"], &bad[..], &[EXAMPLE]].concat());

    let (summary, errors): (Value, _) =
        (serde_json::from_slice(&output.stdout).unwrap(), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success());
    assert_eq!(summary["sessions"][0]["key"], "ses_example");
    assert!(bad.iter().all(|name| errors.contains(name)), "{errors}");
    assert!(home.failure(&["replay", "odd.json"]).contains("message 1"));
    assert!(home.failure(&["replay"]).contains("--example"));
}

#[test]
fn an_export_as_editors_and_javascript_leave_it_gives_the_same_figures() {
    let home = Home::default();
    let mut export = unpacked(EXAMPLE.as_ref());
    export["info"]["title"] = json!("\u{1b}[2J HALF");
    let text = serde_json::to_string_pretty(&export).unwrap().replace("HALF", r"\ud83d").replace('\n', "\r\n");
    home.write("saved.json", format!("\u{feff}{text}"));

    let [saved, clean] = ["saved.json", EXAMPLE].map(|file| home.json(&["replay", "--json", file])["total"].take());

    assert_eq!(saved, clean);
    assert!(!home.stdout(&["replay", "saved.json"]).contains('\u{1b}'));
}

#[test]
fn a_fork_is_not_charged_for_the_messages_that_it_copied() {
    let (home, mut export) = (Home::default(), unpacked(EXAMPLE.as_ref()));
    let database = rusqlite::Connection::open(home.write(".local/share/opencode/opencode.db", "")).unwrap();
    let tables = "CREATE TABLE session (id, parent_id, directory, title, time_created, time_updated);
        CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data); BEGIN";
    database.execute_batch(tables).unwrap();
    let forked_at = export["messages"][6]["info"]["time"]["created"].as_i64();
    database.execute("INSERT INTO session VALUES ('fork', NULL, '/shop', 'Fork', ?1, ?1)", [forked_at]).unwrap();
    for (id, message) in (0..).zip(messages(&mut export).take(10)) {
        let row = (format!("m{id}"), id, message["info"].to_string());
        database.execute("INSERT INTO message VALUES (?, 'fork', ?, ?)", row).unwrap();
        database
            .execute("INSERT INTO part VALUES (?1, ?1, ?2)", (format!("m{id}"), message["parts"][0].to_string()))
            .unwrap();
    }
    database.execute_batch("COMMIT").unwrap();

    assert_eq!(home.json(&["replay", "--json"])["sessions"][0]["requests"], 4);
    assert_eq!(home.json(&["replay", "--json", "--since", "2100-01-01"])["sessions"], json!([]));
}

#[test]
fn recorded_totals_equal_those_of_real_exports() {
    // One counts reasoning inside its output and has costs, one counts it apart, and one was compacted.
    for name in ["nimbus-codex53-c", "bestcodes-deepseek", "bridge-sonnet46"] {
        let Some(file) = shared(&format!("sessions/{name}.json.gz")) else { return };
        let mut export = unpacked(&file);
        let answers: Vec<_> =
            messages(&mut export).map(|it| it["info"].take()).filter(|it| it["role"] == "assistant").collect();
        let sum = |path: &str| answers.iter().filter_map(|info| info.pointer(path)?.as_f64()).sum::<f64>();

        let session = &Home::default().json(&["replay", "--json", file.to_str().unwrap()])["sessions"][0];

        assert_eq!(session["requests"], answers.len());
        assert_eq!(number(&session["cacheRead"]), sum("/tokens/cache/read"));
        assert_eq!(
            ["input", "cacheRead", "cacheWrite", "output"].map(|it| number(&session[it])).iter().sum::<f64>(),
            sum("/tokens/total")
        );
        assert!((number(&session["cost"]) - sum("/cost")).abs() < 1e-6);
    }
}

#[test]
fn opencode_1s_database_is_read_while_it_runs_and_afterwards() {
    offline(Line::One, reads_what_opencode_wrote);
}

#[test]
fn opencode_2s_database_is_read_while_it_runs_and_afterwards() {
    offline(Line::Two, reads_what_opencode_wrote);
}

/// The agent itself runs the replay, so OpenCode is in the middle of a step.
fn reads_what_opencode_wrote(opencode: OpenCode) {
    let shell = if opencode.line == Line::One { "bash" } else { "shell" };
    let command = format!("'{}' replay --json > during.json", env!("CARGO_BIN_EXE_spanknsave"));
    let provider = ScriptedProvider::start(&json!([
        { "reasoning": "Look.", "tools": [{ "name": shell, "args": { "command": "ls" } }], "usage": { "cache_write": 6000 } },
        { "tools": [{ "name": shell, "args": { "command": command } }], "usage": { "cache_read": 990_000 } },
        { "kind": "compaction", "text": "## Objective\n- Replay.", "usage": { "input": 777 } },
    ]));
    let anthropic = json!({ "options": { "baseURL": provider.url, "apiKey": "dummy-key" } });
    opencode.configure(json!({ "model": "anthropic/claude-sonnet-4-6", "provider": { "anthropic": anthropic } }));

    let id = opencode.prompt("go", None);

    let during: Value = serde_json::from_slice(&fs::read(opencode.project.join("during.json")).unwrap()).unwrap();
    assert_eq!((&during["sessions"][0]["key"], &during["sessions"][0]["cacheWrite"]), (&json!(id), &json!(6000)));
    let (stored, export) = (opencode.home.json(&["replay", "--json"])["sessions"][0].take(), opencode.export(&id));
    assert_eq!(stored, replay(&export));
    assert_eq!((&stored["requests"], &stored["input"]), (&json!(4), &export["info"]["tokens"]["input"]));
    assert!((number(&stored["cost"]) - number(&export["info"]["cost"])).abs() < 1e-6);
}

fn replay(export: &Value) -> Value {
    let home = Home::default();
    home.write("export.json", export.to_string());
    home.json(&["replay", "--json", "export.json"])["sessions"][0].take()
}

fn unpacked(file: &Path) -> Value {
    let mut json = String::new();
    GzDecoder::new(File::open(file).unwrap()).read_to_string(&mut json).unwrap();
    serde_json::from_str(&json).unwrap()
}

fn messages(export: &mut Value) -> impl Iterator<Item = &mut Value> {
    export["messages"].as_array_mut().unwrap().iter_mut()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}
