//! The current settings, cheap enough to ask for on every request.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::file::{self, Slot};
use super::last_good::LastGood;
use super::layer::Layer;
use super::models::Models;
use super::{Folders, Key, Problem, Resolved, Severity, project};
use crate::model::{Mode, ModelProfile, Settings};

/// Only projects with an `.opencode` folder count.
const MOST_PROJECTS: usize = 64;

/// What the command line adds.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub file: Option<PathBuf>,
    pub mode: Option<Mode>,
}

/// Looks at the files' stamps on each call, so a change takes effect at once and nothing runs while we are idle.
#[derive(Debug)]
pub struct Source {
    folders: Folders,
    overrides: Overrides,
    state: Mutex<State>,
    models: Mutex<Models>,
}

#[derive(Debug)]
struct State {
    slots: Vec<Slot>,
    /// See [`Folders::moved_upstreams`].
    moved: [Slot; 1],
    last_good: LastGood,
    /// Commands that only look leave no trace.
    serving: bool,
    user: Option<Arc<Resolved>>,
    projects: HashMap<PathBuf, Project>,
}

#[derive(Debug)]
struct Project {
    slots: [Slot; 3],
    /// Looked at on each call, because a link can appear at any time.
    reports: Option<PathBuf>,
    /// The user's settings that `resolved` was built on.
    base: Arc<Resolved>,
    resolved: Arc<Resolved>,
    last_used: Timestamp,
}

impl Source {
    pub fn new(folders: Folders, overrides: Overrides) -> Self {
        let extra = folders.opencode_extra_config.iter().filter(|extra| **extra != folders.opencode_config);
        let in_folders = [&folders.opencode_config].into_iter().chain(extra).flat_map(|folder| Slot::all_in(folder));
        let slots = in_folders.chain(overrides.file.clone().map(Slot::named)).collect();
        let state = State {
            slots,
            moved: [Slot::optional(vec![folders.moved_upstreams()])],
            last_good: LastGood::new(&folders.state),
            serving: false,
            user: None,
            projects: HashMap::new(),
        };
        Self { models: Mutex::new(Models::new(&folders)), folders, overrides, state: Mutex::new(state) }
    }

    /// For a process that forwards requests. The user's last good settings then outlast it, and a file that they named
    /// must be usable: either may hold an upstream, without which a key would go to the provider's usual host.
    pub fn for_serving(folders: Folders, overrides: Overrides, now: Timestamp) -> Result<Self, Problem> {
        let mut source = Self::new(folders, overrides);
        source.state.get_mut().serving = true;
        source.resolved(None, now);
        let named = source.state.get_mut().slots.last().and_then(|slot| slot.layer.as_ref());
        let useless =
            named.filter(|layer| Some(&layer.file) == source.overrides.file.as_ref() && layer.entries.is_empty());
        match useless.and_then(|layer| layer.problems.iter().find(|problem| problem.severity == Severity::File)) {
            Some(problem) => Err(problem.clone()),
            None => Ok(source),
        }
    }

    pub fn folders(&self) -> &Folders {
        &self.folders
    }

    pub fn overrides(&self) -> &Overrides {
        &self.overrides
    }

    /// `project` is untrusted text from a prompt.
    pub fn settings(&self, project: Option<&Path>, now: Timestamp) -> Arc<Settings> {
        self.resolved(project, now).settings.clone()
    }

    /// The settings with their files, origins and problems.
    pub fn resolved(&self, project: Option<&Path>, now: Timestamp) -> Arc<Resolved> {
        let user = self.state.lock().user(self.overrides.mode, &self.folders.home, now);
        self.in_project(user, project, now)
    }

    /// A project's settings over the user's, which the caller has looked up already.
    pub fn in_project(&self, user: Arc<Resolved>, project: Option<&Path>, now: Timestamp) -> Arc<Resolved> {
        // A relative path would name a folder near the proxy, not near the agent.
        match project.filter(|root| root.is_absolute() && self.has_own_settings_folder(root)) {
            Some(root) => self.state.lock().project(root, user, now),
            None => user,
        }
    }

    /// From the user's settings, then OpenCode's catalogue on disk, then the built-in table.
    pub fn profile(&self, provider: &str, model: &str, now: Timestamp) -> Arc<ModelProfile> {
        self.profile_under(self.resolved(None, now), provider, model, now)
    }

    pub fn profile_under(&self, user: Arc<Resolved>, provider: &str, model: &str, now: Timestamp) -> Arc<ModelProfile> {
        self.models.lock().profile(user, provider, model, now)
    }

    /// The base URL that OpenCode's catalogue on disk gives for a provider.
    pub fn base_url(&self, provider: &str, now: Timestamp) -> Option<String> {
        self.models.lock().base_url(provider, now)
    }

    /// Whether a project has a folder from which we read its settings.
    pub fn has_own_settings_folder(&self, root: &Path) -> bool {
        let folder = root.join(project::FOLDER);
        folder.is_dir() && self.folders.opencode_extra_config.as_ref() != Some(&folder)
    }
}

impl State {
    fn user(&mut self, flag: Option<Mode>, home: &Path, now: Timestamp) -> Arc<Resolved> {
        let changed = file::refresh_all(&mut self.slots, Some(&self.last_good), now);
        if changed && self.serving {
            layers(&self.slots).into_iter().for_each(|layer| self.last_good.save(layer));
        }
        let changed = changed | file::refresh_all(&mut self.moved, None, now);
        match &self.user {
            Some(user) if !changed => user.clone(),
            before => {
                let user = Resolved::of_user(&layers(&self.slots), flag, home);
                let user = Arc::new(layers(&self.moved).into_iter().fold(user, Resolved::expecting));
                log_new(&user.problems, before.as_deref().as_slice());
                self.user.insert(user).clone()
            }
        }
    }

    fn project(&mut self, root: &Path, user: Arc<Resolved>, now: Timestamp) -> Arc<Resolved> {
        if self.projects.len() >= MOST_PROJECTS && !self.projects.contains_key(root) {
            let stalest = self.projects.values().map(|project| project.last_used).min();
            self.projects.retain(|_, project| Some(project.last_used) != stalest);
        }
        let project = self.projects.entry(root.to_owned()).or_insert_with(|| Project {
            slots: Slot::all_in(&root.join(project::FOLDER)),
            reports: None,
            base: user.clone(),
            resolved: user.clone(),
            last_used: now,
        });
        project.last_used = now;
        let changed = file::refresh_all(&mut project.slots, None, now);
        let layers = layers(&project.slots);
        let reports = report_directory(root, &layers);
        if changed || reports != project.reports || !Arc::ptr_eq(&user, &project.base) {
            let resolved = Arc::new(user.in_project(&layers, reports.as_deref()));
            log_new(&resolved.problems, &[&user, &project.resolved]);
            (project.reports, project.base, project.resolved) = (reports, user, resolved);
        }
        project.resolved.clone()
    }
}

fn layers(slots: &[Slot]) -> Vec<&Layer> {
    slots.iter().filter_map(|slot| slot.layer.as_ref()).collect()
}

fn report_directory(root: &Path, layers: &[&Layer]) -> Option<PathBuf> {
    let key = Key::of(["reportDirectory"]);
    let written = layers.iter().rev().find_map(|layer| layer.entries.get(&key))?.value.as_str()?;
    project::inside(root, Path::new(written.trim()))
}

fn log_new(problems: &[Problem], earlier: &[&Resolved]) {
    for problem in problems.iter().filter(|problem| !earlier.iter().any(|known| known.problems.contains(problem))) {
        tracing::warn!("{problem}");
    }
}
