//! What we keep on disk: the ledger of requests, the plans, and the archive of removed text.
//!
//! Several processes may use one store at once. Nothing here is opened before it is needed, and whatever fails is
//! tried again on its next use, so a store that cannot be written only makes its own calls fail.

mod archive;
mod codec;
mod database;
mod error;
pub mod files;
mod health;
mod ledger;
mod plans;
mod presence;
mod queries;
mod repository;
mod retention;
mod secret;
mod sessions;
mod switches;
mod warnings;
mod writer;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::Serialize;

pub use archive::Archive;
pub use error::{Error, Result};
pub use health::Health;
pub use presence::Presence;
pub use queries::{Slice, TotalsTable};
pub use repository::repository_of;
pub use retention::{Erased, Limits};
pub use secret::Secret;
pub use sessions::{SessionEntry, top_sessions};
pub use switches::Switch;
pub use warnings::warn_seldom;

use crate::config::Folders;
use crate::model::{RequestRecord, Totals};
use database::Database;
use writer::{Entry, Writer};

#[derive(Clone, Debug)]
pub struct Store(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    folders: Folders,
    /// For views. The writer has a connection of its own.
    ledger: Database,
    /// For the small reads of the request path, which must not queue behind a view.
    ledger_lookups: Database,
    plans: Database,
    archive: Archive,
    writer: OnceLock<Writer>,
    /// By session. Kept only once [`Store::tallied`] has asked for it.
    tally: OnceLock<Mutex<BTreeMap<String, Totals>>>,
}

impl Store {
    /// Touches no file: [`Store::prepare`] and [`Store::health`] say whether the store works.
    pub fn open(folders: &Folders) -> Self {
        Self(Arc::new(Shared {
            folders: folders.clone(),
            ledger: Database::new(&folders.state, &ledger::FORMAT),
            ledger_lookups: Database::new(&folders.state, &ledger::FORMAT).hurried(),
            plans: Database::new(&folders.state, &plans::FORMAT).hurried(),
            archive: Archive::new(folders.archive()),
            writer: OnceLock::new(),
            tally: OnceLock::new(),
        }))
    }

    /// Also adds up what this process records, which the ledger does not tell apart from what others do.
    pub fn tallied(self) -> Self {
        self.0.tally.get_or_init(Mutex::default);
        self
    }

    /// By session.
    pub fn tally(&self) -> BTreeMap<String, Totals> {
        self.0.tally.get().map(|tally| tally.lock().clone()).unwrap_or_default()
    }

    /// Creates the databases ahead of the first request. An error is worth a warning, and is no reason to stop.
    pub fn prepare(&self) -> Result<()> {
        self.writer();
        let plans = self.0.plans.open();
        self.0.ledger_lookups.open().and(plans)
    }

    /// Queues a record for the ledger. Never blocks.
    pub fn record(&self, record: RequestRecord) {
        if let Some(tally) = self.0.tally.get() {
            *tally.lock().entry(record.session.clone()).or_default() += Totals::of([&record]);
        }
        self.writer().send(Entry::Record(Box::new(record)));
    }

    /// Queues a session's state, to replace its previous one. Never blocks.
    pub fn save_state(&self, session: &str, state: impl Serialize + Send + 'static) {
        let json = Box::new(move || serde_json::to_string(&state).unwrap_or_default());
        self.writer().send(Entry::State { session: session.to_owned(), json });
    }

    /// Notes the proxy's `--config` file with each session from now on, so that commands judge it by the same settings.
    pub fn set_config(&self, file: &Path) {
        self.writer().set_config(file.to_string_lossy().into_owned());
    }

    /// Blocks until all that was queued has been written, or has failed to be.
    pub fn flush(&self) {
        if let Some(writer) = self.0.writer.get() {
            writer.flush();
        }
    }

    pub fn archive(&self) -> &Archive {
        &self.0.archive
    }

    /// Where reports go that have no place in their project.
    pub fn reports_folder(&self) -> PathBuf {
        self.0.folders.state.join("reports")
    }

    fn writer(&self) -> &Writer {
        self.0.writer.get_or_init(|| Writer::start(&self.0.folders))
    }
}
