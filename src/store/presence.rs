//! How a command finds a running dashboard: each server keeps its URL in a private file, which it holds locked.
//!
//! The lock ends with the process, so a URL is never handed to a stranger who has since taken its port.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::NamedTempFile;

use super::{Error, Result, files};

const FOLDER: &str = "dashboards";
const EXTENSION: &str = "url";

/// Dropping it removes the file.
#[derive(Debug)]
pub struct Presence {
    path: PathBuf,
    _lock: File,
}

impl Presence {
    /// `state` is our state folder.
    pub fn publish(state: &Path, url: &str) -> Result<Self> {
        // Looking clears away what killed servers left.
        Self::find(state);
        let folder = state.join(FOLDER);
        let create = || {
            files::create_folder(&folder)?;
            let mut file = NamedTempFile::new_in(&folder)?;
            file.write_all(url.as_bytes())?;
            file.as_file().lock_shared()?;
            // Readers know it by this name, which it gets only once it is whole and locked.
            let path = file.path().with_extension(EXTENSION);
            Ok(Self { _lock: file.persist(&path)?, path })
        };
        create().map_err(Error::at(&folder))
    }

    /// The URL of the server that has run longest, which is the likeliest to stay.
    pub fn find(state: &Path) -> Option<String> {
        let files = fs::read_dir(state.join(FOLDER)).ok()?.flatten().map(|entry| entry.path());
        let files = files.filter(|file| file.extension().is_some_and(|extension| extension == EXTENSION));
        files.filter_map(|file| read_if_held(&file).ok()?).min().map(|(_, url)| url)
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        // One that stays is cleared away by the next to look.
        let _ = fs::remove_file(&self.path);
    }
}

fn read_if_held(path: &Path) -> io::Result<Option<(SystemTime, String)>> {
    let file = File::open(path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(Some((file.metadata()?.modified()?, io::read_to_string(&file)?))),
        Err(TryLockError::Error(error)) => Err(error),
        Ok(()) => fs::remove_file(path).map(|()| None),
    }
}
