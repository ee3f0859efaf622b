//! Tells which repository a git worktree belongs to.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::files;

/// The main folder of the repository if `project` is a linked worktree, and otherwise `project` itself.
pub fn repository_of(project: &Path) -> PathBuf {
    main_worktree(project).unwrap_or_else(|| project.to_owned())
}

/// A linked worktree's `.git` is a file that reads `gitdir: REPOSITORY/.git/worktrees/NAME`.
fn main_worktree(project: &Path) -> Option<PathBuf> {
    let link = Some(project.join(".git")).filter(|link| link.is_absolute() && files::is_real_file(link))?;
    let text = io::read_to_string(File::open(link).ok()?.take(4096)).ok()?;
    let own = project.join(text.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    let common = own.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?;
    Some(if common.ends_with(".git") { common.parent()? } else { common }.to_owned())
}
