//! Totals, grouped by time, project, model or session.

mod text;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{Bill, TokenCounts};
use crate::model::Totals;
use crate::store::{SessionEntry, Slice, TotalsTable, top_sessions};

const NO_PROJECT: &str = "(no project)";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Grouping {
    #[default]
    Day,
    Week,
    Month,
    Project,
    Model,
    Session,
}

/// Which requests count. A sub-agent belongs to its parent's project.
#[derive(Clone, Copy, Debug, Default)]
pub struct Filter<'a> {
    /// A [`SessionEntry::repository`].
    pub repository: Option<&'a Path>,
    /// As `provider/model`, or the model alone.
    pub model: Option<&'a str>,
}

#[derive(Clone, Debug)]
pub struct Usage {
    pub by: Grouping,
    /// Periods oldest first, sessions by their last request likewise, and the rest costliest first.
    pub rows: Vec<Row>,
    pub total: Totals,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub key: String,
    /// Here `output` includes `reasoning`.
    #[serde(flatten)]
    pub tokens: TokenCounts,
    #[serde(flatten)]
    pub bill: Bill,
    #[serde(flatten)]
    pub session: Option<SessionDetails>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionDetails {
    pub project: Option<String>,
    pub first_request_at: Timestamp,
    pub last_request_at: Timestamp,
}

impl Usage {
    /// Every request is in exactly one row, so all groupings have the same total.
    pub fn of(table: &TotalsTable, by: Grouping, filter: Filter, zone: &TimeZone) -> Self {
        let tops = top_sessions(&table.sessions);
        let owner = |slice: &Slice| &table.sessions[tops[slice.session]];
        let is_model =
            |wanted: &str, name: &str| name == wanted || name.split_once('/').is_some_and(|it| it.1 == wanted);
        let slices = table.slices.iter().filter(|slice| {
            filter.repository.is_none_or(|wanted| owner(slice).repository.as_deref() == Some(wanted))
                && filter.model.is_none_or(|wanted| is_model(wanted, &table.models[slice.model]))
        });
        let date = |slice: &Slice| zone.to_datetime(slice.start).date();
        let groups = match by {
            Grouping::Day | Grouping::Week | Grouping::Month => regroup(sum_by(slices, date), |date| by.period(date)),
            Grouping::Model => regroup(sum_by(slices, |slice| slice.model), |model| table.models[model].clone()),
            Grouping::Project => regroup(sum_by(slices, |slice| tops[slice.session]), |top| {
                repository(&table.sessions[top]).unwrap_or_else(|| NO_PROJECT.into())
            }),
            Grouping::Session => return Self::by_session(table, sum_by(slices, |slice| tops[slice.session])),
        };
        let mut rows: Vec<_> = groups.iter().map(|(key, totals)| Row::new(key.clone(), totals)).collect();
        if matches!(by, Grouping::Project | Grouping::Model) {
            rows.sort_by_key(|row| Reverse(row.bill.cost));
        }
        Self { by, rows, total: groups.into_values().sum() }
    }

    fn by_session(table: &TotalsTable, groups: BTreeMap<usize, Totals>) -> Self {
        let mut sessions: Vec<_> = groups.iter().map(|(&top, totals)| (&table.sessions[top], totals)).collect();
        sessions.sort_by_key(|(session, _)| session.last_at);
        let row = |(session, totals): (&SessionEntry, _)| {
            let (first_request_at, last_request_at) = (session.first_at, session.last_at);
            let details = SessionDetails { project: repository(session), first_request_at, last_request_at };
            Row { session: Some(details), ..Row::new(session.id.clone(), totals) }
        };
        Self { by: Grouping::Session, rows: sessions.into_iter().map(row).collect(), total: groups.into_values().sum() }
    }
}

impl Row {
    fn new(key: String, totals: &Totals) -> Self {
        Self { key, tokens: totals.usage.into(), bill: totals.into(), session: None }
    }
}

impl Grouping {
    /// These sort in the order of time. Weeks are ISO weeks.
    fn period(self, date: Date) -> String {
        let format = match self {
            Self::Week => "%G-W%V",
            Self::Month => "%Y-%m",
            _ => "%Y-%m-%d",
        };
        date.strftime(format).to_string()
    }
}

fn repository(session: &SessionEntry) -> Option<String> {
    session.repository.as_ref().map(|path| path.display().to_string())
}

fn sum_by<'a, K: Ord>(slices: impl Iterator<Item = &'a Slice>, key: impl Fn(&Slice) -> K) -> BTreeMap<K, Totals> {
    collect(slices.map(|slice| (key(slice), slice.totals)))
}

/// Names are made once for each group, not once for each slice.
fn regroup<K>(groups: BTreeMap<K, Totals>, name: impl Fn(K) -> String) -> BTreeMap<String, Totals> {
    collect(groups.into_iter().map(|(key, totals)| (name(key), totals)))
}

fn collect<K: Ord>(parts: impl Iterator<Item = (K, Totals)>) -> BTreeMap<K, Totals> {
    let mut groups = BTreeMap::new();
    for (key, totals) in parts {
        *groups.entry(key).or_default() += totals;
    }
    groups
}
