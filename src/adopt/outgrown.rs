//! Sessions that fit their model's window only because we prune them.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use crate::model::{Ending, NanoUsd, RequestKind, RequestRecord, Saving, Tokens, Totals};
use crate::store::{self, Store};

#[derive(Debug)]
pub struct Outgrown {
    session: String,
    project: Option<PathBuf>,
    /// Estimated.
    whole: Tokens,
    window: Tokens,
}

/// Among all the sessions in the ledger.
pub fn anywhere(store: &Store) -> store::Result<Vec<Outgrown>> {
    let table = store.totals(None)?;
    // Reading records is the slow part, and requests that cost something and saved nothing were not pruned.
    let maybe_pruned = |totals: &Totals| totals.cost == NanoUsd::ZERO || totals.saved != Saving::default();
    let pruned = table.slices.iter().filter(|slice| maybe_pruned(&slice.totals));
    let sessions: BTreeSet<_> =
        pruned.filter_map(|slice| table.sessions.get(slice.session)).map(|session| session.id.as_str()).collect();
    among(store, sessions)
}

pub fn among<'a>(store: &Store, sessions: impl IntoIterator<Item = &'a str>) -> store::Result<Vec<Outgrown>> {
    let mut outgrown = Vec::new();
    for session in sessions {
        outgrown.extend(Outgrown::of(session, &store.records(session)?));
    }
    Ok(outgrown)
}

impl Outgrown {
    fn of(session: &str, records: &[RequestRecord]) -> Option<Self> {
        // Nobody can compact a sub-agent, and a compaction leaves a short history.
        let own = |record: &&RequestRecord| record.session == session && record.parent.is_none();
        let last = records.iter().filter(own).rfind(|record| match record.kind {
            RequestKind::Step => record.usage.is_some(),
            RequestKind::Compaction => record.ending == Ending::Complete,
            _ => false,
        })?;
        let left_out = last.prompt.as_ref().filter(|_| last.kind == RequestKind::Step)?.left_out.assumed();
        let (whole, window) = (last.usage?.prompt() + left_out, last.context_limit?);
        let outgrown = Self { session: session.to_owned(), project: last.project.clone(), whole, window };
        (left_out > Tokens::ZERO && whole > window).then_some(outgrown)
    }
}

impl fmt::Display for Outgrown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { session, whole, window, .. } = self;
        let place = self.project.as_ref().map(|project| format!(" in {}", project.display())).unwrap_or_default();
        write!(f, "{session}{place} would be ~{whole} tokens without spanknsave, in a window of {window}. ")?;
        write!(f, "To go on without it, first type /compact in `spanknsave run -- opencode --session {session}`.")
    }
}
