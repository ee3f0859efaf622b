//! Whether to cut now, and how deep.

use super::keep::RECENT_STEPS;
use super::select::{Depth, Selection, select};
use super::timing::Offer;
use super::{Cache, Scene, Window, deletion, layout};
use crate::model::{Cut, CutReason, Ladder, ReasoningBinding};

/// The least share of the prompt that is worth a cut. It keeps cuts rare where a rewrite costs little or nothing.
const SMALLEST_BATCH: f64 = 0.05;
const SMALLEST_BATCH_WITHOUT_CACHE: f64 = 0.15;

/// A prompt of this share of its trigger leaves room for a good run of steps.
const ROOMY: f64 = 2.0 / 3.0;

/// Removed calls among this many steps get a line each. Older ones go into an index, at a tenth of the size.
const LOGGED_STEPS: usize = 15;

/// Why a cut is wanted, beyond what the planner sees for itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Demand {
    None,
    /// The user asked for one.
    Requested,
}

pub fn decide(scene: Scene<'_>, demand: Demand) -> Option<Cut> {
    let weight = scene.plan.prompt_weight(scene.request);
    if scene.reasoning_is_at_stake() && scene.binding == ReasoningBinding::Prefix {
        return None;
    }
    let (reason, start, depth, selection) = pressure(&scene, weight, demand)
        .and_then(|pressure| relieve(scene, weight, pressure))
        .or_else(|| by_price(scene, weight))?;

    let draft = if scene.reasoning_is_at_stake() {
        deletion::draft(scene, selection, depth)?
    } else {
        layout::draft(scene, depth, &selection, start)?
    };
    (draft.gain() > 0).then(|| draft.finish(reason))
}

/// Why a cut would have to shorten answers or fold logs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeepCut {
    /// Only a preset's target asks for it.
    ForTarget,
    /// Without it the window would soon be full again.
    ForWindow,
}

/// Whether the next cut for the window is near, and will be a deep one.
pub fn coming_deep_cut(scene: Scene<'_>) -> Option<DeepCut> {
    const NEAR: f64 = 0.85;
    let weight = scene.plan.prompt_weight(scene.request);
    let pressure = window_pressure(&scene).filter(|it| weight as f64 >= it.trigger as f64 * NEAR)?;
    // Without a call there is nothing to carry a notice, and so no cut.
    scene.outline.calls.first()?;
    let without_the_working_set = Depth { reach: 0.0, strips_reasoning: true, ..usual_depth(&scene) };
    let left = weight.saturating_sub(Offer::new(&scene, &select(scene, without_the_working_set), 0).gain);
    let is_crowded = left > scene.scale.prompt_weight(scene.window?.ceiling().scaled(ROOMY));
    (left > pressure.target).then_some(if is_crowded { DeepCut::ForWindow } else { DeepCut::ForTarget })
}

/// The rungs of the ladder, gentlest first.
pub(super) fn ladder(scene: &Scene<'_>) -> [Depth; 6] {
    let tools = usual_depth(scene);
    let reasoning = Depth { strips_reasoning: true, ..tools };
    let remaining_tools = Depth { reach: 0.0, ..reasoning };
    let runs = Depth { shortens_before: tools.recent, ..remaining_tools };
    // A preset's budget of tool traffic can reach back to the start of a history that is mostly prose.
    let recent = tools.recent.max(scene.steps().saturating_sub(RECENT_STEPS));
    [
        tools,
        reasoning,
        Depth { reach: 0.4, ..reasoning },
        remaining_tools,
        runs,
        Depth { recent, shortens_before: recent, folds_before: recent, ..runs },
    ]
}

type Choice = (CutReason, usize, Depth, Selection);

/// A size, as a weight, at which the prompt has to come down.
#[derive(Clone, Copy)]
struct Pressure {
    reason: CutReason,
    trigger: u64,
    target: u64,
}

fn pressure(scene: &Scene<'_>, weight: u64, demand: Demand) -> Option<Pressure> {
    let window = window_pressure(scene);
    if demand == Demand::Requested {
        let target = window.filter(|_| scene.settings.pruning.ladder().is_some()).map_or(weight, |it| it.target);
        return Some(Pressure { reason: CutReason::Requested, trigger: weight, target });
    }
    window.into_iter().chain(tier_pressure(scene)).find(|pressure| weight >= pressure.trigger)
}

fn window_pressure(scene: &Scene<'_>) -> Option<Pressure> {
    let window = scene.window?;
    let share = |percent: u8| window.limit.scaled(f64::from(percent) / 100.0);
    let (trigger, target) = match scene.settings.pruning.ladder() {
        Some(Ladder { trigger_percent, target_percent, .. }) => (share(trigger_percent), share(target_percent)),
        None => (window.ceiling(), window.ceiling()),
    };
    let trigger = trigger.min(window.ceiling());
    let target = target.min(trigger.scaled(ROOMY));
    let weight_of = |size| scene.scale.prompt_weight(size);
    Some(Pressure { reason: CutReason::Window, trigger: weight_of(trigger), target: weight_of(target) })
}

fn tier_pressure(scene: &Scene<'_>) -> Option<Pressure> {
    let tier = scene.price?.tiers.first().filter(|_| scene.settings.pruning.ladder().is_none())?;
    let weight_at = |share| scene.scale.prompt_weight(tier.above.scaled(share));
    Some(Pressure { reason: CutReason::PriceTier, trigger: weight_at(0.97), target: weight_at(0.8) })
}

/// Climbs the ladder until the target is met.
fn relieve(scene: Scene<'_>, weight: u64, pressure: Pressure) -> Option<Choice> {
    let rungs = ladder(&scene);
    // Money alone does not justify giving up the whole working set.
    let allowed = if pressure.reason == CutReason::PriceTier { &rungs[..3] } else { &rungs[..] };
    let mut chosen = None;
    for (index, &depth) in allowed.iter().enumerate() {
        let selection = select(scene, depth);
        let left = weight.saturating_sub(Offer::new(&scene, &selection, 0).gain);
        // The last rung is only for a prompt that is still over the trigger.
        let is_enough = left <= pressure.target || (index + 2 == rungs.len() && left < pressure.trigger);
        chosen = Some((depth, selection, left));
        if is_enough {
            break;
        }
    }
    let (depth, selection, left) = chosen?;
    let is_worthwhile = match pressure.reason {
        CutReason::Requested => true,
        CutReason::PriceTier => left <= pressure.target,
        _ => (weight - left) as f64 >= weight as f64 * SMALLEST_BATCH_WITHOUT_CACHE,
    };
    is_worthwhile.then_some((pressure.reason, 0, depth, selection))
}

fn by_price(scene: Scene<'_>, weight: u64) -> Option<Choice> {
    if scene.settings.pruning.ladder().is_some() {
        return None;
    }
    let depth = usual_depth(&scene);
    let mut selection = select(scene, depth);
    if scene.reasoning_is_at_stake() {
        deletion::narrow(&scene, depth, &mut selection);
    }
    let (reason, offer, smallest) = match scene.cache {
        Cache::Warm { .. } => (CutReason::CarryingCost, Offer::due(&scene, &selection)?, SMALLEST_BATCH),
        Cache::Cold => (CutReason::ColdCache, Offer::new(&scene, &selection, 0), SMALLEST_BATCH),
        Cache::Absent => (CutReason::ColdCache, Offer::new(&scene, &selection, 0), SMALLEST_BATCH_WITHOUT_CACHE),
    };
    (offer.gain as f64 >= weight as f64 * smallest).then_some((reason, offer.start, depth, selection))
}

fn usual_depth(scene: &Scene<'_>) -> Depth {
    let steps = scene.steps();
    let named = Depth {
        recent: 0,
        reach: 1.0,
        strips_reasoning: false,
        shortens_before: 0,
        folds_before: 0,
        keeps_promises: true,
    };
    match scene.settings.pruning.ladder() {
        Some(ladder) => Depth { recent: first_within(scene, recent_budget(scene, ladder)), ..named },
        None => Depth {
            recent: steps.saturating_sub(RECENT_STEPS),
            strips_reasoning: true,
            shortens_before: steps.saturating_sub(RECENT_STEPS),
            folds_before: steps.saturating_sub(LOGGED_STEPS),
            ..named
        },
    }
}

/// As a weight. A small window cannot hold a preset's whole budget and still leave something to cut.
fn recent_budget(scene: &Scene<'_>, ladder: Ladder) -> u64 {
    let room = |window: Window| scene.scale.prompt_weight(window.ceiling()).saturating_sub(scene.request.head.weight());
    let most = scene.window.map_or(u64::MAX, |window| (room(window) as f64 * ROOMY) as u64);
    scene.scale.weight(ladder.recent_tool_tokens).min(most)
}

/// The first of the newest steps whose tool traffic is within `budget`. The newest step always is.
fn first_within(scene: &Scene<'_>, budget: u64) -> usize {
    let mut spent = 0;
    let over = scene.outline.calls.iter().rev().find(|call| {
        spent += scene.request.parts[call.part].weight() + scene.request.parts[call.result].weight();
        spent > budget
    });
    over.map_or(0, |call| call.step + 1).min(scene.steps().saturating_sub(1))
}
