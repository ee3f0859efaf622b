//! Turns a selection into edits that leave a valid conversation, with notices of what went.
//!
//! A notice holds names from tool output, so it must not speak as the user or the assistant. It takes the place of the
//! result of one real call, the *carrier*, which is kept for that purpose. Each turn gets its own, so that its answer
//! still follows visible work; old turns share one index. Every notice from the cut's start on is written anew, since
//! that part of the prompt has to be cached again in any case.

use std::ops::Range;

use super::draft::Draft;
use super::names::Names;
use super::select::{ANSWER_OPENING, Depth, Selection, keeps_reasoning, must_stay};
use super::{Call, Scene, notice, shorten};
use crate::model::{Change, Stage};
use crate::wire::request::PartKind;

/// A turn whose carrier would weigh more than this shares its neighbour's notice.
const HEAVY_CARRIER: u64 = 1_500;

/// `None` when there is no call to carry a notice.
pub fn draft<'a>(scene: Scene<'a>, depth: Depth, selection: &Selection, start: usize) -> Option<Draft<'a>> {
    let mut draft = Draft::new(scene);
    (draft.start, draft.folded_before) = (start, draft.folded_before.max(depth.folds_before));
    let depth = Depth { folds_before: draft.folded_before, ..depth };
    let mut layout = Layout { scene, depth, draft };
    for pick in selection.picks.iter().filter(|pick| pick.step >= start) {
        let change = match pick.stage {
            Stage::AssistantRuns => {
                Change::Shorten(shorten::opening(&scene.request.text(pick.part), ANSWER_OPENING).into())
            }
            _ => Change::Remove,
        };
        layout.draft.edit(pick.part, change, pick.stage);
    }
    let end = depth.recent.max(scene.plan.checkpoints().last().copied().unwrap_or(0)).clamp(start, scene.steps());
    (start..end).for_each(|step| layout.clear(step));

    // A cut that starts at the last checkpoint leaves the one before it standing.
    let earlier = scene.plan.checkpoints().iter().copied().rfind(|&checkpoint| checkpoint < start);
    let settled = earlier.unwrap_or_else(|| selection.first_unsettled.min(depth.folds_before).clamp(start, end));
    let (groups, settled) = layout.groups(start..end, settled);
    layout.draft.checkpoints = if settled < end { vec![settled, end] } else { vec![end] };
    layout.write_notices(&groups)?;
    Some(layout.draft)
}

struct Layout<'a> {
    scene: Scene<'a>,
    depth: Depth,
    draft: Draft<'a>,
}

/// Steps that share a notice.
struct Group<'a> {
    steps: Range<usize>,
    /// The call that adds least to the prompt by staying, and how much.
    carrier: Option<(u64, &'a Call)>,
}

impl Group<'_> {
    fn is_light(&self) -> bool {
        self.carrier.is_some_and(|(weight, _)| weight <= HEAVY_CARRIER)
    }

    fn absorb(&mut self, next: Self) {
        self.steps.end = next.steps.end;
        self.carrier = self.carrier.into_iter().chain(next.carrier).min_by_key(|(weight, _)| *weight);
    }
}

impl<'a> Layout<'a> {
    fn calls(&self, steps: Range<usize>) -> &'a [Call] {
        let calls = &self.scene.outline.calls;
        &calls
            [calls.partition_point(|call| call.step < steps.start)..calls.partition_point(|call| call.step < steps.end)]
    }

    /// Removes a step's old notices, and the step itself if nothing is left in it that has to stay.
    fn clear(&mut self, index: usize) {
        let step = &self.scene.outline.steps[index];
        let calls = self.calls(index..index + 1);
        if step.frozen || calls.is_empty() {
            return;
        }
        for call in calls.iter().filter(|call| self.scene.plan.is_notice(call.result)) {
            self.draft.edit(call.part, Change::Remove, Stage::PrefixSummary);
            self.draft.edit(call.result, Change::Remove, Stage::PrefixSummary);
        }
        if calls.iter().any(|call| !self.draft.is_removed(call.result)) {
            return self.keep_step(index);
        }
        for part in step.parts.clone() {
            if !self.draft.is_removed(part) {
                self.draft.edit(part, Change::Remove, Stage::PrefixSummary);
            }
        }
        if must_stay(&self.scene, self.depth, index)
            && let Some((_, call)) = self.lightest_carrier(index..index + 1)
        {
            self.keep_call(call);
        }
    }

    /// Keeps what a step needs in order to stay: its words, perhaps its reasoning, and the calls that those rest on.
    fn keep_step(&mut self, index: usize) {
        for part in self.frame(index) {
            match self.scene.outline.call_at(part) {
                Some(call) => self.stub(call),
                None => self.draft.leave(part),
            }
        }
    }

    fn keep_call(&mut self, call: &Call) {
        self.keep_step(call.step);
        self.stub(call);
    }

    /// Brings a removed call back without its result.
    fn stub(&mut self, call: &Call) {
        if self.draft.is_removed(call.result) && !self.scene.plan.is_removed(call.result) {
            self.draft.leave(call.part);
            self.set_notice(call, notice::stub(&self.scene, call));
        }
    }

    fn set_notice(&mut self, call: &Call, text: String) {
        let stage = self.draft.stage(call.result).unwrap_or(Stage::PrefixSummary);
        self.draft.edit(call.result, Change::Notice(text.into()), stage);
    }

    /// The parts that stay with any call of a step.
    fn frame(&self, index: usize) -> Vec<usize> {
        let (scene, depth) = (self.scene, self.depth);
        let step = &scene.outline.steps[index];
        let is_kept_reasoning =
            move |part: usize| scene.request.parts[part].is_reasoning() && keeps_reasoning(&scene, depth, step, part);
        step.parts
            .clone()
            .filter(|&part| !scene.plan.is_removed(part))
            .filter(move |&part| {
                match scene.request.parts[part].kind {
                    PartKind::Text => true,
                    // Reasoning is refused without the part that it led to.
                    PartKind::Call { .. } => {
                        scene.request.parts[part].signed || (part > step.parts.start && is_kept_reasoning(part - 1))
                    }
                    _ => is_kept_reasoning(part),
                }
            })
            .collect()
    }

    fn lightest_carrier(&self, steps: Range<usize>) -> Option<(u64, &'a Call)> {
        let added = |part: usize| self.scene.weight(part) - self.draft.weight(part).min(self.scene.weight(part));
        let carriers = steps.flat_map(|step| {
            let frame = self.frame(step);
            let frame_weight: u64 = frame.iter().map(|&part| added(part)).sum();
            let calls = self.calls(step..step + 1).iter();
            let calls =
                calls.filter(|call| self.draft.is_gone(call.result) && !self.scene.plan.is_removed(call.result));
            calls.map(move |call| {
                (frame_weight + if frame.binary_search(&call.part).is_ok() { 0 } else { added(call.part) }, call)
            })
        });
        carriers.min_by_key(|(weight, _)| *weight)
    }

    /// Splits the steps at `settled` and at each recent turn. Returns where the settled part really ends.
    fn groups(&self, steps: Range<usize>, mut settled: usize) -> (Vec<Group<'a>>, usize) {
        let all = &self.scene.outline.steps;
        let opens_a_group = |&step: &usize| {
            step == settled || (step >= self.depth.folds_before && all[step - 1].turn != all[step].turn)
        };
        let cuts: Vec<usize> = [steps.start]
            .into_iter()
            .chain((steps.start + 1..steps.end).filter(opens_a_group))
            .chain([steps.end])
            .collect();
        let mut groups: Vec<Group<'a>> = Vec::new();
        for range in cuts.windows(2).map(|pair| pair[0]..pair[1]) {
            if !self.calls(range.clone()).iter().any(|call| self.draft.is_gone(call.result)) {
                continue;
            }
            let group = Group { carrier: self.lightest_carrier(range.clone()), steps: range };
            let crosses = |last: &Group<'_>| last.steps.start < settled && settled <= group.steps.start;
            match groups.last_mut() {
                Some(last) if last.carrier.is_none() || group.carrier.is_none() => {
                    settled = if crosses(last) { steps.start } else { settled };
                    last.absorb(group);
                }
                Some(last) if !(crosses(last) || (last.is_light() && group.is_light())) => last.absorb(group),
                _ => groups.push(group),
            }
        }
        (groups, settled)
    }

    fn write_notices(&mut self, groups: &[Group<'a>]) -> Option<()> {
        let carriers: Vec<&Call> =
            groups.iter().map(|group| group.carrier.map(|(_, call)| call)).collect::<Option<_>>()?;
        carriers.iter().for_each(|call| self.keep_call(call));
        let steps =
            groups.first().map_or(0, |group| group.steps.start)..groups.last().map_or(0, |group| group.steps.end);
        let names = Names::lost(&self.scene, &self.draft, steps);
        let is_deep = self.depth.shortens_before > 0;
        let mut summary =
            self.scene.summary.filter(|_| is_deep).or(self.scene.plan.summary()).filter(|_| self.draft.start == 0);
        for (group, carrier) in groups.iter().zip(carriers) {
            let gone: Vec<&Call> =
                self.calls(group.steps.clone()).iter().filter(|call| self.draft.is_gone(call.result)).collect();
            let (old, recent) = gone.split_at(gone.partition_point(|call| call.step < self.depth.folds_before));
            let text =
                notice::Batch { scene: &self.scene, draft: &self.draft, names: &names, old, recent, summary }.text();
            self.draft.summary = summary.take().cloned().or(self.draft.summary.take());
            self.set_notice(carrier, text);
        }
        // Nothing may go without a word of where it went.
        let takes_only_reasoning = || self.draft.touches_only(|part| self.scene.request.parts[part].is_reasoning());
        let has_a_notice =
            (0..self.scene.outline.start_of(self.draft.start)).any(|part| self.scene.plan.is_notice(part));
        (!groups.is_empty() || has_a_notice || takes_only_reasoning()).then_some(())
    }
}
