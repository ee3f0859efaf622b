//! Cuts inside a turn for models whose reasoning survives the deletion of whole items, but no other edit.
//!
//! Only whole steps go. The notice is added to the newest result, which has not been sent yet and so is still free.

use super::draft::Draft;
use super::names::Names;
use super::select::{Depth, Selection, must_stay};
use super::{Call, Scene, notice};
use crate::model::{Change, Stage};
use crate::wire::request::Fate;

/// Leaves only the picks that make up whole steps of the open turn.
pub fn narrow(scene: &Scene<'_>, depth: Depth, selection: &mut Selection) {
    let whole: Vec<usize> = selection
        .picks
        .chunk_by(|a, b| a.step == b.step)
        .filter(|picks| {
            let step = &scene.outline.steps[picks[0].step];
            let is_whole = picks.len() == step.parts.len() && !step.calls.is_empty();
            is_whole && step.turn == scene.outline.turn && !must_stay(scene, depth, picks[0].step)
        })
        .map(|picks| picks[0].step)
        .collect();
    selection.picks.retain(|pick| whole.binary_search(&pick.step).is_ok());
}

pub fn draft<'a>(scene: Scene<'a>, mut selection: Selection, depth: Depth) -> Option<Draft<'a>> {
    narrow(&scene, depth, &mut selection);
    let newest = scene.outline.steps.last().filter(|step| step.parts.end == scene.request.parts.len())?;
    let host = newest.parts.end - 1;
    let (first, last) = (selection.picks.first()?.step, selection.picks.last()?.step);
    scene.outline.call_at(host).filter(|_| scene.request.parts[host].is_rewordable())?;

    let mut draft = Draft::new(scene);
    draft.checkpoints = scene.plan.checkpoints().to_vec();
    draft.folded_before = draft.folded_before.max(depth.folds_before);
    selection.picks.iter().for_each(|pick| draft.edit(pick.part, Change::Remove, pick.stage));
    // An earlier notice of this kind goes with the result that it was added to, so then the whole turn is listed.
    let loses_a_notice = selection.picks.iter().any(|pick| matches!(scene.plan.fate(pick.part), Fate::Replaced(_)));
    let first =
        if loses_a_notice { scene.outline.steps.partition_point(|step| step.turn < newest.turn) } else { first };
    let is_listed = |call: &&Call| (first..=last).contains(&call.step) && draft.is_removed(call.result);
    let gone: Vec<&Call> = scene.outline.calls.iter().filter(is_listed).collect();
    let (old, recent) = gone.split_at(gone.partition_point(|call| call.step < draft.folded_before));
    let names = Names::lost(&scene, &draft, first..last + 1);
    let notice = notice::Batch { scene: &scene, draft: &draft, names: &names, old, recent, summary: None }.text();
    draft.edit(host, Change::Annotate(format!("{}\n\n{notice}", draft.text(host)).into()), Stage::ToolsOld);
    Some(draft)
}
