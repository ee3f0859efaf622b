//! `spanknsave patch`

use std::collections::BTreeSet;
use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use jiff::Timestamp;
use serde_json::Value;

use super::view::{RECENT, Viewer, parse_since};
use crate::adopt::configs::Configs;
use crate::config::Target;
use crate::detect::{self, Merged, count};
use crate::model::{Code, SettingChange};
use crate::opencode::config::Scope;
use crate::opencode::launch::Line;
use crate::report::patch::{self, Proposal, Situation};
use crate::report::{Bill, Report, Review, printable};
use crate::store::SessionEntry;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A session's id, or its start or end [default: the recent sessions of the current or latest project]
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
    let project = session.project.as_deref().and_then(|project| project.canonicalize().ok());
    let disables = |it: &Merged| matches!(it.worst.proposed_patch.setting, Some(SettingChange::DisableTools(_)));
    let (called_here, called_elsewhere) =
        if findings.iter().any(disables) { called_tools(&viewer, &session, args.since)? } else { Default::default() };
    let situation = Situation {
        project: project.as_deref(),
        opencode_configs: opencode_configs(&viewer, project.as_deref()),
        settings: &viewer.source(&session).resolved(project.as_deref(), viewer.now.timestamp()),
        own_file: session.config.clone().filter(|file| file.exists()).unwrap_or(Target::global(&viewer.folders).file),
        called_here,
        called_elsewhere,
        would_save: bill.would_save,
    };
    // `patch` and `git apply` refuse to follow a link.
    let proposals =
        patch::proposals(&findings, &situation).into_iter().map(|it| Proposal { file: real_path(&it.file), ..it });
    let (local, global): (Vec<_>, Vec<_>) =
        proposals.partition(|proposal| project.as_ref().is_some_and(|project| proposal.file.starts_with(project)));

    // One run of `patch` works below one folder.
    let text = match project.filter(|_| !args.global && !local.is_empty()) {
        Some(project) => diff(&local, &project, global.len()),
        None if global.is_empty() => {
            eprintln!("spanknsave: no finding is fixed by a setting; `spanknsave report` has the other advice");
            return Ok(ExitCode::SUCCESS);
        }
        None => {
            let home = real_path(&viewer.folders.home);
            let base = home.ancestors().find(|base| global.iter().all(|proposal| proposal.file.starts_with(base)));
            diff(&global, base.unwrap_or(&home), 0)
        }
    };
    io::stdout().write_all(text.as_bytes())?;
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

/// In this session's project, and in the others.
fn called_tools(
    viewer: &Viewer,
    session: &SessionEntry,
    since: Timestamp,
) -> anyhow::Result<(BTreeSet<String>, BTreeSet<String>)> {
    let recent = viewer.store.sessions()?.into_iter().filter(|other| other.last_at >= since);
    let (here, elsewhere) = recent.partition(|other| other.repository == session.repository);
    let called = |sessions: Vec<SessionEntry>| {
        let reviews = Review::of_each(&viewer.store, &sessions, |session| viewer.settings(session))?;
        anyhow::Ok(reviews.into_iter().flat_map(|review| review.called).collect())
    };
    Ok((called(here)?, called(elsewhere)?))
}

/// The first line reads every file that the second does.
fn opencode_configs(viewer: &Viewer, project: Option<&Path>) -> Vec<(PathBuf, Value)> {
    let files = Configs::read(&viewer.folders, Line::One, project).files.into_iter();
    files.filter(|file| matches!(file.scope, Scope::User | Scope::Project)).map(|file| (file.path, file.json)).collect()
}

fn diff(proposals: &[Proposal], base: &Path, outside: usize) -> String {
    let mut text = String::new();
    let folder = printable(&base.to_string_lossy()).replace('\'', r"'\''");
    patch::comment(&mut text, &format!("Nothing has been changed. To apply, pipe this to: patch -p1 -d '{folder}'"));
    if outside > 0 {
        let more = count(outside, "more change");
        patch::comment(&mut text, &format!("`spanknsave patch --global` has {more}, for files outside the project."));
    }
    patch::comment(&mut text, "");
    text + &patch::render(proposals, base)
}

/// With every link resolved, for a file that may not exist yet.
fn real_path(path: &Path) -> PathBuf {
    let resolved = |above: &Path| {
        Some(above.canonicalize().ok()?.components().chain(path.strip_prefix(above).ok()?.components()).collect())
    };
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.to_owned())
}
