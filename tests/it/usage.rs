//! `spanknsave usage`

use serde_json::{Value, json};
use spanknsave::model::*;

use crate::support::chat::Chat;
use crate::support::{ANSWER, Home, Proxy, Upstream};

/// Each row's key with its number of requests.
fn rows(home: &Home, zone: &str, args: &[&str]) -> Value {
    let output = home.command(&[&["usage", "--json"], args].concat()).env("TZ", zone).output().unwrap();
    let rows: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    rows.iter().map(|row| (row["key"].as_str().unwrap(), row["requests"].clone())).collect()
}

#[test]
fn an_empty_ledger_is_an_empty_list_and_creates_nothing() {
    let home = Home::default();

    assert_eq!(home.json(&["usage", "--by", "session", "--json"]), json!([]));
    assert!(home.files().is_empty());
}

#[test]
fn a_row_has_the_fixed_names_and_sub_agents_count_once_with_their_parent() {
    let home = Home::default();
    let saved = Some(Saving { caps: NanoUsd::from_dollars(0.5), ..Saving::default() });
    for chat in [Chat::new("grandchild").under("child"), Chat::new("child").under("ses"), Chat::new("ses")] {
        chat.all(|step| step.saved = saved).save(&home);
    }

    let [row]: [Value; 1] = serde_json::from_value(home.json(&["usage", "--by", "session", "--json"])).unwrap();
    let names = ["key", "requests", "input", "cacheRead", "cacheWrite", "output", "reasoning", "cost", "saved"];
    assert_eq!(json!(names.map(|name| &row[name])), json!(["ses", 3, 0, 0, 21_150, 300, 0, 0.0838125, 1.5]));
}

#[test]
fn an_unknown_price_is_not_zero() {
    let home = Home::default();
    Chat::new("ses").last(|step| (step.rates, step.model) = (None, "local".into())).save(&home);
    Chat::new("ses").save(&home);

    let row = &home.json(&["usage", "--model", "local", "--json"])[0];
    assert_eq!([&row["cost"], &row["saved"], &row["unpricedRequests"]], [&Value::Null, &Value::Null, &json!(1)]);
    let table = home.stdout(&["usage", "--by", "model"]);
    assert!(table.contains("unknown") && table.contains(">$0.03") && table.contains("1 request with no known price"));
}

#[test]
fn days_are_those_of_the_zone_in_which_they_are_read() {
    let (home, nepal) = (Home::default(), "<+0545>-5:45");
    for at in ["2026-05-31T18:14:59Z", "2026-05-31T18:15:00Z"] {
        Chat::new("ses").all(|step| step.at = at.parse().unwrap()).save(&home);
    }

    assert_eq!(rows(&home, "UTC0", &[]), json!({ "2026-05-31": 2 }));
    assert_eq!(rows(&home, nepal, &[]), json!({ "2026-05-31": 1, "2026-06-01": 1 }));
    assert_eq!(rows(&home, nepal, &["--by", "week"]), json!({ "2026-W22": 1, "2026-W23": 1 }));
    assert_eq!(rows(&home, nepal, &["--by", "month", "--since", "2026-06-01"]), json!({ "2026-06": 1 }));
}

#[test]
fn since_takes_a_span_and_names_what_it_takes() {
    let home = Home::default();
    Chat::new("hour ago").save(&home);

    for (since, expected) in [("2h", json!({ "hour ago": 1 })), ("7d", json!({ "hour ago": 1 })), ("30m", json!({}))] {
        assert_eq!(rows(&home, "UTC0", &["--by", "session", "--since", since]), expected);
    }
    assert!(home.failure(&["usage", "--since", "lately"]).contains("such as 12h"));
}

#[test]
fn a_repositorys_worktrees_are_one_project_even_after_they_are_deleted() {
    let home = Home::default();
    let (main, linked) = (home.folder("app"), home.folder("fix"));
    home.write("fix/.git", format!("gitdir: {}\n", home.folder("app/.git/worktrees/fix").display()));
    Chat::new("a").in_project(&main).save(&home);
    Chat::new("b").in_project(&linked).save(&home);
    std::fs::remove_dir_all(linked).unwrap();

    assert_eq!(rows(&home, "UTC0", &["--by", "project"]), json!({ main.to_str().unwrap(): 2 }));
}

#[test]
fn csv_keeps_a_key_that_looks_like_a_formula_as_text() {
    let home = Home::default();
    Chat::new("=SUM(1,2)").save(&home);

    let csv = home.stdout(&["usage", "--by", "session", "--csv"]);
    assert!(csv.lines().nth(1).unwrap().starts_with("\"'=SUM(1,2)\",1,0,0,7050,100,0,0.0279375,"), "{csv}");
}

#[test]
fn without_a_session_header_conversations_that_differ_only_in_their_system_text_stay_apart() {
    let upstream = Upstream::always(ANSWER);
    let proxy = Proxy::to(&upstream, "anthropic", json!({}));
    let messages = r#""messages":[{"role":"user","content":"Do it."}]"#;

    for system in ["one", "two"] {
        proxy.post("/anthropic/messages", format!(r#"{{"model":"m","system":"{system}",{messages}}}"#)).send();
        proxy.post("/anthropic/messages", format!(r#"{{"model":"m",{messages},"system":"{system}"}}"#)).send();
    }

    let requests = Vec::from_iter(proxy.usage().as_array().unwrap().iter().map(|row| row["requests"].clone()));
    assert_eq!(requests, [2, 2]);
}
