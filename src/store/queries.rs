//! Questions that the ledger answers.

use std::collections::HashMap;

use jiff::{Timestamp, ZonedDateTime};
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::codec::{Json, Millis, Sums, Unpacker};
use super::ledger::{SLOT_SECONDS, slot_of};
use super::sessions::{SESSION_COLUMNS, session_entry};
use super::{Result, SessionEntry, Store};
use crate::model::{NanoUsd, Period, RequestRecord, Totals};

/// Names, as `family`, the session `?1` with its sub-agents and theirs. `UNION` ends a cycle of forged parents.
pub(super) const FAMILY: &str = "WITH RECURSIVE family (name) AS (
    VALUES (?1) UNION SELECT sessions.name FROM sessions JOIN family ON sessions.parent = family.name)";

/// The ledger's roll-ups, to be grouped in any way.
#[derive(Clone, Debug, Default)]
pub struct TotalsTable {
    pub sessions: Vec<SessionEntry>,
    /// Each as `provider/model`.
    pub models: Vec<String>,
    /// Oldest first.
    pub slices: Vec<Slice>,
}

/// What one session used of one model in one quarter of an hour.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    pub start: Timestamp,
    /// An index into [`TotalsTable::sessions`].
    pub session: usize,
    /// An index into [`TotalsTable::models`].
    pub model: usize,
    pub totals: Totals,
}

impl Store {
    /// What [`Store::save_state`] last wrote. Flush first if that may have been a moment ago.
    ///
    /// One that cannot be decoded counts as absent: that costs only what was learned, and no plan depends on it.
    pub fn load_state<T: DeserializeOwned>(&self, session: &str) -> Result<Option<T>> {
        let json: Option<String> = self.0.ledger_lookups.read(|ledger| {
            let mut select = ledger.prepare_cached("SELECT state FROM states WHERE session = ?")?;
            select.query_row([session], |row| row.get(0)).optional()
        })?;
        Ok(json.and_then(|json| serde_json::from_str(&json).ok()))
    }

    /// What counts against a budget of this period, and whose account that is: the date's, or the top session's.
    pub fn spending(&self, period: Period, session: &str, now: &ZonedDateTime) -> Result<(String, NanoUsd)> {
        match period {
            Period::Session => self.top_session(session).and_then(|top| Ok((top.clone(), self.session_spend(&top)?))),
            Period::Day => {
                let midnight = now.start_of_day().unwrap_or_else(|_| now.clone());
                Ok((now.date().to_string(), self.spend_since(midnight.timestamp())?))
            }
        }
    }

    /// What all sessions were billed from `start` on, which is the start of a day. Subscriptions count for nothing.
    pub fn spend_since(&self, start: Timestamp) -> Result<NanoUsd> {
        self.0.ledger_lookups.read(|ledger| {
            let mut select = ledger.prepare_cached("SELECT total(billed) FROM totals WHERE slot >= ?")?;
            select.query_row([slot_of(start)], money)
        })
    }

    /// What a session and its sub-agents were billed. Subscriptions count for nothing.
    pub fn session_spend(&self, session: &str) -> Result<NanoUsd> {
        self.0.ledger_lookups.read(|ledger| {
            let sql = format!(
                "{FAMILY} SELECT total(billed) FROM family CROSS JOIN sessions USING (name)
                 CROSS JOIN totals ON totals.session = sessions.id"
            );
            ledger.prepare_cached(&sql)?.query_row([session], money)
        })
    }

    /// The session that the user started: `session` itself, unless it is a known sub-agent.
    pub fn top_session(&self, session: &str) -> Result<String> {
        let top = self.0.ledger_lookups.read(|ledger| {
            let sql = "WITH RECURSIVE line (name, depth) AS (
                VALUES (?, 0) UNION ALL SELECT parent, depth + 1 FROM sessions JOIN line USING (name)
                WHERE parent IS NOT NULL AND depth < 32) SELECT name FROM line ORDER BY depth DESC LIMIT 1";
            ledger.prepare_cached(sql)?.query_row([session], |row| row.get(0)).optional()
        })?;
        Ok(top.unwrap_or_else(|| session.to_owned()))
    }

    /// The requests of a session and of its sub-agents, in the order in which they ended.
    pub fn records(&self, session: &str) -> Result<Vec<RequestRecord>> {
        self.0.ledger.read(|ledger| {
            let sql = format!(
                "{FAMILY} SELECT record FROM family CROSS JOIN sessions USING (name)
                 CROSS JOIN requests ON requests.session = sessions.id ORDER BY requests.id"
            );
            let mut unpacker = Unpacker::new()?;
            let mut select = ledger.prepare_cached(&sql)?;
            let rows = select.query_map([session], |row| Ok(unpacker.unpack(row.get_ref(0)?.as_blob()?)))?;
            // One row that does not decode is no reason to withhold the rest.
            let skip = |error| tracing::warn!("a request in the ledger cannot be read, and is left out: {error}");
            rows.filter_map(|row| row.map(|record| record.map_err(skip).ok()).transpose()).collect()
        })
    }

    /// The roll-ups from the quarter of an hour that holds `since` on.
    pub fn totals(&self, since: Option<Timestamp>) -> Result<TotalsTable> {
        self.0.ledger.read(|ledger| totals_table(ledger, since.map_or(i64::MIN, slot_of)))
    }

    /// Changes whenever a request is entered or a session is erased.
    pub fn revision(&self) -> Result<(i64, i64)> {
        let sql = "SELECT (SELECT coalesce(max(id), 0) FROM requests), (SELECT count(*) FROM sessions)";
        self.0.ledger.read(|ledger| ledger.query_row(sql, [], |row| row.try_into()))
    }

    /// Replaces a session's review with what `revise` makes of it, in one step, so that two proxies cannot interleave.
    pub fn revise_review<T: Serialize + DeserializeOwned + Default, R>(
        &self,
        session: &str,
        revise: impl FnOnce(&mut T) -> R,
    ) -> Result<R> {
        self.0.ledger.write(|ledger| {
            let sql = "SELECT review FROM reviews JOIN sessions ON id = session WHERE name = ?";
            let stored = ledger.query_row(sql, [session], |row| row.get(0).map(|Json(review)| review));
            // A review is derived from the records, so one that is absent or unreadable is simply made again.
            let mut review = stored.unwrap_or_default();
            let outcome = revise(&mut review);
            let sql = "INSERT OR REPLACE INTO reviews SELECT id, ? FROM sessions WHERE name = ?";
            ledger.execute(sql, params![Json(&review), session])?;
            Ok(outcome)
        })
    }

    /// The stored reviews of these sessions, for those that have one.
    pub fn reviews<'a, T: DeserializeOwned>(
        &self,
        sessions: impl IntoIterator<Item = &'a str>,
    ) -> Result<HashMap<&'a str, T>> {
        self.0.ledger.read(|ledger| {
            let mut select =
                ledger.prepare("SELECT review FROM reviews JOIN sessions ON id = session WHERE name = ?")?;
            let review = |session| select.query_row([session], |row| row.get(0).map(|Json(review)| (session, review)));
            Ok(sessions.into_iter().map(review).filter_map(std::result::Result::ok).collect())
        })
    }
}

fn totals_table(ledger: &Connection, first_slot: i64) -> rusqlite::Result<TotalsTable> {
    let mut table = TotalsTable::default();
    let mut sessions = foldhash::HashMap::default();
    let mut select = ledger.prepare(&format!("SELECT {SESSION_COLUMNS}, id FROM sessions"))?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        sessions.insert(row.get::<_, i64>(7)?, table.sessions.len());
        table.sessions.push(session_entry(row)?);
    }

    let mut models = foldhash::HashMap::<String, usize>::default();
    let mut select = ledger.prepare("SELECT slot * ? * 1000, session, model, sums FROM totals WHERE slot >= ?")?;
    let mut rows = select.query([SLOT_SECONDS, first_slot])?;
    while let Some(row) = rows.next()? {
        let Some(&session) = sessions.get(&row.get(1)?) else { continue };
        let name = row.get_ref(2)?.as_str()?;
        let model = models.get(name).copied().unwrap_or_else(|| {
            models.insert(name.to_owned(), table.models.len());
            table.models.push(name.to_owned());
            table.models.len() - 1
        });
        let (Millis(start), Sums(totals)) = (row.get(0)?, row.get(3)?);
        table.slices.push(Slice { start, session, model, totals });
    }
    Ok(table)
}

/// Summed as a float, which cannot overflow and is exact up to nine million dollars.
fn money(row: &Row) -> rusqlite::Result<NanoUsd> {
    row.get(0).map(|nanos: f64| NanoUsd(nanos as i64))
}
