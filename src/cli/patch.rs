//! `spanknsave patch`

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;

use jiff::Timestamp;

use super::view::{RECENT, parse_since};
use crate::detect::{self, Merged};
use crate::model::Code;
use crate::report::patch::Patcher;
use crate::report::{Bill, Report, Viewer};
use crate::store::SessionEntry;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A session's id, or its first or last characters [default: the recent sessions of the current or latest project]
    session: Option<String>,
    /// Leave out sessions that ended before: today, a date, or a span such as 7d
    #[arg(long, value_name = "WHEN", value_parser = parse_since, default_value = RECENT, conflicts_with = "session")]
    since: Timestamp,
    /// Only the fixes for findings with this code
    #[arg(long, value_name = "CODE", ignore_case = true, hide_possible_values = true)]
    only: Vec<Code>,
    /// The fixes for files outside the project, which are printed anyway when the project has none
    #[arg(long)]
    global: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let viewer = Viewer::open()?;
    let (session, mut findings, bill) = findings(&viewer, &args)?;
    findings.retain(|finding| args.only.is_empty() || args.only.contains(&finding.worst.code));
    let diffs = Patcher::new(&viewer, args.since).diffs(&session, &findings, bill.would_save)?;
    match diffs.in_project.filter(|_| !args.global).or(diffs.elsewhere) {
        Some(text) => io::stdout().write_all(text.as_bytes())?,
        None => eprintln!("spanknsave: no finding is fixed by a setting; `spanknsave report` has the other advice"),
    }
    Ok(ExitCode::SUCCESS)
}

/// With the session whose project and settings they are to be read against.
fn findings(viewer: &Viewer, args: &Args) -> anyhow::Result<(SessionEntry, Vec<Merged>, Bill)> {
    let session = viewer.session(args.session.as_deref())?;
    let here = env::current_dir()?;
    let folders = [Some(&here), session.project.as_ref()].into_iter().flatten().filter(|_| args.session.is_none());
    let Some(project) = folders.into_iter().find_map(|folder| viewer.project(folder).ok()) else {
        let records = viewer.store.records(&session.id)?;
        let report = Report::of(&session.id, &records, &viewer.settings(&session), viewer.now.timestamp());
        return Ok((session, detect::merge(&report.findings), report.bill));
    };
    let across = viewer.project_findings(&project, args.since)?;
    let in_this_worktree =
        |session: &&SessionEntry| session.project.as_ref().is_some_and(|root| here.starts_with(root));
    let session =
        project.sessions.iter().find(in_this_worktree).or(project.sessions.first()).cloned().unwrap_or(session);
    Ok((session, across.findings, across.bill))
}
