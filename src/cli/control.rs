//! `spanknsave now`, `off` and `on`. They reach a running proxy through the store.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use crate::control::{Control, Place};
use crate::model::{Settings, printable};
use crate::report::Viewer;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A session's id, or its first or last characters [default: the latest session]
    session: Option<String>,
}

pub fn run(args: Args, act: impl FnOnce(&Control<'_>) -> anyhow::Result<String>) -> anyhow::Result<ExitCode> {
    let viewer = Viewer::open()?;
    let session = viewer.session(args.session.as_deref())?;
    let mut settings = viewer.settings(&session);
    if let Some(mode) =
        viewer.store.records(&session.id)?.iter().rfind(|it| it.session == session.id).and_then(|it| it.mode_flag)
    {
        settings = Arc::new(Settings { mode, ..Settings::clone(&settings) });
    }
    let done = act(&Control { store: &viewer.store, session: &session.id, settings, place: Place::Terminal })?;
    writeln!(io::stdout(), "Session {}\n{done}", printable(&session.id))?;
    Ok(ExitCode::SUCCESS)
}
