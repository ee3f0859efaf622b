//! Where a session's tokens and money went.

mod source;
mod split;
mod text;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
pub use source::{Category, Source};
pub use split::{Portion, Split};

use crate::detect::Facts;
use crate::model::{Dollars, EstimatedTokens, NanoUsd, RequestKind, RequestRecord, Tokens, Totals};
use crate::opencode::history::History;

const COSTLIEST_CALLS: usize = 5;

/// The totals are measured. How they divide is estimated, and the parts add up to them exactly.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Context {
    #[serde(rename = "sessionID")]
    pub session_id: String,
    /// The newest prompt that reported its size.
    pub prompt_tokens: Tokens,
    pub context_limit: Option<Tokens>,
    /// Estimated: what caps and cuts kept out of that prompt.
    pub left_out_tokens: EstimatedTokens,
    /// Of every request, in and out, sub-agents included.
    pub billed_tokens: Tokens,
    pub cost: Option<Dollars>,
    /// The costliest first.
    pub parts: Vec<Part>,
    pub costliest_calls: Vec<CostlyCall>,
    #[serde(skip)]
    totals: Totals,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    #[serde(flatten)]
    pub source: Source,
    pub prompt_tokens: Tokens,
    /// A token counts once for each request that carried it.
    pub billed_tokens: Tokens,
    pub cost: Option<Dollars>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CostlyCall {
    pub id: String,
    /// How many earlier calls had the same id.
    #[serde(skip)]
    pub namesakes: usize,
    pub tool: String,
    /// Arguments and result.
    pub tokens: EstimatedTokens,
    pub requests: usize,
    pub cost: Option<Dollars>,
    /// What it was about. We do not store this: whoever shows the call may fill it in from OpenCode's history.
    pub subject: Option<String>,
}

impl Context {
    /// Looks up what the costliest calls were about, which the ledger does not keep.
    pub fn name_calls(&mut self, history: &History) {
        let subjects = history.call_subjects(&self.session_id).unwrap_or_default();
        for call in &mut self.costliest_calls {
            call.subject = subjects.get(&call.id).and_then(|subjects| subjects.get(call.namesakes)?.clone());
        }
    }

    /// `records` are those of the session and its sub-agents, oldest first.
    pub fn of(session: &str, records: &[RequestRecord]) -> Self {
        let (facts, totals) = (Facts::of(session, records), Totals::of(records));
        let splits = Split::of_steps(&facts);
        let mut billed = BTreeMap::<Source, Portion>::new();
        for (source, portion) in splits.iter().flat_map(|split| split.prompt.iter().chain(&split.output)) {
            *billed.entry(source.clone()).or_default() += *portion;
        }
        for record in records {
            if let Some(category) = category_as_a_whole(record, session) {
                *billed.entry(category.into()).or_default() += Portion::whole(record);
            }
        }
        let newest = facts.sized().next_back();
        let prompt = newest.map(|(index, ..)| &splits[index].prompt);
        let part = |(source, portion): (Source, Portion)| Part {
            prompt_tokens: prompt.and_then(|prompt| prompt.get(&source)).map(|now| now.tokens).unwrap_or_default(),
            billed_tokens: portion.tokens,
            cost: totals.if_priced(Dollars(portion.cost)),
            source,
        };
        let mut parts: Vec<_> =
            billed.into_iter().filter(|(_, portion)| *portion != Portion::default()).map(part).collect();
        parts.sort_by_key(|part| Reverse((part.cost, part.billed_tokens)));
        let newest_record = newest.map(|(_, step, _)| step.record);
        Self {
            session_id: session.to_owned(),
            prompt_tokens: newest.map(|(.., usage)| usage.prompt()).unwrap_or_default(),
            context_limit: newest_record.and_then(|record| record.context_limit),
            left_out_tokens: newest_record
                .and_then(|record| Some(record.prompt.as_ref()?.left_out))
                .unwrap_or_default(),
            billed_tokens: totals.usage.total(),
            cost: totals.if_priced(Dollars(totals.cost)),
            parts,
            costliest_calls: costliest_calls(&facts, &splits, &totals),
            totals,
        }
    }
}

/// `None` for the session's own steps, which are split.
fn category_as_a_whole(record: &RequestRecord, session: &str) -> Option<Category> {
    Some(match record.kind {
        _ if record.session != session => Category::SubAgents,
        RequestKind::Step => return None,
        RequestKind::Title => Category::Titles,
        RequestKind::Compaction | RequestKind::Summary => Category::Summaries,
        RequestKind::KeepAlive | RequestKind::Refresh => Category::CacheRefreshes,
        RequestKind::Unknown => Category::Unattributed,
    })
}

fn costliest_calls(facts: &Facts, splits: &[Split], totals: &Totals) -> Vec<CostlyCall> {
    // What one old token cost in all the steps up to and including each.
    let running = splits.iter().scan(0.0, |sum, split| {
        *sum += split.old_token;
        Some(*sum)
    });
    let running: Vec<f64> = running.collect();
    let mut seen = HashMap::<&str, usize>::new();
    let mut calls = Vec::new();
    for call in &facts.calls {
        let namesakes = *seen.entry(&call.record.id).and_modify(|earlier| *earlier += 1).or_default();
        let (first, last) = (call.carried.start, call.carried.end.saturating_sub(1).max(call.carried.start));
        let cost = NanoUsd(((splits[first].new_token + running[last] - running[first]) * call.size().as_f64()) as i64);
        calls.push((Reverse((cost, call.size().scaled(call.carried.len() as f64))), namesakes, call));
    }
    calls.sort_by_key(|(order, ..)| *order);
    (calls.into_iter().take(COSTLIEST_CALLS))
        .map(|(Reverse((cost, _)), namesakes, call)| CostlyCall {
            id: call.record.id.clone(),
            namesakes,
            tool: call.record.tool.clone(),
            tokens: call.size(),
            requests: call.carried.len(),
            cost: totals.if_priced(Dollars(cost)),
            subject: None,
        })
        .collect()
}
