//! `spanknsave context`

use proptest::prelude::*;
use serde_json::{Value, json};
use spanknsave::model::*;
use spanknsave::report::context::Context;

use crate::support::Home;
use crate::support::chat::{Chat, record};

#[test]
fn a_token_is_charged_in_every_request_that_carried_it_at_the_rate_paid() {
    let home = Home::default();
    Chat::new("ses").offering(&[("jira_get", 2_000)]).calls("bash", 10_000).works(2).missing(&[]).save(&home);

    let context = home.json(&["context", "--json"]);
    let part = |category: &str, name: &str| {
        let parts = context["parts"].as_array().unwrap();
        let part = parts.iter().find(|part| part["category"] == category && part["name"] == name).unwrap();
        json!([part["promptTokens"], part["billedTokens"], (part["cost"].as_f64().unwrap() * 1e6).round()])
    };
    assert_eq!(part("toolResults", "bash"), json!([10_000, 30_000, 78_000.0]), "written, read, written");
    assert_eq!(part("toolDefinitions", "jira_*"), json!([2_000, 8_000, 16_200.0]), "written, read twice, written");
    assert_eq!(context["costliestCalls"][0]["id"], "call_0");
}

#[test]
fn the_costliest_call_is_named_from_either_lines_history() {
    let call = |id: &str| json!({ "type": "tool", id: "call_0", "state": { "input": { "command": "cargo test" } } });
    let first = "CREATE TABLE session (id, title); INSERT INTO session VALUES ('ses', 'Mend the build');
        CREATE TABLE part (id, session_id, data); INSERT INTO part VALUES (1, 'ses', 'DATA')";
    let second = "CREATE TABLE session_v2 (id, title); INSERT INTO session_v2 VALUES ('ses', 'Mend the build');
        CREATE TABLE session_message (session_id, type, seq, data);
        INSERT INTO session_message VALUES ('ses', 'assistant', 1, 'DATA')";
    for (tables, data) in [(first, call("callID")), (second, json!({ "content": [call("id")] }))] {
        let home = Home::default();
        Chat::new("ses").calls("bash", 900).save(&home);
        assert_eq!(home.json(&["context", "--json"])["costliestCalls"][0]["subject"], Value::Null);
        let history = rusqlite::Connection::open(home.folder(".local/share/opencode").join("opencode.db")).unwrap();
        history.execute_batch(&tables.replace("DATA", &data.to_string())).unwrap();

        let shown = home.stdout(&["context"]);
        assert!(shown.contains("cargo test") && shown.contains("Mend the build"), "{shown}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn the_parts_add_up_to_the_measured_totals(steps in prop::collection::vec((prop::array::uniform6(0..50_000u64), 0..6), 1..12)) {
        let mut chat = Chat::new("ses");
        for ([result, input, cache_read, cache_write, output, reasoning], oddity) in steps {
            let [input, cache_read, cache_write, output, reasoning] = [input, cache_read, cache_write, output, reasoning].map(Tokens);
            let usage = Some(Usage { input, cache_read, cache_write, output, reasoning, ..Usage::default() });
            chat = chat.calls(["read", "skill"][result as usize % 2], result).last(|step| step.usage = usage);
            let (cost, side) = (Some(NanoUsd(result as i64)), RequestRecord { usage, ..record("ses") });
            let side = match oddity {
                0 => RequestRecord { cost, ..side },
                1 => RequestRecord { cost, usage: None, ..side },
                2 => RequestRecord { cost, kind: RequestKind::Title, ..side },
                3 => RequestRecord { session: "sub".into(), ..side },
                _ => continue,
            };
            chat.records.insert(chat.records.len() - 1, side);
        }
        let Context { parts, prompt_tokens, .. } = Context::of("ses", &chat.records);

        prop_assert_eq!(parts.iter().map(|part| part.cost.unwrap().0).sum::<NanoUsd>(), chat.cost());
        prop_assert_eq!(parts.iter().map(|part| part.billed_tokens).sum::<Tokens>(), Totals::of(&chat.records).usage.total());
        prop_assert_eq!(parts.iter().map(|part| part.prompt_tokens).sum::<Tokens>(), prompt_tokens);
    }
}
