//! Plain files of removed text, where OpenCode's own `read` and `grep` can fetch them back.

use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use foldhash::HashSet;
use jiff::Timestamp;

use super::{Error, Result, files};
use crate::model::ArchiveFile;

/// OpenCode cuts lines at 2,000 UTF-16 units, and no character has more of those than it has bytes.
const MAX_LINE_BYTES: usize = 1_800;

#[derive(Clone, Debug)]
pub struct Archive {
    root: PathBuf,
}

/// One folder of the archive.
pub(super) struct Folder {
    pub name: String,
    pub bytes: u64,
    pub changed: Timestamp,
}

impl Archive {
    pub(super) fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Once this returns, every file is whole on disk. Files that exist are left as they are.
    pub fn write(&self, batch: &[ArchiveFile]) -> Result<()> {
        if !batch.is_empty() {
            self.create_root().map_err(Error::at(&self.root))?;
        }
        for group in batch.chunk_by(|a, b| a.folder == b.folder) {
            let folder = child(&self.root, &group[0].folder).map_err(Error::at(&self.root))?;
            files::create_real_folder(&folder)
                .and_then(|()| group.iter().try_for_each(|file| write_new(&folder, file)))
                .map_err(Error::at(&folder))?;
        }
        Ok(())
    }

    pub fn has_folder(&self, folder: &str) -> bool {
        child(&self.root, folder).is_ok_and(|path| files::is_real_folder(&path))
    }

    pub fn files_in(&self, folder: &str) -> HashSet<String> {
        let entries = child(&self.root, folder).and_then(fs::read_dir).into_iter().flatten().flatten();
        let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
        files.filter_map(|file| file.file_name().into_string().ok()).collect()
    }

    /// When a file last came to the folder or left it.
    pub fn changed_at(&self, folder: &str) -> Option<SystemTime> {
        child(&self.root, folder).and_then(fs::symlink_metadata).and_then(|metadata| metadata.modified()).ok()
    }

    pub(super) fn folders(&self) -> Vec<Folder> {
        let entries = fs::read_dir(&self.root).ok().filter(|_| files::is_real_folder(&self.root));
        let folder = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok().filter(fs::Metadata::is_dir)?;
            Some(Folder {
                name: entry.file_name().into_string().ok()?,
                bytes: files::size_of_files(&entry.path()),
                changed: metadata.modified().ok()?.try_into().ok()?,
            })
        };
        entries.into_iter().flatten().flatten().filter_map(folder).collect()
    }

    /// Says whether there was such a folder.
    pub(super) fn remove(&self, folder: &str) -> Result<bool> {
        let exists = files::is_real_folder(&self.root) && self.has_folder(folder);
        if exists {
            let path = self.root.join(folder);
            fs::remove_dir_all(&path).map_err(Error::at(&path))?;
        }
        Ok(exists)
    }

    fn create_root(&self) -> io::Result<()> {
        files::create_real_folder(&self.root)?;
        // Without it, `grep` finds nothing when the home folder is a repository that ignores everything.
        if files::is_real_file(&self.root.join(".ignore")) {
            return Ok(());
        }
        files::write_atomically(&self.root, ".ignore", b"!*\n")
    }
}

fn child(folder: &Path, name: &str) -> io::Result<PathBuf> {
    match Path::new(name).components().collect::<Vec<_>>()[..] {
        [Component::Normal(name)] => Ok(folder.join(name)),
        _ => Err(io::Error::new(io::ErrorKind::InvalidInput, format!("{name:?} is not a plain name"))),
    }
}

fn write_new(folder: &Path, file: &ArchiveFile) -> io::Result<()> {
    if files::is_real_file(&child(folder, &file.name)?) {
        return Ok(());
    }
    files::write_atomically(folder, &file.name, wrapped(&file.text).as_bytes())
}

/// Only adds line breaks, after a space or a comma where there is one, so that a search still finds whole words.
fn wrapped(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + text.len() / 512);
    for mut line in text.split_inclusive('\n') {
        while line.len() > MAX_LINE_BYTES {
            let fits = &line[..line.floor_char_boundary(MAX_LINE_BYTES - 1)];
            let after = |gap: char| fits.rfind(gap).map(|at| at + 1).filter(|&end| end > MAX_LINE_BYTES / 2);
            let (head, rest) = line.split_at(after(' ').or_else(|| after(',')).unwrap_or(fits.len()));
            out.push_str(head);
            out.push('\n');
            line = rest;
        }
        out.push_str(line);
    }
    out
}
