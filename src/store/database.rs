//! One SQLite file: opened when first needed, versioned, and set aside when damaged.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags, Transaction, TransactionBehavior};

use super::{Error, Result, files};

/// In the name of every file that was set aside.
pub const DAMAGED: &str = ".damaged-";

/// How long to wait for another process that holds the file.
const PATIENCE: Duration = Duration::from_secs(5);
const HURRIED_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub struct Format {
    pub file: &'static str,
    pub version: u32,
    pub schema: &'static str,
    /// SQLite's `synchronous` level. Neither `OFF` nor `NORMAL` syncs a commit, and both survive a kill.
    pub synchronous: &'static str,
}

#[derive(Debug)]
pub struct Database {
    path: PathBuf,
    format: &'static Format,
    open: Mutex<Option<Open>>,
    is_hurried: bool,
    /// The last wait for another process was in vain.
    is_held: AtomicBool,
}

#[derive(Debug)]
struct Open {
    connection: Connection,
    file: Option<FileId>,
}

impl Database {
    pub fn new(folder: &Path, format: &'static Format) -> Self {
        let (path, open) = (folder.join(format.file), Mutex::default());
        Self { path, format, open, is_hurried: false, is_held: AtomicBool::new(false) }
    }

    /// For the request path, where a wait stalls every stream: it waits briefly, and for one holder only once.
    pub fn hurried(self) -> Self {
        Self { is_hurried: true, ..self }
    }

    /// Creates the file if need be, and has a connection ready.
    pub fn open(&self) -> Result<()> {
        self.with_connection(|_| Ok(()))
    }

    /// Runs `query` on one snapshot. A database that does not exist yet holds nothing, and is not created.
    pub fn read<T: Default>(&self, query: impl FnOnce(&Transaction) -> rusqlite::Result<T>) -> Result<T> {
        match fs::metadata(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
            _ => self.transact(TransactionBehavior::Deferred, query),
        }
    }

    pub fn write<T>(&self, change: impl FnOnce(&Transaction) -> rusqlite::Result<T>) -> Result<T> {
        self.transact(TransactionBehavior::Immediate, change).inspect(|_| self.is_held.store(false, Ordering::Relaxed))
    }

    /// Reads every page, and tries for the lock that writing needs.
    pub fn check(&self) -> Result<()> {
        let check = |database: &Transaction| database.query_row("PRAGMA quick_check(1)", [], |row| row.get(0));
        match self.read(|database| check(database).map(Some::<String>))?.as_deref() {
            None => Ok(()),
            Some("ok") => self.write(|_| Ok(())),
            Some(_) => Err(Error::Flawed { path: self.path.clone() }),
        }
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
        match open.connection.busy_timeout(self.patience()).and_then(|()| work(&mut open.connection)) {
            Err(cause) if is_damage(&cause) => {
                let _turn = self.take_turn()?;
                Err(if open.file == FileId::of(&self.path) { self.set_aside() } else { self.failure(cause) })
            }
            outcome => {
                // SQLite falls back to reading alone, and would stay with that once the disk can be written again.
                *slot = Some(open).filter(|open| open.connection.is_readonly(MAIN_DB).is_ok_and(|is| !is));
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
        let Format { version, schema, synchronous, .. } = *self.format;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.path, flags)?;
        connection.busy_timeout(self.patience())?;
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
        // On a read-only disk the database can still be read.
        let lock = files::private().create(true).open(&path).or_else(|error| File::open(&path).or(Err(error)));
        let (lock, deadline) = (lock.map_err(Error::at(&path))?, Instant::now() + self.patience());
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(cause)) => return Err(Error::File { path, cause }),
                Err(TryLockError::WouldBlock) if Instant::now() >= deadline => return Err(self.held()),
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    fn patience(&self) -> Duration {
        match (self.is_hurried, self.is_held.load(Ordering::Relaxed)) {
            (false, _) => PATIENCE,
            (true, false) => HURRIED_PATIENCE,
            (true, true) => Duration::ZERO,
        }
    }

    fn held(&self) -> Error {
        self.is_held.store(true, Ordering::Relaxed);
        Error::Held { path: self.path.clone() }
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
        match cause.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => self.held(),
            _ => Error::Database { path: self.path.clone(), cause },
        }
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
