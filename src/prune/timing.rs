//! The price of an edit, and the moment at which one pays.
//!
//! Carrying a removable token costs a cache read on every request. Removing it makes the provider write all that
//! follows to its cache again. As with any stock that is restocked at a fixed price, the sum of the two is least when a
//! cut is made just as the carrying has cost as much as the rewrite.

use super::select::{Pick, Selection};
use super::{Cache, Resumes, Scene};
use crate::model::ReasoningBinding;

/// A cut also costs some rereads, so the carrying has to exceed the rewrite by this factor.
const RELUCTANCE: f64 = 1.25;

/// Where a cut can only come between turns, passing one chance means carrying for most of a usual turn.
const TURNS_TO_NEXT_CHANCE: f64 = 0.75;

/// A cut that has not paid by the session's end is a loss, and the longer a session has run, the longer it is likely to
/// go on. So a cut must pay within a share of the session's length: a small one, unless earlier savings cover the risk.
const HORIZON: f64 = 0.08;
const FUNDED_HORIZON: f64 = 0.5;

/// What a cut that starts at one checkpoint would cost and bring, in weight.
#[derive(Clone, Copy, Debug, Default)]
pub struct Offer {
    /// A step.
    pub start: usize,
    pub gain: u64,
    /// Weight times the requests for which it was carried in vain.
    carried: f64,
    rewritten: u64,
}

impl Offer {
    pub fn new(scene: &Scene<'_>, selection: &Selection, start: usize) -> Self {
        let picks = &selection.picks[selection.picks.partition_point(|pick| pick.step < start)..];
        let gain = picks.iter().map(|pick| pick.gain).sum();
        let carried = picks.iter().map(|pick: &Pick| pick.gain as f64 * pick.overdue).sum();
        let first_edit = picks.first().map_or(scene.request.parts.len(), |pick| pick.part);
        Self { start, gain, carried, rewritten: rewritten(scene, start, first_edit, gain) }
    }

    /// The best cut that is due, if any is.
    pub fn due(scene: &Scene<'_>, selection: &Selection) -> Option<Self> {
        let (read, write) = (scene.rates.cache_read.0, scene.rates.cache_write.0);
        let price = |offer: &Self| offer.rewritten as f64 * (write - read).max(0.0);
        let turn = scene.steps() as f64 / scene.outline.turn.max(1) as f64;
        let wait = if scene.binding == ReasoningBinding::Prefix { turn * TURNS_TO_NEXT_CHANCE } else { 0.0 };
        let surplus = |offer: &Self| (offer.carried + offer.gain as f64 * wait) * read - price(offer) * RELUCTANCE;
        let pays_in_time = |offer: &Self| {
            let is_funded =
                scene.scale.tokens(offer.rewritten).as_f64() * (write - read) / 1e6 <= scene.saved.dollars();
            let requests = scene.steps() as f64 * if is_funded { FUNDED_HORIZON } else { HORIZON };
            price(offer) <= offer.gain as f64 * read * requests
        };
        let offers = starts(scene).map(|start| Self::new(scene, selection, start));
        offers
            .filter(|offer| surplus(offer) > 0.0 && pays_in_time(offer))
            .max_by(|a, b| surplus(a).total_cmp(&surplus(b)))
    }
}

/// The first part that has to be written again, when a cut starts at the step `start` and first edits `first_edit`.
pub fn first_rewritten(scene: &Scene<'_>, start: usize, first_edit: usize) -> usize {
    match scene.cache {
        Cache::Warm { resumes: Resumes::Anywhere, .. } => first_edit,
        Cache::Warm { resumes: Resumes::AtMarkers(_), .. } if start > 0 => {
            scene.outline.start_of(start).min(first_edit)
        }
        _ => 0,
    }
}

/// The cached weight that is left to write again once `gain` has gone.
pub fn rewritten(scene: &Scene<'_>, start: usize, first_edit: usize, gain: u64) -> u64 {
    match scene.cache {
        Cache::Warm { parts, .. } => {
            scene.plan.weight(scene.request, first_rewritten(scene, start, first_edit)..parts).saturating_sub(gain)
        }
        Cache::Cold | Cache::Absent => 0,
    }
}

/// The steps at which a cut can start. A summary goes at the very front, so one that waits leaves no choice.
fn starts<'a>(scene: &Scene<'a>) -> impl Iterator<Item = usize> + use<'a> {
    let usable = match scene.cache {
        _ if scene.summary.is_some() => 0,
        Cache::Warm { resumes: Resumes::Anywhere, .. } => usize::MAX,
        Cache::Warm { resumes: Resumes::AtMarkers(room), .. } => room,
        _ => 0,
    };
    scene.plan.checkpoints().iter().copied().rev().take(usable).chain([0])
}

/// The parts after which we keep the prompt cached, so that the next cut has only the rest to write again.
pub fn markers(scene: &Scene<'_>) -> Vec<usize> {
    let Some(cut) = scene.plan.last_pruning().filter(|_| scene.request.has_markers()) else { return Vec::new() };
    let kept = cut.checkpoints.iter().rev().take(scene.request.room_for_markers());
    // A provider looks for an entry only near a marker, so the cut's own request points at where it started.
    let resumed = (cut.steps == scene.steps()).then_some(&cut.started_at);
    let mut parts: Vec<usize> = resumed
        .into_iter()
        .chain(kept)
        .filter(|&&step| step > 0)
        .filter_map(|&step| (0..scene.outline.start_of(step)).rfind(|&part| !scene.plan.is_removed(part)))
        .collect();
    parts.sort_unstable();
    parts.dedup();
    parts
}
