//! Long sessions, billed by each provider's rules, cost less, and we say truthfully by how much.

use serde_json::json;
use spanknsave::model::{CutReason, Note};

use super::{LINES, eager, output_of};
use crate::support::history::filler;
use crate::support::opencode::Line;
use crate::support::strict::Purpose;
use crate::support::{Agent, Host};

/// The share of the bill that was saved. Our own estimate must be within 5 points of it.
fn saving(agent: &Agent) -> f64 {
    let (direct, paid, usage) = (agent.direct_bill(), agent.bill(), agent.proxy.usage());
    let (cost, claimed) = (usage[0]["cost"].as_f64().unwrap(), usage[0]["saved"].as_f64().unwrap());
    assert!((cost - paid).abs() < 1e-4, "the ledger has {cost} for a bill of {paid}");
    assert!((claimed - (direct - paid)).abs() <= 0.05 * direct, "{claimed} claimed, {paid} paid in place of {direct}");
    1.0 - paid / direct
}

macro_rules! long_sessions {
    ($($name:ident: $host:ident, $line:ident;)*) => {$(
        #[test]
        fn $name() {
            let mut agent = Agent::on(Host::$host).line(Line::$line).start();

            let saved = saving(agent.does_tasks(8, 14));

            assert!(saved > 0.1, "{saved}");
        }
    )*};
}

long_sessions! {
    a_long_session_costs_less_with_anthropics_markers: Claude, Two;
    a_long_session_costs_less_with_bedrocks_cache_points: Bedrock, One;
    a_long_session_costs_less_with_openais_prefix_cache: Gpt5, Two;
    a_long_session_costs_less_with_a_cache_of_request_endings: Gpt62, Two;
    a_long_session_costs_less_with_a_compatible_hosts_cache: Glm, One;
    a_long_session_costs_less_with_geminis_cache: Gemini, One;
}

#[test]
fn a_cut_that_never_pays_is_shown_as_a_loss() {
    let mut agent = eager(Host::Claude).start();
    agent.hears("Work.").works(10).answers("Done.").hears(filler("specification", 200)).works_until_a_cut();

    assert!(saving(&agent) < 0.0 && agent.proxy.usage()[0]["saved"].as_f64().unwrap() < 0.0);
}

#[test]
fn an_expired_cache_is_the_moment_to_cut() {
    let Some(mut agent) = Agent::on(Host::UnforgivingClaude).start_with_clock() else { return };
    assert!(agent.does_tasks(1, 16).hears("Go on.").works(1).answers("Done.").was_untouched());

    agent.sleep(4_000).hears("I am back.").works(1);

    assert_eq!(agent.cuts()[0].reason, CutReason::ColdCache);
    assert!(saving(&agent) > 0.0);
}

#[test]
fn a_prompt_is_kept_below_a_long_context_price() {
    let tier = json!({"input": 6, "output": 30, "cache_read": 0.002, "tier": {"size": 24_000}});
    let model = json!({"limit": {"context": 200_000}, "cost": {"input": 3, "output": 15, "cache_read": 0.001, "tiers": [tier]}});
    let catalogue = json!({"openai": {"models": {"gpt-5.4": model}}}).to_string();
    let mut agent =
        Agent::on(Host::Gpt5).settings(json!({"models": {}})).file(".cache/opencode/models.json", catalogue).start();

    agent.hears("Work.").works(50);

    assert_eq!(agent.cuts()[0].reason, CutReason::PriceTier);
    assert!(agent.visits(Purpose::Client).iter().all(|visit| visit.bill.prompt() <= 24_000));
}

#[test]
fn a_provider_without_a_cache_is_found_out_and_pruned_in_batches() {
    let mut agent = Agent::on(Host::Mistral).start();

    agent.hears("Work.").works(45);

    let cuts = agent.cuts();
    assert!((2..=15).contains(&cuts.len()) && cuts.iter().all(|cut| cut.rewritten.0 == 0), "{}", cuts.len());
    assert!(saving(&agent) > 0.2);
}

#[test]
fn with_an_unknown_price_cuts_go_by_the_usual_ratios_and_no_saving_is_claimed() {
    let mut agent = Agent::on(Host::Gpt5).settings(json!({"models": {}})).start();
    agent.history.extra = json!({"model": "home-made"});

    agent.hears("Work.").works_until_a_cut();

    assert!(agent.notes().contains(&Note::UsualRatios) && agent.cuts()[0].price.is_none());
    let usage = agent.proxy.usage();
    assert!(usage[0]["cost"].is_null() && usage[0]["saved"].is_null());
}

#[test]
fn our_markers_let_a_later_cut_read_the_cache_and_take_the_clients_lifetime() {
    for (host, line) in [Host::Claude, Host::Bedrock].into_iter().zip(LINES.into_iter().rev()) {
        let mut agent = Agent::on(host).line(line).start();
        agent.history.long_cache = true;
        agent.history.user(filler("specification", 1_000)).work(100).answer("Done.").user("Go on.");
        assert!(!agent.works_until_a_cut().seen().shows(&output_of(7)));

        agent.works_until_a_cut();

        assert!(agent.last().bill.read > 15_000, "{host:?} {:?}", agent.last().bill);
        assert!(agent.seen().blocks.iter().flat_map(|block| &block.markers).eq(&[3_600; 4]));
    }
}
