//! Announcements as toasts, on the desktop and in the log. A script stands in for the desktop's program.
#![cfg(target_os = "linux")]

use std::fs;

use serde_json::{Value, json};

use crate::budgets::home;
use crate::support::history::History;
use crate::support::opencode::Line;
use crate::support::{ANSWER, Answer, Host, Proxy, Upstream};

/// A proxy for which every answer is over the output budget, and so a finding.
fn start(upstream: &Upstream, mut settings: Value) -> Proxy {
    settings["maxAssistantOutputTokens"] = json!(100);
    let home = home(upstream, settings);
    home.stdout(&["config", "set", "models.claude-sonnet-4-6.cost.output", "20"]);
    home.script("notify-send", r#"for last; do :; done; printf '%s\n' "$last" >> "$HOME/desktop""#);
    Proxy::spawn(&home, &mut home.command_with_scripts(Proxy::ARGS))
}

fn long_winded() -> Upstream {
    Upstream::always(ANSWER.replace(r#""output_tokens":5"#, r#""output_tokens":50000"#))
}

fn ask(proxy: &Proxy, history: &mut History) {
    assert_eq!(history.user("Go on").post(proxy).send().status, 200);
    history.answer("Done");
    proxy.settle();
}

fn desktop(proxy: &Proxy) -> Vec<String> {
    fs::read_to_string(proxy.home.path().join("desktop")).unwrap_or_default().lines().map(Into::into).collect()
}

#[test]
fn opencode_1_gets_a_toast_and_whoever_cannot_take_one_gets_a_desktop_notification() {
    let (upstream, opencode) = (long_winded(), Upstream::answering([Answer::ok("true"), Answer::status(401, "")]));
    let proxy = start(&upstream, json!({ "opencodePort": opencode.address.port() }));
    let session = |line, id: &str| History { session: id.into(), ..History::new(Host::Claude, line) };

    ask(&proxy, &mut session(Line::One, "ses_a"));
    let toast = opencode.last();
    assert_eq!((toast.path.as_str(), &toast.json()["variant"]), ("/tui/show-toast", &json!("warning")));
    assert!(desktop(&proxy).is_empty() && toast.header("x-api-key").is_none());

    ask(&proxy, &mut session(Line::Two, "ses_b"));
    ask(&proxy, &mut session(Line::One, "ses_c"));
    assert_eq!((opencode.requests().len(), desktop(&proxy).len()), (2, 2));
    assert!(proxy.log().contains(toast.json()["message"].as_str().unwrap()));
}

#[test]
fn a_finding_is_announced_once_and_not_at_all_in_observe_mode_or_without_notify() {
    let upstream = long_winded();
    for (settings, expected) in [(json!({}), 1), (json!({ "mode": "observe" }), 0), (json!({ "notify": false }), 0)] {
        let (proxy, mut history) = (start(&upstream, settings), History::new(Host::Claude, Line::Two));

        (0..3).for_each(|_| ask(&proxy, &mut history));

        assert_eq!(desktop(&proxy).len(), expected);
    }
}

#[test]
fn budget_warnings_reach_the_desktop_and_a_clients_text_stays_text() {
    let upstream = Upstream::always(ANSWER);
    let proxy = start(&upstream, json!({ "mode": "enforce", "budgets": { "sessionDollars": 1.2 } }));
    let mut history = History::new(Host::Claude, Line::Two);

    ask(&proxy, &mut history);
    history.extra = json!({ "model": "<b>$(id)\\033\u{1b}\n" });
    ask(&proxy, &mut history);

    let shown = desktop(&proxy).join("\n");
    assert!(shown.contains("This session has cost $1.00 of a budget of $1.20. Requests stop there."), "{shown}");
    assert!(shown.contains("&lt;b&gt;$(id)\\\\033\u{fffd}\u{fffd}:"), "{shown}");
}

#[test]
fn a_finding_does_not_take_the_place_of_a_budgets_toast() {
    let (upstream, opencode) = (long_winded(), Upstream::always("true"));
    let proxy = start(&upstream, json!({ "opencodePort": opencode.address.port(), "budgets": { "dayDollars": 1 } }));

    ask(&proxy, &mut History::new(Host::Claude, Line::One));

    let shown = opencode.requests().iter().map(|it| it.text().to_owned()).max_by_key(String::len).unwrap();
    assert!(shown.contains("a budget of $1.00") && shown.contains("EXCESSIVE_ASSISTANT_OUTPUT"), "{shown}");
}

#[test]
fn a_toast_that_hangs_holds_up_no_request() {
    let (hanging, feed) = Answer::streamed();
    let (upstream, opencode) = (long_winded(), Upstream::answering([hanging]));
    let proxy = start(&upstream, json!({ "opencodePort": opencode.address.port() }));
    let mut history = History::new(Host::Claude, Line::One);
    history.user("One").post(&proxy).send();
    opencode.wait_for(1);

    assert_eq!(history.answer("Done").user("Two").post(&proxy).send().status, 200);

    feed.wait_until_closed();
    proxy.settle();
    assert_eq!(desktop(&proxy).len(), 1);
}
