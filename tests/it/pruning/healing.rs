//! A refusal that an edit could mend, or has caused, never reaches the user.

use serde_json::json;
use spanknsave::model::{Note, Stage};

use super::{eager, output_of};
use crate::support::history::{Tool, filler};
use crate::support::strict::{Kind, Prompt};
use crate::support::{Agent, Host};

/// A host that wants every call back, which ordinary step 7 stands for.
fn misses_a_call(prompt: &Prompt) -> Option<&'static str> {
    (!prompt.shows("ls step7\"")).then_some("messages: unexpected structure")
}

#[test]
fn an_overflow_leads_to_a_deeper_cut_and_one_retry_and_teaches_the_window() {
    for host in Host::DIALECTS {
        let mut agent = Agent::on(host).settings(json!({"compaction": {"preset": "light"}})).start();
        agent.provider().window = 30_000;
        agent.history.user("Work.").work(45);

        agent.works(1).restart().works(25);

        assert_eq!(agent.refusals().len(), 1, "{host:?}");
        assert_eq!(agent.notes(), [Note::Overflowed]);
    }
}

#[test]
fn an_overflow_inside_a_turn_costs_a_binding_model_its_reasoning_and_not_the_turn() {
    for host in [Host::UnforgivingClaude, Host::BoundBedrock, Host::Gpt62] {
        let mut agent = Agent::on(host).settings(json!({"compaction": {"preset": "light"}})).start();
        agent.provider().window = 11_000;
        agent.promises.may_be_desperate = true;

        agent.hears("Work.").works(21);

        assert!(!agent.refusals().is_empty() && agent.notes().iter().all(|note| *note == Note::Overflowed), "{host:?}");
        assert!(agent.provider().visits.iter().all(|visit| visit.dropped == 0));
    }
}

#[test]
fn only_what_cannot_fit_otherwise_loses_protected_content_and_the_users_words_go_last() {
    let mut agent = Agent::on(Host::Claude).window(30_000).start();
    agent.promises.may_be_desperate = true;
    let prompt = filler("prompt", 300);

    let seen = agent.hears(&prompt).takes(Tool::read("huge.rs", 3_000)).sends();

    assert!(seen.shows(&prompt) && seen.shows("were left out here"));
    assert_eq!(agent.cuts()[0].stages[0].0, Stage::LastResort);
}

#[test]
fn an_overflow_is_passed_on_where_we_may_not_prune() {
    let mut agent = Agent::on(Host::Claude).window(20_000).settings(json!({"mode": "suggest"})).start();

    let response = agent.history.user("Work.").work(40).clone().post(&agent.proxy).send();

    assert!(response.status == 400 && response.text().contains("prompt is too long"));
    assert_eq!(agent.refusals().len(), 1);
}

#[test]
fn a_refused_edit_is_taken_back_remembered_and_reported() {
    let mut agent = eager(Host::Glm).start();
    agent.history.user("Work.").work(30);
    agent.provider().whim = misses_a_call;

    agent.works(2).restart().works(2).answers("Done.");

    assert!(agent.was_untouched() && agent.refusals().len() == 1);
    assert_eq!(agent.notes(), [Note::EditRefused]);
    assert!(agent.proxy.home.stdout(&["report"]).contains("refused"));
}

#[test]
fn where_the_raw_history_cannot_fit_a_refused_edit_falls_back_to_stubs() {
    let mut agent = Agent::on(Host::Glm).window(40_000).start();
    agent.history.user("Work.").work(70);
    agent.provider().whim = misses_a_call;

    let seen = agent.works(3).seen();

    assert!(agent.refusals().len() == 1 && !seen.shows(&output_of(7)));
    assert_eq!(
        seen.of_kind(Kind::Call).count(),
        agent.history.all_steps().rev().skip(1).map(|step| step.tools.len()).sum::<usize>()
    );
}

#[test]
fn a_session_on_stubs_goes_on_fitting_as_it_grows() {
    let mut agent = Agent::on(Host::Glm).window(40_000).settings(json!({"compaction": {"summaries": "never"}})).start();
    agent.history.user("Work.").work(70);
    agent.provider().whim = misses_a_call;

    agent.works(40);

    assert_eq!(agent.refusals().len(), 1);
}

#[test]
fn a_refusal_that_is_not_about_our_edit_reaches_the_client_and_teaches_nothing() {
    let mut agent = eager(Host::Claude).start();
    let cut = agent.hears("Work.").works_until_a_cut().seen();
    agent.provider().whim = |_| Some("Your credit balance is too low");

    let response = agent.history.post(&agent.proxy).send();
    agent.provider().whim = |_| None;

    assert!(response.status == 400 && response.text().contains("credit balance"));
    assert!(agent.works(1).seen().extends(&cut));
}

#[test]
fn a_refusal_of_an_untouched_request_is_not_retried() {
    let mut agent = Agent::on(Host::Claude).start();
    agent.provider().whim = |_| Some("temperature: unknown field");

    assert_eq!(agent.hears("Hello.").history.clone().post(&agent.proxy).send().status, 400);
    assert_eq!(agent.refusals().len(), 1);
}

#[test]
fn an_error_that_only_sounds_like_an_overflow_leaves_no_trace() {
    let errors: [fn(&Prompt) -> _; 2] = [
        |_| Some("the number of images exceeds the limit of 20"),
        |_| Some("an image exceeds the limit of 5242880 bytes"),
    ];
    for error in errors {
        let mut agent = Agent::on(Host::Claude).settings(json!({"compaction": {"preset": "light"}})).start();
        agent.history.user(filler("prompt", 600)).work(2);
        agent.provider().whim = error;
        assert_eq!(agent.history.post(&agent.proxy).send().status, 400);

        agent.provider().whim = |_| None;

        assert!(agent.works(1).was_untouched() && agent.restart().works(15).was_untouched());
    }
}

#[test]
fn an_overflow_gives_up_no_more_of_the_newest_steps_than_it_must() {
    let mut agent = Agent::on(Host::Groq).window(20_000).start();
    agent.promises.may_be_desperate = true;
    agent.history.user("Work.");
    for number in 0..10 {
        agent.history.step(Tool::shell(&format!("make {number}"), filler(&format!("big{number}"), 180)));
    }

    let seen = agent.sends();

    assert!(!seen.shows("\"big0\", 90") && seen.shows("\"big7\", 90"));
}

#[test]
fn a_host_that_refuses_every_edit_gets_the_clients_own_bytes_in_the_end() {
    let mut agent = Agent::on(Host::Claude).window(20_000).settings(json!({"compaction": {"preset": "max"}})).start();
    agent.provider().window = 200_000;
    agent.provider().whim = |prompt| prompt.shows("[spanknsave").then_some("messages: unexpected structure");
    let history = agent.history.user("Work.").work(40).clone();

    let statuses = [(); 3].map(|()| history.post(&agent.proxy).send().status);

    assert_eq!(statuses, [400, 200, 200]);
}
