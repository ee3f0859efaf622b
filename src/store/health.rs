//! Says whether the store works.

use std::fs;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use super::database::DAMAGED;
use super::writer::Writer;
use super::{Error, Result, Store, files};

/// A request this far ahead of the clock is no matter of rounding.
const AHEAD: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Debug, Default)]
pub struct Health {
    /// Each names its cause and remedy. Empty when all is well.
    pub problems: Vec<String>,
    /// What is amiss, but asks nothing of the user.
    pub notes: Vec<String>,
}

impl Store {
    /// Looks at the files, so it answers for other processes too. Creates nothing that lasts.
    pub fn health(&self) -> Health {
        let checks = [self.0.ledger_lookups.check(), self.0.plans.check(), self.probe_folders()];
        // Damage is told by the file that it leaves, whoever found it.
        let failures = checks.into_iter().filter_map(Result::err).filter(|e| !matches!(e, Error::Damaged { .. }));
        let problems = failures.map(|error| error.to_string()).chain(set_aside(&self.0.folders.state));
        Health {
            problems: problems.chain(self.writing_trouble()).collect(),
            notes: [self.lost_folders(), self.clock_behind()].into_iter().flatten().collect(),
        }
    }

    /// Why this process's requests are not reaching the ledger.
    pub fn writing_trouble(&self) -> Option<String> {
        self.0.writer.get().and_then(Writer::trouble)
    }

    /// Whether a cut would now be stored, as far as a cheap trial can tell.
    pub fn takes_cuts(&self) -> bool {
        self.probe_folders().and_then(|()| self.0.plans.write(|_| Ok(()))).is_ok()
    }

    fn probe_folders(&self) -> Result<()> {
        let (state, archive) = (&self.0.folders.state, self.archive().root());
        files::probe(state).map_err(Error::at(state))?;
        if archive.is_symlink() { Err(files::not_followed()) } else { files::probe(archive) }
            .map_err(Error::at(archive))
    }

    fn lost_folders(&self) -> Option<String> {
        let used = self.0.plans.read(|plans| {
            let sql = "SELECT DISTINCT folder FROM folders WHERE session IN (SELECT session FROM cuts)";
            plans.prepare(sql)?.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<Vec<String>>>()
        });
        used.ok()?.iter().any(|folder| !self.archive().has_folder(folder)).then(|| {
            let root = self.archive().root().display();
            format!("Removed text in {root} has been deleted. A session that goes on writes its share again.")
        })
    }

    fn clock_behind(&self) -> Option<String> {
        let newest = self.sessions().ok()?.first()?.last_at;
        (newest.duration_since(Timestamp::now()) > AHEAD).then(|| {
            format!("The ledger has a request of {newest:.0}, so the clock is or was wrong, and so are totals by day.")
        })
    }
}

fn set_aside(state: &Path) -> impl Iterator<Item = String> {
    let paths = fs::read_dir(state).into_iter().flatten().flatten().filter(|entry| {
        let name = entry.file_name();
        name.to_string_lossy().split_once(DAMAGED).is_some_and(|(_, number)| number.parse::<u32>().is_ok())
    });
    paths.map(|entry| {
        format!("a damaged database was set aside as {}; delete it if you do not need it", entry.path().display())
    })
}
