//! The sessions in the ledger.

use std::collections::HashMap;
use std::iter;
use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::{OptionalExtension, Row};

use super::codec::Millis;
use super::{Result, Store};

pub(super) const SESSION_COLUMNS: &str = "name, parent, project, repository, config, first_at, last_at";

/// Deeper than sub-agents ever nest. It ends a cycle of forged parents.
const DEEPEST: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionEntry {
    pub id: String,
    pub parent: Option<String>,
    pub project: Option<PathBuf>,
    /// The same for all worktrees of a repository.
    pub repository: Option<PathBuf>,
    /// The `--config` file of the proxy that served it last.
    pub config: Option<PathBuf>,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
}

impl Store {
    pub fn session(&self, id: &str) -> Result<Option<SessionEntry>> {
        self.0.ledger.read(|ledger| {
            let sql = format!("SELECT {SESSION_COLUMNS} FROM sessions WHERE name = ?");
            ledger.prepare_cached(&sql)?.query_row([id], session_entry).optional()
        })
    }

    /// Every session, sub-agents included, most recently active first.
    pub fn sessions(&self) -> Result<Vec<SessionEntry>> {
        self.0.ledger.read(|ledger| {
            let sql = format!("SELECT {SESSION_COLUMNS} FROM sessions ORDER BY last_at DESC, id DESC");
            ledger.prepare(&sql)?.query_map([], session_entry)?.collect()
        })
    }
}

/// For each session, the index of its furthest ancestor in the list: its own, unless it is a sub-agent.
pub fn top_sessions(sessions: &[SessionEntry]) -> Vec<usize> {
    let by_id: HashMap<_, _> = sessions.iter().zip(0..).map(|(session, index)| (&session.id, index)).collect();
    let parent = |&index: &usize| by_id.get(sessions[index].parent.as_ref()?).copied();
    let top = |index| iter::successors(Some(index), parent).take(DEEPEST).last().unwrap_or(index);
    (0..sessions.len()).map(top).collect()
}

pub(super) fn session_entry(row: &Row) -> rusqlite::Result<SessionEntry> {
    let path = |column| row.get::<_, Option<String>>(column).map(|text| text.map(PathBuf::from));
    let (project, repository, config) = (path(2)?, path(3)?, path(4)?);
    let (Millis(first_at), Millis(last_at)) = (row.get(5)?, row.get(6)?);
    Ok(SessionEntry { id: row.get(0)?, parent: row.get(1)?, project, repository, config, first_at, last_at })
}
