//! The caps on tool results and on output.

use super::draft::Draft;
use super::keep::is_protected_by_user;
use super::{Call, Scene, archive, shorten};
use crate::model::{Caps, Change, Cut, CutReason, EstimatedTokens, ReasoningBinding, Stage, Tokens};
use crate::wire::request::{Fate, Head};

/// Cuts the oversized results among the parts from `unsent` on, which no cache holds yet.
pub fn cap_results(scene: Scene<'_>, unsent: usize) -> Option<Cut> {
    let settings = scene.settings;
    let room = (settings.caps.max_tool_output_tokens.as_f64() * settings.chars_per_token_estimate) as usize;
    let last_reasoning = || scene.request.parts.iter().rposition(|part| part.is_reasoning()).unwrap_or(0);
    let first = if scene.binding == ReasoningBinding::Unbound { unsent } else { unsent.max(last_reasoning()) };
    let mut draft = Draft::new(scene);
    for call in scene.outline.calls.iter().filter(|call| call.result >= first && is_capped(&scene, call)) {
        let whole = scene.request.text(call.result);
        let cut =
            shorten::middle_out(&whole, room, settings.caps.truncation_head_ratio, &archive::path_of(&scene, call));
        if cut.len() < whole.len() {
            draft.edit(call.result, Change::Shorten(cut.into()), Stage::Cap);
        }
    }
    (!draft.is_empty()).then(|| draft.finish(CutReason::Cap))
}

/// The output limit to send in place of the client's. Where it sent none, one is added only if `may_add`.
pub fn output_limit(caps: &Caps, head: &Head, may_add: bool) -> Option<Tokens> {
    /// OpenAI refuses less.
    const SMALLEST: Tokens = Tokens(16);
    /// The limit includes thinking, so it has to leave room for an answer above a thinking budget.
    const ANSWER_ROOM: Tokens = Tokens(4_096);
    let cap = caps.max_output_tokens?.max(SMALLEST);
    let limit = head.thinking_budget.map_or(cap, |budget| cap.max(budget + cap.min(ANSWER_ROOM)));
    head.output_limit.map_or(may_add, |asked| limit < asked).then_some(limit)
}

fn is_capped(scene: &Scene<'_>, call: &Call) -> bool {
    let (settings, result) = (scene.settings, &scene.request.parts[call.result]);
    let size = EstimatedTokens::of_chars(result.size.chars, settings.chars_per_token_estimate);
    size.assumed() > settings.caps.max_tool_output_tokens
        && result.is_rewordable()
        && *scene.plan.fate(call.result) == Fate::Kept
        && settings.caps.applies_to(&call.tool, call.action.kind)
        && !(call.action.reads_archive || call.action.holds_instructions || is_protected_by_user(scene, call))
}
