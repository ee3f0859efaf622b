//! Makes a request fit that otherwise would not. Only here is protected content given up.

use super::decide::ladder;
use super::draft::Draft;
use super::select::{Depth, select};
use super::{Scene, archive, layout, notice, shorten};
use crate::model::{Change, Cut, CutReason, ReasoningBinding, Stage, Tokens};
use crate::wire::request::{Fate, PartKind, Side};

/// No text is shortened below this.
const SMALLEST_TEXT: u64 = 2_000;

/// What is left of an entry in a flattened history.
const SHORT_ENTRY: usize = 200;

/// A cut that brings the prompt well below `size` if it can keep every promise, and to `size` whatever that takes.
pub fn squeeze(scene: Scene<'_>, size: Tokens) -> Option<Cut> {
    let excess_over = |size| scene.plan.prompt_weight(scene.request).saturating_sub(scene.scale.prompt_weight(size));
    let (excess, wanted) = (Some(excess_over(size)).filter(|&excess| excess > 0)?, excess_over(size.scaled(0.6)));
    let rungs = ladder(&scene);
    let deepest = rungs[rungs.len() - 1];
    let keeping = |steps: usize| Depth { recent: scene.steps().saturating_sub(steps).max(deepest.recent), ..deepest };
    let last_resorts = [keeping(7), keeping(4), keeping(2), keeping(1), Depth { keeps_promises: false, ..keeping(1) }];
    let mut draft = Draft::new(scene);
    for (depth, enough) in
        rungs.map(|depth| (depth, wanted)).into_iter().chain(last_resorts.map(|depth| (depth, excess)))
    {
        if draft.gain() < enough {
            draft = layout::draft(scene, depth, &select(scene, depth), 0).unwrap_or(draft);
        }
    }
    shorten_largest(&scene, &mut draft, excess);
    (draft.gain() > 0).then(|| {
        drop_void_reasoning(&scene, &mut draft);
        draft.finish(CutReason::Refusal)
    })
}

/// For a provider that has refused reasoning as bound to another prefix. It cannot come back.
pub fn without_reasoning(scene: Scene<'_>) -> Option<Cut> {
    let mut draft = Draft::new(scene);
    draft.checkpoints = scene.plan.checkpoints().to_vec();
    drop_reasoning(&scene, &mut draft);
    (!draft.is_empty()).then(|| draft.finish(CutReason::Refusal))
}

/// The plan in a form that changes nothing but the text of results, for a provider that has refused it whole.
pub fn stubs_only(scene: &Scene<'_>) -> Vec<Fate> {
    let mut fates = vec![Fate::Kept; scene.plan.fates().len()];
    for call in scene.outline.calls.iter().filter(|call| call.result < scene.plan.fates().len()) {
        let is_removed = scene.plan.is_removed(call.result);
        fates[call.result] =
            if is_removed { Fate::replaced(notice::stub(scene, call)) } else { scene.plan.fate(call.result).clone() };
    }
    fates
}

/// Shortens a history that the client has flattened into one text. `labels` open its entries, least important first.
pub fn flattened(scene: Scene<'_>, size: Tokens, labels: &[&[&str]]) -> Option<Cut> {
    let parts = scene.request.parts;
    let part =
        (0..parts.len()).filter(|&part| parts[part].is_rewordable()).max_by_key(|&part| parts[part].size.bytes)?;
    let mut excess = scene.plan.prompt_weight(scene.request).checked_sub(scene.scale.prompt_weight(size))? as usize;
    let (whole, saved_in) = (scene.request.text(part), archive::path_of_part(&scene, part));
    let heading =
        format!("[spanknsave: To fit, old entries that end in … were shortened. All is saved in {saved_in} ]\n");
    let room = whole.len().saturating_sub(excess + heading.len());
    excess += heading.len();

    let mut entries = entries(&whole, labels);
    for expendable in 0..labels.len().saturating_sub(1) {
        for (_, entry) in
            entries.iter_mut().filter(|(rank, entry)| *rank == expendable && entry.len() > 2 * SHORT_ENTRY)
        {
            if excess > 0 {
                let short = shorten::clip(entry, SHORT_ENTRY) + "\n";
                excess = excess.saturating_sub(entry.len() - short.len());
                *entry = short;
            }
        }
    }
    let text: String = entries.into_iter().map(|(_, entry)| entry).collect();
    let is_shorter = text.len() < whole.len();
    let text = if excess > 0 { within_bytes(&text, room as u64, 0.25, &saved_in) } else { text };
    let mut draft = Draft::new(scene);
    draft.edit(part, Change::Shorten(if is_shorter { heading + &text } else { text }.into()), Stage::LastResort);
    Some(draft.finish(CutReason::Window))
}

/// Each entry with the index of its label. Text before the first label ranks with the most important.
fn entries(text: &str, labels: &[&[&str]]) -> Vec<(usize, String)> {
    let mut entries = vec![(labels.len(), String::new())];
    for line in text.split_inclusive('\n') {
        match (labels.iter().position(|rank| rank.iter().any(|label| line.starts_with(label))), entries.last_mut()) {
            (None, Some((_, entry))) => entry.push_str(line),
            (rank, _) => entries.push((rank.unwrap_or(labels.len()), line.to_owned())),
        }
    }
    entries
}

/// Takes the middle out of results first and of the user's words last, the largest first.
fn shorten_largest(scene: &Scene<'_>, draft: &mut Draft<'_>, excess: u64) {
    let parts = scene.request.parts;
    let mut excess = excess.saturating_sub(draft.gain());
    let is_candidate =
        |&part: &usize| parts[part].side == Side::User && parts[part].is_rewordable() && !draft.is_gone(part);
    let mut candidates: Vec<usize> = (0..parts.len()).filter(is_candidate).collect();
    candidates.sort_by_key(|&part| (parts[part].kind == PartKind::Text, std::cmp::Reverse(draft.weight(part))));
    for part in candidates {
        let weight = draft.weight(part);
        if excess > 0 && weight > 2 * SMALLEST_TEXT {
            let room = weight.saturating_sub(excess + 100).max(SMALLEST_TEXT);
            let text = within_bytes(&scene.request.text(part), room, 0.5, &archive::path_of_part(scene, part));
            draft.edit(part, Change::Shorten(text.into()), Stage::LastResort);
            excess = excess.saturating_sub(weight.saturating_sub(draft.weight(part)));
        }
    }
}

fn within_bytes(text: &str, room: u64, head_ratio: f64, saved_in: &str) -> String {
    let chars_per_byte = text.encode_utf16().count() as f64 / text.len().max(1) as f64;
    shorten::middle_out(text, (room as f64 * chars_per_byte) as usize, head_ratio, saved_in)
}

fn drop_void_reasoning(scene: &Scene<'_>, draft: &mut Draft<'_>) {
    if scene.binding != ReasoningBinding::Unbound {
        drop_reasoning(scene, draft);
    }
}

fn drop_reasoning(scene: &Scene<'_>, draft: &mut Draft<'_>) {
    for (at, part) in scene.request.parts.iter().enumerate() {
        if part.kind == (PartKind::Reasoning { required: false }) {
            draft.edit(at, Change::Remove, Stage::Reasoning);
        }
    }
}
