//! Where a session to replay comes from.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;

use crate::opencode::history::{History, Listed, Transcript};

/// `scripts/example_session.py` makes it.
const EXAMPLE: &[u8] = include_bytes!("../../examples/session.json.gz");

pub enum Input {
    Export(PathBuf),
    Stored(Arc<Mutex<History>>, Listed),
    /// A made-up session that is built into the binary.
    Example,
}

#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[error("cannot replay {name}: {cause}")]
pub struct Unreadable {
    /// A file's path, or a stored session's id.
    pub name: String,
    pub cause: String,
}

impl Input {
    /// The sessions of the database in OpenCode's `data` folder that were active since then.
    pub fn stored(data: &Path, since: Option<Timestamp>) -> anyhow::Result<Vec<Self>> {
        let history = History::open(data)?;
        let sessions = history.sessions(since).context("cannot list the sessions in OpenCode's history")?;
        let history = Arc::new(Mutex::new(history));
        Ok(sessions.into_iter().map(|session| Self::Stored(history.clone(), session)).collect())
    }

    pub fn read(&self) -> Result<Transcript, Unreadable> {
        let transcript = match self {
            Self::Export(file) => Transcript::open(file),
            Self::Stored(history, session) => history.lock().transcript(session),
            Self::Example => Transcript::read(EXAMPLE),
        };
        transcript.map_err(|cause| self.unreadable(cause))
    }

    pub(super) fn unreadable(&self, cause: impl Display) -> Unreadable {
        let name = match self {
            Self::Export(file) => file.display().to_string(),
            Self::Stored(_, session) => session.id.clone(),
            Self::Example => "the example".into(),
        };
        Unreadable { name, cause: cause.to_string() }
    }
}
