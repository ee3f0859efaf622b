//! Which parts a cut of a given depth would take. Cheap enough to run on every request: it writes no text.

use super::keep::Keeper;
use super::{Call, Scene, Step, notice};
use crate::model::{ReasoningBinding, Stage, ToolKind};
use crate::wire::request::{Fate, PartKind};

/// The newest final answers stay whole.
const RECENT_ANSWERS: usize = 3;

/// An older answer keeps its opening, so that no question seems to be unanswered.
pub const ANSWER_OPENING: usize = 160;

/// About what a removed call's line in a notice weighs.
const LOG_LINE: u64 = 160;

/// How deep a cut goes.
#[derive(Clone, Copy, Debug)]
pub struct Depth {
    /// The first step that stays whole.
    pub recent: usize,
    /// Scales the stay of the working set; 0 removes it.
    pub reach: f64,
    /// Whether the steps that stay in finished turns lose their reasoning.
    pub strips_reasoning: bool,
    /// Answers before this step are shortened.
    pub shortens_before: usize,
    /// Calls before this step go into an index instead of a log.
    pub folds_before: usize,
    pub keeps_promises: bool,
}

/// A part that a cut would remove or shorten.
pub struct Pick {
    pub part: usize,
    pub step: usize,
    pub stage: Stage,
    /// The weight that goes, net of what takes its place.
    pub gain: u64,
    /// For how many steps it could have been gone.
    pub overdue: f64,
}

pub struct Selection {
    /// In the order of their parts.
    pub picks: Vec<Pick>,
    /// The first step with a call that stays only for now.
    pub first_unsettled: usize,
}

pub fn select(scene: Scene<'_>, depth: Depth) -> Selection {
    let steps = &scene.outline.steps;
    let speaks = |step: &Step| scene.request.parts[step.parts.clone()].iter().any(|part| part.kind == PartKind::Text);
    let answers = steps.iter().enumerate().rev().filter(|(_, step)| step.calls.is_empty() && speaks(step));
    let recent_answers = answers.take(RECENT_ANSWERS).last().map_or(0, |(index, _)| index);
    let mut selector = Selector {
        scene,
        depth,
        keeper: Keeper::new(scene),
        shortens_before: if depth.keeps_promises { depth.shortens_before.min(recent_answers) } else { depth.recent },
        selection: Selection { picks: Vec::new(), first_unsettled: depth.recent },
    };
    for (index, step) in steps.iter().enumerate() {
        let first = selector.selection.picks.len();
        if index >= depth.recent || step.frozen {
            selector.pick_void_reasoning(index, step);
        } else if step.calls.is_empty() {
            selector.pick_from_answer(index, step);
        } else {
            selector.pick_from_tool_step(index, step);
        }
        selector.selection.picks[first..].sort_by_key(|pick| pick.part);
    }
    selector.selection
}

/// Whether a step has to keep a call even when none of its results is wanted.
pub fn must_stay(scene: &Scene<'_>, depth: Depth, index: usize) -> bool {
    let steps = &scene.outline.steps;
    let step = &steps[index];
    // Without it, whatever follows would come straight after the previous message, which many hosts refuse.
    let precedes_a_message = steps.get(index + 1).is_none_or(|next| next.parts.start != step.parts.end);
    // The model is still working from the open turn's reasoning, and Anthropic turns thinking off for a turn that does
    // not open with it.
    let opens_the_turn = index.checked_sub(1).is_none_or(|before| steps[before].turn != step.turn);
    let reasons = |part: usize| scene.request.parts[part].is_reasoning() && scene.request.parts[part].size.bytes > 0;
    // Where it survives deletion, the provider itself lets old reasoning go with its step.
    let goes_with_its_step = !depth.keeps_promises || scene.binding == ReasoningBinding::SurvivesDeletion;
    let holds_live_reasoning =
        step.turn == scene.outline.turn && step.parts.clone().any(|part| reasons(part) && !scene.plan.is_removed(part));
    precedes_a_message || (holds_live_reasoning && (opens_the_turn || !goes_with_its_step))
}

/// Whether a reasoning part stays for as long as its step does.
pub fn keeps_reasoning(scene: &Scene<'_>, depth: Depth, step: &Step, part: usize) -> bool {
    let is_wanted = step.turn == scene.outline.turn || !depth.strips_reasoning;
    scene.request.parts[part].kind == PartKind::Reasoning { required: true }
        || (is_wanted && scene.binding == ReasoningBinding::Unbound && !scene.plan.is_removed(part))
}

struct Selector<'a> {
    scene: Scene<'a>,
    depth: Depth,
    keeper: Keeper<'a>,
    shortens_before: usize,
    selection: Selection,
}

impl Selector<'_> {
    /// After an edit a model that binds its reasoning cannot use it, however recent, and may refuse it.
    fn pick_void_reasoning(&mut self, index: usize, step: &Step) {
        if self.scene.binding != ReasoningBinding::Unbound {
            self.pick_reasoning(index, step, self.since_recent(index));
        }
    }

    fn pick_reasoning(&mut self, index: usize, step: &Step, overdue: f64) {
        for part in step.parts.clone() {
            if self.scene.request.parts[part].is_reasoning() && !keeps_reasoning(&self.scene, self.depth, step, part) {
                self.pick(part, index, Stage::Reasoning, 0, overdue);
            }
        }
    }

    fn pick_from_answer(&mut self, index: usize, step: &Step) {
        let parts = self.scene.request.parts;
        if step.parts.clone().any(|part| parts[part].kind == PartKind::Text) {
            self.pick_reasoning(index, step, self.since_turn_ended(index));
        } else {
            self.pick_void_reasoning(index, step);
        }
        let is_old = index < self.shortens_before;
        for part in step.parts.clone().filter(|_| is_old) {
            let is_long = parts[part].size.bytes > 2 * ANSWER_OPENING as u64;
            if is_long && parts[part].is_rewordable() && *self.scene.plan.fate(part) == Fate::Kept {
                self.pick(
                    part,
                    index,
                    Stage::AssistantRuns,
                    ANSWER_OPENING as u64,
                    (self.shortens_before - index) as f64,
                );
            }
        }
    }

    fn pick_from_tool_step(&mut self, index: usize, step: &Step) {
        let scene = self.scene;
        let calls = &scene.outline.calls[step.calls.clone()];
        if calls.iter().all(|call| scene.plan.is_removed(call.result)) {
            return;
        }
        let must_stay = must_stay(&scene, self.depth, index);
        let first = self.selection.picks.len();
        let (mut stays, mut overdue) = (false, self.since_recent(index));
        for call in calls.iter().filter(|call| !scene.plan.is_removed(call.result)) {
            let is_notice = scene.plan.is_notice(call.result);
            if is_notice && (must_stay || !notice::is_stub(&scene, call)) {
                self.pick_old_notice(call);
                stays = true;
            } else if let Some(late) = if is_notice { Some(self.since_turn_ended(index)) } else { self.overdue(call) } {
                overdue = overdue.min(late);
                self.pick(call.result, index, self.stage_of(call), 0, late);
                self.pick(call.part, index, self.stage_of(call), 0, late);
                self.charge(first, LOG_LINE);
            } else {
                stays = true;
            }
        }
        if must_stay && !stays {
            let lightest = calls.iter().map(|call| scene.weight(call.part)).filter(|&weight| weight > 0).min();
            self.charge(first, lightest.unwrap_or(0) + LOG_LINE);
        }
        if stays || must_stay {
            return self.pick_reasoning(index, step, self.since_turn_ended(index));
        }
        for part in step.parts.clone() {
            match scene.request.parts[part].kind {
                PartKind::Reasoning { .. } => {
                    self.pick(part, index, Stage::Reasoning, 0, self.since_turn_ended(index).min(overdue))
                }
                PartKind::Text => self.pick(part, index, self.stage_of(&calls[0]), LOG_LINE, overdue),
                _ => {}
            }
        }
    }

    /// A notice shrinks when it is written anew, since by then its calls are older.
    fn pick_old_notice(&mut self, call: &Call) {
        let age = self.scene.steps() - self.scene.plan.edited_at(call.result);
        let overdue = self.depth.folds_before.saturating_sub(call.step).min(age);
        if !notice::is_stub(&self.scene, call) && self.depth.folds_before > call.step {
            self.pick(call.result, call.step, Stage::PrefixSummary, self.scene.weight(call.result) / 2, overdue as f64);
        }
    }

    /// `None` for a call that stays.
    fn overdue(&mut self, call: &Call) -> Option<f64> {
        if !self.scene.request.parts[call.result].is_rewordable()
            || (self.depth.keeps_promises && self.keeper.protects(call))
        {
            return None;
        }
        let overdue = self.keeper.overdue(call, self.depth.reach);
        if overdue < 0.0 {
            self.selection.first_unsettled = self.selection.first_unsettled.min(call.step);
        }
        (overdue >= 0.0).then(|| overdue.min(self.since_recent(call.step)))
    }

    fn since_recent(&self, step: usize) -> f64 {
        self.depth.recent.saturating_sub(step) as f64
    }

    /// Reasoning is of use until its turn ends.
    fn since_turn_ended(&self, step: usize) -> f64 {
        let steps = &self.scene.outline.steps;
        let later = steps.len() - steps.partition_point(|other| other.turn <= steps[step].turn);
        self.since_recent(step).min(later as f64)
    }

    fn stage_of(&self, call: &Call) -> Stage {
        if !self.depth.keeps_promises && self.keeper.protects(call) {
            Stage::LastResort
        } else if call.action.kind == ToolKind::Skill {
            Stage::Skills
        } else if call.action.failed {
            Stage::PurgeErrorInputs
        } else if call.repeated_later || call.own_share() == 0.0 {
            Stage::SupersedeReads
        } else if self.depth.reach < 1.0 && self.keeper.overdue(call, 1.0) < 0.0 {
            Stage::ToolsRemaining
        } else {
            Stage::ToolsOld
        }
    }

    /// Takes weight that stays in the prompt off the picks from `first` on, the latest first.
    fn charge(&mut self, first: usize, mut owed: u64) {
        /// Keeps the work linear in a step with thousands of calls.
        const REACH: usize = 64;
        for pick in self.selection.picks[first..].iter_mut().rev().take(REACH) {
            let paid = owed.min(pick.gain);
            (pick.gain, owed) = (pick.gain - paid, owed - paid);
        }
    }

    fn pick(&mut self, part: usize, step: usize, stage: Stage, left: u64, overdue: f64) {
        if !self.scene.plan.is_removed(part) {
            let gain = self.scene.weight(part).saturating_sub(left);
            self.selection.picks.push(Pick { part, step, stage, gain, overdue });
        }
    }
}
