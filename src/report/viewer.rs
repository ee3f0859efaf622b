//! What the views of the ledger have in common: finding a session or a project, and the settings that it ran under.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use jiff::{Timestamp, ZonedDateTime};

use super::{ProjectFindings, Review};
use crate::config::{Folders, Overrides, Source};
use crate::model::{Settings, printable};
use crate::opencode::history::History;
use crate::store::{SessionEntry, Store, repository_of, top_sessions};

pub const NOTHING_RECORDED: &str = "no requests are recorded yet; start OpenCode with `spanknsave run`";

pub struct Viewer {
    pub folders: Folders,
    pub store: Store,
    pub now: ZonedDateTime,
}

/// The sessions of one repository and its worktrees, sub-agents included, most recently active first.
pub struct Project {
    pub repository: PathBuf,
    pub sessions: Vec<SessionEntry>,
    /// The folder that it was found by is its root or a worktree's, not one inside.
    pub is_named_exactly: bool,
}

impl Viewer {
    pub fn open() -> anyhow::Result<Self> {
        Ok(Self::of(Folders::from_env()?))
    }

    pub fn of(folders: Folders) -> Self {
        Self { store: Store::open(&folders), folders, now: ZonedDateTime::now() }
    }

    /// The session with this id, or the only one whose id starts or ends so. Without one, the last that the user ran.
    pub fn session(&self, wanted: Option<&str>) -> anyhow::Result<SessionEntry> {
        let mut sessions = self.store.sessions()?;
        let Some(wanted) = wanted else {
            let newest = top_sessions(&sessions).first().copied().context(NOTHING_RECORDED)?;
            return Ok(sessions.swap_remove(newest));
        };
        let exact = sessions.iter().any(|session| session.id == wanted);
        sessions.retain(
            |SessionEntry { id, .. }| if exact { id == wanted } else { id.starts_with(wanted) || id.ends_with(wanted) },
        );
        let (wanted, hint) = (printable(wanted), "`spanknsave usage --by session` lists them");
        match <[_; 1]>::try_from(sessions) {
            Ok([session]) => Ok(session),
            Err(none) if none.is_empty() => bail!("no session matches \"{wanted}\"; {hint}"),
            Err(several) => bail!("{} sessions match \"{wanted}\"; {hint}", several.len()),
        }
    }

    /// The nearest project at or above `folder` that has sessions.
    pub fn project(&self, folder: &Path) -> anyhow::Result<Project> {
        let sessions = self.store.sessions()?;
        let folder = folder.canonicalize().or_else(|_| std::path::absolute(folder))?;
        let repository_at = |above: &Path| {
            let repository = repository_of(above);
            let is_here = |it: &&SessionEntry| {
                it.project.as_deref() == Some(above) || it.repository.as_ref() == Some(&repository)
            };
            sessions.iter().find(is_here)?.repository.clone()
        };
        let repository = folder.ancestors().find_map(repository_at).with_context(|| {
            format!(
                "no session is recorded for {}; `spanknsave usage --by project` lists the projects",
                folder.display()
            )
        })?;
        let is_named_exactly = repository_at(&folder).is_some();
        let belongs = |top: usize| sessions[top].repository.as_ref() == Some(&repository);
        let members = sessions.iter().zip(top_sessions(&sessions)).filter(|(_, top)| belongs(*top));
        let sessions = members.map(|(session, _)| session.clone()).collect();
        Ok(Project { repository, sessions, is_named_exactly })
    }

    /// Of the sessions that were active since then, each taken whole.
    pub fn project_findings(&self, project: &Project, since: Timestamp) -> anyhow::Result<ProjectFindings> {
        let recent: Vec<_> = project.sessions.iter().filter(|session| session.last_at >= since).cloned().collect();
        let reviews = Review::of_each(self, &recent)?;
        let table = self.store.totals(recent.iter().map(|session| session.first_at).min().or(Some(since)))?;
        let ids: HashSet<_> = recent.iter().map(|session| &session.id).collect();
        let slices = table.slices.iter().filter(|slice| ids.contains(&table.sessions[slice.session].id));
        let started = recent.iter().filter(|session| session.parent.is_none()).count();
        let name = project.repository.display().to_string();
        Ok(ProjectFindings::of(name, started, &slices.map(|slice| slice.totals).sum(), &reviews))
    }

    /// The layers that the session's proxy read, as they are now.
    pub fn source(&self, session: &SessionEntry) -> Source {
        let file = session.config.clone().filter(|file| file.exists());
        Source::new(self.folders.clone(), Overrides { file, mode: None })
    }

    pub fn settings(&self, session: &SessionEntry) -> Arc<Settings> {
        self.source(session).settings(session.project.as_deref(), self.now.timestamp())
    }

    /// `None` where OpenCode has no history that we can read. Views then show ids.
    pub fn history(&self) -> Option<History> {
        History::open(&self.folders.opencode_data).ok()
    }
}
