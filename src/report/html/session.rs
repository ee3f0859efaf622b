//! The page of one session.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Basis::{Estimated, Measured};
use super::figure::Meter;
use super::{Block, Card, Cell, Document, Figure, Live, Section, Table, Tile, session_cell, tiles, timeline};
use crate::detect::{self, count};
use crate::model::{Dollars, NanoUsd, Tokens};
use crate::report::context::Context;
use crate::report::session::{SubAgent, Summary};
use crate::report::{Report, Viewer, local_time};
use crate::store::{self, SessionEntry};

pub fn document(viewer: &Viewer, session: &SessionEntry, live: Option<&Live>) -> store::Result<Document> {
    let (id, zone) = (session.id.as_str(), viewer.now.time_zone());
    let records = viewer.store.records(id)?;
    let report = Report::of(id, &records, &viewer.settings(session), viewer.now.timestamp());
    let summary = &report.summary;

    let mut more = vec![context_tile(summary)];
    more.extend(live.map(|_| tiles::budgets(viewer, session, "Session budget")).transpose()?.into_iter().flatten());
    let parent = session.parent.as_ref().map(|parent| {
        Section::bare("parent", vec![Block::Row(vec!["A sub-agent of".to_owned().into(), session_cell(parent, live)])])
    });
    let mut sections = Vec::from_iter(parent.into_iter().chain([tiles::summary(&report.bill, more)]));
    sections.extend(timeline(id, &records, &viewer.store.load_plan(id)?, Measured, zone, ""));
    sections.push(Card::section(&detect::merge(&report.findings), |card, finding| match live {
        Some(live) => card.with_diff(finding, session, report.bill.would_save, live),
        None => Ok(card),
    })?);
    sections.extend(division(&Context::of(id, &records)));
    sections.extend(sub_agents(&report.sub_agents, live));
    if !report.notes.is_empty() {
        let notes =
            report.notes.iter().map(|it| Block::Text(format!("{}: {}.", count(it.requests, "request"), it.text)));
        sections.push(Section::new("notes", "Notes", notes.collect()));
    }

    let heading = live.map_or_else(|| id.to_owned(), |live| live.name(id));
    let about = (heading != id).then(|| id.to_owned()).into_iter().chain(summary.project.clone());
    let about = about
        .chain(summary.models.iter().cloned())
        .chain([format!("{} mode", report.plugin.mode), format!("last active {}", local_time(session.last_at, zone))]);
    Ok(Document { is_inner: true, ..Document::new(heading, about.collect(), sections) })
}

fn context_tile(summary: &Summary) -> Tile {
    let size = summary.latest_context_tokens;
    let note = summary.context_limit.map_or_else(|| "tokens".to_owned(), |limit| format!("of {limit} tokens"));
    let meter = summary.context_limit.map(|limit| Meter::new(size.as_f64() / limit.as_f64(), "plain"));
    Tile { meter, ..Tile::new("Context now", Measured.count(size.0), note) }
}

fn division(context: &Context) -> Option<Section> {
    let mut sums = BTreeMap::<_, (NanoUsd, Tokens)>::new();
    for part in &context.parts {
        let (cost, tokens) = sums.entry(part.source.category).or_default();
        *cost += part.cost.unwrap_or_default().0;
        *tokens += part.billed_tokens;
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|&(_, sums)| Reverse(sums));
    let whole = context.cost.filter(|cost| cost.0 > NanoUsd::ZERO);
    let rows = sums.iter().map(|&(category, (cost, tokens))| {
        let share = whole.map_or(tokens.as_f64() / context.billed_tokens.as_f64(), |it| cost.as_f64() / it.0.as_f64());
        let cost = whole.map_or(Figure::NOTHING, |_| Estimated.money(Some(Dollars(cost))));
        let figures = [Estimated.share(Some(share)), cost, Estimated.count(tokens.0)].map(Cell::from);
        [category.label().to_owned().into(), Cell::Meter(Meter::new(share, "estimated"))]
            .into_iter()
            .chain(figures)
            .collect()
    });
    let table = Table::new("<<>>>", &["Source", "", "Share", "Cost", "Billed tokens"], rows);
    let heading = if whole.is_some() { "Where the money went" } else { "Where the tokens went" };
    let how = Block::Aside("A token is billed in every request that carries it.".into());
    (!sums.is_empty()).then(|| Section::new("division", heading, vec![how, Block::Table(table)]))
}

fn sub_agents(agents: &[SubAgent], live: Option<&Live>) -> Option<Section> {
    let row = |agent: &SubAgent| {
        vec![
            session_cell(&agent.session_id, live),
            Measured.count(agent.requests).into(),
            Measured.money(agent.cost).into(),
        ]
    };
    let table = Table::new("<>>", &["Sub-agent", "Requests", "Cost"], agents.iter().map(row));
    let how = Block::Aside("These are in the bill above, and not in its charts.".into());
    (!agents.is_empty()).then(|| Section::new("sub-agents", "Sub-agents", vec![how, Block::Table(table)]))
}
