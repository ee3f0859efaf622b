//! A secret by which the proxy knows its user. The one for commands is stored, and is one for each installation.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::{Error, Result, files};

const FILE: &str = "command-key";
const BYTES: usize = 12;

/// In hex digits, which JSON never escapes. It has no `Debug`, so that it is not logged.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// `None` until commands have been installed. `state` is our state folder.
    pub fn read(state: &Path) -> Option<Self> {
        let text = fs::read_to_string(state.join(FILE)).ok()?;
        let digits = text.trim();
        (digits.len() == 2 * BYTES && digits.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| Self(digits.into()))
    }

    /// The stored one, or else a new one that is not yet stored.
    pub fn read_or_draw(state: &Path) -> Result<Self> {
        Self::read(state).map_or_else(|| Self::draw().map_err(Error::at(state)), Ok)
    }

    pub fn draw() -> io::Result<Self> {
        let mut bytes = [0; BYTES];
        getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self(hex::encode(bytes)))
    }

    /// Gives the one that is stored afterwards, which is another if a second process was first.
    pub fn keep(self, state: &Path) -> Result<Self> {
        if let Some(stored) = Self::read(state) {
            return Ok(stored);
        }
        let write = || {
            files::create_folder(state)?;
            let mut file = NamedTempFile::new_in(state)?;
            file.write_all(self.0.as_bytes())?;
            file.as_file().sync_all()?;
            match file.persist_noclobber(state.join(FILE)) {
                Err(taken) if Self::read(state).is_none() => taken.file.persist(state.join(FILE)).map(drop)?,
                _ => {}
            }
            io::Result::Ok(())
        };
        write().map_err(Error::at(&state.join(FILE)))?;
        Ok(Self::read(state).unwrap_or(self))
    }

    /// Compares digests, so that the time taken says nothing of the secret.
    pub fn is(&self, guess: &str) -> bool {
        Sha256::digest(&self.0) == Sha256::digest(guess)
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}
