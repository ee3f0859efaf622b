//! The named presets, and the stages that they climb.

use std::collections::BTreeSet;

use serde_json::json;
use spanknsave::model::{CutReason, Stage};

use super::{LINES, output_of};
use crate::support::history::{Step, Tool, filler};
use crate::support::opencode::Line;
use crate::support::{Agent, Host};

/// The stages of one cut of a session that has something for each, with this trigger and target.
fn stages(trigger: u8, target: u8) -> BTreeSet<Stage> {
    let custom = json!({"triggerPercent": trigger, "targetPercent": target, "recentToolTokens": 2_000});
    let compaction = json!({"preset": "custom", "custom": custom, "summaries": "never"});
    let mut agent = Agent::on(Host::Claude).settings(json!({"compaction": compaction})).start();
    let history = agent.history.user("Begin.").step(Tool::skill("old", 30)).step(Tool::read("a.rs", 60));
    history.step(Tool::write("b.rs", 40).failing("The user rejected permission")).step(Tool::read("a.rs", 60));
    for task in 0..8 {
        let answer = Step::answer(filler(&format!("answer{task}"), 60)).thinking(filler(&format!("thought{task}"), 60));
        history.work(10).step(answer).user(format!("Task {task}."));
    }
    history.step(Tool::skill("new", 10)).step(Tool::write("c.rs", 60)).step(Tool::edit("c.rs", "a", "b")).work(3);

    agent.sends();

    agent.cuts().iter().flat_map(|cut| &cut.stages).map(|(stage, _)| *stage).collect()
}

#[test]
fn the_ladder_is_climbed_only_as_far_as_the_target_demands() {
    let gentle = stages(30, 20);
    assert_eq!(
        gentle,
        [Stage::Skills, Stage::SupersedeReads, Stage::PurgeErrorInputs, Stage::ToolsOld, Stage::Reasoning].into()
    );

    let deep = stages(30, 1);
    assert_eq!(&deep - &gentle, [Stage::ToolsRemaining, Stage::AssistantRuns].into());
}

#[test]
fn old_logs_are_folded_for_good_when_they_alone_would_fill_the_window() {
    let custom = json!({"triggerPercent": 3, "targetPercent": 2, "recentToolTokens": 1_000});
    let mut agent = Agent::on(Host::OpenAiChat)
        .settings(json!({"compaction": {"preset": "custom", "custom": custom, "summaries": "never"}}))
        .start();
    agent.hears("Work.");
    for _ in 0..9 {
        agent.history.work(25);
        assert!(agent.sends().tokens() < 7_000);
    }

    assert!(agent.cuts().iter().flat_map(|cut| &cut.stages).any(|(stage, _)| *stage == Stage::PrefixSummary));
    assert!(agent.seen().shows("older calls"));
}

#[test]
fn every_preset_cuts_before_opencode_would_compact() {
    for (preset, line) in ["auto", "light", "moderate", "max"].into_iter().flat_map(|it| LINES.map(|line| (it, line))) {
        // Reads cost nothing here, so that only the window can call for a cut.
        let model =
            json!({"contextLimit": 100_000, "outputLimit": 32_000, "cost": {"input": 3, "output": 15, "cacheRead": 0}});
        let settings =
            json!({"compaction": {"preset": preset, "summaries": "never"}, "models": {"claude-sonnet-4-6": model}});
        let mut agent = Agent::on(Host::Claude).line(line).settings(settings).start();
        agent.history.user("Work.").work(70);

        while agent.sends().shows(&output_of(7)) {
            assert!(agent.last().bill.prompt() < if line == Line::One { 68_000 } else { 84_000 }, "{preset} {line:?}");
            agent.history.work(4);
        }

        let cut = &agent.cuts()[0];
        assert!(cut.reason == CutReason::Window && cut.before.0 > 55_000, "{preset} {line:?} {cut:?}");
    }
}

#[test]
fn without_automatic_pruning_enforce_mode_only_caps() {
    let mut agent =
        Agent::on(Host::Claude).window(60_000).settings(json!({"compaction": {"automatic": false}})).start();
    agent.history.user("Work.").work(70).step(Tool::shell("dump", filler("dump", 900)));

    let seen = agent.sends();

    assert!(seen.shows(&output_of(7)) && seen.shows("were left out here"));
}

#[test]
fn a_window_smaller_than_a_presets_recent_budget_is_still_kept_from_filling() {
    let mut agent = Agent::on(Host::Groq).window(20_000).settings(json!({"compaction": {"preset": "light"}})).start();
    agent.promises.may_be_desperate = true;

    agent.hears("Work.").works(50);

    assert_eq!(agent.refusals(), [""; 0]);
}

#[test]
fn a_history_that_is_mostly_prose_is_shortened_under_a_named_preset() {
    let mut agent = Agent::on(Host::Groq).window(60_000).settings(json!({"compaction": {"preset": "max"}})).start();
    agent.promises.may_be_desperate = true;
    agent.history.user("Look.").work(1);
    for number in 0..40 {
        agent.history.answer(filler(&format!("answer{number}"), 60)).user("And then?");
    }

    let seen = agent.sends();

    assert!(!seen.shows("\"answer3\", 50") && seen.shows("\"answer39\", 50") && agent.refusals().is_empty());
}
