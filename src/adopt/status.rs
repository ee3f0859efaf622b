//! Whether OpenCode, started here without `run`, goes through a healthy proxy.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use jiff::{Timestamp, Unit};
use serde::Serialize;

use super::peer::{self, Health, Peer};
use super::routing::Routing;
use super::survey::Survey;
use super::{rivals, setup};
use crate::config::{Severity, Source, project_of};
use crate::model::Mode;
use crate::opencode::config::Scope;
use crate::opencode::inventory::Provider;
use crate::report::Page;
use crate::report::file::Places;
use crate::store::Store;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// There are no `problems`.
    pub ok: bool,
    address: SocketAddr,
    /// `None` when none answers at `address`.
    proxy: Option<Health>,
    /// By the settings that apply here.
    mode: Mode,
    routed: Vec<String>,
    /// Each provider that does not pass through the proxy, with the reason.
    bypassing: BTreeMap<String, String>,
    /// The weakest first.
    settings_files: Vec<PathBuf>,
    last_request_at: Option<Timestamp>,
    /// Each with its fix.
    problems: Vec<String>,
    notes: Vec<String>,
}

impl Status {
    /// Without an `address`, the one that OpenCode's config points to, or else setup's.
    pub fn of(source: &Source, folder: &Path, address: Option<SocketAddr>) -> Self {
        let folders = source.folders();
        let survey = Survey::without_entering(folders, folder);
        let standing = setup::standing_addresses(folders);
        // Another local gateway may have URLs of the same form.
        let mut used = survey.providers.iter().filter_map(proxy_of);
        let used = used.find(|&used| standing.contains(&used) || !matches!(Peer::at(used), Peer::Stranger));
        let address = address.or(used).unwrap_or_else(|| setup::address(folders));

        let (resolved, store) = (source.resolved(Some(&project_of(folder)), Timestamp::now()), Store::open(folders));
        let (advice, faults): (Vec<_>, Vec<_>) =
            resolved.problems.iter().partition(|it| it.severity == Severity::Advice);
        let newest = store.sessions().ok().and_then(|sessions| Some(sessions.first()?.last_at));
        let mut status = Self {
            ok: false,
            address,
            proxy: None,
            mode: resolved.settings.mode,
            routed: Vec::new(),
            bypassing: BTreeMap::new(),
            settings_files: resolved.files.clone(),
            last_request_at: newest,
            problems: Vec::new(),
            notes: advice.iter().map(ToString::to_string).chain(survey.unasked_note()).collect(),
        };
        status.check_providers(&survey, &setup::routing(&survey, source, &[address]));
        status.check_proxy(source.settings(None, Timestamp::now()).mode);
        status.problems.extend(survey.configs.unreadable.iter().map(|file| format!("{file}; mend it.")));
        let (health, fallback) = (store.health(), &store.reports_folder());
        status.problems.extend(faults.iter().map(ToString::to_string).chain(health.problems));
        let reports = Places { project: Some(&project_of(folder)), settings: &resolved.settings, fallback }.trouble();
        status.notes.extend(health.notes.into_iter().chain(reports));
        status.problems.extend(survey.company_proxy_note());
        status.notes.extend(rivals::advice(&survey.configs));
        if !resolved.settings.enabled {
            status.notes.push("`enabled` is false, so requests are only forwarded.".to_owned());
        }
        status.ok = status.problems.is_empty();
        status
    }

    pub fn page(&self, now: Timestamp) -> Page {
        let list = |items: Vec<String>| if items.is_empty() { "none".to_owned() } else { items.join(", ") };
        let proxy = match &self.proxy {
            Some(health) => format!("up at {}, version {}, process {}", self.address, health.version, health.pid),
            None => format!("not running at {}", self.address),
        };
        let ago = |at: Timestamp| Some(format!("{:#} ago", now.duration_since(at).abs().round(Unit::Second).ok()?));
        let rows = [
            ("Proxy", proxy),
            ("Mode", self.mode.to_string()),
            ("Routed", list(self.routed.clone())),
            ("Bypassing", list(self.bypassing.keys().cloned().collect())),
            ("Settings", list(self.settings_files.iter().map(|file| file.display().to_string()).collect())),
            ("Last request", self.last_request_at.and_then(ago).unwrap_or_else(|| "never".to_owned())),
        ];
        let mut page = Page::default();
        page.table("<<", &[], rows.map(|(name, value)| vec![name.to_owned(), value]));
        for (heading, lines) in [("Problems", &self.problems), ("Notes", &self.notes)] {
            if !lines.is_empty() {
                page.heading(heading);
                lines.iter().for_each(|line| page.text(2, line));
            }
        }
        page
    }

    fn check_providers(&mut self, survey: &Survey, routing: &Routing) {
        let mut unset = Vec::new();
        for provider in &survey.providers {
            let (id, stating) = (provider.id.clone(), survey.configs.stating(&provider.id));
            let why = if proxy_of(provider) == Some(self.address) {
                self.routed.push(id);
                continue;
            } else if let Some(bypass) = routing.bypasses.get(&id) {
                self.notes.push(format!("{id} bypasses the proxy: {bypass}."));
                bypass.to_string()
            } else if let Some(file) = stating.filter(|file| file.scope != Scope::User) {
                let why = format!("{} gives it a baseURL of its own", file.path.display());
                self.problems.push(format!("{id} bypasses the proxy: {why}. Use `spanknsave run -- opencode` here."));
                why
            } else {
                // Every user has the free models, and few use them.
                unset.extend((!provider.free).then(|| id.clone()));
                "it is not set up".to_owned()
            };
            self.bypassing.insert(id, why);
        }
        if !unset.is_empty() || self.routed.is_empty() {
            let who = if unset.is_empty() { "any provider".to_owned() } else { unset.join(", ") };
            let fix = "Run `spanknsave setup`, or start it with `spanknsave run -- opencode`";
            self.problems.push(format!("OpenCode does not use the proxy for {who}. {fix}."));
        }
    }

    /// `mode` is the one that the user's files set.
    fn check_proxy(&mut self, mode: Mode) {
        let (address, start, peer) = (self.address, setup::proxy_command(self.address), Peer::at(self.address));
        let is_current = peer.is_current();
        match peer {
            // That is no problem of its own while nothing is routed.
            Peer::Nothing | Peer::Stranger if self.routed.is_empty() => {}
            Peer::Nothing => self.problems.push(format!(
                "Nothing listens on {address}, so OpenCode cannot reach {}. Run `spanknsave setup` to start the \
                 service, or `{start}`, or leave with `spanknsave setup --undo`.",
                self.routed.join(", ")
            )),
            Peer::Stranger => self.problems.push(format!(
                "Another program listens on {address}, and gets OpenCode's requests. Stop it, or move with \
                 `spanknsave setup --listen ADDR`."
            )),
            Peer::Proxy(health) => {
                if !is_current {
                    let (theirs, ours) = (&health.version, env!("CARGO_PKG_VERSION"));
                    let fix = "Restart it; `spanknsave setup` does that for the service";
                    self.problems.push(format!("The proxy is version {theirs}, and this is {ours}. {fix}."));
                }
                if health.mode != mode {
                    let theirs = health.mode;
                    self.notes.push(format!("The proxy is in {theirs} mode, by its own flags or environment."));
                }
                self.last_request_at = self.last_request_at.max(health.last_request_at);
                self.proxy = Some(health);
            }
        }
    }
}

/// The one address in our form that all the provider's models go to.
fn proxy_of(provider: &Provider) -> Option<SocketAddr> {
    let address = |url: &Option<String>| peer::address_in(url.as_deref()?, &provider.id);
    let mut addresses: BTreeSet<_> = provider.models.iter().map(|model| address(&model.base_url)).collect();
    addresses.pop_first().filter(|_| addresses.is_empty())?
}
