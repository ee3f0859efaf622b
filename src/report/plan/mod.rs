//! What was removed from a session's prompt, and what that has earned. It holds nothing of the removed text, nor of
//! the notices that stand for it.

mod text;

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;
pub(super) use text::describe_caps;

use super::Bill;
use crate::model::{
    Cut, CutReason, CutRecord, Dollars, EstimatedTokens, Mode, NanoUsd, RequestKind, RequestRecord, Stage, Totals,
};
use crate::store::{self, Store};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanReport {
    pub session_id: String,
    /// Of its last request.
    pub mode: Option<Mode>,
    /// Of this session alone. A sub-agent has a plan of its own.
    pub bill: Bill,
    pub left_out_tokens: EstimatedTokens,
    /// Oldest first.
    pub cuts: Vec<CutReport>,
}

/// Every figure is an estimate. Amounts are null where the price is unknown.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CutReport {
    pub at: Timestamp,
    pub reason: CutReason,
    /// The last step went out with it.
    pub in_force: bool,
    pub tokens_before: EstimatedTokens,
    pub tokens_after: EstimatedTokens,
    pub removed: Vec<Removed>,
    pub removed_calls: usize,
    pub rewritten_tokens: EstimatedTokens,
    /// What writing the cache again cost.
    pub price: Option<Dollars>,
    pub saves_per_request: Option<Dollars>,
    /// The billed requests that went out with it.
    pub requests: usize,
    /// What those saved, less `price`.
    pub net: Option<Dollars>,
    /// Null once the cut has left the stored plan, or its files are gone.
    pub archive: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Removed {
    pub stage: Stage,
    pub tokens: EstimatedTokens,
}

impl PlanReport {
    pub fn read(store: &Store, session: &str) -> store::Result<Self> {
        let archived = |folder: &str| store.archive().has_folder(folder).then(|| store.archive().root().join(folder));
        Ok(Self::of(session, &store.records(session)?, &store.load_plan(session)?, archived))
    }

    /// `stored` is the session's plan as it stands. `archived` gives the path of a cut's folder, if that still exists.
    pub fn of(
        session: &str,
        records: &[RequestRecord],
        stored: &[Cut],
        archived: impl Fn(&str) -> Option<PathBuf>,
    ) -> Self {
        let own = || records.iter().filter(|record| record.session == session);
        let steps: Vec<_> = own().filter(|record| record.kind == RequestKind::Step).collect();
        let report = |cut: &CutRecord, price: Option<NanoUsd>, since: &[&RequestRecord]| {
            let folder = stored.iter().find(|stored| stored.record == *cut).map(|stored| &stored.folder);
            let carriers = since.iter().take_while(|step| carries_a_plan(step));
            CutReport {
                in_force: folder.is_some() && since.last().is_some_and(|step| carries_a_plan(step)),
                archive: folder.and_then(|folder| archived(folder)),
                ..CutReport::of(cut, price, carriers.filter(|step| step.usage.is_some()).count())
            }
        };
        let made = steps.iter().enumerate().flat_map(|(at, step)| step.cuts.iter().map(move |cut| (at, cut)));
        let made: Vec<_> = made.collect();
        // A fork begins with the cuts of the session that it came from, which has paid for them.
        let inherited = stored.iter().map(|cut| &cut.record).filter(|cut| !made.iter().any(|(_, own)| own == cut));
        let inherited = inherited.map(|cut| report(cut, cut.price.map(|_| NanoUsd::ZERO), &steps));
        let last = steps.last();
        Self {
            session_id: session.to_owned(),
            mode: last.map(|step| step.mode),
            bill: Bill::from(&Totals::of(own())),
            left_out_tokens: last.and_then(|step| Some(step.prompt.as_ref()?.left_out)).unwrap_or_default(),
            cuts: inherited.chain(made.iter().map(|&(at, cut)| report(cut, cut.price, &steps[at..]))).collect(),
        }
    }
}

impl CutReport {
    fn of(cut: &CutRecord, price: Option<NanoUsd>, requests: usize) -> Self {
        let net = cut.saves_per_request.zip(price).map(|(each, price)| each.scaled(requests as f64) - price);
        Self {
            at: cut.at,
            reason: cut.reason,
            in_force: false,
            tokens_before: cut.before,
            tokens_after: cut.after,
            removed: cut.stages.iter().map(|&(stage, tokens)| Removed { stage, tokens }).collect(),
            removed_calls: cut.removed_calls.len(),
            rewritten_tokens: cut.rewritten,
            price: price.map(Dollars),
            saves_per_request: cut.saves_per_request.map(Dollars),
            requests,
            net: net.map(Dollars),
            archive: None,
        }
    }
}

/// False after OpenCode's compaction or an undo has ended the plan, and outside enforce mode.
fn carries_a_plan(step: &RequestRecord) -> bool {
    step.prompt.as_ref().is_some_and(|prompt| prompt.left_out.0 > 0)
}
