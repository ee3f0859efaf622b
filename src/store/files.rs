//! Files and folders that only their owner can read.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// Creates the folder and its missing parents.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Like [`create_folder`], but the last component must not be a symlink.
pub fn create_real_folder(path: &Path) -> io::Result<()> {
    if is_real_folder(path) {
        return Ok(());
    }
    create_folder(path)?;
    if is_real_folder(path) { Ok(()) } else { Err(not_followed()) }
}

pub fn not_followed() -> io::Error {
    io::Error::other("it is a symbolic link, which is not followed")
}

/// Tries a write in the folder, or where it would be created.
pub fn probe(folder: &Path) -> io::Result<()> {
    let existing = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(folder);
    temporary_in(existing)?.as_file_mut().write_all(&[0; 4096])
}

pub fn is_real_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir())
}

pub fn is_real_file(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_file())
}

/// Replaces the file in one step, so that no reader and no kill leaves half of it. A symlink is replaced, not followed.
pub fn write_atomically(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let mut file = temporary_in(folder)?;
    file.as_file_mut().write_all(bytes)?;
    file.persist(folder.join(name))?;
    Ok(())
}

/// Options for writing a file that only its owner can read.
pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

/// The bytes in the files directly inside a folder.
pub(super) fn size_of_files(folder: &Path) -> u64 {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| entry.metadata().ok());
    files.filter(fs::Metadata::is_file).map(|metadata| metadata.len()).sum()
}

/// An error leaves out the file's random name, so that the same trouble always reads the same.
fn temporary_in(folder: &Path) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(folder).map_err(|error| error.kind().into())
}
