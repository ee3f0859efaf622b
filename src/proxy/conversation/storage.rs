//! Keeps the store in step with a session: its plan, and the archive files that its notices point at.

use std::time::SystemTime;

use foldhash::HashMap;

use super::Edited;
use crate::session::{Context, Flight, Proposal, Session, Writes};
use crate::store::{self, Error, Store, warn_seldom};
use crate::wire::request::Request;

#[derive(Default)]
pub struct Storage {
    /// Until the stored plan has been read, no cut may be stored: it would take that plan's place.
    is_restored: bool,
    has_failed: bool,
    /// When each of the plan's folders had last changed, at a moment when it lacked no file.
    stocked: Vec<Option<SystemTime>>,
}

impl Storage {
    /// Reads the session where the store may know more than we do, and tells it whether cuts are worth working out.
    pub fn catch_up(&mut self, store: &Store, id: &str, session: &mut Session, request: &Request<'_>) {
        if !self.is_restored || session.has_missed_steps(request) {
            self.is_restored = restore(store, id, session).inspect_err(warn).is_ok();
        }
        self.has_failed = self.has_failed && !store.takes_cuts();
        session.suspend_cuts(self.has_failed || !self.is_restored);
    }

    /// Stores what the proposal needs, and sends it with its new cuts only if that worked.
    pub fn commit(
        &mut self,
        store: &Store,
        session: &mut Session,
        request: &Request<'_>,
        cx: &Context<'_>,
        mut proposal: Proposal,
    ) -> (Edited, Flight) {
        let stamps = |proposal: &Proposal| {
            Vec::from_iter(session.folders(proposal).into_iter().map(|folder| store.archive().changed_at(folder)))
        };
        let mut stocked = stamps(&proposal);
        if stocked != self.stocked {
            let listed = |folder: &str| (folder.to_owned(), store.archive().files_in(folder));
            let files: HashMap<_, _> = session.folders(&proposal).into_iter().map(listed).collect();
            let is_lost = |folder: &str, name: &str| files.get(folder).is_none_or(|files| !files.contains(name));
            session.restock(&mut proposal, request, cx, is_lost);
        }
        let mut is_stored = true;
        if let Some(writes) = session.writes(&proposal) {
            let is_allowed = self.is_restored || writes.keep.is_none();
            is_stored = is_allowed && past_damage(|| write(store, &writes, cx)).inspect_err(warn).is_ok();
            stocked = if is_stored { stamps(&proposal) } else { Vec::new() };
        }
        (self.stocked, self.has_failed) = (stocked, self.has_failed || !is_stored);
        session.send(request, cx, proposal, is_stored)
    }
}

/// What the store has lost stays as it is in memory. The next cut stores the whole plan again.
fn restore(store: &Store, id: &str, session: &mut Session) -> store::Result<()> {
    if !past_damage(|| store.has_plan(id, session.plan().cuts()))? {
        let cuts = past_damage(|| store.load_plan(id))?;
        if !cuts.is_empty() {
            session.restore_plan(cuts);
        }
    }
    if let Ok(Some(state)) = store.load_state(id) {
        session.restore_state(state);
    }
    Ok(())
}

fn write(store: &Store, writes: &Writes<'_>, cx: &Context<'_>) -> store::Result<()> {
    let id = &cx.origin.session;
    let claimed = store.claim_folders(id, writes.files, cx.now);
    // A compaction request that must fit, or a lost file, cannot wait for the database.
    let Some(keep) = writes.keep else { return store.archive().write(writes.files) };
    claimed.and_then(|()| store.archive().write(writes.files))?;
    let save = |keep| store.save_cuts(id, writes.root, keep, &writes.cuts_from(keep));
    match save(keep) {
        Err(Error::PlanChanged { .. }) => save(0),
        saved => saved,
    }
}

/// A damaged database is set aside by the attempt that meets it, so a second one finds a new database.
fn past_damage<T>(attempt: impl Fn() -> store::Result<T>) -> store::Result<T> {
    match attempt() {
        Err(damage @ Error::Damaged { .. }) => {
            warn_seldom(damage.to_string());
            attempt()
        }
        outcome => outcome,
    }
}

fn warn(error: &Error) {
    warn_seldom(format!("making no new cut: {error}"));
}
