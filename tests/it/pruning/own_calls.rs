//! Cache refreshes and summaries: the only requests that the proxy makes by itself.

use serde_json::{Value, json};
use spanknsave::model::RequestKind;

use super::output_of;
use crate::support::history::{History, Step, filler};
use crate::support::strict::{Purpose, SUMMARY};
use crate::support::{Agent, Host, Setup};

/// An agent whose tool has begun a long run.
fn waiting(setup: Setup) -> Option<Agent> {
    let mut agent = setup.start_with_clock()?;
    agent.history.user("Work.").work(8);
    agent.works(1);
    Some(agent)
}

fn refreshes(agent: &Agent) -> usize {
    agent.visits(Purpose::Refresh).len()
}

#[test]
fn a_cache_is_kept_warm_during_a_long_tool_run_and_the_ledger_has_the_price() {
    let Some(mut agent) = waiting(Agent::on(Host::Claude)) else { return };
    let before = agent.last().bill.prompt();

    agent.pause(600).works(1);

    assert_eq!((refreshes(&agent), agent.last().bill.read), (2, before));
    let records = agent.proxy.records();
    assert_eq!(records.iter().filter(|it| it.kind == RequestKind::Refresh && it.cost.is_some()).count(), 2);
    let (claimed, saved) = (agent.proxy.usage()[0]["saved"].as_f64().unwrap(), agent.direct_bill() - agent.bill());
    assert!(saved > 0.0 && (claimed - saved).abs() < 0.1 * saved, "{claimed} against {saved}");
}

#[test]
fn a_cache_is_kept_warm_for_as_long_as_a_sub_agent_works() {
    let Some(mut agent) = waiting(Agent::on(Host::Claude)) else { return };
    let before = agent.last().bill.prompt();
    let mut child = History::new(Host::Claude, agent.history.line);
    (child.session, child.parent) = ("ses_child".into(), Some(agent.history.session.clone()));
    child.user("Look around.");

    for _ in 0..8 {
        agent.pause(200).sends_aside(child.work(1));
    }

    assert_eq!(agent.works(1).last().bill.read, before);
}

#[test]
fn refreshes_end_before_they_cost_more_than_the_rewrite() {
    let Some(mut agent) = waiting(Agent::on(Host::Claude)) else { return };

    (0..20).for_each(|_| _ = agent.sleep(280));

    assert!((1..=11).contains(&refreshes(&agent)), "{}", refreshes(&agent));
    assert!(agent.visits(Purpose::Refresh).iter().all(|visit| visit.bill.read > 0 && visit.bill.output == 0));
}

#[test]
fn no_refresh_follows_a_sleep_or_a_restart() {
    let Some(mut agent) = waiting(Agent::on(Host::Claude)) else { return };

    agent.sleep(3_000).sleep(280).works(1).restart().sleep(280);

    assert_eq!(refreshes(&agent), 0);
}

#[test]
fn no_refresh_is_made_where_opencode_keeps_the_cache_warm() {
    let Some(mut agent) = waiting(Agent::on(Host::Claude)) else { return };
    agent.sends_aside(agent.history.clone().user("This is a keep-alive request."));

    agent.sleep(280).works(1).sleep(280);

    assert_eq!(refreshes(&agent), 0);
}

#[test]
fn refreshes_need_enforce_mode_the_setting_and_billing_by_the_token() {
    let count = |host, settings: Value, login, extra| {
        let mut agent = Agent::on(host).settings(settings).start_with_clock()?;
        (agent.login, agent.history.extra) = (login, extra);
        agent.hears("Work.").works(2).sleep(280);
        Some(agent.provider().visits.len() - 2)
    };
    let none = || json!({});
    let Some(usual) = count(Host::Claude, none(), None, none()) else { return };

    assert_eq!(usual, 1);
    assert_eq!(count(Host::Claude, json!({"keepCacheWarm": false}), None, none()), Some(0));
    assert_eq!(count(Host::Claude, json!({"mode": "suggest"}), None, none()), Some(0));
    assert_eq!(count(Host::Claude, none(), Some("Bearer sk-ant-oat-dummy"), none()), Some(0));
    assert_eq!(count(Host::OpenRouter, none(), None, none()), Some(0));
    assert_eq!(
        count(Host::Claude, none(), None, json!({"thinking": {"type": "enabled", "budget_tokens": 2_000}})),
        Some(0)
    );
}

/// A session whose long answers fill the window, so that a cut has to shorten them.
fn talkative(host: Host, summaries: &str) -> Agent {
    let custom = json!({"triggerPercent": 10, "targetPercent": 3, "recentToolTokens": 2_000});
    let compaction = json!({"preset": "custom", "custom": custom, "summaries": summaries});
    let mut agent = Agent::on(host).settings(json!({"compaction": compaction})).start();
    for task in 0..10 {
        agent.history.user(format!("Task {task}.")).work(1).step(Step::answer(filler(&format!("answer{task}"), 50)));
    }
    agent.hears("Go on.");
    agent
}

/// Each step is followed by a pause, in which a summary that is due arrives.
fn work_until_a_deep_cut(agent: &mut Agent) {
    while agent.works(1).seen().shows("\"answer0\", 50") {
        agent.proxy.settle();
    }
}

#[test]
fn a_summary_is_made_in_the_background_from_the_cache_and_used_in_the_next_deep_cut() {
    for host in Host::DIALECTS.into_iter().chain([Host::Mistral]) {
        let mut agent = talkative(host, "always");

        work_until_a_deep_cut(&mut agent);

        let summaries = agent.visits(Purpose::Summary);
        assert_eq!(agent.refusals(), [""; 0], "{host:?}");
        assert!(summaries.len() == 1 && agent.seen().shows(SUMMARY), "{host:?}");
        assert!(host == Host::Mistral || summaries[0].bill.read * 10 > summaries[0].bill.prompt() * 9, "{host:?}");
        let record = agent.proxy.records().into_iter().find(|record| record.kind == RequestKind::Summary).unwrap();
        assert_eq!(record.saved.unwrap().total(), -record.cost.unwrap());
        assert!(agent.restart().sends().shows(SUMMARY));
    }
}

#[test]
fn by_default_a_summary_is_bought_for_a_crowded_window_and_not_for_a_presets_target() {
    let mut roomy = talkative(Host::Claude, "auto");
    work_until_a_deep_cut(&mut roomy);
    assert!(roomy.visits(Purpose::Summary).is_empty());

    let compaction = json!({"preset": "custom", "custom": {"recentToolTokens": 2_000}});
    let mut crowded = Agent::on(Host::Claude).settings(json!({"compaction": compaction})).window(40_000).start();
    for task in 0..15 {
        crowded.hears(format!("Task {task}.")).works(1).proxy.settle();
        crowded.answers(filler(&format!("answer{task}"), 120)).proxy.settle();
    }
    assert!(crowded.seen().shows(SUMMARY));
}

#[test]
fn a_failed_summary_is_not_asked_for_again_and_the_cut_does_without() {
    let mut agent = talkative(Host::Claude, "always");
    agent.provider().whim = |prompt| prompt.shows("This message comes from a proxy").then_some("No.");

    work_until_a_deep_cut(&mut agent);

    assert!(agent.refusals().len() == 1 && !agent.seen().shows(SUMMARY) && !agent.seen().shows(&output_of(2)));
}

#[test]
fn no_summary_is_asked_for_against_the_setting_or_on_a_flat_rate() {
    for (summaries, login) in [("never", None), ("always", Some("Bearer sk-ant-oat-dummy"))] {
        let mut agent = talkative(Host::Claude, summaries);
        agent.login = login;

        work_until_a_deep_cut(&mut agent);

        assert_eq!(agent.provider().visits.len(), agent.asked.len());
    }
}

#[test]
fn far_from_the_window_a_summary_is_asked_for_only_when_set_to_always() {
    for (summaries, expected) in [("auto", 0), ("always", 1)] {
        let mut agent = Agent::on(Host::Claude).settings(json!({"compaction": {"summaries": summaries}})).start();
        agent.history.user("Work.").work(60);

        agent.works(1).proxy.settle();

        assert_eq!(agent.visits(Purpose::Summary).len(), expected);
    }
}

#[test]
fn where_every_cut_is_a_deep_one_summaries_stay_rare() {
    let mut agent = Agent::on(Host::Groq).window(20_000).start();
    agent.promises.may_be_desperate = true;
    agent.hears("Work.");

    (0..45).for_each(|_| agent.works(1).proxy.settle());

    assert!(agent.cuts().len() > 4 && agent.visits(Purpose::Summary).len() <= 2);
}
