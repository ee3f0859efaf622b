//! Findings, each with its fix.

use super::{Basis, Block, Cell, Figure, Live, Section};
use crate::detect::{Merged, count};
use crate::model::{Dollars, Finding};
use crate::store::{self, SessionEntry};

const MOST_CARDS: usize = 5;

pub struct Card {
    pub(super) finding: Finding,
    /// How many findings it stands for.
    pub(super) count: usize,
    pub(super) cost: Figure,
    /// The session in which it cost most.
    pub(super) worst_in: Option<Cell>,
    /// Each line with the class that colours it.
    pub(super) diff: Vec<(&'static str, String)>,
    /// Otherwise it is folded.
    pub(super) shows_diff: bool,
}

impl Card {
    /// The findings that are worth most. `complete` may add to each one's card.
    pub fn section<E>(
        findings: &[Merged],
        mut complete: impl FnMut(Self, &Merged) -> Result<Self, E>,
    ) -> Result<Section, E> {
        let major = findings.iter().filter(|finding| !finding.minor).take(MOST_CARDS);
        let mut cards: Vec<_> = major.map(|finding| complete(Self::of(finding), finding)).collect::<Result<_, E>>()?;
        if let Some(card) = cards.iter_mut().find(|card| !card.diff.is_empty()) {
            card.shows_diff = true;
        }
        let rest = findings.len() - cards.len();
        let first =
            if cards.is_empty() { Block::Text("Nothing is worth a change.".into()) } else { Block::Cards(cards) };
        let lesser = findings.iter().skip(findings.len() - rest).map(Self::of).collect();
        let lesser = (rest > 0).then(|| Block::Folded {
            summary: count(rest, "smaller finding"),
            is_open: false,
            sections: vec![Section::bare("smaller-findings", vec![Block::Cards(lesser)])],
        });
        Ok(Section::new("findings", "What to fix next", [first].into_iter().chain(lesser).collect()))
    }

    /// With the diff that fixes it, read against the files of `session`.
    pub(super) fn with_diff(
        self,
        finding: &Merged,
        session: &SessionEntry,
        would_save: Option<Dollars>,
        live: &Live,
    ) -> store::Result<Self> {
        if finding.worst.proposed_patch.setting.is_none() {
            return Ok(self);
        }
        let diffs = live.patcher.diffs(session, std::slice::from_ref(finding), would_save)?;
        let lines = diffs.in_project.iter().chain(&diffs.elsewhere).flat_map(|diff| diff.lines());
        Ok(Self { diff: lines.map(|line| (class_of(line), line.to_owned())).collect(), ..self })
    }

    fn of(finding: &Merged) -> Self {
        let cost = finding.estimated_cost.map_or(Figure::NOTHING, |cost| Basis::Estimated.money(Some(cost)));
        Self {
            finding: finding.worst.clone(),
            count: finding.count,
            cost,
            worst_in: None,
            diff: Vec::new(),
            shows_diff: false,
        }
    }
}

fn class_of(line: &str) -> &'static str {
    match line.as_bytes() {
        [b'#' | b'@', ..] | [b'-', b'-', b'-', ..] | [b'+', b'+', b'+', ..] => "remark",
        [b'+', ..] => "added",
        [b'-', ..] => "removed",
        _ => "",
    }
}
