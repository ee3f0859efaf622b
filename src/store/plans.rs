//! Stored plans. They have a file of their own, so that a request never waits for the ledger's writer.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};

use super::codec::{Json, Millis};
use super::database::Format;
use super::{Error, Result, Store};
use crate::model::{ArchiveFile, Cut, Digest};

pub const FORMAT: Format = Format {
    file: "plans.db",
    version: 1,
    schema: "
        CREATE TABLE cuts (
            session TEXT NOT NULL, number INTEGER NOT NULL, root BLOB NOT NULL, cut TEXT NOT NULL,
            PRIMARY KEY (session, number));
        CREATE INDEX cuts_by_root ON cuts (root);
        -- Every archive folder that a session has used. It outlasts a cut that an undo or a compaction ended.
        CREATE TABLE folders (
            session TEXT NOT NULL, folder TEXT NOT NULL, used_at INTEGER NOT NULL,
            PRIMARY KEY (session, folder)) WITHOUT ROWID;",
    synchronous: "OFF",
};

/// How many plans a fork is compared with.
const FORK_CANDIDATES: u32 = 8;

impl Store {
    /// Keeps the session's first `keep` cuts and appends `new`, all or nothing. Safe from a kill once it returns.
    ///
    /// `root` is the digest of the conversation's opening. Fails with [`Error::PlanChanged`] if fewer than `keep` cuts
    /// are stored, as after `forget`: the whole plan can then be saved again with a `keep` of 0.
    pub fn save_cuts(&self, session: &str, root: Digest, keep: usize, new: &[Cut]) -> Result<()> {
        let first = keep as i64;
        let kept = self.0.plans.write(|plans| {
            let kept: i64 = plans
                .prepare_cached("SELECT count(*) FROM cuts WHERE session = ? AND number < ?")?
                .query_row(params![session, first], |row| row.get(0))?;
            if kept == first {
                plans
                    .prepare_cached("DELETE FROM cuts WHERE session = ? AND number >= ?")?
                    .execute(params![session, first])?;
                let mut insert = plans.prepare_cached("INSERT INTO cuts VALUES (?, ?, ?, ?)")?;
                for (number, cut) in (first..).zip(new) {
                    insert.execute(params![session, number, root.as_ref(), Json(cut)])?;
                    claim(plans, session, &cut.folder, cut.record.at)?;
                }
            }
            Ok(kept)
        })?;
        if kept == first { Ok(()) } else { Err(Error::PlanChanged { stored: kept as usize, expected: keep }) }
    }

    /// Ties the folders of these files to the session, so that `forget` finds them even if no cut is ever stored.
    pub fn claim_folders(&self, session: &str, files: &[ArchiveFile], now: Timestamp) -> Result<()> {
        let mut groups = files.chunk_by(|a, b| a.folder == b.folder);
        self.0.plans.write(|plans| groups.try_for_each(|group| claim(plans, session, &group[0].folder, now)))
    }

    /// Empty when the session has no plan; an error when that cannot be known.
    pub fn load_plan(&self, session: &str) -> Result<Vec<Cut>> {
        self.0.plans.read(|plans| cuts_of(plans, session))
    }

    /// Whether these are the session's stored cuts, going by their number and the last of them.
    pub fn has_plan(&self, session: &str, cuts: &[Cut]) -> Result<bool> {
        let last: Option<(i64, Json<Cut>)> = self.0.plans.read(|plans| {
            let sql = "SELECT number + 1, cut FROM cuts WHERE session = ? ORDER BY number DESC LIMIT 1";
            plans.prepare_cached(sql)?.query_row([session], |row| row.try_into()).optional()
        })?;
        Ok(last.as_ref().map(|(count, Json(cut))| (*count as usize, cut)) == cuts.last().map(|cut| (cuts.len(), cut)))
    }

    /// The plans of conversations that opened the same way, most recently extended first.
    pub fn plans_with_root(&self, root: Digest) -> Result<Vec<Vec<Cut>>> {
        self.0.plans.read(|plans| {
            plans
                .prepare_cached(
                    "SELECT session FROM cuts WHERE root = ? GROUP BY session ORDER BY max(rowid) DESC LIMIT ?",
                )?
                .query_map(params![root.as_ref(), FORK_CANDIDATES], |row| cuts_of(plans, &row.get::<_, String>(0)?))?
                .collect()
        })
    }
}

fn claim(plans: &Connection, session: &str, folder: &str, now: Timestamp) -> rusqlite::Result<()> {
    let mut insert = plans.prepare_cached("INSERT OR REPLACE INTO folders VALUES (?, ?, ?)")?;
    insert.execute(params![session, folder, Millis(now)]).map(drop)
}

fn cuts_of(plans: &Connection, session: &str) -> rusqlite::Result<Vec<Cut>> {
    plans
        .prepare_cached("SELECT cut FROM cuts WHERE session = ? ORDER BY number")?
        .query_map([session], |row| row.get(0).map(|Json(cut)| cut))?
        .collect()
}
