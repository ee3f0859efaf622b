//! A session's report: the content of its report file, and of `spanknsave report --json`.

mod notes;
mod text;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
pub use notes::ReportNote;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Bill, TokenCounts};
use crate::detect::{self, Facts, percent};
use crate::model::{
    CutReason, Dollars, EstimatedTokens, Finding, Mode, RequestKind, RequestRecord, Settings, Tokens, Totals,
};

const SCHEMA_VERSION: u32 = 2;

/// What spanknsave measured, estimated and found in one session. It holds no prompt text.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    #[schemars(extend("const" = SCHEMA_VERSION))]
    pub schema_version: u32,
    #[schemars(extend("format" = "date-time"))]
    pub generated_at: String,
    pub plugin: Producer,
    pub measurement_policy: MeasurementPolicy,
    pub summary: Summary,
    /// Of the session with its sub-agents.
    pub bill: Bill,
    pub sub_agents: Vec<SubAgent>,
    /// What enforce mode has already removed. Findings are about what is left.
    pub achieved: Achieved,
    pub notes: Vec<ReportNote>,
    /// Of the session without its sub-agents, which have reports of their own. Highest priority first.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Producer {
    pub name: &'static str,
    pub version: &'static str,
    /// The mode of the session's newest request.
    pub mode: Mode,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MeasurementPolicy {
    pub authoritative: &'static [&'static str],
    pub estimated: &'static [&'static str],
    /// Whether a report or the ledger holds prompt text.
    pub raw_content_persisted: bool,
    pub privacy: BTreeMap<&'static str, &'static str>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    #[serde(rename = "sessionID")]
    pub session_id: String,
    #[serde(rename = "parentSessionID")]
    pub parent_session_id: Option<String>,
    pub project: Option<String>,
    /// Each as `provider/model`.
    pub models: BTreeSet<String>,
    #[schemars(with = "Option<String>")]
    pub first_request_at: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub last_request_at: Option<Timestamp>,
    pub latest_context_tokens: Tokens,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_limit: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_percent: Option<u64>,
    pub cumulative: Cumulative,
    pub estimated: Sizes,
    pub steps: usize,
    pub tool_calls: usize,
    pub retries: usize,
    pub compactions: usize,
    /// By edit, write and patch calls. What shell commands change is not seen.
    pub files_changed: usize,
}

/// Of the session with its sub-agents. The five counts are disjoint: here `output` excludes `reasoning`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Cumulative {
    #[serde(flatten)]
    pub tokens: TokenCounts,
    pub cost: Option<Dollars>,
}

/// Of the newest step.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sizes {
    pub latest_text_prompt_tokens: EstimatedTokens,
    pub system_tokens: EstimatedTokens,
    pub enabled_tool_schema_tokens: EstimatedTokens,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SubAgent {
    #[serde(rename = "sessionID")]
    pub session_id: String,
    pub requests: u64,
    pub cost: Option<Dollars>,
}

/// Token counts here are estimates.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Achieved {
    pub capped_results: usize,
    pub capped_tokens: EstimatedTokens,
    /// Batches of pruning.
    pub cuts: usize,
    /// From the newest prompt, by caps and cuts together.
    pub left_out_tokens: EstimatedTokens,
}

impl Report {
    /// `records` are those of the session and its sub-agents, oldest first.
    pub fn of(session: &str, records: &[RequestRecord], settings: &Settings, now: Timestamp) -> Self {
        let facts = Facts::of(session, records);
        // The proxy may have had its mode from a flag.
        let mode =
            facts.steps.last().map(|step| step.record).or(records.last()).map_or(settings.mode, |last| last.mode);
        let totals = Totals::of(records);
        Self {
            schema_version: SCHEMA_VERSION,
            generated_at: format!("{now:.3}"),
            plugin: Producer { name: "SpankNSave", version: env!("CARGO_PKG_VERSION"), mode },
            measurement_policy: MeasurementPolicy::ours(),
            summary: Summary::of(session, &facts, &totals),
            bill: Bill::from(&totals),
            sub_agents: sub_agents(session, records),
            achieved: Achieved::of(&facts),
            notes: notes::of(records),
            findings: detect::findings(&facts, &Settings { mode, ..settings.clone() }),
        }
    }
}

impl MeasurementPolicy {
    fn ours() -> Self {
        let kept = ["perMessageIdentifiers", "toolArgHashes", "rawPrompts"];
        Self {
            authoritative: &[
                "token usage, as the provider reported it",
                "cost: that usage at the model's listed rates, or the provider's own figure",
                "the context limit, from the settings or the model catalogue",
            ],
            estimated: &[
                "the sizes of user prompts, system text, tool schemas and tool output",
                "reasoning tokens in a finding, where the provider reports no count",
                "every saving, the bill without spanknsave, and the cost of each finding",
            ],
            raw_content_persisted: false,
            privacy: kept.into_iter().map(|name| (name, "never-persisted")).collect(),
        }
    }
}

impl Summary {
    fn of(session: &str, facts: &Facts, totals: &Totals) -> Self {
        let records = || facts.records.iter();
        let size = facts.sized().next_back().map(|(.., usage)| usage.total()).unwrap_or_default();
        let newest = facts.sized().next_back().map(|(_, step, _)| step).or(facts.steps.last());
        let context_limit = newest.and_then(|step| step.record.context_limit).filter(|limit| limit.0 > 0);
        let prompt = facts.prompts().next_back().map(|(_, prompt)| prompt);
        let tokens = TokenCounts { output: totals.usage.output - totals.usage.reasoning, ..totals.usage.into() };
        let changed = facts.calls.iter().filter(|call| !call.record.failed).flat_map(|call| &call.record.changed_files);
        Self {
            session_id: session.to_owned(),
            parent_session_id: records().find_map(|record| record.parent.clone()),
            project: records().find_map(|record| Some(record.project.as_ref()?.display().to_string())),
            models: facts.steps.iter().map(|step| format!("{}/{}", step.record.provider, step.record.model)).collect(),
            first_request_at: records().map(|record| record.at).min(),
            last_request_at: records().map(|record| record.at).max(),
            latest_context_tokens: size,
            context_limit,
            context_percent: context_limit.map(|limit| percent(size.as_f64() / limit.as_f64())),
            cumulative: Cumulative { tokens, cost: totals.if_priced(Dollars(totals.cost)) },
            estimated: Sizes {
                latest_text_prompt_tokens: prompt.map(|prompt| prompt.user_prompt).unwrap_or_default(),
                system_tokens: prompt.map(|prompt| prompt.system()).unwrap_or_default(),
                enabled_tool_schema_tokens: facts
                    .steps
                    .last()
                    .into_iter()
                    .flat_map(|step| step.tools)
                    .map(|tool| tool.1)
                    .sum(),
            },
            steps: facts.steps.len(),
            tool_calls: facts.calls.len(),
            retries: records().filter(|record| record.retry).count(),
            compactions: records().filter(|record| record.kind == RequestKind::Compaction && !record.failed()).count(),
            files_changed: changed.collect::<BTreeSet<_>>().len(),
        }
    }
}

impl Achieved {
    fn of(facts: &Facts) -> Self {
        let capped = || facts.calls.iter().filter(|call| call.record.capped_to.is_some());
        let cuts = facts.records.iter().flat_map(|record| &record.cuts);
        Self {
            capped_results: capped().count(),
            capped_tokens: capped().map(|call| call.record.result - call.result_sent()).sum(),
            cuts: cuts.filter(|cut| cut.reason != CutReason::Cap).count(),
            left_out_tokens: facts.prompts().next_back().map(|(_, prompt)| prompt.left_out).unwrap_or_default(),
        }
    }
}

fn sub_agents(session: &str, records: &[RequestRecord]) -> Vec<SubAgent> {
    let mut by_id = BTreeMap::<&str, Totals>::new();
    for record in records.iter().filter(|record| record.session != session) {
        *by_id.entry(&record.session).or_default() += Totals::of([record]);
    }
    let entry = |(id, totals): (&str, Totals)| SubAgent {
        session_id: id.to_owned(),
        requests: totals.requests,
        cost: totals.if_priced(Dollars(totals.cost)),
    };
    by_id.into_iter().map(entry).collect()
}
