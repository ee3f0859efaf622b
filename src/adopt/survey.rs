//! What the user has: which OpenCode, and which providers. Asking takes seconds, so an answer is remembered until
//! something that it depends on changes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::Context;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::peer;
use crate::config::{ConfigFile, Configs, Folders, jsonc};
use crate::model::Digest;
use crate::opencode::ask::{self, Setting};
use crate::opencode::config::{CONTENT_VARIABLE, Scope, placeholders};
use crate::opencode::inventory::{Model, Provider};
use crate::opencode::launch::Line;
use crate::opencode::state::{self, Login};
use crate::proxy::built_in_providers;
use crate::store::files;

/// For what we cannot see change: OpenCode's catalogue, and config that an organisation serves.
const LONGEST_MEMORY: Duration = Duration::from_hours(7 * 24);

/// A variable with one of these in its name may switch a provider on. Its value makes no difference.
const KEY_WORDS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "_PAT", "CREDENTIALS"];
/// A variable with one of these in its name may be part of a provider's address.
const ADDRESS_WORDS: [&str; 9] =
    ["OPENCODE_", "BASE_URL", "_HOST", "REGION", "RESOURCE", "ACCOUNT", "GATEWAY", "PROFILE", "VERTEX"];
const CONFIG_KEYS: [&str; 7] =
    ["provider", "providers", "enabled_providers", "disabled_providers", "plugin", "plugins", "experimental"];

pub struct Survey {
    pub configs: Configs,
    pub providers: Vec<Provider>,
    pub logins: BTreeSet<Login>,
    /// Why OpenCode could not be asked. `providers` are then those that its files and the usual variables show.
    unasked: Option<String>,
}

impl Survey {
    /// `program` is OpenCode's name or path.
    pub fn take(folders: &Folders, program: &Path, setting: Setting<'_>) -> Self {
        let memory = Memory(folders.state.join("opencode"));
        let folder = if let Setting::Folder(folder) = setting { Some(folder) } else { None };
        let installed = which::which(program)
            .ok()
            .context("it is not installed, or not on PATH")
            .and_then(|program| Ok((memory.recall_or(&stamp(&program), || ask::line(&program))?, program)));
        let configs = match &installed {
            Ok((line, ..)) => Configs::read(folders, *line, folder),
            Err(_) => Configs::read(folders, guess_line(folders, folder), folder),
        };
        let logins = state::logins(configs.line, &folders.opencode_data);
        let providers = installed.and_then(|(line, program)| {
            let plugins: Vec<_> = configs.plugin_files.iter().map(|file| stamp(file)).collect();
            let inputs = json!([stamp(&program), logins, variables(), config_inputs(&configs), plugins]);
            memory.recall_or(&inputs, || {
                let answer = ask::providers(&program, line, setting);
                configs.revert_opencode_s_edits();
                answer
            })
        });
        let unasked = providers.as_ref().err().map(|error| format!("{error:#}"));
        let providers = providers.unwrap_or_else(|_| evident_providers(&configs, &logins));
        Self { configs, providers, logins, unasked }
    }

    /// Like [`Survey::take`] in `folder`, but from the project's files alone: OpenCode, started there, would run the
    /// project's plugins and MCP servers.
    pub fn without_entering(folders: &Folders, folder: &Path) -> Self {
        let mut survey = Self::take(folders, Path::new("opencode"), Setting::Global);
        survey.configs = Configs::read(folders, survey.configs.line, Some(folder));
        let local = survey.configs.files.iter().filter(|file| matches!(file.scope, Scope::Project | Scope::Variable));
        for document in local.map(ConfigFile::document) {
            for id in document.providers() {
                let has_urls = document.base_url(id).is_some() || document.model_urls(id).next().is_some();
                match survey.providers.iter_mut().find(|known| known.id == id) {
                    Some(known) if has_urls => *known = evident_provider(&survey.configs, id),
                    Some(_) => {}
                    None => survey.providers.push(evident_provider(&survey.configs, id)),
                }
            }
        }
        survey
    }

    /// Says so if the list of providers may be short.
    pub fn unasked_note(&self) -> Option<String> {
        let why = self.unasked.as_ref()?;
        Some(format!("OpenCode could not be asked for its providers ({why}), so only those in its files are known."))
    }

    /// Says so if this OpenCode could not reach a lasting proxy from this environment.
    pub fn company_proxy_note(&self) -> Option<String> {
        let exempt = peer::no_proxy_needed().filter(|_| self.configs.line == Line::One)?;
        Some(format!("OpenCode 1 sends even loopback requests to HTTP_PROXY. Set NO_PROXY={exempt} in your shell."))
    }

    /// OpenCode 1's default model is that of the first provider that its config mentions, or else of the first of all,
    /// so our additions could move it. `None` where the user's own choice settles it.
    pub fn fragile_default(&self, folders: &Folders) -> Option<&Provider> {
        let has = |id: &str| self.providers.iter().any(|provider| provider.id == id);
        let settled = self.configs.line == Line::Two
            || self.configs.files.iter().any(|file| file.json.get("model").is_some())
            || state::recent_choices(&folders.opencode_state).iter().any(|choice| has(&choice.provider));
        let mentioned = self.providers.iter().find(|provider| self.configs.mentions(&provider.id));
        mentioned.or(self.providers.first()).filter(|_| !settled)
    }
}

/// A file for each answer, named by a digest of its inputs.
struct Memory(PathBuf);

impl Memory {
    fn recall_or<T>(&self, inputs: &Value, find_out: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        let name = format!("{}.json", Digest::of([env!("CARGO_PKG_VERSION"), &inputs.to_string()]));
        let file = self.0.join(&name);
        let remembered = fs::read(&file).ok().filter(|_| is_fresh(&file));
        if let Some(answer) = remembered.and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            return Ok(answer);
        }
        let answer = find_out()?;
        let text = serde_json::to_string(&answer)?;
        // Failing to remember costs only time.
        if !may_hold_a_key(&text) && files::create_folder(&self.0).is_ok() {
            let _ = files::write_atomically(&self.0, &name, text.as_bytes());
            let known = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
            known.filter(|file| !is_fresh(file)).for_each(|stale| drop(fs::remove_file(stale)));
        }
        Ok(answer)
    }
}

fn is_fresh(file: &Path) -> bool {
    let age = || fs::metadata(file).ok()?.modified().ok()?.elapsed().ok();
    age().is_some_and(|age| age < LONGEST_MEMORY)
}

/// A URL can carry one in its query, or before its host.
fn may_hold_a_key(json: &str) -> bool {
    json.split('"').any(|text| text.contains("://") && text.contains(['?', '@']))
}

fn stamp(path: &Path) -> Value {
    let metadata = fs::metadata(path).ok();
    let real = path.canonicalize().unwrap_or_default();
    json!([real.to_string_lossy(), metadata.map(|file| (file.len(), format!("{:?}", file.modified().ok())))])
}

fn variables() -> BTreeSet<String> {
    let relevant = env::vars_os().filter_map(|(name, value)| {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        if name == CONTENT_VARIABLE || value.is_empty() {
            None
        } else if has(&KEY_WORDS) {
            Some(name.to_string())
        } else {
            has(&ADDRESS_WORDS).then(|| format!("{name}={value}"))
        }
    });
    relevant.collect()
}

/// What the files say of providers, with what their placeholders stand for. Projects that say nothing share an answer.
fn config_inputs(configs: &Configs) -> Vec<Value> {
    let mut inputs = Vec::new();
    for file in &configs.files {
        for (key, value) in CONFIG_KEYS.iter().filter_map(|key| Some((key, file.json.get(key)?))) {
            let (text, folder) = (value.to_string(), file.path.parent().unwrap_or(&file.path));
            let variables: Vec<_> = placeholders(&text, "env").map(|name| env::var(name).ok()).collect();
            let included: Vec<_> = placeholders(&text, "file").map(|path| included_file(folder, path)).collect();
            inputs.push(json!([key, text, variables, included]));
        }
    }
    inputs.extend(configs.unreadable.iter().map(|problem| json!(problem)));
    inputs
}

fn included_file(folder: &Path, written: &str) -> Option<String> {
    let below_home = written.strip_prefix("~/").and_then(|path| Some(env::home_dir()?.join(path)));
    jsonc::read(&below_home.unwrap_or_else(|| folder.join(written))).ok()
}

/// Without OpenCode to ask, as for a user of only the desktop app, the form of their config is the best sign.
fn guess_line(folders: &Folders, folder: Option<&Path>) -> Line {
    let files = Configs::read(folders, Line::Two, folder).files;
    if files.iter().any(|file| file.json.get("providers").is_some()) { Line::Two } else { Line::One }
}

/// In OpenCode 1's order: by a variable, by a login, by config.
fn evident_providers(configs: &Configs, logins: &BTreeSet<Login>) -> Vec<Provider> {
    let is_set = |name: &str| env::var_os(name).is_some_and(|value| !value.is_empty());
    let mut ids: Vec<&str> =
        built_in_providers().filter(|id| is_set(&format!("{}_API_KEY", id.to_uppercase()))).collect();
    ids.extend(logins.iter().map(|login| login.provider.as_str()));
    ids.extend(configs.files.iter().flat_map(|file| file.document().providers()));
    let mut seen = BTreeSet::new();
    ids.retain(|id| seen.insert(*id));
    ids.into_iter().map(|id| evident_provider(configs, id)).collect()
}

fn evident_provider(configs: &Configs, id: &str) -> Provider {
    let filled = |url: &str| {
        let fill = |url: String, name| url.replace(&format!("{{env:{name}}}"), &env::var(name).unwrap_or_default());
        placeholders(url, "env").fold(url.to_owned(), fill)
    };
    let stated = configs.stating(id).and_then(|file| file.document().base_url(id)).map(filled);
    let variable = format!("{}_BASE_URL", id.to_uppercase());
    let from_variable = env::var(&variable).ok().filter(|_| stated.is_none() && configs.line == Line::One);
    let url_variable = from_variable.is_some().then_some(variable);
    let any_model = Model { name: String::new(), base_url: stated.or(from_variable) };
    let own = configs.model_urls(id).map(|(name, url)| Model { name: name.to_owned(), base_url: Some(filled(url)) });
    Provider { models: [any_model].into_iter().chain(own).collect(), url_variable, ..Provider::named(id) }
}
