//! A plan holds through all that happens to real sessions, and ends where it should.

use std::io::Write;

use serde_json::json;
use spanknsave::model::{CacheBreak, Dialect, Note, RequestKind};
use spanknsave::opencode::vocabulary::OpenCodeVocabulary;
use spanknsave::prune::Outline;
use spanknsave::wire::request::Scanner;

use super::{LINES, eager, eagerly, output_of};
use crate::support::history::{History, Tool, filler};
use crate::support::opencode::Line;
use crate::support::strict::REPLY_HEADER;
use crate::support::{Agent, Answer, Home, Host, Proxy, Upstream};

#[test]
fn with_nothing_to_prune_the_provider_gets_the_exact_bytes() {
    for host in Host::DIALECTS {
        let mut agent = Agent::on(host).start();
        agent.history.pretty = true;
        for turn in 0..20 {
            assert!(agent.hears(format!("Question {turn}?")).answers(format!("Answer {turn}.")).was_untouched());
        }
    }
}

#[test]
fn each_request_extends_the_one_before_except_at_rare_cuts() {
    let mut agent = Agent::on(Host::Claude).start();

    agent.does_tasks(10, 7);

    let seen = Vec::from_iter(agent.provider().visits.iter().map(|visit| visit.prompt.clone().unwrap()));
    let rewrites = seen.windows(2).filter(|pair| !pair[1].extends(&pair[0])).count();
    assert!((1..=5).contains(&rewrites), "{rewrites}");
    assert_eq!(rewrites, agent.cuts().len());
}

#[test]
fn a_plan_outlasts_a_kill_and_a_crowd_of_other_sessions() {
    let mut agent = eager(Host::Claude).start();
    let cut = agent.hears("Work.").works_until_a_cut().seen();

    assert!(agent.restart().works(1).seen().extends(&cut));

    let mut other = History { system: Some("Be brief.".into()), ..History::new(Host::Claude, Line::Two) };
    other.user("Hello.");
    for number in 0..1_000 {
        other.session = format!("ses_{number}");
        agent.sends_aside(&other);
    }
    assert!(agent.works(1).seen().extends(&cut));
}

#[test]
fn after_an_undo_what_is_recent_again_is_whole() {
    let mut agent = eager(Host::Claude).start();
    agent.does_tasks(1, 8).hears("Go on.").works_until_a_cut();
    assert!(!agent.seen().shows(&output_of(7)));

    agent.history.undo().user("Rather this.");

    assert!(agent.works(1).was_untouched() && agent.restart().works(1).was_untouched());
}

#[test]
fn an_undo_keeps_the_cuts_that_came_before_it() {
    let mut agent = eager(Host::Claude).start();
    let first = agent.hears("Work.").works_until_a_cut().answers("Done.").seen();
    agent.hears("Go on.").works_until_a_cut();

    agent.history.undo().user("Rather this.");

    assert!(agent.sends().extends(&first));
}

#[test]
fn a_fork_takes_the_plan_along_and_is_billed_only_for_its_own_requests() {
    let mut agent = eager(Host::Claude).start();
    let cut = agent.hears("Work.").works_until_a_cut().seen();

    agent.history.session = "ses_fork".into();

    assert!(agent.works(1).seen().extends(&cut));
    let usage = agent.proxy.usage();
    let fork = usage.as_array().unwrap().iter().find(|row| row["key"] == "ses_fork").unwrap();
    assert_eq!([&fork["requests"], &fork["cacheRead"]], [&json!(1), &json!(agent.last().bill.read)]);
}

#[test]
fn no_old_decision_touches_a_compacted_history() {
    for line in LINES {
        let mut agent = eager(Host::Claude).line(line).start();
        agent.hears("Work.").works_until_a_cut().compacts();

        assert!((0..5).all(|_| agent.works(1).was_untouched()));
        agent.works_until_a_cut();
    }
}

#[test]
fn a_retry_is_sent_as_the_same_bytes_and_known_for_one() {
    let upstream = Upstream::new(|_| Answer::status(529, "overloaded"));
    let proxy = Proxy::to(
        &upstream,
        "mine",
        json!({"mode": "enforce", "compaction": eagerly(), "models": {"claude-sonnet-4-6": {"contextLimit": 200_000}}}),
    );
    let body = History::new(Host::Claude, Line::Two).user("Work.").work(30).body();

    let statuses = [(); 2].map(|()| proxy.post("/mine/messages", body.clone()).session("ses_1").send().status);

    let sent = upstream.requests();
    assert!(statuses == [529; 2] && sent.len() == 2);
    assert!(sent[0].body == sent[1].body && sent[0].body.len() < body.len());
    assert_eq!(Vec::from_iter(proxy.records().iter().map(|record| record.retry)), [false, true]);
}

#[test]
fn a_parent_its_sub_agents_and_a_title_each_go_out_as_they_would_alone() {
    let mut agent = eager(Host::Claude).start();
    let conversation = |session: &str, parent: Option<&str>, steps| {
        let mut history =
            History { session: session.into(), parent: parent.map(Into::into), steps, ..agent.history.clone() };
        history.user(format!("The task of {session}.")).work(12);
        history
    };
    let mut all = [
        conversation("ses_main", None, 0),
        conversation("ses_a", Some("ses_main"), 100),
        conversation("ses_b", Some("ses_main"), 200),
    ];
    let alone = all.clone().map(|history| {
        let mut alone = eager(Host::Claude).start();
        alone.history = history;
        alone.works(10);
        (
            alone.history.clone(),
            String::from_utf8_lossy(&alone.last().body).replace(alone.archive().to_str().unwrap(), ""),
        )
    });

    for _ in 0..10 {
        let title = all[0].title();
        std::thread::scope(|scope| {
            for history in all.iter().chain([&title]) {
                scope.spawn(|| assert_eq!(history.post(&agent.proxy).header(REPLY_HEADER, "tool").send().status, 200));
            }
        });
        for (history, (finished, _)) in all.iter_mut().zip(&alone) {
            history.push(finished.entries[history.entries.len()].clone());
        }
    }

    let root = agent.archive();
    let together = Vec::from_iter(
        agent.provider().visits.iter().map(|it| String::from_utf8_lossy(&it.body).replace(root.to_str().unwrap(), "")),
    );
    assert!(alone.iter().all(|(_, body)| body.contains("[spanknsave") && together.contains(body)));
    assert!(together.iter().any(|body| body.as_bytes() == all[0].title().body()));
    let usage = agent.proxy.usage();
    assert_eq!(usage.as_array().unwrap().iter().map(|row| row["requests"].as_u64().unwrap()).sum::<u64>(), 40);
    agent.history = all[1].clone();
    agent.set("experimental", json!({"allowSubAgents": false})).sends();
    assert!(agent.was_untouched());
}

#[test]
fn a_session_stays_pruned_when_its_model_or_provider_changes() {
    let mut agent = eager(Host::Claude).start();
    agent.history.user("Work.").work(30);
    agent.sends();

    for host in [Host::BoundClaude, Host::OpenRouter, Host::Gemini, Host::Gpt5, Host::Claude] {
        let task = agent.history.steps;
        agent.history.answer(format!("Done {task}.")).user(format!("Go on from {task}."));
        assert!(!agent.switches_to(host).sends().shows(&output_of(7)), "{host:?}");
    }

    assert_eq!(agent.refusals(), [""; 0]);
    let records = agent.proxy.records();
    assert!(records[1..].iter().all(|it| it.prompt.as_ref().unwrap().breaks.contains(&CacheBreak::ModelSwitched)));
}

#[test]
fn leaving_enforce_mode_gives_the_history_back_if_it_fits() {
    let mut agent = eager(Host::Claude).start();
    let cut = agent.hears("Work.").works_until_a_cut().seen();

    assert!(agent.set("mode", json!("suggest")).works(1).was_untouched());
    assert!(agent.set("mode", json!("enforce")).works(1).seen().extends(&cut));
}

#[test]
fn a_history_of_three_windows_survives_a_restart_a_change_of_mode_and_its_compaction() {
    const WINDOW: u64 = 40_000;
    for (host, line) in Host::DIALECTS.into_iter().flat_map(|host| LINES.map(|line| (host, line))) {
        let mut agent =
            Agent::on(host).line(line).window(WINDOW).settings(json!({"compaction": {"summaries": "never"}})).start();
        for task in 0..4 {
            agent.history.user(format!("Task {task}.")).work(50).answer(format!("Done {task}.")).user("Sure?");
            agent.answers(format!("Sure of {task}."));
        }
        agent.hears("Last.").sends();
        assert!(agent.asked.last().unwrap().1.len() as u64 > 3 * WINDOW * 35 / 10);

        for mode in ["enforce", "suggest"] {
            agent.set("mode", json!(mode)).sends();
            let compaction = agent.sends_aside(&agent.history.compaction());
            assert!(
                (0..4).all(
                    |task| compaction.shows(&format!("Task {task}.")) && compaction.shows(&format!("Done {task}."))
                )
            );
            assert!(compaction.shows("Write a summary.") || compaction.shows("You MUST summarize"));
        }
        assert_eq!(agent.refusals(), [""; 0], "{host:?} {line:?}");
    }
}

#[test]
fn opencode_2_compacts_from_the_cache_of_the_pruned_step() {
    let mut agent = eager(Host::Claude).start();
    let step = agent.hears("Work.").works_until_a_cut().seen();

    assert!(agent.compacts().extends(&step));
    assert_eq!(agent.proxy.records().last().unwrap().kind, RequestKind::Compaction);
}

#[test]
fn a_session_that_is_first_met_past_the_window_is_made_to_fit_at_once() {
    for host in Host::ALL {
        let mut agent = Agent::on(host).window(40_000).start();
        agent.history.user("Work.").work(80).answer("Done.").user("Go on.");

        agent.works(2);

        assert_eq!(agent.refusals(), [""; 0], "{host:?}");
    }
}

#[test]
fn a_history_that_the_provider_keeps_is_metered_and_left_alone() {
    for (host, pointer) in
        [(Host::Gpt5, json!({"previous_response_id": "resp_1"})), (Host::Gemini, json!({"cachedContent": "c/1"}))]
    {
        let mut agent = eager(host).settings(json!({"maxOutputTokens": 100})).start();
        agent.history.extra = pointer;
        agent.history.user("Work.").work(30).step(Tool::shell("dump", filler("dump", 900)));

        agent.sends();

        assert!(agent.was_untouched());
        assert_eq!(agent.notes(), [Note::HistoryOnServer]);
        assert_eq!(agent.proxy.records()[0].usage.unwrap().prompt().0, agent.last().bill.prompt());
    }
}

#[test]
fn a_packed_body_is_pruned_and_arrives_packed() {
    let mut agent = eager(Host::Gpt5).start();
    let body = agent.history.user("Work.").work(30).body();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&body).unwrap();

    for (encoding, packed) in [("gzip", gzip.finish().unwrap()), ("zstd", zstd::encode_all(&*body, 1).unwrap())] {
        let response = agent.history.post_body(&agent.proxy, packed).header("content-encoding", encoding).send();

        assert!(response.status == 200 && !agent.seen().shows(&output_of(7)), "{encoding}");
    }
}

#[test]
fn a_huge_or_unreadable_body_is_still_forwarded() {
    let upstream = Upstream::always("{}");
    let proxy = Proxy::to(&upstream, "mine", json!({"mode": "enforce"}));
    let huge = format!(r#"{{"model":"m","messages":[{{"role":"user","content":"{}"}}]}}"#, "word ".repeat(4 << 20));

    for body in [&huge, r#"{"messages":[{"role":"user","content":"cut sh"#, r#"{"messages":[7]}"#] {
        assert_eq!(proxy.post("/mine/messages", body.to_owned()).send().status, 200);
        assert!(upstream.last().body == body);
    }
}

#[test]
fn nothing_is_removed_that_cannot_be_stored() {
    for folder in [".local/share", ".local/state"] {
        let upstream = Upstream::always("{}");
        let home = Home::with(&json!({"mode": "enforce", "providers": {"mine": {"upstream": upstream.url("")}}}));
        home.write(folder, "a file in place of the folder");
        let proxy = Proxy::start(&home);
        let body =
            History::new(Host::Claude, Line::Two).user("Work.").step(Tool::shell("dump", filler("dump", 900))).body();

        assert_eq!(proxy.post("/mine/messages", body.clone()).send().status, 200);
        assert!(upstream.last().body == body, "{folder}");
    }
}

#[test]
fn an_outline_that_has_seen_other_endings_is_that_of_a_fresh_reading() {
    let mut opening = History::new(Host::Claude, Line::Two);
    opening.user("Start.").work(3).answer("Done.");
    let endings: [fn(&mut History) -> &mut History; 5] = [
        |history| history.user("One."),
        |history| history.user("Another.").user("And more."),
        |history| history.work(1),
        |history| history.user("Go on.").work(2).user("Stop."),
        |history| history.user("Go on.").work(2).user("No, wait.").work(1),
    ];
    let read = |outline: &mut Outline, history: &History| {
        outline.update(&Scanner::default().scan(Dialect::Anthropic, &history.body()).unwrap(), &OpenCodeVocabulary);
        let steps = Vec::from_iter(outline.steps.iter().map(|step| (step.parts.clone(), step.turn, step.frozen)));
        (steps, outline.texts.clone(), outline.turn)
    };

    for (first, second) in endings.iter().flat_map(|first| endings.iter().map(move |second| (first, second))) {
        let (mut outline, mut history) = (Outline::default(), opening.clone());
        read(&mut outline, first(&mut opening.clone()));
        second(&mut history);

        assert_eq!(read(&mut outline, &history), read(&mut Outline::default(), &history));
    }
}
