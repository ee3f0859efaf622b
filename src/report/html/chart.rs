//! Columns of figures, drawn as SVG that stretches to any width and takes its colours from the style sheet.

use std::iter;

use askama::Template;
use askama::filters::HtmlSafe;

use super::{Basis, Cell, Figure, Table};
use crate::model::{Dollars, NanoUsd};

/// Both sides of the square in which shapes are drawn. `chart.html` stretches it.
const SIDE: f64 = 1000.0;
/// So that a few columns do not become slabs.
const FEWEST_SLOTS: usize = 8;
/// More columns than this are drawn without gaps.
const MOST_BARS: usize = 100;
/// Only this many of the newest columns have their figures in words.
const MOST_ROWS: usize = 1000;
const MOST_LABELS: usize = 7;
const MOST_GRID_LINES: f64 = 6.0;

/// What is to be drawn.
pub struct Plot {
    /// For a reader who cannot see it.
    pub description: &'static str,
    pub unit: Unit,
    /// What a column is, and the name of each.
    pub column: &'static str,
    pub names: Vec<String>,
    /// Filled, each on top of the one before.
    pub stack: Vec<Series>,
    /// The height of the stack, where that is known better than its parts.
    pub total: Option<Series>,
    /// What might have been, as a dashed outline.
    pub outline: Option<Series>,
    pub marks: Vec<Mark>,
}

#[derive(Clone, Copy)]
pub enum Unit {
    Dollars,
    Tokens,
}

pub struct Series {
    pub label: &'static str,
    pub class: &'static str,
    pub basis: Basis,
    /// One for each column.
    pub values: Vec<f64>,
}

#[derive(Clone)]
pub struct Mark {
    pub column: usize,
    pub event: Event,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event {
    Cut,
    CacheMiss,
    Compaction,
}

/// Places are percentages of the width or the height.
#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart {
    plot: Plot,
    /// Each path with its class.
    shapes: Vec<(&'static str, String)>,
    grid: Vec<(f64, String)>,
    labels: Vec<(f64, String)>,
    /// The kinds of mark that occur. Each has a lane above the chart.
    lanes: Vec<Event>,
    slot_width: f64,
    /// The left edge of each column, with its figures.
    tips: Vec<(f64, String)>,
    table: Table,
}

impl HtmlSafe for Chart {}

impl Plot {
    pub fn draw(mut self) -> Chart {
        self.stack.retain(|series| series.values.iter().any(|&value| value > 0.0));
        let count = self.names.len();
        let slot_width = 100.0 / count.max(FEWEST_SLOTS) as f64;
        let mut levels = vec![vec![0.0; count]];
        for series in &self.stack {
            levels
                .push(iter::zip(&levels[levels.len() - 1], &series.values).map(|(below, more)| below + more).collect());
        }
        let heights = levels.iter().chain(self.outline.iter().map(|outline| &outline.values)).flatten();
        let highest = heights.fold(self.unit.smallest_top(), |highest, &height| height.max(highest));
        let step = round_step(highest / MOST_GRID_LINES);
        let lines = (highest / step).ceil();

        // An amount is spent in its column, but a size carries on into the next.
        let has_gaps = matches!(self.unit, Unit::Dollars) && count <= MOST_BARS;
        // Each layer is drawn from the ground, the highest first, so that no seam shows between two.
        let pen = Pen { slot: slot_width / 100.0 * SIDE, top: lines * step, has_gaps };
        let layers = iter::zip(&self.stack, &levels[1..])
            .rev()
            .map(|(series, level)| (series.class, pen.path(&levels[0], level)));
        let stacked = &levels[levels.len() - 1];
        let outline = |class| self.outline.as_ref().map(|outline| (class, pen.path(stacked, &outline.values)));
        let shapes = outline("wash").into_iter().chain(layers).chain(outline("outline")).collect();

        let every = (round_step(count.max(FEWEST_SLOTS) as f64 / MOST_LABELS as f64) as usize).max(1);
        let named = self.names.iter().enumerate().skip(every.min(count).saturating_sub(1)).step_by(every);
        let listed = count.saturating_sub(MOST_ROWS)..count;
        let events = [Event::Cut, Event::CacheMiss, Event::Compaction].into_iter();
        Chart {
            shapes,
            grid: (0..=lines as u32)
                .map(f64::from)
                .map(|n| (100.0 - 100.0 * n / lines, self.unit.tick(n * step, step)))
                .collect(),
            labels: named.map(|(index, name)| ((index as f64 + 0.5) * slot_width, name.clone())).collect(),
            lanes: events.filter(|&event| self.marks.iter().any(|mark| mark.event == event)).collect(),
            slot_width,
            tips: listed.clone().map(|index| (index as f64 * slot_width, self.tip(index))).collect(),
            table: self.table(listed),
            plot: self,
        }
    }

    fn series(&self) -> impl Iterator<Item = &Series> {
        self.total.iter().chain(&self.stack).chain(&self.outline)
    }

    fn figure(&self, series: &Series, column: usize) -> Figure {
        let value = series.values[column];
        match self.unit {
            Unit::Dollars => series.basis.money(Some(Dollars(NanoUsd::from_dollars(value)))),
            Unit::Tokens => series.basis.count(value as u64),
        }
    }

    fn events(&self, column: usize) -> impl Iterator<Item = String> {
        self.marks.iter().filter(move |mark| mark.column == column).map(|mark| mark.text.clone())
    }

    fn tip(&self, column: usize) -> String {
        let figures = self.series().map(|series| format!("{}: {}", series.label, self.figure(series, column).text));
        let lines = iter::once(format!("{} {}", self.column, self.names[column])).chain(figures);
        Vec::from_iter(lines.chain(self.events(column))).join("\n")
    }

    fn table(&self, columns: impl Iterator<Item = usize>) -> Table {
        let has_marks = !self.marks.is_empty();
        let headings = iter::once(self.column).chain(self.series().map(|series| series.label));
        let headings: Vec<_> = headings.chain(has_marks.then_some("Events")).collect();
        let row = |column: usize| {
            let figures = self.series().map(|series| Cell::from(self.figure(series, column)));
            let events = has_marks.then(|| Vec::from_iter(self.events(column)).join(" ").into());
            iter::once(self.names[column].clone().into()).chain(figures).chain(events).collect()
        };
        Table::new(&format!("<{}<", ">".repeat(self.series().count())), &headings, columns.map(row))
    }
}

impl Chart {
    fn centre(&self, mark: &Mark) -> f64 {
        (mark.column as f64 + 0.5) * self.slot_width
    }
}

impl Event {
    /// Its class, its sign and its name.
    fn look(self) -> (&'static str, char, &'static str) {
        match self {
            Self::Cut => ("cut", '▼', "Cut"),
            Self::CacheMiss => ("miss", '●', "Cache miss"),
            Self::Compaction => ("compaction", '◆', "Compaction"),
        }
    }
}

impl Unit {
    fn smallest_top(self) -> f64 {
        match self {
            Self::Dollars => 0.001,
            Self::Tokens => 10.0,
        }
    }

    fn tick(self, value: f64, step: f64) -> String {
        match self {
            Self::Dollars if step >= 1.0 => format!("${value:.0}"),
            Self::Dollars if step >= 0.01 => format!("${value:.2}"),
            Self::Dollars => format!("${value:.4}"),
            Self::Tokens if value >= 1e6 => format!("{}M", value / 1e6),
            Self::Tokens if value >= 1e3 => format!("{}k", value / 1e3),
            Self::Tokens => value.to_string(),
        }
    }
}

struct Pen {
    slot: f64,
    /// The value at the top edge.
    top: f64,
    has_gaps: bool,
}

impl Pen {
    /// A bar reaches from its base to its height. Without gaps, the shape is one line over the heights.
    fn path(&self, bases: &[f64], heights: &[f64]) -> String {
        let y = |value: f64| (SIDE * (1.0 - value.max(0.0) / self.top)).round();
        let column = |(index, (&base, &height)): (usize, (&f64, &f64))| {
            let (left, base, height) = (index as f64 * self.slot, y(base), y(height));
            match self.has_gaps {
                true if height == base => String::new(),
                true => format!("M{:.1} {base}V{height}h{:.1}V{base}", left + self.slot * 0.15, self.slot * 0.7),
                false => format!("V{height}H{:.1}", left + self.slot),
            }
        };
        let columns = String::from_iter(iter::zip(bases, heights).enumerate().map(column));
        if self.has_gaps { columns } else { format!("M0 {SIDE}{columns}V{SIDE}") }
    }
}

/// The smallest of 1, 2 or 5 times a power of ten that is at least `least`.
fn round_step(least: f64) -> f64 {
    let power = 10_f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].map(|factor| factor * power).into_iter().find(|&step| step >= least).unwrap_or(10.0 * power)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chart(values: Vec<f64>) -> Chart {
        let names = values.iter().map(f64::to_string).collect();
        let stack = vec![Series { label: "Cost", class: "spent", basis: Basis::Measured, values }];
        Plot {
            description: "",
            unit: Unit::Dollars,
            column: "Day",
            names,
            stack,
            total: None,
            outline: None,
            marks: vec![],
        }
        .draw()
    }

    #[test]
    fn the_axis_ends_at_the_first_round_figure_that_holds_the_highest_column() {
        let ticks = Vec::from_iter(chart(vec![3.0, 7.2]).grid.into_iter().map(|(_, label)| label));

        assert_eq!(ticks, ["$0", "$2", "$4", "$6", "$8"]);
    }

    #[test]
    fn any_figures_give_finite_places() {
        for values in [vec![], vec![0.0], vec![-4.0, 1e-9], vec![9e9; 3_000]] {
            let markup = chart(values).render().unwrap();

            assert!(!markup.contains("NaN") && !markup.contains("inf"), "{markup}");
        }
    }
}
