//! The ledger's tables, and how a request is entered in them.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};

use super::codec::{Millis, Packer, Sums};
use super::database::Format;
use super::repository_of;
use crate::model::{RequestRecord, Totals};

pub const FORMAT: Format = Format {
    file: "ledger.db",
    version: 1,
    schema: "
        CREATE TABLE sessions (
            id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, parent TEXT, project TEXT, repository TEXT,
            config TEXT, first_at INTEGER NOT NULL, last_at INTEGER NOT NULL);
        CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
        CREATE TABLE requests (
            id INTEGER PRIMARY KEY, session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
            record BLOB NOT NULL);
        CREATE INDEX requests_by_session ON requests (session);
        CREATE TABLE totals (
            slot INTEGER NOT NULL, session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
            model TEXT NOT NULL, billed INTEGER NOT NULL, sums BLOB NOT NULL,
            PRIMARY KEY (slot, session, model)) WITHOUT ROWID;
        CREATE INDEX totals_by_session ON totals (session);
        CREATE TABLE states (session TEXT PRIMARY KEY, state TEXT NOT NULL);
        CREATE TABLE reviews (
            session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE, review TEXT NOT NULL);",
    // Syncs at checkpoints only, on the writer's thread: a power cut must not cost a year's ledger.
    synchronous: "NORMAL",
};

/// Totals are kept by the quarter of an hour, because every time zone's days begin on one.
pub const SLOT_SECONDS: i64 = 15 * 60;

pub fn slot_of(moment: Timestamp) -> i64 {
    moment.as_second().div_euclid(SLOT_SECONDS)
}

pub fn enter(
    ledger: &Connection,
    packer: &mut Packer,
    record: &RequestRecord,
    config: Option<&str>,
) -> rusqlite::Result<()> {
    let session = enter_session(ledger, record, config)?;
    ledger
        .prepare_cached("INSERT INTO requests (session, record) VALUES (?, ?)")?
        .execute(params![session, packer.pack(record)?])?;

    let (slot, model) = (slot_of(record.at), format!("{}/{}", record.provider, record.model));
    let mut totals = ledger
        .prepare_cached("SELECT sums FROM totals WHERE slot = ? AND session = ? AND model = ?")?
        .query_row(params![slot, session, model], |row| row.get(0))
        .optional()?
        .map_or_else(Totals::default, |Sums(totals)| totals);
    totals += Totals::of([record]);
    ledger
        .prepare_cached(
            "INSERT INTO totals VALUES (?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET billed = excluded.billed, sums = excluded.sums",
        )?
        .execute(params![slot, session, model, (totals.cost - totals.flat_rate_cost).0, Sums(totals)])?;
    Ok(())
}

pub fn enter_state(ledger: &Connection, session: &str, state: &str) -> rusqlite::Result<()> {
    let sql = "INSERT INTO states VALUES (?, ?) ON CONFLICT DO UPDATE SET state = excluded.state";
    ledger.prepare_cached(sql)?.execute([session, state]).map(drop)
}

/// A title request names no project, so a session takes the first that it is told.
fn enter_session(ledger: &Connection, record: &RequestRecord, config: Option<&str>) -> rusqlite::Result<i64> {
    let (id, placed): (i64, bool) = ledger
        .prepare_cached(
            "INSERT INTO sessions (name, parent, first_at, last_at, config) VALUES (?1, nullif(?2, ?1), ?3, ?3, ?4)
             ON CONFLICT DO UPDATE SET first_at = min(first_at, ?3), last_at = max(last_at, ?3), config = ?4
             RETURNING id, project IS NOT NULL",
        )?
        .query_row(params![record.session, record.parent, Millis(record.at), config], |row| row.try_into())?;
    if let (false, Some(project)) = (placed, &record.project) {
        ledger.execute(
            "UPDATE sessions SET project = ?, repository = ?, parent = coalesce(parent, nullif(?, name)) WHERE id = ?",
            params![project.to_string_lossy(), repository_of(project).to_string_lossy(), record.parent, id],
        )?;
    }
    Ok(id)
}
