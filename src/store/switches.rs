//! What the user has asked of one session. Each switch is an empty file, so whichever proxy serves the session sees
//! it at its next request, for the price of one system call.

use std::path::PathBuf;
use std::{fs, io};

use jiff::{SignedDuration, Timestamp};

use super::{Error, Result, Store, files};
use crate::model::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    /// Run it in observe mode.
    Off,
    /// Prune at its next step.
    Cut,
    /// It was erased, so what a proxy still holds of it in memory is void.
    Forgotten,
}

impl Switch {
    fn ending(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Cut => "cut",
            Self::Forgotten => "forgotten",
        }
    }
}

impl Store {
    pub fn is_switched(&self, session: &str, switch: Switch) -> bool {
        self.switches_folder().join(name(session, switch)).exists()
    }

    pub fn set_switch(&self, session: &str, switch: Switch) -> Result<()> {
        let folder = self.switches_folder();
        let written =
            files::create_folder(&folder).and_then(|()| files::write_atomically(&folder, &name(session, switch), b""));
        written.map_err(Error::at(&folder))
    }

    /// Says whether it was set.
    pub fn clear_switch(&self, session: &str, switch: Switch) -> Result<bool> {
        let path = self.switches_folder().join(name(session, switch));
        match fs::remove_file(&path) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(Error::at(&path)(error)),
        }
    }

    /// Those that wait for a session's next request, and so would stay for good if none came.
    pub(super) fn clear_old_switches(&self, age: SignedDuration, now: Timestamp) {
        for entry in fs::read_dir(self.switches_folder()).into_iter().flatten().flatten() {
            let set_at = entry.metadata().and_then(|it| it.modified()).ok().and_then(|at| at.try_into().ok());
            let is_old = set_at.is_some_and(|at| now.duration_since(at) > age);
            if is_old && entry.path().extension().is_none_or(|ending| ending != Switch::Off.ending()) {
                fs::remove_file(entry.path()).ok();
            }
        }
    }

    fn switches_folder(&self) -> PathBuf {
        self.0.folders.state.join("switches")
    }
}

/// A session's id is the client's text, and no part of a path.
fn name(session: &str, switch: Switch) -> String {
    format!("{}.{}", Digest::of([session]), switch.ending())
}
