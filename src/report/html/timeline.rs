//! A session step by step: what filled its context, what each step cost, and the cuts that were made.

use jiff::tz::TimeZone;

use super::Basis::Estimated;
use super::chart::{Event, Mark, Plot, Series, Unit};
use super::{Basis, Block, Cell, Section, Table};
use crate::detect::{self, Facts};
use crate::model::{CacheBreak, Cut, CutReason, Dollars, NanoUsd, RequestRecord, Tokens};
use crate::report::context::{Category, Split};
use crate::report::local_time;
use crate::report::plan::{CutReport, PlanReport, describe_caps};

/// As many as the eye can tell apart, from the bottom: each one's label, its class, and what it holds.
const LAYERS: [(&str, &str, &[Category]); 7] = [
    ("Tool definitions", "definitions", &[Category::ToolDefinitions]),
    ("System and instructions", "system", &[Category::System, Category::Instructions, Category::Skills]),
    ("Messages", "messages", &[Category::User, Category::Assistant, Category::Attachments, Category::Notices]),
    ("Reasoning", "reasoning", &[Category::Reasoning]),
    ("Tool arguments", "arguments", &[Category::ToolArguments]),
    ("Tool results", "results", &[Category::ToolResults]),
    ("Not understood", "unknown", &[Category::Unattributed]),
];

/// `stored` is the plan as it stands, and `basis` that of the records' usage. `scope` keeps ids apart on a page that has
/// several sessions.
pub fn timeline(
    session: &str,
    records: &[RequestRecord],
    stored: &[Cut],
    basis: Basis,
    zone: &TimeZone,
    scope: &str,
) -> Vec<Section> {
    let facts = Facts::of(session, records);
    let steps: Vec<_> = facts.metered().map(|(index, ..)| index).collect();
    if steps.is_empty() {
        return Vec::new();
    }
    let series = |label, class, basis, value: &dyn Fn(usize) -> f64| Series {
        label,
        class,
        basis,
        values: steps.iter().copied().map(value).collect(),
    };
    let (splits, record) = (Split::of_steps(&facts), |step: usize| facts.steps[step].record);
    let layer = |(label, class, holds): (_, _, &[Category])| {
        series(label, class, Estimated, &|step| {
            let held = splits[step].prompt.iter().filter(|(source, _)| holds.contains(&source.category));
            held.map(|(_, portion)| portion.tokens).sum::<Tokens>().as_f64()
        })
    };
    let sent = |step| record(step).usage.unwrap_or_default().prompt().as_f64();
    let left_out = |step| record(step).prompt.as_ref().map_or(0.0, |prompt| prompt.left_out.as_f64());
    let names = Vec::from_iter((1..=steps.len()).map(|number| number.to_string()));
    let marks = marks(&facts, &steps);
    let context = Plot {
        description: "The prompt's size in tokens at each step, by what fills it",
        unit: Unit::Tokens,
        column: "Step",
        names: names.clone(),
        stack: LAYERS.map(layer).into(),
        total: Some(series("Prompt", "", basis, &sent)),
        outline: (steps.iter().any(|&step| left_out(step) > 0.0))
            .then(|| series("Without pruning", "", Estimated, &|step| sent(step) + left_out(step))),
        marks: marks.clone(),
    };
    let how = match basis {
        Basis::Measured => "Tokens in each prompt. The height is measured, and how it divides is estimated.",
        Estimated => "Tokens in each prompt, simulated in enforce mode.",
    };
    let blocks = vec![Block::Aside(how.into()), Block::Chart(context.draw().into())];
    let mut sections = vec![Section::new(format!("{scope}context"), "Context size", blocks)];

    if steps.iter().any(|&step| record(step).cost > Some(NanoUsd::ZERO)) {
        let class = if basis == Estimated { "simulated" } else { "spent" };
        let cost = Plot {
            description: "The cost of each step",
            unit: Unit::Dollars,
            column: "Step",
            names,
            stack: vec![series("Cost", class, basis, &|step| record(step).cost.unwrap_or_default().dollars())],
            total: None,
            outline: None,
            marks,
        };
        sections.push(Section::new(format!("{scope}cost"), "Cost per step", vec![Block::Chart(cost.draw().into())]));
    }
    let report = PlanReport::of(session, records, stored, |_| None);
    sections.push(Section::new(format!("{scope}plan"), "Plan", plan(&report, basis, zone)));
    sections
}

/// What happened at a step without usage is shown at the next of the drawn `steps`.
fn marks(facts: &Facts, steps: &[usize]) -> Vec<Mark> {
    let mut marks = Vec::new();
    let mut mark = |step, event, text| {
        let column = steps.partition_point(|&drawn| drawn < step);
        marks.extend((column < steps.len()).then_some(Mark { column, event, text }));
    };
    let has_cut = |step: usize| facts.steps[step].record.cuts.iter().any(|cut| cut.reason != CutReason::Cap);
    for (index, step) in facts.steps.iter().enumerate() {
        for cut in step.record.cuts.iter().filter(|cut| cut.reason != CutReason::Cap) {
            let text = format!("Cut from {} to {} tokens, because {}.", cut.before, cut.after, cut.reason.describe());
            mark(index, Event::Cut, text);
        }
        if step.has(CacheBreak::Compacted) {
            mark(index, Event::Compaction, "OpenCode compacted the history.".into());
        }
    }
    for (index, tokens, reason) in detect::cache_misses(facts) {
        // A cut is expected to miss, and its price is in the plan.
        if !has_cut(index) || facts.steps[index].has(CacheBreak::Expired) {
            mark(index, Event::CacheMiss, format!("{tokens} tokens missed the cache {reason}."));
        }
    }
    marks
}

fn plan(report: &PlanReport, basis: Basis, zone: &TimeZone) -> Vec<Block> {
    let (caps, cuts): (Vec<_>, Vec<_>) = report.cuts.iter().partition(|cut| cut.reason == CutReason::Cap);
    let row = |cut: &&CutReport| -> Vec<Cell> {
        let removed = cut.removed.iter().map(|it| format!("{}:\u{a0}{}", it.stage.describe(), it.tokens));
        let verdict = match cut.net {
            None => "Unknown",
            Some(Dollars(NanoUsd(0..))) => "Yes",
            Some(_) if cut.in_force => "Not yet",
            Some(_) => "No",
        };
        vec![
            local_time(cut.at, zone).into(),
            verdict.to_owned().into(),
            Estimated.money(cut.net).into(),
            Estimated.money(cut.price).into(),
            Estimated.count(cut.tokens_before.0).into(),
            Estimated.count(cut.tokens_after.0).into(),
            Vec::from_iter(removed).join("; ").into(),
            cut.reason.describe().to_owned().into(),
        ]
    };
    let headings = ["Cut at", "Paid?", "Net", "Rewrite", "Before", "After", "Tokens removed", "Because"];
    let table = (!cuts.is_empty()).then(|| Block::Table(Table::new("<<>>>><<", &headings, cuts.iter().map(row))));
    let state = (basis == Basis::Measured || report.cuts.is_empty()).then(|| Block::Aside(report.state()));
    state.into_iter().chain(table).chain(describe_caps(&caps).map(Block::Text)).collect()
}
