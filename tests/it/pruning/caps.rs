//! The caps on tool results and on output.

use std::fs;

use serde_json::{Value, json};
use spanknsave::model::Note;

use crate::support::history::{Step, Tool, Verb, filler};
use crate::support::strict::Kind;
use crate::support::{Agent, Host};

fn newest_result(agent: &mut Agent) -> String {
    agent.sends().of_kind(Kind::Result).next_back().unwrap().text.clone()
}

fn saved_text(result: &str) -> String {
    fs::read_to_string(result.split("saved in ").nth(1).unwrap().split(" ]").next().unwrap()).unwrap()
}

#[test]
fn a_capped_run_keeps_its_error_and_its_count_and_says_what_is_missing() {
    let passes = |from: usize| (from..from + 2_500).map(|n| format!("test case_{n} ... ok\n")).collect::<String>();
    let run = format!("{}error[E0308]: mismatched types\n{}1 failed, 5000 passed", passes(0), passes(2_500));
    for host in Host::DIALECTS {
        let mut agent = Agent::on(host).start();
        agent.hears("Test it.").takes(Tool::shell("cargo test", &run));

        let result = newest_result(&mut agent);

        assert!(result.len() <= 24_000 && result.contains("\nerror[E0308]: mismatched types\n"));
        assert!(result.starts_with("test case_0 ... ok\n") && result.ends_with("\n1 failed, 5000 passed"));
        let left_out: usize = result.split(" characters (").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
        let kept = result.lines().filter(|line| line.ends_with(" ... ok") || line.ends_with(" passed"));
        assert_eq!(kept.count() + left_out, run.lines().count());
        assert!(saved_text(&result).ends_with(&run));
    }
}

#[test]
fn a_cap_is_made_before_the_first_send_and_never_moves() {
    let mut agent = Agent::on(Host::Claude).start();
    let first = agent.hears("Look.").takes(Tool::shell("dump", filler("dump", 900))).sends();

    agent.works(3).set("maxToolOutputTokens", json!(1_000)).works(3);

    assert!(first.shows("were left out here") && agent.seen().extends(&first));
}

#[test]
fn a_result_is_never_replaced_by_something_longer() {
    let mut agent = Agent::on(Host::Claude).settings(json!({"maxToolOutputTokens": 1})).start();

    agent.hears("Look.").takes(Tool::shell("ls", "x".repeat(150))).sends();

    assert!(agent.was_untouched());
}

#[test]
fn a_cap_at_any_offset_leaves_whole_characters() {
    let mut agent = Agent::on(Host::Claude).settings(json!({"maxToolOutputTokens": 200})).start();
    let dump = |offset: usize| {
        Tool::shell(&format!("cat {offset}"), format!("{offset}\n{}{}", "a".repeat(offset), "日😀é".repeat(300)))
    };
    agent.promises.recent_steps = 0;

    let seen = agent.hears("Look.").takes(Step::calling((0..9).map(dump))).sends();

    for result in seen.of_kind(Kind::Result) {
        assert!(result.text.encode_utf16().count() <= 800 && !result.text.contains('\u{fffd}'), "{}", result.text);
    }
}

#[test]
fn the_lists_say_whose_results_are_capped() {
    let capped = |lists: Value| {
        let mut agent = Agent::on(Host::Claude).settings(json!({"maxToolOutputTokens": 500})).settings(lists).start();
        let verbs = [Verb::Read, Verb::Shell, Verb::Grep, Verb::SubAgent, Verb::Lookup];
        let tools = verbs.map(|verb| Tool::new(verb, &format!("{verb:?}"), filler(&format!("{verb:?}"), 80)));
        let seen = agent.hears("Look.").takes(Step::calling(tools)).sends();
        let calls = seen.of_kind(Kind::Call).zip(seen.of_kind(Kind::Result));
        Vec::from_iter(calls.filter(|(_, result)| result.text.contains("left out")).map(|(call, _)| call.tool.clone()))
    };

    assert_eq!(capped(json!({})), ["shell", "grep", "docs_lookup"]);
    assert_eq!(capped(json!({"enforcementToolDenylist": ["grep"]})), ["shell", "docs_lookup"]);
    assert_eq!(
        capped(json!({"enforcementToolAllowlist": ["read", "grep"], "enforcementToolDenylist": ["grep"]})),
        ["read"]
    );
}

#[test]
fn what_is_fetched_from_the_archive_is_not_capped() {
    let mut agent = Agent::on(Host::Claude).settings(json!({"maxToolOutputTokens": 500})).start();
    let fetch = Tool::shell(&format!("cat {}/a/b.txt", agent.archive().display()), filler("fetched", 80));

    agent.hears("Look.").takes(fetch).sends();

    assert!(agent.was_untouched());
}

#[test]
fn the_output_limit_is_lowered_in_every_dialect_and_never_raised() {
    for host in [Host::Claude, Host::DeepSeek, Host::OpenAiChat, Host::Gemini, Host::Bedrock] {
        let mut agent = Agent::on(host).settings(json!({"maxOutputTokens": 5_000})).start();

        assert_eq!(agent.hears("Hello.").sends().output_limit(), Some(5_000));
        assert_eq!(agent.notes(), [Note::OutputCapped]);
        agent.set("maxOutputTokens", json!(50_000)).sends();
        assert!(agent.was_untouched());
    }
}

#[test]
fn the_output_limit_stays_above_a_thinking_budget() {
    let thinking = json!({"thinking": {"type": "enabled", "budget_tokens": 16_000}});
    for (host, extra) in
        [(Host::Claude, thinking.clone()), (Host::Bedrock, json!({"additionalModelRequestFields": thinking}))]
    {
        let mut agent = Agent::on(host).settings(json!({"maxOutputTokens": 2_000})).start();
        agent.history.extra = extra;

        assert_eq!(agent.hears("Hello.").sends().output_limit(), Some(18_000));
    }
}

#[test]
fn an_output_limit_is_added_only_for_an_openai_api_key() {
    let limit = |host, login, extra| {
        let mut agent = Agent::on(host).settings(json!({"maxOutputTokens": 5_000})).start();
        (agent.login, agent.history.extra) = (login, extra);
        let limit = agent.hears("Hello.").sends().output_limit();
        assert!(agent.refusals().is_empty());
        assert!(String::from_utf8_lossy(&agent.last().body).matches("max_output_tokens").count() <= 1);
        limit
    };

    assert_eq!(limit(Host::Gpt5, None, json!({})), Some(5_000));
    assert_eq!(limit(Host::Gpt5, None, json!({"max_output_tokens": null})), Some(5_000));
    assert_eq!(limit(Host::Gpt5, Some("Bearer eyJdummy"), json!({})), None);
    assert_eq!(limit(Host::DeepSeek, None, json!({"max_tokens": null})), None);
}

#[test]
fn titles_and_compactions_keep_their_output_limit() {
    let mut agent = Agent::on(Host::Claude).settings(json!({"maxOutputTokens": 100})).start();
    agent.does_tasks(1, 1);

    assert_eq!(agent.sends_aside(&agent.history.title()).output_limit(), Some(32_000));
    assert_eq!(agent.compacts().output_limit(), Some(32_000));
}
