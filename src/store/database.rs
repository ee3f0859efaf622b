//! One SQLite file: opened when first needed, versioned, and set aside when damaged.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use super::{Error, Result, files};

/// In the name of every file that was set aside.
pub const DAMAGED: &str = ".damaged-";

#[derive(Debug)]
pub struct Format {
    pub file: &'static str,
    pub version: u32,
    pub schema: &'static str,
    /// How long to wait for another writer.
    pub patience: Duration,
    /// SQLite's `synchronous` level. Neither `OFF` nor `NORMAL` syncs a commit, and both survive a kill.
    pub synchronous: &'static str,
}

#[derive(Debug)]
pub struct Database {
    path: PathBuf,
    format: &'static Format,
    open: Mutex<Option<Open>>,
}

#[derive(Debug)]
struct Open {
    connection: Connection,
    file: Option<FileId>,
}

impl Database {
    pub fn new(folder: &Path, format: &'static Format) -> Self {
        Self { path: folder.join(format.file), format, open: Mutex::new(None) }
    }

    /// Runs `query` on one snapshot. A database that does not exist yet holds nothing, and is not created.
    pub fn read<T: Default>(&self, query: impl FnOnce(&Transaction) -> rusqlite::Result<T>) -> Result<T> {
        match fs::metadata(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
            _ => self.transact(TransactionBehavior::Deferred, query),
        }
    }

    pub fn write<T>(&self, change: impl FnOnce(&Transaction) -> rusqlite::Result<T>) -> Result<T> {
        self.transact(TransactionBehavior::Immediate, change)
    }

    /// Returns freed pages to the disk, and empties the log, which may still hold deleted rows.
    pub fn shrink(&self) -> Result<()> {
        self.with_connection(|connection| {
            connection.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
            connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
        })
    }

    fn transact<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<T>,
    ) -> Result<T> {
        self.with_connection(|connection| {
            let transaction = connection.transaction_with_behavior(behavior)?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        })
    }

    fn with_connection<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut slot = self.open.lock();
        // The user or another process may have deleted the file, or set it aside.
        let mut open = match slot.take().filter(|open| open.file == FileId::of(&self.path)) {
            Some(open) => open,
            None => self.connect()?,
        };
        match work(&mut open.connection) {
            Err(cause) if is_damage(&cause) => {
                let _turn = self.take_turn()?;
                Err(if open.file == FileId::of(&self.path) { self.set_aside() } else { self.failure(cause) })
            }
            outcome => {
                *slot = Some(open);
                outcome.map_err(|cause| self.failure(cause))
            }
        }
    }

    fn connect(&self) -> Result<Open> {
        let _turn = self.take_turn()?;
        // SQLite would create the file readable by all. Its log files take this file's mode.
        match files::private().create_new(true).open(&self.path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(Error::at(&self.path)(error)),
            created => drop(created),
        }
        match self.configure() {
            Ok(Some(connection)) => Ok(Open { connection, file: FileId::of(&self.path) }),
            Ok(None) => Err(Error::Newer { path: self.path.clone() }),
            Err(cause) if is_damage(&cause) => Err(self.set_aside()),
            Err(cause) => Err(self.failure(cause)),
        }
    }

    /// `None` for a file of a newer format.
    fn configure(&self) -> rusqlite::Result<Option<Connection>> {
        let Format { version, schema, patience, synchronous, .. } = *self.format;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.path, flags)?;
        connection.busy_timeout(patience)?;
        // Closing must not write to a file that turns out to be damaged or newer, nor delay a command.
        connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if found > version {
            return Ok(None);
        }
        if found == 0 {
            connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL")?;
            connection.pragma_update(None, "journal_mode", "WAL")?;
            connection.execute_batch(&format!("BEGIN IMMEDIATE; {schema} PRAGMA user_version = {version}; COMMIT"))?;
        }
        connection.pragma_update(None, "synchronous", synchronous)?;
        connection.pragma_update(None, "foreign_keys", true)?;
        connection.pragma_update(None, "secure_delete", true)?;
        connection.pragma_update(None, "journal_size_limit", 4 << 20)?;
        Ok(Some(connection))
    }

    /// Keeps other threads and processes from creating or moving the file until the result is dropped.
    fn take_turn(&self) -> Result<File> {
        let path = self.path.with_extension("lock");
        let folder = path.parent().unwrap_or(&path);
        files::create_folder(folder).map_err(Error::at(folder))?;
        let lock = files::private().create(true).open(&path).map_err(Error::at(&path))?;
        lock.lock().map_err(Error::at(&path))?;
        Ok(lock)
    }

    fn set_aside(&self) -> Error {
        let beside = |suffix: &str| self.path.with_file_name(format!("{}{suffix}", self.format.file));
        let mut number = 1;
        while beside(&format!("{DAMAGED}{number}")).exists() {
            number += 1;
        }
        for part in ["-wal", "-shm", ""] {
            match fs::rename(beside(part), beside(&format!("{DAMAGED}{number}{part}"))) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Error::at(&self.path)(error),
                _ => {}
            }
        }
        Error::Damaged { path: self.path.clone(), aside: beside(&format!("{DAMAGED}{number}")) }
    }

    fn failure(&self, cause: rusqlite::Error) -> Error {
        Error::Database { path: self.path.clone(), cause }
    }
}

/// The bytes that rows occupy.
pub fn used_bytes(connection: &Connection) -> rusqlite::Result<i64> {
    let sql = "SELECT (page_count - freelist_count) * page_size
               FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    connection.query_row(sql, [], |row| row.get(0))
}

/// A stored value that does not decode is damage just as a broken page is.
fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
        || matches!(error, rusqlite::Error::FromSqlConversionFailure(..))
}

/// Tells a file from another that took its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct FileId(u64);

impl FileId {
    #[cfg(unix)]
    fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().map(|metadata| Self(std::os::unix::fs::MetadataExt::ino(&metadata)))
    }

    /// Elsewhere an open file cannot be moved.
    #[cfg(not(unix))]
    fn of(path: &Path) -> Option<Self> {
        path.exists().then_some(Self(0))
    }
}
