//! Requests and responses that no agent should send, and no provider.

use std::fs;

use bytes::Bytes;
use serde_json::json;
use spanknsave::model::Share;
use spanknsave::wire::Packing;

use super::{Rig, files_holding, memory};
use crate::support::history::{Entry, Step, Tool};
use crate::support::{ANSWER, Answer, Proxy, QUESTION, Upstream};

const MOST_MEGABYTES: u64 = 200;

/// Sends the history cold and warm.
fn survives(rig: &Rig) {
    let body = rig.history.body();
    for _ in 0..2 {
        assert_eq!(rig.history.post_body(&rig.proxy, body.clone()).send().status, 200);
    }
    assert_eq!(rig.proxy.records().len(), 2);
    assert!(!rig.proxy.log().contains("internal error"));
    assert!(memory(&rig.proxy, "VmHWM") < MOST_MEGABYTES, "{} MB", memory(&rig.proxy, "VmHWM"));
}

#[test]
fn ninety_thousand_tiny_parts_pass_in_little_memory() {
    let mut rig = Rig::new();
    for _ in 0..45_000 {
        rig.history.answer("a").user("b");
    }
    survives(&rig);
}

#[test]
fn thousands_of_identical_calls_are_pruned_in_one_step_or_in_many() {
    for is_parallel in [true, false] {
        let mut rig = Rig::new();
        let calls = vec![Tool::read("src/lib.rs", 4); 5_000];
        for step in calls.chunks(if is_parallel { calls.len() } else { 1 }) {
            rig.history.step(Step::calling(step.to_vec()));
        }
        rig.history.work(12);

        survives(&rig);
        assert!(rig.upstream.last().body.len() < 100_000, "{}", rig.upstream.last().body.len());
    }
}

#[test]
fn an_endless_line_is_capped_and_archived_in_lines_that_opencode_can_read() {
    let mut rig = Rig::new();
    rig.history.system = Some("<env>".repeat(400_000));
    rig.history.step(Tool::shell("cat", "x".repeat(4 << 20)));

    survives(&rig);

    let archived = fs::read_to_string(&files_holding(&rig.home, "--- call: shell")[0]).unwrap();
    assert!(archived.len() > 4 << 20 && archived.lines().all(|line| line.len() < 2_000));
}

#[test]
fn arguments_that_nest_a_million_deep_go_out_as_they_came() {
    let mut rig = Rig::new();
    rig.history.step(Tool { more: json!({"deep": "NESTED"}), ..Tool::shell("true", "") });
    let nested = "[".repeat(1_000_000) + &"]".repeat(1_000_000);
    let body = str::from_utf8(&rig.history.body()).unwrap().replace("\"NESTED\"", &nested);

    assert_eq!(rig.history.post_body(&rig.proxy, body).send().status, 200);
    assert!(rig.upstream.last().text().contains(&nested));
}

#[test]
fn a_body_that_unpacks_to_gigabytes_and_a_stream_line_without_end_pass_in_little_memory() {
    let bomb = Packing::Zstd.pack(&[Bytes::from(vec![b' '; 16 << 20])]).unwrap().repeat(256);
    let endless = format!("data: {}\n\n{ANSWER}", "x".repeat(80 << 20));
    let answers = [Answer::ok(bomb.clone()).header("content-encoding", "zstd"), Answer::ok(endless.clone())];
    let upstream = Upstream::answering(answers);
    let proxy = Proxy::to(&upstream, "mine", json!({"mode": "enforce"}));

    assert!(proxy.post("/mine/messages", bomb.clone()).header("content-encoding", "zstd").send().body == bomb);
    assert!(proxy.post("/mine/messages", QUESTION).send().body == endless);

    assert!(upstream.requests()[0].body == bomb && proxy.records()[1].usage.is_some());
    assert!(memory(&proxy, "VmHWM") < MOST_MEGABYTES, "{} MB", memory(&proxy, "VmHWM"));
}

#[test]
fn labels_in_the_ledger_are_short_and_carry_no_prose() {
    let mut rig = Rig::new();
    let long = "n".repeat(30_000);
    (rig.history.session, rig.history.parent) = (format!("{long}1"), Some(format!("{long}2")));
    rig.history.extra = json!({"model": long, "tools": [{"name": "a private thought"}, {"name": long}]});
    let many: String = (0..5_000).map(|number| format!("Instructions from: /{number}.md\n")).collect();
    let odd = format!("Instructions from: my private notes\nInstructions from: /{long}\n");
    rig.history.system = Some(format!("{odd}<env>\nWorking directory: /{long}\n</env>\n{many}"));
    rig.history.user("Instructions from: my boss, in private, are to wait.");
    rig.history.push(Entry::Client("Instructions from: /My Work/AGENTS.md\nBe brief.".into()));
    let body = str::from_utf8(&rig.history.body()).unwrap().replace("\"shell\"", "\"a private word\"");

    rig.history.post_body(&rig.proxy, body.replace("toolu_", "a private id ")).send();

    let records = rig.proxy.records();
    let stored = serde_json::to_string(&records).unwrap();
    assert!(stored.len() < 20_000 && !stored.contains("private"), "{stored}");
    let loaded = Share::LoadedInstructions("/My Work/AGENTS.md".into());
    assert!(records[0].prompt.as_ref().unwrap().shares.iter().any(|(share, _)| *share == loaded));
}

#[test]
fn odd_session_ids_stay_apart_name_no_path_and_can_be_forgotten() {
    let mut rig = Rig::new();
    let long = "n".repeat(5_000);
    let ids =
        ["..", "../../../outside", "/etc/x", "a,b", "'; DROP TABLE cuts; --", "%00\t", &long, &format!("{long}2")];
    for id in ids {
        rig.history.session = id.into();
        rig.dump();
    }

    let usage = rig.proxy.usage();
    let (state, archive) = (rig.state(""), rig.home.folders().archive());
    let strays = || rig.home.files().into_iter().filter(|it| !it.starts_with(&state) && !it.starts_with(&archive));
    assert_eq!((usage.as_array().unwrap().len(), strays().count()), (ids.len(), 1));
    for session in usage.as_array().unwrap() {
        rig.home.stdout(&["forget", "--", session["key"].as_str().unwrap()]);
    }
    assert!(files_holding(&rig.home, "compute(").is_empty() && strays().count() == 1);
}
