//! The page across sessions: spend by day, what to fix, and the list of sessions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::iter;
use std::path::Path;

use jiff::Timestamp;
use jiff::civil::Date;

use super::Basis::{Estimated, Measured};
use super::address::{Address, Period};
use super::chart::{Plot, Series, Unit};
use super::document::{Choice, Filters};
use super::{Block, Card, Cell, Document, Figure, Live, Section, Table, session_cell, tiles};
use crate::detect::count;
use crate::model::{Dollars, NanoUsd, Saving};
use crate::report::usage::{Filter, Grouping, Row, Usage};
use crate::report::{Bill, ProjectFindings, Review, Viewer, local_time};
use crate::store::{self, TotalsTable, top_sessions};

const SESSIONS_A_PAGE: usize = 50;
/// Findings come from this many of the costliest sessions, so that a year takes no longer than a month.
const MOST_REVIEWED: usize = 100;
/// As many as the ledger keeps.
const MOST_DAYS: usize = 400;

pub fn document(
    viewer: &Viewer,
    filter: Filter,
    since: Option<Timestamp>,
    live: Option<&Live>,
) -> store::Result<Document> {
    let (table, zone) = (viewer.store.totals(since)?, viewer.now.time_zone());
    if table.sessions.is_empty() {
        return Ok(welcome());
    }
    let [days, sessions] = [Grouping::Day, Grouping::Session].map(|by| Usage::of(&table, by, filter, zone));
    let sections = match sessions.rows.last() {
        Some(newest) => {
            let newest = live.and(table.sessions.iter().find(|session| session.id == newest.key));
            let budgets = newest.map(|newest| tiles::budgets(viewer, newest, "Latest session's budget")).transpose()?;
            let summary = tiles::summary(&Bill::from(&days.total), budgets.into_iter().flatten());
            let rest = [findings(viewer, &table, &sessions, live)?, list(viewer, &sessions, live)];
            iter::once(summary).chain(spend(viewer, &days, since)).chain(rest).collect()
        }
        None => {
            let text = "No request was recorded for this choice. Try a longer period, or all projects and models.";
            vec![Section::new("message", "Nothing here", vec![Block::Text(text.into())])]
        }
    };
    let mut about = vec![count(sessions.rows.len(), "session")];
    about.extend(since.map(|since| format!("since {}", zone.to_datetime(since).date())));
    about.extend(filter.repository.map(|path| path.display().to_string()));
    let filters = live.map(|live| filters(&table, live.address));
    Ok(Document { filters, ..Document::new("Overview".into(), about, sections) })
}

fn welcome() -> Document {
    let blocks = vec![
        Block::Text("Start OpenCode through spanknsave. This page fills in by itself with the first request.".into()),
        Block::Command("spanknsave run -- opencode"),
        Block::Text("To send OpenCode through it for good:".into()),
        Block::Command("spanknsave setup"),
        Block::Text("To see what it would have saved in the sessions that you already have:".into()),
        Block::Command("spanknsave replay"),
    ];
    Document::message("Nothing is recorded yet", blocks)
}

fn filters(table: &TotalsTable, address: &Address) -> Filters {
    let among = |name, label, all: &str, mut values: BTreeMap<String, String>, chosen: &Option<String>| {
        if let Some(chosen) = chosen {
            values.entry(chosen.clone()).or_insert_with(|| chosen.clone());
        }
        let options = iter::once((String::new(), all.to_owned())).chain(values);
        Choice { name, label, options: options.collect(), chosen: chosen.clone().unwrap_or_default() }
    };
    let projects: HashSet<_> = table.sessions.iter().filter_map(|session| session.repository.as_deref()).collect();
    // A closed menu shows only the start of a label, where all paths look alike.
    let label = |path: &Path| format!("{} ({})", path.file_name().unwrap_or_default().display(), path.display());
    let projects = projects.into_iter().map(|path| (path.display().to_string(), label(path))).collect();
    let models = table.models.iter().map(|model| (model.clone(), model.clone())).collect();
    let periods = Period::ALL.map(|period| (period.name.to_owned(), period.label.to_owned())).into();
    let choices = vec![
        Choice { name: "period", label: "Period", options: periods, chosen: address.period.name.to_owned() },
        among("project", "Project", "All projects", projects, &address.project),
        among("model", "Model", "All models", models, &address.model),
    ];
    Filters { key: address.key.clone(), choices }
}

/// Days without a request are drawn too. `None` when nothing had a price.
fn spend(viewer: &Viewer, days: &Usage, since: Option<Timestamp>) -> Option<Section> {
    days.total.if_priced(())?;
    let bills: HashMap<Date, _> = days.rows.iter().filter_map(|row| Some((row.key.parse().ok()?, &row.bill))).collect();
    let first = since.map(|since| viewer.now.time_zone().to_datetime(since).date()).or(bills.keys().min().copied())?;
    let back = iter::successors(bills.keys().copied().chain([viewer.now.date()]).max(), |date| date.yesterday().ok());
    let mut dates: Vec<_> = back.take_while(|&date| date >= first).take(MOST_DAYS).collect();
    dates.reverse();

    let series = |label, class, basis, amount: fn(&Bill) -> Option<Dollars>| {
        let values = dates.iter().map(|date| bills.get(date).and_then(|bill| amount(bill)).map_or(0.0, f64::from));
        Series { label, class, basis, values: values.collect() }
    };
    let outline = if days.total.saved != Saving::default() {
        Some(series("Without spanknsave", "", Estimated, |bill| bill.cost_without_us))
    } else {
        let enforced = |bill: &Bill| Some(Dollars(bill.cost?.0 - bill.would_save.map_or(NanoUsd::ZERO, |it| it.0)));
        (days.total.would_save != Saving::default()).then(|| series("In enforce mode", "", Estimated, enforced))
    };
    let plot = Plot {
        description: "Spend on each day",
        unit: Unit::Dollars,
        column: "Day",
        names: dates.iter().map(|date| date.strftime("%b %-d").to_string()).collect(),
        stack: vec![series("Spent", "spent", Measured, |bill| bill.cost)],
        total: None,
        outline,
        marks: Vec::new(),
    };
    Some(Section::new("spend", "Spend by day", vec![Block::Chart(plot.draw().into())]))
}

fn findings(viewer: &Viewer, table: &TotalsTable, sessions: &Usage, live: Option<&Live>) -> store::Result<Section> {
    let mut costliest: Vec<_> = sessions.rows.iter().rev().collect();
    costliest.sort_by_key(|row| Reverse(row.bill.cost));
    let chosen: HashSet<_> = costliest.iter().take(MOST_REVIEWED).map(|row| &row.key).collect();
    let members = iter::zip(&table.sessions, top_sessions(&table.sessions));
    let members = members.filter(|&(_, top)| chosen.contains(&table.sessions[top].id));
    let members: Vec<_> = members.map(|(session, _)| session.clone()).collect();
    let reviews = Review::of_each(viewer, &members)?;
    let across = ProjectFindings::of(String::new(), chosen.len(), &sessions.total, &reviews);

    let mut section = Card::section(&across.findings, |card, finding| {
        let has_it = |review: &Review| review.findings.iter().any(|it| it.cause == finding.worst.cause);
        let Some((session, _)) = iter::zip(&members, &reviews).find(|(_, review)| has_it(review)) else {
            return Ok(card);
        };
        let card = Card { worst_in: Some(session_cell(&session.id, live)), ..card };
        match live {
            Some(live) => card.with_diff(finding, session, across.bill.would_save, live),
            None => Ok(card),
        }
    })?;
    if costliest.len() > MOST_REVIEWED {
        section.blocks.insert(0, Block::Aside(format!("In the {MOST_REVIEWED} costliest sessions.")));
    }
    Ok(section)
}

/// The most recently active first. A file has them all.
fn list(viewer: &Viewer, sessions: &Usage, live: Option<&Live>) -> Section {
    let suggests = sessions.total.would_save != Saving::default();
    let row = |Row { key, bill, session, .. }: &Row| {
        let project = session.as_ref().and_then(|it| Path::new(it.project.as_ref()?).file_name()?.to_str());
        let last = session.as_ref().map(|it| local_time(it.last_request_at, viewer.now.time_zone()));
        let texts = [project.map(str::to_owned), last].map(|text| Cell::from(text.unwrap_or_default()));
        let figures = [
            Measured.count(bill.requests),
            Measured.share(bill.cache_hit_rate),
            Measured.money(bill.cost),
            Figure::saving(bill.saved),
        ];
        let figures = figures.into_iter().chain(suggests.then(|| Figure::saving(bill.would_save))).map(Cell::from);
        iter::once(session_cell(key, live)).chain(texts).chain(figures).collect()
    };
    let mut headings = vec!["Session", "Project", "Last active", "Requests", "Cached", "Cost", "Saved"];
    headings.extend(suggests.then_some("Would save"));

    let size = if live.is_some() { SESSIONS_A_PAGE } else { sessions.rows.len() };
    let last_page = sessions.rows.len().div_ceil(size) - 1;
    let page = live.map_or(0, |live| live.address.page.min(last_page));
    let rows = sessions.rows.iter().rev().skip(page * size).take(size);
    let mut blocks = vec![Block::Table(Table::new("<<<>>>>>", &headings, rows.map(row)))];
    if let Some(live) = live.filter(|_| last_page > 0) {
        let link = |text: &str, page| Cell::Link {
            text: text.into(),
            href: format!("{}#sessions", Address { page, ..live.address.clone() }),
        };
        let newer = page.checked_sub(1).map(|page| link("← Newer", page));
        let place = format!("Page {} of {}", page + 1, last_page + 1).into();
        let older = (page < last_page).then(|| link("Older →", page + 1));
        blocks.push(Block::Row(newer.into_iter().chain([place]).chain(older).collect()));
    }
    Section::new("sessions", "Sessions", blocks)
}
