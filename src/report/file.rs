//! Report files: where they go, and how many stay.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;

use super::Report;
use crate::model::Settings;
use crate::store::{files, warn_seldom};

const OPENCODE_FOLDER: &str = ".opencode";
const OUR_FOLDER: &str = ".opencode/spank-n-save";
const LONGEST_ID: usize = 180;

/// Where a session's report may be.
#[derive(Clone, Copy, Debug)]
pub struct Places<'a> {
    /// Untrusted: it comes from a prompt, and its content from whoever wrote the repository.
    pub project: Option<&'a Path>,
    pub settings: &'a Settings,
    /// Our own folder, for when the project has no place or cannot be written.
    pub fallback: &'a Path,
}

impl Places<'_> {
    /// Replaces the session's report, and gives its path.
    pub fn write(&self, report: &Report) -> anyhow::Result<PathBuf> {
        let name = file_name(&report.summary.session_id);
        let json = serde_json::to_string_pretty(report)? + "\n";
        let write_in = |folder: &Path| {
            self.create(folder)
                .and_then(|()| files::write_atomically(folder, &name, json.as_bytes()))
                .and_then(|()| trim(folder, &name, self.settings.max_reports))
                .map(|()| folder.join(&name))
                .with_context(|| format!("cannot write a report in {}", folder.display()))
        };
        match self.preferred().map(|folder| write_in(&folder)) {
            Some(Ok(path)) => {
                // A title request can end before any step has named the project, and is then reported in our folder.
                if !path.starts_with(self.fallback) {
                    fs::remove_file(self.fallback.join(&name)).ok();
                }
                return Ok(path);
            }
            Some(Err(error)) => warn_seldom(format!("{error:#}; it goes to {} instead", self.fallback.display())),
            None => {}
        }
        write_in(self.fallback)
    }

    /// Says why, if reports have a place of their own and cannot be written there. Creates nothing that lasts.
    pub fn trouble(&self) -> Option<String> {
        let folder = self.preferred()?;
        let is_linked = self.inside_project(&folder).into_iter().any(Path::is_symlink);
        let cause = if is_linked { files::not_followed() } else { files::probe(&folder).err()? };
        let (folder, fallback) = (folder.display(), self.fallback.display());
        Some(format!("Reports cannot be written in {folder}: {cause}. They go to {fallback} instead."))
    }

    /// Deletes the session's report wherever it is, and says how many files that was.
    pub fn remove(&self, session: &str) -> anyhow::Result<usize> {
        let folders = [self.preferred(), self.usual(), Some(self.fallback.to_owned())].into_iter().flatten();
        let mut removed = 0;
        for folder in folders.filter(|folder| self.inside_project(folder).into_iter().all(files::is_real_folder)) {
            let path = folder.join(file_name(session));
            if files::is_real_file(&path) {
                fs::remove_file(&path).with_context(|| format!("cannot delete {}", path.display()))?;
                removed += 1;
            }
        }
        Ok(removed)
    }

    fn project(&self) -> Option<&Path> {
        self.project.filter(|project| project.is_absolute() && project.is_dir())
    }

    fn usual(&self) -> Option<PathBuf> {
        Some(self.project()?.join(OUR_FOLDER).join("reports"))
    }

    /// Never one that needs `.opencode` to be created: OpenCode 1 would install packages there.
    fn preferred(&self) -> Option<PathBuf> {
        let folder = match &self.settings.report_directory {
            Some(folder) if folder.is_absolute() => folder.clone(),
            Some(folder) => self.project()?.join(folder),
            None => self.usual()?,
        };
        let creates_opencode = |step: &Path| step.ends_with(OPENCODE_FOLDER) && !step.exists();
        (!folder.ancestors().any(creates_opencode)).then_some(folder)
    }

    /// The folders on the way from the project down to `folder`. None of them may be a symlink.
    fn inside_project<'f>(&self, folder: &'f Path) -> Vec<&'f Path> {
        let project = self.project().filter(|project| folder.starts_with(project) && folder != self.fallback);
        let mut way: Vec<_> = folder.ancestors().take_while(|step| project.is_some_and(|root| *step != root)).collect();
        way.reverse();
        way
    }

    fn create(&self, folder: &Path) -> io::Result<()> {
        self.inside_project(folder).into_iter().try_for_each(files::create_real_folder)?;
        // Reports are not for the repository, and OpenCode's undo would take them for the agent's changes.
        let ours = folder.parent().filter(|_| self.usual().as_deref() == Some(folder));
        if let Some(ours) = ours.filter(|ours| ours.join(".gitignore").symlink_metadata().is_err()) {
            files::write_atomically(ours, ".gitignore", b"/.gitignore\n/reports/\n")?;
        }
        files::create_folder(folder)
    }
}

fn file_name(session: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let id: String = session.chars().take(LONGEST_ID).map(safe).collect();
    format!("spanknsave-{}.json", if id.is_empty() { "unknown-session" } else { &id })
}

/// Deletes the oldest reports beyond `most`, and nothing that is not a report.
fn trim(folder: &Path, newest: &str, most: usize) -> io::Result<()> {
    let is_older_report = |name: &str| {
        let id = name.strip_prefix("spanknsave-").and_then(|rest| rest.strip_suffix(".json"));
        name != newest && id.is_some_and(|id| file_name(id) == name)
    };
    let mut older: Vec<_> = (fs::read_dir(folder)?.flatten())
        .filter(|entry| entry.file_name().to_str().is_some_and(is_older_report))
        .filter_map(|entry| {
            Some((Reverse(entry.metadata().ok().filter(fs::Metadata::is_file)?.modified().ok()?), entry.path()))
        })
        .collect();
    older.sort();
    for (_, path) in older.iter().skip(most.saturating_sub(1)) {
        // Another proxy may have deleted it first.
        fs::remove_file(path).ok();
    }
    Ok(())
}
