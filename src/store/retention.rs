//! Erases what is too old, too much, or unwanted.

use std::collections::{HashMap, HashSet};
use std::thread::{self, JoinHandle};

use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, OptionalExtension};

use super::codec::Millis;
use super::database::used_bytes;
use super::ledger::SLOT_SECONDS;
use super::queries::FAMILY;
use super::{Result, Store, Switch};
use crate::config::Folders;

const DAY: SignedDuration = SignedDuration::from_hours(24);

/// A session or an archive folder that was used this recently is in use, and stays whatever the size limits say.
const IN_USE: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Days with traffic, not days of the calendar, so that a clock that jumps cannot empty the ledger.
    pub ledger_days: u32,
    pub ledger_bytes: u64,
    /// How long a plan outlives its session's last request.
    pub plan_age: SignedDuration,
    /// How long an archive folder is kept that no session has a record of, as after a kill or a damaged database.
    pub orphan_age: SignedDuration,
    /// Plans and the archive together.
    pub plan_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { ledger_days: 400, ledger_bytes: 512 << 20, plan_age: DAY * 30, orphan_age: DAY * 7, plan_bytes: 1 << 30 }
    }
}

/// What [`Store::forget`] erased.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Erased {
    pub requests: usize,
    pub archive_folders: usize,
    /// Archive folders that stay because another session's plan points to them.
    pub shared_folders: usize,
    /// Archive folders that went because no session is known to own them.
    pub ownerless_folders: usize,
}

impl Store {
    /// The ids of a session and of all its sub-agents.
    pub fn family(&self, session: &str) -> Result<Vec<String>> {
        self.0.ledger.read(|ledger| {
            ledger
                .prepare(&format!("{FAMILY} SELECT name FROM family"))?
                .query_map([session], |row| row.get(0))?
                .collect()
        })
    }

    /// Erases these sessions from the ledger, the plans and the archive.
    pub fn forget(&self, sessions: &[String]) -> Result<Erased> {
        let mut erased = Erased::default();
        let (folders, plans) = (self.archive().folders(), self.stored_plans()?);
        let mut has_lost_a_plan = false;
        for session in sessions.iter().filter(|&session| plans.iter().all(|plan| plan.session != *session)) {
            has_lost_a_plan |= self.records(session)?.iter().any(|it| it.session == *session && !it.cuts.is_empty());
        }
        // Any of these may then be its folder. Another session that goes on writes its own again.
        let owned: HashSet<_> = plans.iter().flat_map(|plan| &plan.folders).collect();
        for folder in folders.iter().filter(|folder| has_lost_a_plan && !owned.contains(&folder.name)) {
            erased.ownerless_folders += usize::from(self.archive().remove(&folder.name)?);
        }
        let (gone, staying): (Vec<_>, Vec<_>) = plans.iter().partition(|plan| sessions.contains(&plan.session));
        let shared: HashSet<_> = staying.iter().flat_map(|plan| &plan.folders).collect();
        for folder in gone.iter().flat_map(|plan| &plan.folders).collect::<HashSet<_>>() {
            if shared.contains(folder) {
                erased.shared_folders += 1;
            } else {
                erased.archive_folders += usize::from(self.archive().remove(folder)?);
            }
        }
        for session in sessions {
            self.drop_plan(session)?;
            self.clear_switch(session, Switch::Off).and(self.clear_switch(session, Switch::Cut))?;
            self.set_switch(session, Switch::Forgotten)?;
            erased.requests += self.0.ledger.write(|ledger| drop_session(ledger, session))?;
        }
        self.0.plans.shrink()?;
        self.0.ledger.shrink()?;
        Ok(erased)
    }

    /// Brings the store within its limits, oldest first. The writer has this done from time to time.
    pub fn sweep(&self, limits: &Limits, now: Timestamp) -> Result<()> {
        self.clear_old_switches(limits.plan_age, now);
        let plans = self.sweep_plans(limits, now);
        self.sweep_ledger(limits).and(plans)
    }

    fn sweep_ledger(&self, limits: &Limits) -> Result<()> {
        let horizon = self.0.ledger.read(|ledger| first_day_kept(ledger, limits.ledger_days))?;
        let oldest_over_the_limit = |ledger: &Connection| {
            let too_large = used_bytes(ledger)?.unsigned_abs() > limits.ledger_bytes;
            let sql = "SELECT name FROM sessions WHERE (? OR last_at < ?)
                       AND last_at < (SELECT max(last_at) FROM sessions) ORDER BY last_at LIMIT 1";
            ledger.query_row(sql, (too_large, horizon), |row| row.get::<_, String>(0)).optional()
        };
        let mut dropped = false;
        // A transaction for each session, so that the writer is never kept waiting for long.
        while let Some(session) = self.0.ledger.read(|ledger| oldest_over_the_limit(ledger))? {
            self.0.ledger.write(|ledger| drop_session(ledger, &session))?;
            dropped = true;
        }
        if dropped { self.0.ledger.shrink() } else { Ok(()) }
    }

    /// A plan always goes before its folders do, and a folder only when no plan points to it.
    fn sweep_plans(&self, limits: &Limits, now: Timestamp) -> Result<()> {
        let mut folders = self.archive().folders();
        let plans = self.stored_plans()?;
        let mut users: HashMap<&str, usize> = HashMap::new();
        for folder in plans.iter().flat_map(|plan| &plan.folders) {
            *users.entry(folder).or_default() += 1;
        }
        let mut bytes =
            folders.iter().map(|folder| folder.bytes).chain(plans.iter().map(|plan| plan.bytes)).sum::<u64>();
        let is_due = |used: Timestamp, age: SignedDuration, bytes: u64| {
            if bytes > limits.plan_bytes { !is_in_use(used, now) } else { now.duration_since(used) > age }
        };

        folders.sort_by_key(|folder| folder.changed);
        for folder in folders.iter().filter(|folder| !users.contains_key(folder.name.as_str())) {
            if is_due(folder.changed, limits.orphan_age, bytes) {
                self.archive().remove(&folder.name)?;
                bytes -= folder.bytes;
            }
        }
        let folders: HashMap<_, _> = folders.iter().map(|folder| (folder.name.as_str(), folder)).collect();
        let mut dropped = false;
        for plan in &plans {
            if !is_due(plan.used, limits.plan_age, bytes) {
                continue;
            }
            self.drop_plan(&plan.session)?;
            (bytes, dropped) = (bytes - plan.bytes, true);
            for name in &plan.folders {
                let users = users.entry(name).and_modify(|users| *users -= 1).or_default();
                let unused = folders.get(name.as_str()).filter(|folder| !is_in_use(folder.changed, now));
                if let (0, Some(folder)) = (*users, unused) {
                    self.archive().remove(name)?;
                    bytes -= folder.bytes;
                }
            }
        }
        if dropped { self.0.plans.shrink() } else { Ok(()) }
    }

    /// Least recently used first.
    fn stored_plans(&self) -> Result<Vec<StoredPlan>> {
        let mut plans: Vec<StoredPlan> = self.0.plans.read(|plans| {
            let sql = "SELECT session, max(used_at),
                       (SELECT coalesce(sum(octet_length(cut)), 0) FROM cuts WHERE session = folders.session),
                       group_concat(folder) FROM folders GROUP BY session";
            let mut select = plans.prepare(sql)?;
            let rows = select.query_map([], |row| {
                let (session, Millis(used), bytes, folders): (_, _, i64, String) = row.try_into()?;
                let folders = folders.split(',').map(str::to_owned).collect();
                Ok(StoredPlan { session, used, bytes: bytes.unsigned_abs(), folders })
            })?;
            rows.collect()
        })?;
        let active: HashMap<_, _> = self.sessions()?.into_iter().map(|session| (session.id, session.last_at)).collect();
        for plan in &mut plans {
            plan.used = active.get(&plan.session).map_or(plan.used, |&last| last.max(plan.used));
        }
        plans.sort_by_key(|plan| plan.used);
        Ok(plans)
    }

    fn drop_plan(&self, session: &str) -> Result<()> {
        self.0.plans.write(|plans| {
            plans.execute("DELETE FROM cuts WHERE session = ?", [session])?;
            plans.execute("DELETE FROM folders WHERE session = ?", [session]).map(drop)
        })
    }
}

/// Starts sweeps as traffic comes, on a thread of their own, so that an idle proxy never wakes for one.
pub(super) struct Sweeper {
    folders: Folders,
    last: Option<(Timestamp, JoinHandle<()>)>,
    entries_since: usize,
}

impl Sweeper {
    /// Heavy traffic brings the hourly sweep forward.
    const ENTRIES_BETWEEN: usize = 2_000;

    pub fn new(folders: &Folders) -> Self {
        Self { folders: folders.clone(), last: None, entries_since: 0 }
    }

    pub fn sweep_if_due(&mut self, entries: usize, now: Timestamp) {
        self.entries_since += entries;
        let due = self.last.as_ref().is_none_or(|(at, thread)| {
            thread.is_finished()
                && (now.duration_since(*at).abs() > IN_USE || self.entries_since > Self::ENTRIES_BETWEEN)
        });
        if due {
            let store = Store::open(&self.folders);
            let sweep = move || {
                if let Err(error) = store.sweep(&Limits::default(), now) {
                    tracing::warn!("old data was not cleared: {error}");
                }
            };
            self.last = thread::Builder::new().name("retention".into()).spawn(sweep).ok().map(|thread| (now, thread));
            self.entries_since = 0;
        }
    }
}

struct StoredPlan {
    session: String,
    used: Timestamp,
    bytes: u64,
    folders: Vec<String>,
}

/// A time far ahead of `now` comes from a clock that was wrong, and must not put anything beyond the limits.
fn is_in_use(used: Timestamp, now: Timestamp) -> bool {
    now.duration_since(used).abs() <= IN_USE
}

/// In milliseconds; `None` while the ledger has fewer days than that.
fn first_day_kept(ledger: &Connection, days: u32) -> rusqlite::Result<Option<i64>> {
    let slots_a_day = DAY.as_secs() / SLOT_SECONDS;
    let mut day_before = ledger.prepare("SELECT max(slot) / ?1 * ?1 FROM totals WHERE slot < ?2")?;
    let mut slot = i64::MAX;
    for _ in 0..days {
        match day_before.query_row([slots_a_day, slot], |row| row.get(0))? {
            Some(earlier) => slot = earlier,
            None => return Ok(None),
        }
    }
    Ok(Some(slot.saturating_mul(SLOT_SECONDS * 1000)))
}

/// Returns the number of its requests.
fn drop_session(ledger: &Connection, session: &str) -> rusqlite::Result<usize> {
    let requests =
        ledger.execute("DELETE FROM requests WHERE session = (SELECT id FROM sessions WHERE name = ?)", [session])?;
    ledger.execute("DELETE FROM states WHERE session = ?", [session])?;
    ledger.execute("DELETE FROM sessions WHERE name = ?", [session])?;
    Ok(requests)
}
