//! Budgets for a session and for a day.

use serde_json::{Value, json};

use crate::support::history::History;
use crate::support::opencode::Line;
use crate::support::{ANSWER, Answer, Clock, Home, Host, Proxy, Response, Upstream};

/// Each of the mock's answers costs one dollar.
pub fn home(upstream: &Upstream, mut settings: Value) -> Home {
    settings["providers"]["anthropic"]["upstream"] = json!(upstream.url("/v1"));
    let cost = json!({ "input": 100_000, "output": 0, "cacheRead": 0 });
    settings["models"][Host::Claude.model()]["cost"] = cost;
    Home::with(&settings)
}

fn enforcing(budgets: Value) -> Value {
    json!({ "mode": "enforce", "budgets": budgets })
}

fn session(id: &str) -> History {
    History { session: id.into(), ..History::new(Host::Claude, Line::One) }.user("One").clone()
}

fn statuses<const N: usize>(proxy: &Proxy, histories: [&History; N]) -> [u16; N] {
    histories.map(|history| history.post(proxy).send().status)
}

fn message(refusal: Response) -> String {
    assert_eq!(refusal.status, 402);
    refusal.json()["error"]["message"].as_str().unwrap().to_owned()
}

#[test]
fn a_session_and_its_sub_agents_stop_at_its_budget_until_the_command_in_the_message_raises_it() {
    let upstream = Upstream::always(ANSWER);
    let proxy = Proxy::start(&home(&upstream, enforcing(json!({ "sessionDollars": 2 }))));
    let (main, sub_agent) = (session("ses_a"), |id| History { parent: Some("ses_a".into()), ..session(id) });

    let sent = statuses(&proxy, [&main, &sub_agent("ses_b"), &main, &sub_agent("ses_c"), &session("ses_d")]);

    assert_eq!((sent, upstream.requests().len()), ([200, 200, 402, 402, 200], 3));
    let message = message(main.post(&proxy).send());
    assert!(message.contains("session budget of $2.00 is used up ($2.00 spent)"), "{message}");
    let command = message.rsplit_once(": spanknsave ").unwrap().1.replace("DOLLARS", "3");
    proxy.home.stdout(&Vec::from_iter(command.split(' ')));
    assert_eq!(statuses(&proxy, [&main, &main]), [200, 402]);
}

#[test]
fn a_days_budget_holds_across_proxies_and_restarts_and_starts_again_the_next_day() {
    let upstream = Upstream::always(ANSWER);
    let home = home(&upstream, enforcing(json!({ "dayDollars": 2 })));
    let Some(clock) = Clock::new(&home) else { return };
    let (first, second) = (Proxy::start(&home), Proxy::start(&home));
    for proxy in [first, second] {
        assert_eq!(statuses(&proxy, [&session(&proxy.pid().to_string())]), [200]);
        proxy.settle();
    }

    let restarted = clock.start();
    assert!(message(session("ses_c").post(&restarted).send()).contains("budgets.dayDollars"));
    assert_eq!(restarted.post("/anthropic/messages", "not understood").send().status, 402);
    clock.advance(&restarted, 25 * 3600);
    assert_eq!(statuses(&restarted, [&session("ses_c")]), [200]);
}

#[test]
fn a_project_can_tighten_the_users_budget_and_cannot_lift_it() {
    let upstream = Upstream::always(ANSWER);
    let proxy = Proxy::start(&home(&upstream, enforcing(json!({ "sessionDollars": 2 }))));
    let in_project = |name: &str, settings: Value| {
        proxy.home.write(&format!("{name}/.opencode/spank-n-save.json"), settings.to_string());
        History { project: proxy.home.path().join(name).display().to_string(), ..session(name) }
    };
    let loose = in_project("loose", json!({ "mode": "observe", "enabled": false, "budgets": { "sessionDollars": 9 } }));
    let tight = in_project("tight", json!({ "budgets": { "sessionDollars": 1 } }));

    assert_eq!(statuses(&proxy, [&loose, &loose, &loose, &tight]), [200, 200, 402, 200]);
    assert!(message(tight.post(&proxy).send()).contains("config set --project budgets.sessionDollars"));
}

#[test]
fn outside_enforce_mode_a_budget_warns_once_when_near_and_once_when_reached() {
    let upstream = Upstream::always(ANSWER);
    let proxy = Proxy::start(&home(&upstream, json!({ "budgets": { "sessionDollars": 10 } })));
    for _ in 0..12 {
        assert_eq!(statuses(&proxy, [&session("ses_a")]), [200]);
        proxy.settle();
    }

    let log = proxy.log();
    let warnings = Vec::from_iter(log.lines().filter(|line| line.contains("of a budget of $10.00")));
    assert!(
        matches!(warnings[..], [near, reached] if near.contains("$8.00") && reached.contains("cost $10.00")),
        "{log}"
    );
}

#[test]
fn what_costs_nothing_goes_on_and_a_model_without_a_price_is_named() {
    let upstream = Upstream::always(ANSWER);
    let mut settings = enforcing(json!({ "dayDollars": 1 }));
    settings["providers"]["plan"] = json!({ "upstream": upstream.url("/v1"), "billing": "flatRate" });
    settings["models"]["free"]["cost"] = json!({ "input": 0, "output": 0 });
    let proxy = Proxy::start(&home(&upstream, settings));
    let asking = |model: &str| History { extra: json!({ "model": model }), ..session("ses_a") };

    assert_eq!(
        statuses(&proxy, [&asking("mystery"), &session("ses_a"), &asking("mystery"), &asking("free")]),
        [200, 200, 402, 200]
    );
    assert_eq!(proxy.post("/plan/messages", session("ses_a").body()).send().status, 200);
    proxy.settle();
    assert!(proxy.log().contains("No budget counts mystery"));
}

#[test]
fn our_own_cache_refreshes_stop_at_a_budget_too() {
    for (budget, requests) in [(100, 2), (1, 1)] {
        let calling = ANSWER.replace("end_turn", "tool_use").replace(":1000", ":50000");
        let upstream = Upstream::new(move |_| Answer::ok(calling.clone()));
        let mut settings = enforcing(json!({ "sessionDollars": budget }));
        settings["providers"]["anthropic"] = json!({ "upstream": upstream.url("/v1"), "billing": "perToken" });
        settings["models"][Host::Claude.model()]["cost"] = json!({ "input": 300, "output": 0, "cacheRead": 30 });
        let Some(clock) = Clock::new(&Home::with(&settings)) else { return };
        let proxy = clock.start();
        session("ses_a").work(1).post(&proxy).send();

        clock.advance(&proxy, 280);

        assert_eq!(upstream.requests().len(), requests, "a budget of ${budget}");
    }
}
