//! What the user has asked of one session. Each switch is an empty file, so whichever proxy serves the session sees
//! it at its next request, for the price of one system call.

use std::path::PathBuf;
use std::{fs, io};

use super::{Error, Result, Store, files};
use crate::model::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    /// Run it in observe mode.
    Off,
    /// Prune at its next step.
    Cut,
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

    fn switches_folder(&self) -> PathBuf {
        self.0.folders.state.join("switches")
    }
}

/// A session's id is the client's text, and no part of a path.
fn name(session: &str, switch: Switch) -> String {
    format!("{}.{}", Digest::of([session]), if switch == Switch::Off { "off" } else { "cut" })
}
