//! What we read from OpenCode's own wording agrees with what it really sends.

use std::fs;

use serde_json::json;
use spanknsave::model::{Author, Share, Vocabulary};
use spanknsave::opencode::vocabulary::OpenCodeVocabulary;

use super::{Tools, connect, steps_of};
use crate::support::model::{Reply, model, strings};
use crate::support::opencode::{Line, OpenCode};

on_both_lines!(failures_instructions_and_its_own_messages_are_known_in_a_dialect_that_flags_none);

const PROMPT: &str = "Try-everything.";

fn failures_instructions_and_its_own_messages_are_known_in_a_dialect_that_flags_none(opencode: OpenCode) {
    fs::create_dir(opencode.project.join("nested")).unwrap();
    for (file, content) in [
        ("AGENTS.md", "Be brief.\n"),
        ("nested/AGENTS.md", "Be careful here.\n"),
        ("nested/twice.txt", "same\nsame\n"),
        ("binary.dat", "\0\0\0\u{1}"),
    ] {
        fs::write(opencode.project.join(file), content).unwrap();
    }
    let tools = Tools::of(opencode.line);
    let edit = |file, old, new| ("edit", json!({tools.path: file, "oldString": old, "newString": new}));
    let working = [tools.read("nested/twice.txt"), tools.shell("echo File not found")];
    let failing = [
        tools.read("missing.txt"),
        tools.read("binary.dat"),
        ("read", json!({tools.path: "nested/twice.txt", "offset": 99})),
        ("read", json!({"wrong": "argument"})),
        ("no_such_tool", json!({})),
        edit("missing.txt", "a", "b"),
        edit("nested", "a", "b"),
        edit("nested/twice.txt", "absent", "b"),
        edit("nested/twice.txt", "same", "b"),
        edit("nested/twice.txt", "same", "same"),
        edit("nested/twice.txt", "", "b"),
        tools.shell("forbidden command"),
    ];
    let expected = [vec![false; working.len()], vec![true; failing.len()]].concat();
    let is_two = opencode.line == Line::Two;
    let background = is_two.then(|| Reply::calls([("shell", json!({"command": "true", "background": true}))]));
    let mut script = [Reply::calls(working), Reply::calls(failing)].into_iter().chain(background);
    let mock = model(move |request| {
        let is_waiting = is_two && !request.text().contains("</shell>");
        script.next().unwrap_or(if is_waiting { Reply::calls([tools.shell("true")]) } else { Reply::text("Done.") })
    });
    let config = json!({"model": "deepseek/deepseek-v4-pro", "permission": {"bash": {"forbidden *": "deny"}}});
    let proxy = connect(&opencode, &mock, &["deepseek"], json!({}), config);

    let session = opencode.prompt(PROMPT, None);

    let history = steps_of(&mock, &session).last().unwrap().history();
    let records = proxy.records();
    let failed = records.iter().flat_map(|record| &record.calls).map(|call| call.failed).take(expected.len());
    assert_eq!(Vec::from_iter(failed), expected, "{}", strings(&json!(history[1..])));

    let texts = history.iter().filter(|message| message["role"] == "user").map(|message| strings(&message["content"]));
    let (typed, added): (Vec<_>, Vec<_>) = texts.partition(|text| OpenCodeVocabulary.author(text) == Author::User);
    assert_eq!(typed, [format!("{PROMPT}\n")]);
    if opencode.line == Line::One {
        let read = strings(&history.iter().find(|message| message["role"] == "tool").unwrap()["content"]);
        assert!(OpenCodeVocabulary.action("read", &[], &read).holds_instructions, "{read}");
    } else {
        let nested = Author::Instructions(opencode.project.join("nested/AGENTS.md").display().to_string());
        assert_eq!(Vec::from_iter(added.iter().map(|text| OpenCodeVocabulary.author(text))), [nested, Author::Client]);
    }

    let shares = &records.iter().find_map(|record| record.prompt.as_ref()).unwrap().shares;
    let file = Share::Instructions(opencode.project.join("AGENTS.md").display().to_string());
    assert!(shares.iter().any(|(share, tokens)| *share == file && tokens.0 < 50), "{shares:?}");
    assert!(shares.iter().any(|(share, _)| *share == Share::SkillList), "{shares:?}");
}
