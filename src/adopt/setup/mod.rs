//! Sends OpenCode through a lasting proxy, by changing the user's own config, and takes that back.

mod change;
mod receipt;
mod service;
mod undo;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, anyhow, bail, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};
pub use undo::Undo;

use self::change::Change;
use self::receipt::Receipt;
use self::service::Service;
use super::additions::{self, Addition};
use super::peer::{self, Peer};
use super::rivals;
use super::routing::{Bypass, Route, Routing};
use super::survey::Survey;
use crate::config::{ConfigFile, Configs, Folders, Key, Rights, Severity, Source, Target, jsonc};
use crate::model::{Mode, Settings};
use crate::opencode::ask::Setting;
use crate::opencode::config::{Document, Scope};
use crate::proxy::DEFAULT_ADDRESS;
use crate::report::Page;
use crate::store::Secret;

const START_UP: Duration = Duration::from_secs(3);

pub struct Options {
    /// `None` keeps that of an earlier setup, or else the default.
    pub address: Option<SocketAddr>,
    /// `None` leaves it as it is.
    pub mode: Option<Mode>,
    pub service: bool,
}

/// What setup would do. Making it changes nothing.
pub struct Setup {
    folders: Folders,
    receipt: Receipt,
    /// Our settings come first, so that the proxy knows an upstream before OpenCode sends it anything.
    changes: Vec<Change>,
    /// With its definition, unless it is already installed and running as it should.
    service: Option<(Service, String)>,
    routing: Routing,
    /// The one in the commands that we add, if we add any.
    secret: Option<Secret>,
    notes: Vec<String>,
}

/// Where setup has put the proxy, or would.
pub fn address(folders: &Folders) -> SocketAddr {
    Receipt::load(folders).ok().flatten().map_or(DEFAULT_ADDRESS, |receipt| receipt.address)
}

/// A base URL at one of these is ours, whether or not anything listens there now.
pub(super) fn standing_addresses(folders: &Folders) -> [SocketAddr; 2] {
    [address(folders), DEFAULT_ADDRESS]
}

/// Like [`Routing::of`], less what a lasting change to a file cannot carry.
pub(super) fn routing(survey: &Survey, source: &Source, standing: &[SocketAddr]) -> Routing {
    let (configs, default) = (&survey.configs, survey.fragile_default(source.folders()));
    let position = |id: &str| survey.providers.iter().position(|provider| provider.id == id);
    let settings = source.settings(None, Timestamp::now());
    Routing::of(survey, &settings, standing).without(|route| {
        let id = route.provider.as_str();
        let written = configs.stating(id).and_then(|file| file.document().base_url(id));
        let from_variable =
            survey.providers.iter().any(|provider| provider.id == id && provider.url_variable.is_some());
        if let Some(address) = deserted_address(route, &settings) {
            Some(Bypass::Deserted(address))
        } else if !route.model_upstreams.is_empty() || configs.model_urls(id).next().is_some() {
            Some(Bypass::PerModel)
        } else if from_variable || written.is_some_and(|url| url.contains('{')) {
            Some(Bypass::Variable)
        } else if route.upstream.as_ref().is_some_and(|url| url.contains('?')) {
            Some(Bypass::Query)
        } else {
            default.is_some_and(|default| position(id) < position(&default.id)).then_some(Bypass::WouldBecomeDefault)
        }
    })
}

/// If the receipt is lost, our own old address would take the place of the real upstream.
fn deserted_address(route: &Route, settings: &Settings) -> Option<SocketAddr> {
    let saved = settings.upstream_of(&route.provider)?;
    let replacement = route.upstream.as_deref().filter(|url| *url != saved)?;
    peer::address_in(replacement, &route.provider).filter(|&address| matches!(Peer::at(address), Peer::Nothing))
}

impl Setup {
    pub fn plan(source: &Source, options: &Options) -> anyhow::Result<Self> {
        let folders = source.folders();
        let survey = Survey::take(folders, Path::new("opencode"), Setting::Global);
        if let Some(file) = survey.configs.unreadable.first() {
            bail!("{file}; it is left alone, and so is everything else until you mend it");
        }
        let settings = source.resolved(None, Timestamp::now());
        if let Some(problem) = settings.problems.iter().find(|problem| problem.severity == Severity::File) {
            bail!("{problem}; nothing is changed");
        }
        let mut receipt = Receipt::load(folders)?.unwrap_or(Receipt::new(DEFAULT_ADDRESS));
        let address = options.address.unwrap_or(receipt.address);
        ensure!(
            address.ip().is_loopback() && address.port() != 0,
            "--listen needs a loopback address and a fixed port"
        );
        let peer = Peer::at(address);
        ensure!(
            !matches!(peer, Peer::Stranger),
            "another program listens on {address}; choose a free port with --listen"
        );

        let routing = routing(&survey, source, &[receipt.address, address, DEFAULT_ADDRESS]);
        let upstream =
            |route: &Route| Some(Addition::new(["providers", &route.provider, "upstream"], route.upstream.clone()?));
        let mode = options.mode.map(|mode| Addition::new(["mode"], json!(mode)));
        let own = (
            Target::global(folders).file,
            Vec::from_iter(mode.into_iter().chain(routing.routes.iter().filter_map(upstream))),
        );
        receipt.address = address;
        let has_commands = settings.settings.commands_enabled && !routing.routes.is_empty();
        let secret = has_commands.then(|| Secret::read_or_draw(&folders.state)).transpose()?;
        let to_config = config_additions(&survey, &routing, folders, address, secret.as_ref());
        let mut changes = Vec::new();
        for (file, additions) in [own].into_iter().chain(to_config) {
            let name = file.display().to_string();
            let before = jsonc::read_if_present(&file).with_context(|| format!("cannot read {name}"))?;
            let way_back = receipt.files.entry(file.clone()).or_default();
            changes.push(
                Change::adding(file, before, &additions, way_back).with_context(|| format!("{name} is left alone"))?,
            );
        }
        changes.retain(Change::is_real);
        receipt.files.retain(|_, way_back| !way_back.is_empty());

        let service = if options.service { pending_service(folders, address, &peer)? } else { None };
        let here = Configs::read(folders, survey.configs.line, std::env::current_dir().ok().as_deref());
        let notes = survey
            .unasked_note()
            .into_iter()
            .chain(survey.company_proxy_note())
            .chain(settings.problems.iter().filter(|it| it.severity == Severity::Value).map(ToString::to_string))
            .chain(shadowed(&here, &routing))
            .chain(rivals::advice(&here))
            .collect();
        Ok(Self { folders: folders.clone(), receipt, changes, service, routing, secret, notes })
    }

    pub fn has_work(&self) -> bool {
        !self.changes.is_empty() || self.service.is_some()
    }

    pub fn page(&self) -> Page {
        let mut page = diff_page(&self.changes);
        if let Some((service, _)) = &self.service {
            page.heading(service.file.display());
            page.text(0, format!("A user service that keeps the proxy running on {}.", self.receipt.address));
        }
        page.gap();
        let routed = Vec::from_iter(self.routing.routes.iter().map(|route| route.provider.as_str()));
        if routed.is_empty() {
            page.text(0, "There is no provider to route. Log in to one in OpenCode, and run setup again.");
        } else {
            page.text(0, format!("Through spanknsave: {}.", routed.join(", ")));
        }
        self.routing.bypasses.iter().for_each(|(id, why)| page.text(0, format!("Left alone: {id}, because {why}.")));
        self.notes.iter().for_each(|note| page.text(0, note));
        page
    }

    /// Gives the closing words.
    pub fn apply(self) -> anyhow::Result<String> {
        let address = self.receipt.address;
        if let Some((service, definition)) = &self.service {
            service.install(definition).context(
                "the service cannot be started, so nothing is changed; use `spanknsave run -- opencode`, or add \
                 --no-service and start `spanknsave proxy` yourself",
            )?;
        }
        if let Some(secret) = self.secret {
            let is_kept = secret.clone().keep(&self.folders.state)? == secret;
            ensure!(is_kept, "another spanknsave has made the key for commands meanwhile; run setup again");
        }
        self.receipt.save(&self.folders)?;
        let moved = Target::file(self.folders.moved_upstreams());
        for Route { provider, upstream, .. } in &self.routing.routes {
            upstream.iter().try_for_each(|url| moved.set(&Key::upstream_of(provider), url, Rights::User).map(drop))?;
        }
        write(&self.changes)
            .map_err(|error| anyhow!("{error:#}; `spanknsave setup --undo` takes back what was done"))?;
        let (start, patience) = (Instant::now(), if self.service.is_some() { START_UP } else { Duration::ZERO });
        while !matches!(Peer::at(address), Peer::Proxy(_)) {
            if start.elapsed() >= patience {
                return Ok(format!("Done, but the proxy is not up. OpenCode needs it: `{}`", proxy_command(address)));
            }
            thread::sleep(Duration::from_millis(50));
        }
        Ok("Done. Restart OpenCode. `spanknsave status` checks this, and `spanknsave setup --undo` takes it back."
            .to_owned())
    }
}

/// The command that starts a proxy at `address`.
pub(super) fn proxy_command(address: SocketAddr) -> String {
    if address == DEFAULT_ADDRESS {
        "spanknsave proxy".to_owned()
    } else {
        format!("spanknsave proxy --listen {address}")
    }
}

fn pending_service(folders: &Folders, address: SocketAddr, peer: &Peer) -> anyhow::Result<Option<(Service, String)>> {
    let service = Service::new(folders).context("there is no service for this system; add --no-service")?;
    let definition = service.definition(address)?;
    Ok((!service.is_defined_as(&definition) || !peer.is_current()).then_some((service, definition)))
}

/// A provider's URL goes to the strongest file that speaks of it, and the rest to the file that the user really uses.
fn config_additions(
    survey: &Survey,
    routing: &Routing,
    folders: &Folders,
    address: SocketAddr,
    secret: Option<&Secret>,
) -> BTreeMap<PathBuf, Vec<Addition>> {
    let (configs, nothing) = (&survey.configs, Value::Null);
    let own = || configs.files.iter().filter(|file| file.scope == Scope::User);
    let global = || own().filter(|file| file.path.starts_with(&folders.opencode_config));
    let says_something =
        |file: &&ConfigFile| file.json.as_object().is_some_and(|top| top.keys().any(|key| key != "$schema"));
    let main = global().rfind(says_something).or(global().next_back());
    let path = |file: Option<&ConfigFile>| {
        file.map_or_else(|| folders.opencode_config.join("opencode.json"), |file| file.path.clone())
    };

    let mut by_file: BTreeMap<_, Vec<_>> = BTreeMap::new();
    // Named in the config, a provider that we leave alone stays the default.
    let default =
        survey.fragile_default(folders).filter(|default| !routing.routes.is_empty() && !routing.carries(&default.id));
    if let Some(default) = default.filter(|default| !configs.mentions(&default.id)) {
        by_file.entry(path(main)).or_default().push(Addition::new(["provider", &default.id], json!({})));
    }
    for route in &routing.routes {
        let file = own().rfind(|file| !file.document().provider(&route.provider).is_null()).or(main);
        let document = file.map_or(Document { json: &nothing, line: configs.line }, ConfigFile::document);
        by_file.entry(path(file)).or_default().extend(additions::to_config(document, configs, [route], address));
    }
    if let Some(secret) = secret {
        let document = main.map_or(Document { json: &nothing, line: configs.line }, ConfigFile::document);
        by_file.entry(path(main)).or_default().extend(additions::commands(document, configs, secret));
    }
    by_file
}

fn shadowed<'a>(here: &'a Configs, routing: &'a Routing) -> impl Iterator<Item = String> + 'a {
    routing.routes.iter().filter_map(|Route { provider, .. }| {
        let file = here.stating(provider).filter(|file| file.scope != Scope::User)?.path.display();
        Some(format!("{file} gives {provider} a baseURL of its own, which only `spanknsave run` routes."))
    })
}

fn diff_page(changes: &[Change]) -> Page {
    let mut page = Page::default();
    for change in changes {
        page.heading(change.file.display());
        for line in change.diff() {
            let colour = if line.starts_with('+') { anstyle::AnsiColor::Green } else { anstyle::AnsiColor::Red };
            page.styled(colour.on_default(), 0, line);
        }
    }
    page
}

fn write(changes: &[Change]) -> anyhow::Result<()> {
    for Change { file, before, after } in changes {
        let name = file.display();
        ensure!(jsonc::read_if_present(file)? == *before, "{name} has changed meanwhile; run the command again");
        match after {
            Some(text) => jsonc::write(file, text),
            None => fs::remove_file(file),
        }
        .with_context(|| format!("cannot write {name}"))?;
    }
    Ok(())
}
