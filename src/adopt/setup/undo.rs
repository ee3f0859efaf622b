//! Takes setup back. It needs neither a running proxy nor OpenCode.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, bail};
use jiff::Timestamp;

use super::change::Change;
use super::receipt::Receipt;
use super::service::Service;
use super::{diff_page, standing_addresses, write};
use crate::adopt::{outgrown, peer};
use crate::config::jsonc::{self, Editor, SyntaxError};
use crate::config::{ConfigFile, Configs, Folders, Source, Target};
use crate::model::Settings;
use crate::opencode::commands;
use crate::opencode::config::{Document, Scope};
use crate::opencode::launch::Line;
use crate::report::Page;
use crate::store::Store;

/// What undoing would do. Making it changes nothing.
pub struct Undo {
    folders: Folders,
    /// Our settings come last, so that the proxy knows each upstream for as long as OpenCode sends it anything.
    changes: Vec<Change>,
    service: Option<Service>,
    /// Providers with a base URL of our form, at an address that is not known to be ours.
    strangers: Vec<(String, SocketAddr)>,
}

impl Undo {
    /// `address` is where the proxy was, for when the receipt is lost.
    pub fn plan(source: &Source, address: Option<SocketAddr>) -> anyhow::Result<Self> {
        let folders = source.folders();
        let ways_back = Receipt::load(folders).ok().flatten().map(|receipt| receipt.files).unwrap_or_default();
        let configs =
            Configs::read(folders, Line::One, None).files.into_iter().filter(|file| file.scope == Scope::User);
        let files: BTreeSet<PathBuf> = configs.map(|file| file.path).chain(ways_back.keys().cloned()).collect();
        let resolved = source.resolved(None, Timestamp::now());
        let standing = Vec::from_iter(standing_addresses(folders).into_iter().chain(address));
        let (ours, strangers): (Vec<_>, _) =
            loopback_routes(folders).into_iter().partition(|(_, address)| standing.contains(address));
        let is_in_doubt = |id: &str| resolved.doubts_upstream_of(id) && resolved.settings.upstream_of(id).is_none();
        // With no receipt to say what the base URL was, removing ours would send a gateway's key to the usual host.
        if ways_back.is_empty()
            && let Some((id, _)) = ours.iter().find(|(id, _)| is_in_doubt(id))
        {
            bail!(
                "the upstream of {id} is missing or unreadable in your settings; mend what `spanknsave status` lists first"
            );
        }
        let mut changes = Vec::new();
        for file in files {
            let unusable = format!("{} is left alone, and so is everything else until you mend it", file.display());
            let Some(text) = jsonc::read_if_present(&file).context(unusable.clone())? else { continue };
            let change = match ways_back.get(&file) {
                Some(way_back) => Change::reverting(file, text, way_back),
                None => without_our_urls(&text, &resolved.settings, &standing).map(|after| Change {
                    file,
                    before: Some(text),
                    after: Some(after),
                }),
            };
            let change = change.context(unusable)?;
            changes.extend(change.is_real().then_some(change));
        }
        let own_settings = Target::global(folders).file;
        changes.sort_by_key(|change| change.file == own_settings);
        let service = Service::new(folders).filter(|service| service.file.exists());
        Ok(Self { folders: folders.clone(), changes, service, strangers })
    }

    pub fn has_work(&self) -> bool {
        !self.changes.is_empty() || self.service.is_some() || self.folders.moved_upstreams().exists()
    }

    pub fn page(&self) -> Page {
        let mut page = diff_page(&self.changes);
        if let Some(service) = &self.service {
            page.heading(service.file.display());
            page.text(0, "The service is stopped and removed.");
        }
        page.gap();
        for (id, address) in &self.strangers {
            page.text(0, format!("{id} still goes to {address}. If spanknsave was there, add `--listen {address}`."));
        }
        match outgrown::anywhere(&Store::open(&self.folders)) {
            Ok(sessions) => sessions.iter().for_each(|session| page.text(0, session)),
            Err(error) => page.text(0, format!("Sessions that have outgrown their window are unknown: {error}")),
        }
        page
    }

    /// Gives the closing words.
    pub fn apply(self) -> anyhow::Result<String> {
        write(&self.changes)?;
        Receipt::discard(&self.folders)?;
        let stuck = self.service.and_then(|service| service.uninstall().err());
        let stuck = stuck.map(|error| format!(" The service may still be running: {error:#}.")).unwrap_or_default();
        Ok(format!("Done. Restart OpenCode. The ledger stays in {}.{stuck}", self.folders.state.display()))
    }
}

/// The providers to which the user's own config gives a base URL of our form.
fn loopback_routes(folders: &Folders) -> BTreeSet<(String, SocketAddr)> {
    let files = [Line::One, Line::Two].into_iter().flat_map(|line| Configs::read(folders, line, None).files);
    let routes_of = |file: ConfigFile| {
        let document = file.document();
        let route = |id: &str| Some((id.to_owned(), peer::address_in(document.base_url(id)?, id)?));
        Vec::from_iter(document.providers().filter_map(route))
    };
    files.filter(|file| file.scope == Scope::User).flat_map(routes_of).collect()
}

/// For a config that was edited by hand, or whose receipt is lost.
fn without_our_urls(text: &str, settings: &Settings, standing: &[SocketAddr]) -> Result<String, SyntaxError> {
    let (editor, json) = (Editor::new(text)?, jsonc::parse(text)?);
    for document in [Line::One, Line::Two].map(|line| Document { json: &json, line }) {
        for id in document.providers() {
            let pointer = document.base_url_pointer(id);
            let address = editor.get(&pointer).and_then(|url| peer::address_in(url.as_str()?, id));
            if address.is_some_and(|address| standing.contains(&address)) {
                match settings.upstream_of(id) {
                    Some(upstream) => editor.set(&pointer, &upstream.into())?,
                    None => editor.remove(&pointer, 0),
                }
            }
        }
    }
    // Without the proxy, a command would go to the model.
    for group in commands::GROUPS {
        let ours = json[group].as_object().into_iter().flatten().filter(|(_, it)| commands::is_ours(it));
        ours.for_each(|(name, _)| editor.remove(&[group.to_owned(), name.clone()], 0));
    }
    Ok(editor.text())
}
