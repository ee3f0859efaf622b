//! Says whether the store works, and how large it is.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use super::database::{DAMAGED, Database};
use super::writer::Writer;
use super::{Error, Store, files};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// The ledger and the plans.
    pub state_bytes: u64,
    pub archive_bytes: u64,
    /// Each names its cause and remedy. Empty when all is well.
    pub problems: Vec<String>,
}

impl Store {
    /// Looks at the files, so it answers for other processes too. Creates nothing that lasts.
    pub fn health(&self) -> Health {
        let (state, archive) = (&self.0.folders.state, self.archive());
        let opens = |database: &Database, table: &str| {
            let sql = format!("SELECT max(rowid) FROM {table}");
            database.read(|database| database.query_row(&sql, [], |_| Ok(())))
        };
        let checks = [
            opens(&self.0.ledger, "requests"),
            opens(&self.0.plans, "cuts"),
            probe(state).map_err(Error::at(state)),
            probe(archive.root()).map_err(Error::at(archive.root())),
        ];
        // Damage is told by the file that it leaves, whoever found it.
        let failures = checks.into_iter().filter_map(Result::err).filter(|e| !matches!(e, Error::Damaged { .. }));
        let mut problems: Vec<_> = failures.map(|error| error.to_string()).chain(set_aside(state)).collect();
        problems.extend(self.0.writer.get().and_then(Writer::trouble));
        Health {
            state_bytes: files::size_of_files(state),
            archive_bytes: archive.folders().iter().map(|folder| folder.bytes).sum(),
            problems,
        }
    }
}

/// Tries a write in the folder, or where it would be created.
fn probe(folder: &Path) -> io::Result<()> {
    let existing = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(folder);
    tempfile::tempfile_in(existing)?.write_all(&[0; 4096])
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
