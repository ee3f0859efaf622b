//! Reads the files that a session's fixes would change, and gives their diffs.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::{Proposal, Situation, comment, proposals, render};
use crate::config::{Configs, Target};
use crate::detect::{Merged, count};
use crate::model::{Dollars, SettingChange, printable};
use crate::opencode::config::Scope;
use crate::opencode::launch::Line;
use crate::report::{Review, Viewer};
use crate::store::{self, SessionEntry};

pub struct Patcher<'a> {
    viewer: &'a Viewer,
    since: Timestamp,
    /// Read when a fix first asks which tools are in use.
    recent: OnceCell<Vec<(SessionEntry, Review)>>,
}

/// There are two, because one run of `patch` works below one folder.
pub struct Diffs {
    pub in_project: Option<String>,
    pub elsewhere: Option<String>,
}

impl<'a> Patcher<'a> {
    /// A tool that a session has called `since` then is not switched off for its project.
    pub fn new(viewer: &'a Viewer, since: Timestamp) -> Self {
        Self { viewer, since, recent: OnceCell::new() }
    }

    /// Against the project and the settings of `session`. `would_save` is the estimate that suggest mode made.
    pub fn diffs(
        &self,
        session: &SessionEntry,
        findings: &[Merged],
        would_save: Option<Dollars>,
    ) -> store::Result<Diffs> {
        let viewer = self.viewer;
        let project = session.project.as_deref().and_then(|project| project.canonicalize().ok());
        let disables = |it: &Merged| matches!(it.worst.proposed_patch.setting, Some(SettingChange::DisableTools(_)));
        let recent = if findings.iter().any(disables) { self.recent()? } else { &[] };
        let called = |here: bool| -> BTreeSet<_> {
            let sessions = recent.iter().filter(|(other, _)| (other.repository == session.repository) == here);
            sessions.flat_map(|(_, review)| review.called.iter().cloned()).collect()
        };
        let situation = Situation {
            project: project.as_deref(),
            opencode_configs: opencode_configs(viewer, project.as_deref()),
            settings: &viewer.source(session).resolved(project.as_deref(), viewer.now.timestamp()),
            own_file: session
                .config
                .clone()
                .filter(|file| file.exists())
                .unwrap_or(Target::global(&viewer.folders).file),
            called_here: called(true),
            called_elsewhere: called(false),
            would_save,
        };
        // `patch` and `git apply` refuse to follow a link.
        let proposals =
            proposals(findings, &situation).into_iter().map(|it| Proposal { file: real_path(&it.file), ..it });
        let (local, global): (Vec<_>, Vec<_>) =
            proposals.partition(|proposal| project.as_ref().is_some_and(|project| proposal.file.starts_with(project)));
        let home = real_path(&viewer.folders.home);
        let base = home.ancestors().find(|base| global.iter().all(|proposal| proposal.file.starts_with(base)));
        Ok(Diffs {
            in_project: project.filter(|_| !local.is_empty()).map(|project| diff(&local, &project, global.len())),
            elsewhere: (!global.is_empty()).then(|| diff(&global, base.unwrap_or(&home), 0)),
        })
    }

    fn recent(&self) -> store::Result<&[(SessionEntry, Review)]> {
        if let Some(recent) = self.recent.get() {
            return Ok(recent);
        }
        let mut sessions = self.viewer.store.sessions()?;
        sessions.retain(|session| session.last_at >= self.since);
        let reviews = Review::of_each(self.viewer, &sessions)?;
        Ok(self.recent.get_or_init(|| sessions.into_iter().zip(reviews).collect()))
    }
}

/// The first line reads every file that the second does.
fn opencode_configs(viewer: &Viewer, project: Option<&Path>) -> Vec<(PathBuf, Value)> {
    let files = Configs::read(&viewer.folders, Line::One, project).files.into_iter();
    files.filter(|file| matches!(file.scope, Scope::User | Scope::Project)).map(|file| (file.path, file.json)).collect()
}

fn diff(proposals: &[Proposal], base: &Path, outside: usize) -> String {
    let mut text = String::new();
    let folder = printable(&base.to_string_lossy()).replace('\'', r"'\''");
    comment(&mut text, &format!("Nothing has been changed. To apply, pipe this to: patch -p1 -d '{folder}'"));
    if outside > 0 {
        let more = count(outside, "more change");
        comment(&mut text, &format!("`spanknsave patch --global` has {more}, for files outside the project."));
    }
    comment(&mut text, "");
    text + &render(proposals, base)
}

/// With every link resolved, for a file that may not exist yet.
fn real_path(path: &Path) -> PathBuf {
    let resolved = |above: &Path| {
        Some(above.canonicalize().ok()?.components().chain(path.strip_prefix(above).ok()?.components()).collect())
    };
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.to_owned())
}
