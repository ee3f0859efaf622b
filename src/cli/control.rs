//! `spanknsave now`, `off` and `on`. They reach a running proxy through the store.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use crate::control::{Control, Place};
use crate::model::{Mode, Settings};
use crate::report::{Viewer, printable};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A session's id, or its first or last characters [default: the latest session]
    session: Option<String>,
}

pub fn run(args: Args, act: impl FnOnce(&Control<'_>) -> anyhow::Result<String>) -> anyhow::Result<ExitCode> {
    let viewer = Viewer::open()?;
    let session = viewer.session(args.session.as_deref())?;
    let mut settings = viewer.settings(&session);
    // Its proxy may have been started with `--mode`, which only the ledger shows. Switched off, it records observe.
    let modes = viewer.store.records(&session.id)?.into_iter().map(|record| record.mode);
    if modes.rev().find(|mode| *mode != Mode::Observe) == Some(Mode::Enforce) {
        settings = Arc::new(Settings { mode: Mode::Enforce, ..Settings::clone(&settings) });
    }
    let done = act(&Control { store: &viewer.store, session: &session.id, settings, place: Place::Terminal })?;
    writeln!(io::stdout(), "Session {}\n{done}", printable(&session.id))?;
    Ok(ExitCode::SUCCESS)
}
