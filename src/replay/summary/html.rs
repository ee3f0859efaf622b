//! A replay's summary as a web page. It names sessions by their ids, never by their titles.

use std::cmp::Reverse;
use std::convert::Infallible;

use jiff::tz::TimeZone;
use parking_lot::Mutex;

use super::{Estimate, Figures, PresetEstimate, SessionSummary, Summary};
use crate::detect::count;
use crate::model::{NanoUsd, Tokens};
use crate::replay::Replayed;
use crate::report::html::Basis::{Estimated, Measured};
use crate::report::html::{Block, Card, Cell, Document, Section, Table, Tile, timeline};
use crate::report::{local_time, percentage};

/// The most sessions that are drawn step by step.
const MOST_DRAWN: usize = 10;

/// The costliest of the sessions that it has been offered, so that the others' records need not stay in memory.
pub struct Gallery {
    zone: TimeZone,
    kept: Mutex<Vec<Replayed>>,
}

impl Gallery {
    pub fn new(zone: TimeZone) -> Self {
        Self { zone, kept: Mutex::default() }
    }

    pub fn offer(&self, replayed: &Replayed) {
        let mut kept = self.kept.lock();
        kept.push(replayed.clone());
        kept.sort_by(|a, b| weight(b).cmp(&weight(a)));
        kept.truncate(MOST_DRAWN);
    }

    fn blocks(&self) -> Vec<Block> {
        let fold = |(index, it): (usize, &Replayed)| Block::Folded {
            summary: it.key.clone(),
            is_open: index == 0,
            sections: timeline(&it.key, &it.enforced, &[], Estimated, &self.zone, &format!("session-{index}-")),
        };
        self.kept.lock().iter().filter(|it| !it.enforced.is_empty()).enumerate().map(fold).collect()
    }
}

impl Summary {
    pub fn document(&self, gallery: &Gallery) -> Document {
        let Ok(findings) = Card::section(&self.findings, |card, _| Ok::<_, Infallible>(card));
        let drawn = format!("Step by step, with preset {}", self.preset);
        let drawn = Section::new("steps", drawn, gallery.blocks());
        let sections = vec![self.tiles(), drawn, self.presets(), findings, self.list(&gallery.zone)];
        let about = vec![count(self.sessions.len(), "session"), count(self.total.requests, "request")];
        Document::new("Replay".into(), about, sections)
    }

    fn under_own_preset<'a>(&self, figures: &'a Figures) -> Option<&'a PresetEstimate> {
        figures.presets.iter().find(|under| under.preset == self.preset)
    }

    fn tiles(&self) -> Section {
        let mut tiles = vec![
            Tile::new("Recorded", Measured.money(self.total.api_equivalent_cost), "from the stored usage"),
            Tile::new("Without spanknsave", Estimated.money(self.total.without_us.cost), "simulated"),
        ];
        if let Some(under) = self.under_own_preset(&self.total) {
            let share = under.saved_share.map(|share| format!("{} of the simulated bill", percentage(share)));
            let preset = format!("simulated, with preset {}", self.preset);
            tiles.push(Tile::new("In enforce mode", Estimated.money(under.estimate.cost), preset));
            tiles.push(Tile::new("Saved", Estimated.money(under.saved), share.unwrap_or_default()));
        }
        let caveats = self.caveats().into_iter().map(Block::Aside);
        Section::bare("summary", [Block::Tiles(tiles)].into_iter().chain(caveats).collect())
    }

    fn presets(&self) -> Section {
        let row = |under: &PresetEstimate| {
            let Estimate { cost, prompt_tokens } = under.estimate;
            let figures = [
                Estimated.count(prompt_tokens.0),
                Estimated.money(cost),
                Estimated.money(under.saved),
                Estimated.share(under.saved_share),
            ];
            let own = if under.preset == self.preset { " (yours)" } else { "" };
            [format!("{}{own}", under.preset).into()].into_iter().chain(figures.map(Cell::from)).collect()
        };
        let headings = ["Preset", "Prompt tokens", "Bill", "Saved", "Share"];
        let table = Table::new("<>>>>", &headings, self.total.presets.iter().map(row));
        Section::new("presets", "Enforce mode, by preset", vec![Block::Table(table)])
    }

    fn list(&self, zone: &TimeZone) -> Section {
        let mut sessions: Vec<_> = self.sessions.iter().collect();
        sessions.sort_by_key(|it| Reverse((it.figures.without_us.cost, it.figures.without_us.prompt_tokens)));
        let row = |SessionSummary { key, started_at, figures, .. }: &SessionSummary| {
            let under = self.under_own_preset(figures);
            vec![
                key.clone().into(),
                started_at.map(|at| local_time(at, zone)).unwrap_or_default().into(),
                Measured.count(figures.requests as u64).into(),
                Measured.money(figures.api_equivalent_cost).into(),
                Estimated.money(under.and_then(|under| under.saved)).into(),
                Estimated.share(under.and_then(|under| under.saved_share)).into(),
            ]
        };
        let headings = ["Session", "Started", "Requests", "Recorded", "Saved", "Share"];
        let table = Table::new("<<>>>>", &headings, sessions.into_iter().map(row));
        Section::new("replayed-sessions", "Sessions", vec![Block::Table(table)])
    }
}

/// The key settles ties, so that the order in which threads finish does not.
fn weight(replayed: &Replayed) -> (NanoUsd, Tokens, &str) {
    (replayed.direct.cost, replayed.direct.usage.prompt(), &replayed.key)
}
