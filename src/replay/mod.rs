//! Runs the proxy's own code over sessions that OpenCode has stored, to tell what it would have saved.
//!
//! Each session is played once with its recorded usage, for the findings, and then against a simulated provider: with
//! nothing changed, and under each preset. Nothing is sent or written.

mod findings;
mod history;
mod input;
mod message;
mod opening;
mod provider;
mod recorded;
mod route;
mod run;
mod simulated;
mod sizing;
pub mod summary;
mod timeline;

use std::path::PathBuf;

use jiff::Timestamp;
use rayon::prelude::*;

pub use input::{Input, Unreadable};
use message::Seals;
pub use route::ModelId;
use route::Route;
use run::Script;
use simulated::Models;
use sizing::Sizing;

use crate::config::Source;
use crate::model::{Finding, Mode, ModelProfile, NanoUsd, Preset, RequestRecord, Settings, Totals};
use crate::opencode::history::Transcript;
use crate::wire::request::Malformed;

pub struct Replayer<'a> {
    source: &'a Source,
    now: Timestamp,
    archive: PathBuf,
    model: Option<ModelId>,
    /// The user's settings in observe mode, and in enforce mode under each preset.
    observing: Settings,
    enforcing: Vec<Settings>,
}

/// One session, replayed.
#[derive(Clone, Debug)]
pub struct Replayed {
    pub key: String,
    pub parent: Option<String>,
    pub title: Option<String>,
    /// With the recorded usage. Prompts are split by source as estimated; the split between system text and tool
    /// definitions is a guess.
    pub recorded: Vec<RequestRecord>,
    /// Of `recorded`, highest priority first.
    pub findings: Vec<Finding>,
    /// Simulated, with nothing changed. Presets are to be compared with this, not with `recorded`.
    pub direct: Totals,
    pub presets: Vec<(Preset, Totals)>,
    /// Simulated, in enforce mode under the preset of the user's settings.
    pub enforced: Vec<RequestRecord>,
}

impl<'a> Replayer<'a> {
    /// With a `model`, the simulations suppose that it answered every request.
    pub fn new(source: &'a Source, model: Option<ModelId>, now: Timestamp) -> Self {
        let observing = Settings { enabled: true, mode: Mode::Observe, ..Settings::clone(&source.settings(None, now)) };
        let custom = Some(observing.pruning.preset).filter(|&preset| preset == Preset::Custom);
        let enforce = |preset| {
            let mut settings = Settings { mode: Mode::Enforce, ..observing.clone() };
            settings.pruning.preset = preset;
            settings
        };
        let presets = [Preset::Auto, Preset::Light, Preset::Moderate, Preset::Max].into_iter().chain(custom);
        let enforcing = presets.map(enforce).collect();
        Self { source, now, archive: source.folders().archive(), model, observing, enforcing }
    }

    /// Replays the inputs on all cores, and gives what `keep` makes of each, in their order. `keep` is called as soon
    /// as a session is done, so that its records need not stay in memory.
    pub fn each<T: Send>(&self, inputs: &[Input], keep: impl Fn(Result<Replayed, Unreadable>) -> T + Sync) -> Vec<T> {
        let replay = |input: &Input| {
            let transcript = input.read()?;
            self.replay(&transcript).map_err(|_| input.unreadable("its history is larger than the proxy edits"))
        };
        inputs.par_iter().with_max_len(1).map(|input| keep(replay(input))).collect()
    }

    pub fn replay(&self, transcript: &Transcript) -> Result<Replayed, Malformed> {
        let events = timeline::events(transcript, Seals::Kept);
        let sizing = Sizing::fit(&events, transcript.line);
        let script = Script { transcript, events: &events, sizing: &sizing, archive: &self.archive };
        let routes = Route::recorded(transcript, &events, &self.observing, |id| self.profile(id));
        let recorded = recorded::play(&script, &routes, &self.observing)?;

        let supposed = self.model.as_ref().map(|id| {
            let route = Route::supposed(id, self.profile(id), transcript, &self.observing);
            (route, timeline::events(transcript, Seals::Dropped), sizing.for_another_model())
        });
        let (script, models) = match &supposed {
            Some((route, events, sizing)) => (Script { events, sizing, ..script }, Models::Supposed(route)),
            None => (script, Models::Recorded(&routes)),
        };
        let direct = Totals::of(&simulated::play(&script, models, &self.observing)?);
        let runs = self.enforcing.par_iter().map(|it| Ok((it.pruning.preset, simulated::play(&script, models, it)?)));
        let runs: Vec<_> = runs.collect::<Result<_, Malformed>>()?;
        Ok(Replayed {
            key: transcript.id.clone(),
            parent: transcript.parent.clone(),
            title: transcript.title.clone(),
            findings: findings::findings(&transcript.id, &recorded, sizing.head, &self.observing),
            recorded,
            direct,
            presets: runs.iter().map(|(preset, records)| (*preset, Totals::of(records))).collect(),
            enforced: runs.into_iter().find(|(preset, _)| *preset == self.preset()).map(|it| it.1).unwrap_or_default(),
        })
    }

    /// The preset of the user's settings.
    pub fn preset(&self) -> Preset {
        self.observing.pruning.preset
    }

    pub fn profile(&self, id: &ModelId) -> ModelProfile {
        ModelProfile::clone(&self.source.profile(&id.provider, &id.model, self.now))
    }
}

impl Replayed {
    /// What OpenCode itself put down as the cost.
    pub fn stored_cost(&self) -> NanoUsd {
        self.recorded.iter().filter(|record| record.cost_is_reported).filter_map(|record| record.cost).sum()
    }
}
