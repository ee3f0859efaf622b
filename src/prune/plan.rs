//! A session's cuts, and what they make of each part of its history.

use super::Outline;
use crate::model::{Change, Cut, CutReason, Digest, Summary};
use crate::wire::request::{Fate, Request};

#[derive(Clone, Default)]
pub struct Plan {
    cuts: Vec<Cut>,
    /// By part, up to the last one edited.
    fates: Vec<Fate>,
    stamps: Vec<Stamp>,
}

/// The last edit of a part.
#[derive(Clone, Copy, Default)]
struct Stamp {
    steps: usize,
    is_notice: bool,
}

impl Plan {
    pub fn new(cuts: impl IntoIterator<Item = Cut>) -> Self {
        let mut plan = Self::default();
        cuts.into_iter().for_each(|cut| plan.push(cut));
        plan
    }

    /// Names a conversation by its opening, which a fork shares.
    pub fn root_of(request: &Request<'_>) -> Digest {
        request.anchor(3).unwrap_or_else(|| request.whole()).digest
    }

    /// Whether a cut still applies to a history of so many steps.
    pub fn holds(cut: &Cut, request: &Request<'_>, steps: usize) -> bool {
        cut.steps <= steps && request.starts_with(cut.anchor)
    }

    pub fn push(&mut self, cut: Cut) {
        let parts = self.fates.len().max(cut.anchor.parts);
        self.fates.resize(parts, Fate::Kept);
        self.stamps.resize(parts, Stamp::default());
        for edit in cut.edits.iter().filter(|edit| edit.part < parts) {
            let was_gone = self.is_gone(edit.part);
            self.fates[edit.part] = edit.change.text().map_or(Fate::Removed, |text| Fate::replaced(text.to_owned()));
            let is_notice = matches!(edit.change, Change::Notice(_));
            let steps = if was_gone && !is_notice { self.stamps[edit.part].steps } else { cut.steps };
            self.stamps[edit.part] = Stamp { steps, is_notice };
        }
        self.cuts.push(cut);
    }

    pub fn with(mut self, cuts: &[Cut]) -> Self {
        cuts.iter().for_each(|cut| self.push(cut.clone()));
        self
    }

    pub fn cuts(&self) -> &[Cut] {
        &self.cuts
    }

    pub fn is_empty(&self) -> bool {
        self.cuts.is_empty()
    }

    pub fn fates(&self) -> &[Fate] {
        &self.fates
    }

    pub fn fate(&self, part: usize) -> &Fate {
        self.fates.get(part).unwrap_or(&Fate::Kept)
    }

    pub fn is_removed(&self, part: usize) -> bool {
        matches!(self.fate(part), Fate::Removed)
    }

    pub fn is_notice(&self, part: usize) -> bool {
        self.stamps.get(part).is_some_and(|stamp| stamp.is_notice)
    }

    /// Whether the model can no longer see any of what the part said.
    pub fn is_gone(&self, part: usize) -> bool {
        self.is_removed(part) || self.is_notice(part)
    }

    /// How many steps the history had when the part was last edited.
    pub fn edited_at(&self, part: usize) -> usize {
        self.stamps.get(part).map_or(0, |stamp| stamp.steps)
    }

    /// Whether a call read the archive, or showed again what was gone by then.
    pub fn is_fetch_back(&self, outline: &Outline, call: &super::Call) -> bool {
        let earlier = call.echoes.map(|earlier| outline.calls[earlier].result);
        let echoes_the_gone = earlier.is_some_and(|result| self.is_gone(result) && self.edited_at(result) <= call.step);
        call.action.reads_archive || (echoes_the_gone && !call.action.files.is_empty() && !call.changes_files())
    }

    /// The last cut that was more than a cap.
    pub fn last_pruning(&self) -> Option<&Cut> {
        self.cuts.iter().rfind(|cut| cut.record.reason != CutReason::Cap)
    }

    pub fn checkpoints(&self) -> &[usize] {
        self.last_pruning().map_or(&[], |cut| &cut.checkpoints)
    }

    pub fn summary(&self) -> Option<&Summary> {
        self.cuts.iter().rev().find_map(|cut| cut.summary.as_ref())
    }

    /// The weight with which these parts are sent.
    pub fn weight(&self, request: &Request<'_>, parts: std::ops::Range<usize>) -> u64 {
        parts.filter_map(|at| Some(self.fate(at).weight_of(request.parts.get(at)?))).sum()
    }

    /// The weight of the whole prompt as it is sent.
    pub fn prompt_weight(&self, request: &Request<'_>) -> u64 {
        request.head.weight() + self.weight(request, 0..request.parts.len())
    }

    /// Roughly the bytes of memory that it holds.
    pub fn footprint(&self) -> usize {
        self.cuts.iter().flat_map(|cut| &cut.edits).map(|edit| 80 + 2 * edit.change.text().map_or(0, str::len)).sum()
    }
}
