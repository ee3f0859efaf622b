//! Which old calls stay, and for how long.

use std::path::Path;

use super::{Call, Scene};
use crate::model::ToolKind;

/// The newest steps stay whole: the window that published experiments on masking old output support best.
pub const RECENT_STEPS: usize = 10;

/// How far back we look to see how much a session edits, and how much it fetches back.
const HABIT_STEPS: usize = 40;

/// How many steps 1,000 tokens of a file stay in a session that edits at every step. It sets the balance between the
/// bill and rereads: a shorter stay saves more, and has the model fetch more back.
const STAY: f64 = 86.0;

/// What the model has fetched back stays at least this long, and each such call widens every stay by a share.
const FETCHED_BACK_STAY: f64 = 30.0;
const WIDENING: f64 = 0.05;

pub struct Keeper<'a> {
    scene: Scene<'a>,
    /// The newest to-do list and skill, and the newest that worked.
    newest: Vec<usize>,
    /// Scales the stay of every file.
    habit: f64,
}

impl<'a> Keeper<'a> {
    pub fn new(scene: Scene<'a>) -> Self {
        let calls = &scene.outline.calls;
        let newest_of = |kind, or_failed: bool| {
            calls
                .iter()
                .rfind(|call| call.action.kind == kind && (or_failed || !call.action.failed))
                .map(|call| call.part)
        };
        let newest = [ToolKind::Todo, ToolKind::Skill]
            .into_iter()
            .flat_map(|kind| [newest_of(kind, true), newest_of(kind, false)]);

        let span = HABIT_STEPS.min(scene.steps()).max(1);
        let lately = || calls.iter().rev().take_while(|call| call.step + span >= scene.steps());
        let edits = lately().filter(|call| call.changes_files()).count();
        let fetches = lately().filter(|call| scene.plan.is_fetch_back(scene.outline, call)).count();
        let habit = ((edits + 1) as f64 / span as f64).min(1.0).sqrt() * (1.0 + fetches as f64 * WIDENING).min(2.0);
        Self { scene, newest: newest.flatten().collect(), habit }
    }

    /// Kept unless the request cannot fit otherwise.
    pub fn protects(&self, call: &Call) -> bool {
        let is_in_open_turn = self.scene.outline.steps[call.step].turn == self.scene.outline.turn;
        self.newest.contains(&call.part)
            || call.action.kind == ToolKind::Question
            || (call.action.kind == ToolKind::Skill && is_in_open_turn && !call.repeated_later)
            || (call.action.holds_instructions && !call.repeated_later)
            || is_protected_by_user(&self.scene, call)
    }

    /// For how many steps a call has outstayed its use; negative while it is in the working set.
    ///
    /// In recorded sessions, the chance that an edit quotes from a call falls with the call's age, and less with the
    /// time since its file was last used. It rises with the share of its lines that no later call shows and with how
    /// much the session edits, but more slowly than the call's size. `reach` stretches or shrinks every stay.
    pub fn overdue(&self, call: &Call, reach: f64) -> f64 {
        let Scene { outline, plan, scale, .. } = self.scene;
        let age = (self.scene.steps() - call.step) as f64;
        let idle = (self.scene.steps() - outline.last_use(call)) as f64;
        let staleness = age * (idle / age).sqrt().sqrt();

        let thousands = scale.tokens(self.scene.weight(call.part) + self.scene.weight(call.result)).as_f64() / 1000.0;
        let shows_a_file = !call.action.failed && !call.action.files.is_empty();
        let earned = if shows_a_file { STAY * self.habit * (call.own_share().powi(3) / thousands).sqrt() } else { 0.0 };
        let least = if plan.is_fetch_back(outline, call) { FETCHED_BACK_STAY * call.own_share() } else { 0.0 };
        staleness - earned.max(least) * reach
    }
}

pub fn is_protected_by_user(scene: &Scene<'_>, call: &Call) -> bool {
    let pruning = &scene.settings.pruning;
    let matches = |file: &String| {
        let relative = scene.relative(file.trim_start_matches("./"));
        let absolute = scene.project.unwrap_or(Path::new("")).join(&relative);
        [Path::new(file), Path::new(&relative), &absolute].iter().any(|path| pruning.protected_paths.is_match(path))
    };
    pruning.protected_tools.contains(&call.tool)
        || (!pruning.protected_paths.is_empty() && call.action.files.iter().any(matches))
}
