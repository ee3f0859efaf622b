//! Why the store failed.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}: {cause}; check its permissions and the free space on its disk", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot use {}: {cause}; check its permissions and the free space on its disk", path.display())]
    Database { path: PathBuf, cause: rusqlite::Error },
    #[error("{} is locked by another process; close or resume that process", path.display())]
    Held { path: PathBuf },
    #[error("{} was written by a newer spanknsave and is left untouched; upgrade to use it", path.display())]
    Newer { path: PathBuf },
    #[error("{} was damaged and is set aside as {}; a new one takes its place", path.display(), aside.display())]
    Damaged { path: PathBuf, aside: PathBuf },
    #[error("{} is damaged in part; it is set aside when a read meets the damage, or move it away now", path.display())]
    Flawed { path: PathBuf },
    #[error("the stored plan has {stored} cuts where {expected} were expected; load it again")]
    PlanChanged { stored: usize, expected: usize },
}

impl Error {
    /// For `map_err`.
    pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}
