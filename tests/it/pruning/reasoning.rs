//! Models that tie their reasoning to what came before it.

use serde_json::json;
use spanknsave::model::Note;

use super::{eager, output_of};
use crate::support::history::{Entry, Step, Tool, filler};
use crate::support::{Agent, Host};

fn dropped(agent: &Agent) -> Vec<usize> {
    agent.provider().visits.iter().map(|visit| visit.dropped).filter(|&count| count > 0).collect()
}

#[test]
fn claude_is_edited_only_where_a_turn_begins() {
    for host in [Host::BoundClaude, Host::UnforgivingClaude, Host::BoundBedrock] {
        let mut agent = eager(host).start();
        agent.hears("Work.");
        assert!((0..25).all(|_| agent.works(1).was_untouched()));

        let cut = agent.answers("Done.").hears("Go on.").works(1).seen();

        assert!(!cut.shows(&output_of(7)) && agent.works(20).seen().extends(&cut));
        assert!(agent.refusals().is_empty() && dropped(&agent).is_empty());
    }
}

#[test]
fn a_reply_that_held_only_reasoning_leaves_no_gap() {
    for host in [Host::UnforgivingClaude, Host::BoundBedrock] {
        let mut agent = eager(host).start();
        agent.hears("Work.").works(20).history.push(Entry::System("The tools changed.".into()));
        agent.takes(Step::default().thinking("Cut short by the output limit."));

        assert!(!agent.hears("Go on.").works(2).seen().shows("Cut short"));
        assert_eq!(agent.refusals(), [""; 0]);
    }
}

#[test]
fn a_new_result_is_capped_inside_a_turn_at_no_cost_in_reasoning() {
    for host in [Host::UnforgivingClaude, Host::Gpt62] {
        let mut agent = Agent::on(host).start();

        agent
            .hears("Work.")
            .works(2)
            .takes(Step::from(Tool::shell("dump", filler("dump", 900))).thinking("Hm."))
            .works(2);

        assert!(agent.seen().shows("were left out here") && agent.refusals().is_empty() && dropped(&agent).is_empty());
    }
}

#[test]
fn gpt_6_2_loses_whole_steps_inside_a_turn_and_keeps_its_reasoning() {
    let mut agent = eager(Host::Gpt62).start();
    agent.hears("Work.");
    for number in 0..45 {
        // An item that rests on no reasoning must keep its id, or it would count as edited.
        let step = Step::ordinary(number);
        agent.takes(Step { thought: step.thought.clone().filter(|_| number % 2 == 0), ..step });
    }

    let seen = agent.seen();

    assert!(agent.cuts().len() >= 2 && !seen.shows(&output_of(7)));
    assert!(seen.shows("What does step0 need?") && seen.shows("What does step42 need?"));
    assert!(agent.refusals().is_empty() && dropped(&agent).is_empty());
}

#[test]
fn once_reasoning_is_reported_dropped_cuts_wait_for_the_next_turn() {
    for pause in [0, 4_000] {
        let models = json!({"gpt-6.2": {"contextLimit": 200_000, "reasoningBinding": "unbound"}});
        let Some(mut agent) = eager(Host::Gpt62).settings(json!({"models": models})).start_with_clock() else { return };
        agent.hears("Work.");
        while dropped(&agent).is_empty() {
            agent.sleep(pause).works(1);
        }
        let cut = agent.seen();

        assert!(agent.works(25).seen().extends(&cut));
        assert!(matches!(agent.notes()[0], Note::ReasoningDropped(_)));
        assert_eq!(agent.answers("Done.").hears("Go on.").works(2).last().dropped, 0);
    }
}

#[test]
fn a_model_that_turns_out_to_refuse_stale_reasoning_is_refused_only_once() {
    let models = json!({"claude-fable-5-2": {"contextLimit": 200_000, "reasoningBinding": "unbound"}});
    let mut agent = eager(Host::UnforgivingClaude).settings(json!({"models": models})).start();
    agent.promises.may_be_desperate = true;

    agent.does_tasks(3, 18);

    assert!(agent.refusals().len() == 1 && agent.cuts().len() >= 3, "{:?}", agent.refusals());
}

#[test]
fn outside_enforce_mode_a_plan_comes_back_if_the_model_refuses_to_go_on_without_it() {
    let mut agent = eager(Host::UnforgivingClaude).start();
    let pruned = agent.does_tasks(1, 20).hears("Go on.").works(3).seen();

    let seen = agent.set("mode", json!("suggest")).works(3).answers("Done.").hears("More.").works(3).seen();

    assert!(agent.refusals().len() == 1 && seen.extends(&pruned));
}
