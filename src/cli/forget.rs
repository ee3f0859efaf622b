//! `spanknsave forget`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;

use super::view::print_page;
use crate::detect::count;
use crate::report::file::Places;
use crate::report::{Page, Viewer};
use crate::store::SessionEntry;

#[derive(Debug, clap::Args)]
#[group(required = true, multiple = false)]
pub struct Args {
    /// The whole id of a session. Its sub-agents go with it
    session: Option<String>,
    /// Every session of the project in this folder, and of its worktrees
    #[arg(long, value_name = "FOLDER")]
    project: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let viewer = Viewer::open()?;
    let (ids, sessions) = match args.project {
        Some(folder) => {
            let sessions = project_sessions(&viewer, &folder)?;
            (sessions.iter().map(|session| session.id.clone()).collect(), sessions)
        }
        None => family(&viewer, &args.session.unwrap_or_default())?,
    };
    let mut reports = 0;
    for session in &sessions {
        let (settings, fallback) = (&viewer.settings(session), &viewer.store.reports_folder());
        reports += Places { project: session.project.as_deref(), settings, fallback }.remove(&session.id)?;
    }
    let erased = viewer.store.forget(&ids)?;

    let mut page = Page::default();
    let [sessions, requests, reports, folders] = [
        (ids.len(), "session"),
        (erased.requests, "request"),
        (reports, "report"),
        (erased.archive_folders, "archive folder"),
    ]
    .map(|(number, noun)| count(number, noun));
    page.text(0, format!("Erased {sessions}: {requests}, {reports} and {folders}."));
    if erased.shared_folders > 0 {
        page.text(0, format!("Kept {} that a fork still uses.", count(erased.shared_folders, "archive folder")));
    }
    if erased.ownerless_folders > 0 {
        page.text(0, format!("Also erased {} of no known session.", count(erased.ownerless_folders, "archive folder")));
    }
    page.aside(0, "OpenCode's own history is untouched.");
    print_page(&page)?;
    Ok(ExitCode::SUCCESS)
}

/// Erasing is final, so nothing is guessed: the folder must be the project itself, not one inside it.
fn project_sessions(viewer: &Viewer, folder: &Path) -> anyhow::Result<Vec<SessionEntry>> {
    let project = viewer.project(folder)?;
    ensure!(
        project.is_named_exactly,
        "{} is not a project, but lies in {}; name that folder to erase all its sessions",
        folder.display(),
        project.repository.display()
    );
    Ok(project.sessions)
}

/// A session that was killed early may have a plan and no request.
fn family(viewer: &Viewer, id: &str) -> anyhow::Result<(Vec<String>, Vec<SessionEntry>)> {
    let mut sessions = Vec::new();
    for member in viewer.store.family(id)? {
        sessions.extend(viewer.store.session(&member)?);
    }
    ensure!(
        !sessions.is_empty() || !viewer.store.load_plan(id)?.is_empty(),
        "no session has the id {id:?}; `spanknsave usage --by session` lists them"
    );
    let others = sessions.iter().map(|session| session.id.clone()).filter(|other| other != id);
    Ok((others.chain([id.to_owned()]).collect(), sessions))
}
