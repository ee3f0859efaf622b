//! The views as web pages: served as the dashboard, or written as one file that needs nothing else.
//!
//! `overview` and `session` fill a [`Document`] with blocks, which the files in `templates/` turn into markup.

mod address;
mod cards;
mod chart;
mod document;
mod figure;
mod overview;
mod session;
mod tiles;
mod timeline;

use std::path::Path;

pub use address::Address;
use askama::Template;
pub use cards::Card;
pub use document::{Block, Cell, Document, POLICY, Section, Table};
pub use figure::{Basis, Figure};
use jiff::{SignedDuration, Timestamp};
pub use tiles::Tile;
pub use timeline::timeline;

use super::Viewer;
use super::patch::Patcher;
use super::usage::Filter;
use crate::opencode::history::History;
use crate::store::{self, SessionEntry};

/// No diff switches off a tool that was called within this time.
const IN_USE: SignedDuration = SignedDuration::from_hours(30 * 24);

/// What only the dashboard has. A file that may be passed on has no links, no titles and no lines of config files.
struct Live<'a> {
    address: &'a Address,
    history: Option<History>,
    patcher: Patcher<'a>,
}

/// `None` for a session that the ledger does not have.
pub fn dashboard(viewer: &Viewer, address: &Address) -> store::Result<Option<Document>> {
    let patcher = Patcher::new(viewer, viewer.now.timestamp() - IN_USE);
    let live = Live { address, history: viewer.history(), patcher };
    let document = match &address.session {
        Some(id) => viewer.store.session(id)?.map(|it| session::document(viewer, &it, Some(&live))).transpose()?,
        None => {
            let filter =
                Filter { repository: address.project.as_deref().map(Path::new), model: address.model.as_deref() };
            Some(overview::document(viewer, filter, address.period.start(&viewer.now), Some(&live))?)
        }
    };
    Ok(document.map(|document| Document { home: Some(address.overview().to_string()), ..document }))
}

pub fn export_session(viewer: &Viewer, session: &SessionEntry) -> store::Result<Document> {
    session::document(viewer, session, None)
}

pub fn export_project(viewer: &Viewer, repository: &Path, since: Timestamp) -> store::Result<Document> {
    overview::document(viewer, Filter { repository: Some(repository), model: None }, Some(since), None)
}

/// For a visitor without the secret.
pub fn locked() -> Document {
    let text = "Its address holds a secret, which changes when the proxy restarts. This opens the current one:";
    Document::message(
        "This dashboard is private",
        vec![Block::Text(text.into()), Block::Command("spanknsave dashboard")],
    )
}

pub fn unknown_session(address: &Address) -> Document {
    let text = "The ledger has no session with this id. It may have been erased, or have aged out.";
    let home = Some(address.overview().to_string());
    Document { home, is_inner: true, ..Document::message("No such session", vec![Block::Text(text.into())]) }
}

/// A page that sends the browser on to `url`.
pub fn redirect(url: &str) -> askama::Result<String> {
    #[derive(Template)]
    #[template(path = "redirect.html")]
    struct Redirect<'a> {
        url: &'a str,
    }
    Redirect { url }.render()
}

impl Live<'_> {
    /// OpenCode's title, or else the id.
    fn name(&self, session: &str) -> String {
        let title = self.history.as_ref().and_then(|history| history.title(session));
        title.filter(|title| !title.trim().is_empty()).unwrap_or_else(|| session.to_owned())
    }
}

/// A session's name, as a link where there is a page to go to.
fn session_cell(session: &str, live: Option<&Live>) -> Cell {
    match live {
        Some(live) => Cell::Link { text: live.name(session), href: live.address.of_session(session).to_string() },
        None => Cell::Text(session.to_owned()),
    }
}
