//! What is removed, what stays, and what the model is told.

use serde_json::json;
use spanknsave::model::Stage;

use super::{LINES, eager, eagerly, output_of};
use crate::support::history::{Entry, Step, Tool, Verb, filler};
use crate::support::strict::Kind;
use crate::support::{Agent, Host};

#[test]
fn one_of_three_parallel_calls_can_go_and_the_others_stay_as_they_were() {
    let mut settings = json!({"compaction": eagerly()});
    settings["compaction"]["protectedTools"] = json!(["docs_lookup"]);
    for host in Host::DIALECTS {
        let mut agent = Agent::on(host).settings(settings.clone()).start();
        let lookup = |query| Tool::new(Verb::Lookup, query, filler(query, 5));
        let tools = [lookup("first"), Tool::write("middle.rs", 80), lookup("last").failing("File not found: last")];
        agent.hears("Look.").works(1).takes(Step::calling(tools)).sends();
        let before = agent.seen();

        let after = agent.works_until_a_cut().seen();

        let is_left = |digest| after.blocks.iter().any(|block| block.digest() == digest);
        let results = Vec::from_iter(before.of_kind(Kind::Result).skip(1).map(|result| is_left(result.digest())));
        assert_eq!(results, [true, false, true], "{host:?}");
        assert!(!after.shows("compute(\\\"middle.rs"), "{host:?}");
        let keys = |json: &serde_json::Value| Vec::from_iter(json.as_object().unwrap().keys().cloned());
        assert_eq!(keys(&after.json), keys(&before.json));
    }
}

#[test]
fn a_request_without_tools_gains_nothing() {
    let mut agent = eager(Host::Claude).start();
    agent.history.system = Some("You are a poet.".into());
    for verse in 0..6 {
        agent.hears(format!("Verse {verse}.")).answers(filler(&format!("verse{verse}"), 200));
        assert!(agent.was_untouched());
    }
}

#[test]
fn a_failed_edit_or_a_shorter_read_does_not_supersede_a_read() {
    let mut agent = eager(Host::Claude).start();
    let failed =
        Tool::edit("a.rs", "let value1 = compute(\"a.rs\", 1); // as usual", "x").failing("Could not find oldString");
    agent
        .history
        .user("Look.")
        .step(Tool::read("a.rs", 200))
        .step(failed)
        .step(Tool::read_range("a.rs", 50, 60))
        .work(20);

    agent.sends();

    assert!(agent.cuts()[0].stages.iter().all(|(stage, _)| *stage != Stage::SupersedeReads));
}

#[test]
fn the_newest_result_stays_whole_even_when_it_repeats_an_older_one_and_no_budget_is_left() {
    let mut compaction = eagerly();
    compaction["custom"]["recentToolTokens"] = json!(0);
    let mut agent = Agent::on(Host::Claude).settings(json!({"compaction": compaction})).start();
    agent.history.user("Look.").step(Tool::read("a.rs", 100)).work(20).step(Tool::read("a.rs", 100));

    let seen = agent.sends();

    assert!(!seen.shows(&output_of(19)));
    assert!(seen.blocks.last().unwrap().text.contains("100: let value100"));
}

#[test]
fn a_notice_says_what_went_that_nothing_was_undone_and_how_to_get_it_back() {
    let mut agent = eager(Host::OpenAiChat).start();
    agent.history.user("Write.").work(1).step(Tool::write("src/big.rs", 300)).work(12);

    let seen = agent.sends();

    let notice = &seen.blocks.iter().find(|block| block.text.starts_with("[spanknsave: The tool")).unwrap().text;
    assert!(
        notice.contains("src/big.rs") && notice.contains("Their effects remain") && notice.contains("Read or grep"),
        "{notice}"
    );
    assert!(seen.of_kind(Kind::Call).all(|call| call.tool != "write"));
}

#[test]
fn output_that_quotes_a_notice_is_ordinary_text() {
    let mut agent = eager(Host::Claude).start();
    let quote =
        format!("[spanknsave: This output was left out to save space. It is saved in /x ]\n{}", filler("quote", 30));
    agent.hears("Look.").takes(Tool::shell("cat log", quote)).sends();
    assert!(agent.was_untouched());

    assert!(!agent.works_until_a_cut().seen().shows("compute(\"quote\", 7)"));
}

#[test]
fn a_file_that_is_read_again_arrives_whole_and_outlives_the_next_cut() {
    let mut agent = Agent::on(Host::Ollama).start();
    let line = "compute(\"a.rs\", 7)";
    agent.history.user("Look.").step(Tool::read("a.rs", 40)).work(120);
    assert!(!agent.works(5).seen().shows(line));

    agent.takes(Tool::read("a.rs", 40)).works(11).works_until_a_cut();

    assert!(agent.seen().shows(line));
}

#[test]
fn skills_instructions_answers_and_the_to_do_list_survive_every_cut_and_cap() {
    for line in LINES {
        let mut agent = eager(Host::Claude).line(line).settings(json!({"maxToolOutputTokens": 300})).start();
        let tools = [
            Tool::skill("deploy", 30),
            Tool::read("AGENTS.md", 30),
            Tool::new(
                Verb::Question,
                "Which port?",
                format!("User has answered your questions: {}", filler("port", 30)),
            ),
            Tool::new(Verb::Todo, "ship it", "[\"ship it\"]"),
        ];
        agent.hears("Begin.").takes(Step::calling(tools)).answers("Begun.");
        agent.history.push(Entry::Client("Instructions from: lib/AGENTS.md\nNo unsafe.".into()));

        let seen = agent.does_tasks(4, 12).seen();

        assert!(agent.cuts().len() >= 2);
        for kept in ["\"deploy\", 15", "\"AGENTS.md\", 15", "\"port\", 15", "[\"ship it\"]", "No unsafe."] {
            assert!(seen.shows(kept), "{kept}");
        }
    }
}

#[test]
fn a_protected_path_matches_with_backslashes() {
    let mut compaction = eagerly();
    compaction["protectedPaths"] = json!(["**/config/*.ts", "docs/*.md"]);
    let mut agent = Agent::on(Host::Claude).settings(json!({"compaction": compaction})).start();
    agent.history.project = r"C:\repo".into();
    let read = |path, label| Tool::new(Verb::Read, path, filler(label, 40));
    let reads = [
        read(r"C:\repo\config\a.ts", "kept"),
        read(r"C:\repo\docs\b.md", "relative"),
        read(r"C:\repo\src\a.ts", "other"),
    ];
    agent.history.user("Look.").step(Step::calling(reads)).work(20);

    let seen = agent.sends();

    assert_eq!(["\"kept\", 7", "\"relative\", 7", "\"other\", 7"].map(|line| seen.shows(line)), [true, true, false]);
}

#[test]
fn a_folder_with_the_name_of_the_project_is_still_protected_and_named() {
    let mut compaction = eagerly();
    compaction["protectedPaths"] = json!(["src/app/**"]);
    let mut agent = Agent::on(Host::Claude).settings(json!({"compaction": compaction})).start();
    agent.history.project = "/app".into();
    let read = |path, label| Tool::new(Verb::Read, path, filler(label, 40));
    let reads = [read("/app/src/app/page.tsx", "kept"), read("/app/lib/app/util.ts", "other")];
    agent.history.user("Look.").step(Step::calling(reads)).work(20);

    let seen = agent.sends();

    assert_eq!(["\"kept\", 7", "\"other\", 7", " lib/app/util.ts"].map(|text| seen.shows(text)), [true, false, true]);
}

#[test]
fn images_and_documents_survive_and_count_as_a_few_thousand_tokens() {
    for host in Host::DIALECTS {
        let mut agent = eager(host).start();
        agent.hears("See this.").history.push(Entry::Image(1 << 20)).push(Entry::Pdf(40_000)).work(20);

        let seen = agent.sends();

        assert_eq!(seen.blocks.iter().filter(|block| block.has_file).count(), 2);
        assert!(agent.cuts()[0].before.0 < 22_000, "{host:?}");
    }
}

#[test]
fn a_lost_archive_is_written_again() {
    let mut agent = eager(Host::Claude).start();
    let before = agent.hears("Work.").works_until_a_cut().proxy.home.files();
    let archived = Vec::from_iter(before.into_iter().filter(|file| file.starts_with(agent.archive())));

    std::fs::remove_dir_all(agent.archive()).unwrap();
    agent.sends();

    assert!(archived.len() > 5 && archived.iter().all(|file| file.exists()));
}

#[test]
fn a_reply_that_held_only_reasoning_is_not_one_of_the_last_three_answers() {
    let mut agent = eager(Host::Claude).start();
    for task in 0..4 {
        agent.history.user(format!("Task {task}.")).work(1).answer(filler(&format!("answer{task}"), 100));
    }
    agent.history.user("Go on.").step(Step::default().thinking("Cut short.")).user("Well?").work(20);

    let seen = agent.sends();

    assert!(!seen.shows("\"answer0\", 100") && seen.shows("\"answer1\", 100"));
}
