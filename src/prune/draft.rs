//! A cut in the making: its edits, and then its price.

use std::collections::BTreeMap;

use super::timing::{first_rewritten, rewritten};
use super::{Cache, Scene};
use crate::model::{Change, Cut, CutReason, CutRecord, Edit, EstimatedTokens, Stage, Summary};
use crate::wire::request::{Fate, Size};

pub struct Draft<'a> {
    scene: Scene<'a>,
    edits: BTreeMap<usize, (Change, Stage)>,
    pub start: usize,
    pub folded_before: usize,
    pub checkpoints: Vec<usize>,
    pub summary: Option<Summary>,
}

impl<'a> Draft<'a> {
    pub fn new(scene: Scene<'a>) -> Self {
        let folded_before = scene.plan.last_pruning().map_or(0, |cut| cut.folded_before);
        Self { scene, edits: BTreeMap::new(), start: 0, folded_before, checkpoints: Vec::new(), summary: None }
    }

    /// An edit that the plan already has is no edit.
    pub fn edit(&mut self, part: usize, change: Change, stage: Stage) {
        let is_standing = match (self.scene.plan.fate(part), change.text()) {
            (Fate::Removed, _) => true,
            (Fate::Replaced(standing), Some(text)) => standing.text == text,
            _ => false,
        };
        if is_standing {
            self.edits.remove(&part);
        } else {
            self.edits.insert(part, (change, stage));
        }
    }

    pub fn leave(&mut self, part: usize) {
        self.edits.remove(&part);
    }

    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    pub fn touches_only(&self, is_allowed: impl Fn(usize) -> bool) -> bool {
        self.edits.keys().copied().all(is_allowed)
    }

    pub fn change(&self, part: usize) -> Option<&Change> {
        self.edits.get(&part).map(|(change, _)| change)
    }

    pub fn stage(&self, part: usize) -> Option<Stage> {
        self.edits.get(&part).map(|(_, stage)| *stage)
    }

    pub fn is_removed(&self, part: usize) -> bool {
        self.change(part) == Some(&Change::Remove) || self.scene.plan.is_removed(part)
    }

    /// Whether the model will see none of what the part said.
    pub fn is_gone(&self, part: usize) -> bool {
        matches!(self.change(part), Some(Change::Remove | Change::Notice(_))) || self.scene.plan.is_gone(part)
    }

    /// What the model will see of a part.
    pub fn text(&self, part: usize) -> String {
        match (self.change(part), self.scene.plan.fate(part)) {
            (Some(change), _) => change.text().unwrap_or_default().to_owned(),
            (None, Fate::Kept) => self.scene.request.text(part),
            (None, Fate::Replaced(replacement)) => replacement.text.clone(),
            (None, Fate::Removed) => String::new(),
        }
    }

    /// The weight with which a part will be sent.
    pub fn weight(&self, part: usize) -> u64 {
        match self.change(part) {
            Some(change) => change.text().map_or(0, |text| Size::plain(text.len() as u64).weight()),
            None => self.scene.weight(part),
        }
    }

    /// The weight that the prompt loses.
    pub fn gain(&self) -> u64 {
        let before: u64 = self.edits.keys().map(|&part| self.scene.weight(part)).sum();
        before.saturating_sub(self.edits.keys().map(|&part| self.weight(part)).sum())
    }

    pub fn finish(self, reason: CutReason) -> Cut {
        let scene = self.scene;
        let is_cap = reason == CutReason::Cap;
        // A cut rests on the pruning before it, so it must not hold where that does not.
        let rests_on = scene.plan.last_pruning().filter(|_| !is_cap).map_or(0, |cut| cut.anchor.parts);
        let parts = self.edits.keys().next_back().map_or(0, |last| last + 1).max(rests_on);
        Cut {
            anchor: scene.request.anchor(parts).unwrap_or_default(),
            steps: if is_cap { 0 } else { scene.steps() },
            record: self.record(reason),
            edits: self.edits.into_iter().map(|(part, (change, _))| Edit { part, change }).collect(),
            checkpoints: self.checkpoints,
            started_at: self.start,
            folded_before: self.folded_before,
            summary: self.summary,
            folder: scene.folder(),
        }
    }

    fn record(&self, reason: CutReason) -> CutRecord {
        let scene = &self.scene;
        let (before, gain) = (scene.plan.prompt_weight(scene.request), self.gain());
        let mut stages: BTreeMap<Stage, EstimatedTokens> = BTreeMap::new();
        for (&part, (change, stage)) in &self.edits {
            let is_new_notice = matches!(change, Change::Notice(_)) && !scene.plan.is_notice(part);
            let left = if is_new_notice { 0 } else { self.weight(part) };
            *stages.entry(*stage).or_default() += scene.scale.tokens(scene.weight(part).saturating_sub(left));
        }
        let first_edit = self.edits.keys().next().copied().unwrap_or_default();
        let is_cached = matches!(scene.cache, Cache::Warm { parts, .. } if first_edit < parts);
        let rewritten = scene.scale.tokens(if is_cached { rewritten(scene, self.start, first_edit, gain) } else { 0 });
        let rates = scene.price.map(|_| scene.rates);
        let carrying =
            |rates: crate::model::Rates| if scene.cache == Cache::Absent { rates.input } else { rates.cache_read };
        let leaves = |part: usize| self.is_gone(part) && !scene.plan.is_gone(part);
        CutRecord {
            at: scene.now,
            reason,
            before: scene.scale.prompt(before),
            after: scene.scale.prompt(before - gain),
            stages: stages.into_iter().filter(|(_, tokens)| tokens.0 > 0).collect(),
            rewritten,
            price: rates.map(|it| it.cache_write.of(rewritten.assumed()) - it.cache_read.of(rewritten.assumed())),
            saves_per_request: rates.map(|rates| carrying(rates).of(scene.scale.tokens(gain).assumed())),
            removed_calls: scene
                .outline
                .calls
                .iter()
                .filter(|call| leaves(call.result))
                .map(|call| call.part)
                .collect(),
        }
    }
}

/// The weight of the prompt that a warm cache can still serve once `cut` is made, if the cut reaches into it.
pub fn intact_weight(scene: &Scene<'_>, cut: &Cut) -> Option<u64> {
    let first_edit = cut.edits.first()?.part;
    let Cache::Warm { parts, .. } = scene.cache else { return None };
    let intact = 0..first_rewritten(scene, cut.started_at, first_edit);
    (first_edit < parts).then(|| scene.request.head.weight() + scene.plan.weight(scene.request, intact))
}
