//! What the detectors find, what they let pass, and what they say it cost.

use serde_json::{Value, json};
use spanknsave::config::Resolved;
use spanknsave::model::*;

use crate::support::chat::{Chat, RATES, call, cut, record};
use crate::support::shared;

fn found(chat: &Chat, code: Code) -> Vec<Finding> {
    chat.report(&Settings::default()).findings.into_iter().filter(|finding| finding.code == code).collect()
}

fn the(chat: &Chat, code: Code) -> Finding {
    let [finding] = found(chat, code).try_into().unwrap();
    finding
}

fn dollars(finding: &Finding) -> f64 {
    (f64::from(finding.estimated_cost.unwrap()) * 1e6).round() / 1e6
}

fn chat() -> Chat {
    Chat::new("ses")
}

/// A case of the plugin's as records. Its prompt facts and calls arrive with the last step.
fn story_of(session: &Value, mode: Mode) -> Chat {
    let number = |value: &Value| value.as_u64().unwrap_or_default();
    let items = |name: &str| session[name].as_array().cloned().unwrap_or_default();
    let step = RequestRecord { mode, context_limit: session["contextLimit"].as_u64().map(Tokens), ..record("ses") };
    let mut records = vec![RequestRecord { retry: true, ..step.clone() }; number(&session["retries"]) as usize];
    records.push(step.clone());
    for response in items("responses") {
        let [input, cache_read, cache_write, output, reasoning] =
            ["input", "cacheRead", "cacheWrite", "output", "reasoning"].map(|name| Tokens(number(&response[name])));
        let usage = Usage { input, cache_read, cache_write, output: output + reasoning, reasoning, ..Usage::default() };
        let cost = response["cost"].as_f64().map(NanoUsd::from_dollars);
        records.push(RequestRecord { usage: Some(usage), cost, ..step.clone() });
    }
    let (last, calls) = (records.last_mut().unwrap(), items("toolCalls"));
    let tools = session["toolSchemas"].as_object().into_iter().flatten();
    last.prompt = Some(PromptFacts {
        shares: vec![(Share::System, EstimatedTokens(number(&session["systemTokens"])))],
        user_prompt: EstimatedTokens(number(&session["promptTokens"])),
        tools: Some(tools.map(|(name, tokens)| (name.clone(), EstimatedTokens(number(tokens)))).collect()),
        ..PromptFacts::default()
    });
    for (position, given) in calls.iter().enumerate() {
        let is_same = |other: &Value| ["tool", "args", "result"].iter().all(|&field| other[field] == given[field]);
        last.calls.push(CallRecord {
            repeats: calls[..position].iter().position(is_same),
            capped_to: (given["truncated"] == true).then_some(EstimatedTokens(6_000)),
            ..call(position, given["tool"].as_str().unwrap(), number(&given["outputTokens"]))
        });
    }
    Chat { records }
}

#[test]
fn the_plugins_cases_hold_with_its_weaknesses_mended() {
    let Some(file) = shared("reference/detector-cases.json") else { return };
    let cases: Vec<Value> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert_eq!(cases.len(), 38);
    for case in cases {
        let settings = Resolved::of_text(&case["config"].to_string()).settings;
        let report = story_of(&case["session"], settings.mode).report(&settings);
        let findings = report.findings.iter().zip(1..).map(|(it, order)| {
            json!({
                "order": order, "code": it.code, "severity": it.severity, "confidence": it.confidence,
                "risk": it.proposed_patch.risk, "estimatedSavingsTokens": it.estimated_savings_tokens,
                "priorityScore": it.priority_score, "autoApplicable": it.proposed_patch.auto_applicable,
                "evidence": it.evidence,
            })
        });
        let expected = case["weakness"].get("corrected").unwrap_or(&case["expected"]);
        assert_eq!(&Value::from_iter(findings), expected, "{}", case["name"]);
        if let Some(cumulative) = case["weakness"].get("correctedCumulative") {
            assert_eq!(&json!(report.summary.cumulative), cumulative);
        }
    }
}

#[test]
fn an_ordinary_session_has_no_findings() {
    assert_eq!(chat().works(40).report(&Settings::default()).findings, []);
}

#[test]
fn a_token_is_priced_once_as_written_and_then_as_read_until_a_cut_removes_it() {
    let carried = chat().calls("bash", 10_000).works(9);
    let pruned = carried.clone().works(1).last(|step| step.cuts = vec![cut(step.at, &[0])]).works(20);
    let compacted = carried.clone().works(1).missing(&[CacheBreak::Compacted]).works(20);

    for chat in [carried, pruned, compacted] {
        assert_eq!(dollars(&the(&chat, Code::OversizedToolOutput)), 0.0258, "4,000 x (3.75 + 9 x 0.3)");
    }
}

#[test]
fn an_undone_call_stops_costing_at_the_undo() {
    let undone = chat().calls("bash", 10_000).works(1).missing(&[CacheBreak::Rewound]).last(|step| step.calls.clear());
    let chat = undone.works(1).last_call(|call| call.position = 0).works(5);

    assert_eq!(dollars(&the(&chat, Code::OversizedToolOutput)), 0.015);
}

#[test]
fn growth_that_one_result_explains_is_not_priced_again() {
    let chat = chat().calls("bash", 40_000).works(3);
    let growth = the(&chat, Code::RapidContextGrowth);

    assert!(growth.minor);
    assert_eq!(dollars(&growth), 0.0);
    assert!(!the(&chat, Code::OversizedToolOutput).minor);
}

#[test]
fn the_findings_together_never_cost_more_than_the_bill() {
    let wasteful = chat().offering(&[("jira_get", 30_000)]).calls("bash", 50_000);
    let chat = (0..4).fold(wasteful, |chat, _| {
        chat.calls("bash", 50_000).last_call(|call| call.repeats = Some(0)).missing(&[CacheBreak::Expired])
    });
    let findings = chat.report(&Settings::default()).findings;
    let claimed: NanoUsd = findings.iter().filter_map(|finding| finding.estimated_cost).map(|cost| cost.0).sum();

    assert!(claimed > chat.cost().scaled(0.9) && claimed < chat.cost(), "{claimed} of {}", chat.cost());
}

#[test]
fn tokens_that_the_provider_did_not_count_are_not_priced() {
    let usage = Some(Usage { input: Tokens(100), ..Usage::default() });
    let chat = chat().calls("bash", 50_000).last(|step| step.usage = usage);

    assert!(dollars(&the(&chat, Code::OversizedToolOutput)) < chat.records[1].cost.unwrap().dollars());
}

#[test]
fn side_calls_are_billed_but_are_no_baseline_for_growth() {
    let mut chat = chat().calls("read", 5_000).calls("read", 5_000).works(1);
    let usage = Some(Usage { input: Tokens(300), ..Usage::default() });
    chat.records.insert(3, RequestRecord { kind: RequestKind::Title, usage, ..record("ses") });
    let report = chat.report(&Settings::default());

    assert_eq!((report.findings, report.summary.cumulative.tokens.input), (vec![], Tokens(300)));
}

#[test]
fn each_cache_miss_has_its_cause_and_price() {
    for (cause, name) in [
        (CacheBreak::Expired, "idle"),
        (CacheBreak::ModelSwitched, "model switched"),
        (CacheBreak::ToolsChanged, "tools changed"),
        (CacheBreak::SystemChanged, "system text changed"),
        (CacheBreak::EffortSwitched, "effort switched"),
        (CacheBreak::HistoryEdited, "history edited"),
        (CacheBreak::OurEdit, "our cut"),
    ] {
        let finding = the(&chat().calls("read", 2_930).works(1).missing(&[cause]), Code::CacheMiss);
        assert_eq!((finding.subject.as_deref(), dollars(&finding)), (Some(name), 0.0345), "10,000 x (3.75 - 0.3)");
    }
}

#[test]
fn a_change_that_cost_no_cache_and_a_compaction_are_no_misses() {
    let survived = chat().works(2).last(|step| step.prompt.as_mut().unwrap().breaks = vec![CacheBreak::Expired]);

    assert_eq!(found(&survived.works(1).missing(&[CacheBreak::Compacted]), Code::CacheMiss), []);
}

#[test]
fn a_miss_after_a_break_is_not_blamed_on_a_provider_that_states_no_lifetime() {
    let returned = chat().works(2).missing(&[]).last(|step| step.at += jiff::SignedDuration::from_mins(20));

    assert_eq!(the(&returned, Code::CacheMiss).subject.as_deref(), Some("idle"));
}

#[test]
fn misses_without_a_cause_count_from_the_third() {
    let twice = chat().works(2).missing(&[]).works(2).missing(&[]);

    assert_eq!(found(&twice, Code::CacheMiss), []);
    assert_eq!(the(&twice.works(2).missing(&[]), Code::CacheMiss).evidence["count"], 3);
}

#[test]
fn a_route_that_never_reads_a_cache_is_one_finding() {
    let uncached = |steps| (0..steps).fold(chat(), |chat, _| chat.works(1).missing(&[]));

    assert_eq!(the(&uncached(4), Code::NotCaching).subject.unwrap(), "anthropic/sonnet");
    assert_eq!(found(&uncached(4), Code::CacheMiss), []);
    assert_eq!(found(&uncached(3), Code::NotCaching), []);
    assert_eq!(found(&uncached(4).works(1), Code::NotCaching), []);
    assert_eq!(found(&uncached(4).all(|step| step.rates = Some(Rates::default())), Code::NotCaching), []);
}

#[test]
fn a_server_is_unused_unless_the_session_or_a_sub_agent_calls_any_of_its_tools() {
    let idle = chat().offering(&[("jira_get", 600), ("jira_put", 400), ("apply_patch", 900)]).works(3);
    let mut delegated = idle.clone();
    delegated.records.extend(Chat::new("sub").calls("jira_put", 10).under("ses").records);

    let finding = the(&idle, Code::UnusedTools);
    assert_eq!((finding.subject.as_deref(), dollars(&finding)), (Some("jira_*"), 0.00465));
    assert_eq!(found(&idle.clone().calls("jira_get", 10), Code::UnusedTools), []);
    assert_eq!(found(&delegated, Code::UnusedTools), []);
    assert_eq!(found(&idle.under("parent"), Code::UnusedTools), []);
}

#[test]
fn a_long_context_tier_costs_its_surcharge() {
    let in_tier = |rates| chat().works(1).last(|step| (step.base_rates, step.rates) = (Some(RATES), Some(rates)));

    assert_eq!(dollars(&the(&in_tier(Rates { output: Rate(25.0), ..RATES }), Code::LongContextTier)), 0.001);
    assert_eq!(found(&in_tier(RATES), Code::LongContextTier), []);
}

#[test]
fn the_third_identical_failure_is_a_loop_and_not_also_a_duplicate() {
    let again = |chat: Chat| chat.calls("edit", 30).last_call(|call| (call.failed, call.repeats) = (true, Some(0)));
    let twice = again(chat().calls("edit", 30).last_call(|call| call.failed = true));

    assert_eq!(found(&twice, Code::FailingCallLoop), []);
    let thrice = again(twice);
    assert_eq!(the(&thrice, Code::FailingCallLoop).evidence["attempts"], 3);
    assert_eq!(found(&thrice, Code::DuplicateToolCalls), []);
}

#[test]
fn an_answer_counts_as_cut_only_when_our_cap_stopped_it() {
    let ended = |stop, notes: &[Note]| chat().last(|step| (step.stop, step.notes) = (Some(stop), notes.to_vec()));

    assert_eq!(the(&ended(Stop::OutputLimit, &[Note::OutputCapped]), Code::AnswerCutByCap).evidence["responses"], 1);
    assert_eq!(found(&ended(Stop::OutputLimit, &[]), Code::AnswerCutByCap), []);
    assert_eq!(found(&ended(Stop::EndOfTurn, &[Note::OutputCapped]), Code::AnswerCutByCap), []);
}

#[test]
fn dropped_reasoning_is_put_down_to_us_only_after_a_cut() {
    let dropping = |blocks| chat().works(2).last(|step| step.notes = vec![Note::ReasoningDropped(blocks)]);
    let after_cut = dropping(2).last(|step| step.cuts = vec![cut(step.at, &[0])]);

    assert_eq!(the(&dropping(2), Code::ReasoningDropped).evidence["afterOurCut"], false);
    assert_eq!(the(&after_cut, Code::ReasoningDropped).evidence["afterOurCut"], true);
    assert_eq!(found(&dropping(0), Code::ReasoningDropped), []);
}

#[test]
fn fetching_back_is_a_finding_once_it_is_a_habit() {
    let fetching =
        |calls| (0..calls).fold(chat(), |chat, _| chat.calls("read", 1_500).last_call(|it| it.fetched_back = true));

    assert_eq!(
        the(&fetching(3), Code::PruningRereads).proposed_patch.setting,
        Some(SettingChange::Preset(Preset::Light))
    );
    assert_eq!(found(&fetching(2), Code::PruningRereads), []);
}

#[test]
fn files_count_once_and_calls_past_the_observation_limit_still_count() {
    let editing =
        (0..5).fold(chat(), |chat, nth| chat.calls("edit", 9).last_call(|it| it.changed_files = vec![nth % 2]));
    let summary = editing.report(&Resolved::of_text(r#"{"maxToolObservationsPerSession": 2}"#).settings).summary;

    assert_eq!((summary.files_changed, summary.tool_calls), (2, 5));
}
