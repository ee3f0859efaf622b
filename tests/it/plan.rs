//! `spanknsave plan`

use std::fs;

use serde_json::json;
use spanknsave::model::Totals;

use crate::support::history::{History, Tool, filler};
use crate::support::opencode::Line;
use crate::support::{ANSWER, Answer, Host, Proxy, Upstream};

/// Reports a token for every four bytes, all of them cached.
fn caching() -> Upstream {
    Upstream::new(|request| Answer::ok(ANSWER.replace(":1000", &format!(":{}", request.body.len() / 4))))
}

#[test]
fn a_cut_shows_its_price_its_earnings_and_its_folder_but_nothing_of_the_prompt() {
    let upstream = caching();
    let proxy = Proxy::to(&upstream, "anthropic", json!({ "mode": "enforce", "compaction": { "automatic": false } }));
    let (home, mut history) = (&proxy.home, History::new(Host::Claude, Line::Two));
    let plan = |history: &History| {
        history.post(&proxy).send();
        proxy.settle();
        home.json(&["plan", "--json"])
    };
    assert_eq!(plan(history.user("One").work(60))["cuts"], json!([]));

    home.stdout(&["now"]);
    let first = plan(history.answer("Done").user("Two"))["cuts"][0].clone();
    assert_eq!(
        (&first["reason"], &first["inForce"], &first["requests"]),
        (&json!("requested"), &json!(true), &json!(1))
    );
    let [price, each, net] = ["price", "savesPerRequest", "net"].map(|key| first[key].as_f64().unwrap());
    assert!(net < 0.0 && (net - (each - price)).abs() < 1e-6, "{first}");
    let folder = first["archive"].as_str().unwrap();
    assert!(fs::read_dir(folder).unwrap().count() > 10);
    assert!(home.stdout(&["plan"]).contains("It has not paid yet"));

    for _ in 0..(price / each) as usize {
        history.work(1).post(&proxy).send();
    }
    let later = plan(history.work(1)).to_string();
    let page = home.stdout(&["plan"]);
    assert!(page.replace("\n  ", " ").contains("It has paid") && page.contains(folder), "{page}");
    assert!(!page.contains("module5") && !later.contains("module5"));

    assert_eq!(plan(history.compacted("Summary"))["cuts"][0]["inForce"], false);
}

#[test]
fn outside_enforce_mode_the_plan_says_why_it_is_empty() {
    let upstream = caching();
    let proxy = Proxy::to(&upstream, "anthropic", json!({}));
    History::new(Host::Claude, Line::One).user("One").post(&proxy).send();
    proxy.settle();

    assert!(proxy.home.stdout(&["plan", "main"]).contains("only enforce mode prunes"));
}

#[test]
fn where_there_are_only_caps_the_whole_saving_is_theirs() {
    let upstream = caching();
    let proxy = Proxy::to(&upstream, "anthropic", json!({"mode": "enforce"}));
    let mut history = History::new(Host::Claude, Line::Two);
    history.user("Build it.").post(&proxy).send();
    for label in ["one", "two"] {
        history.step(Tool::shell(label, filler(label, 900))).post(&proxy).send();
    }

    let saved = Totals::of(&proxy.records()).saved;

    assert!(saved.caps.0 > 0 && saved.pruning.0 == 0, "{saved:?}");
}
