//! OpenCode 2's copy of the catalogue: JSON in a string, in JSON, in a row of its database.

use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Connection, MAIN_DB, OpenFlags};

use super::Listing;
use super::search::{self, Spelling};

const KEY: &str = "models-dev:v2:catalog";

pub fn date(database: &Path) -> Option<Timestamp> {
    Timestamp::from_millisecond(column(&open(database)?, "time_updated")?).ok()
}

pub fn listing(database: &Path, provider: &str) -> Option<Listing> {
    let connection = open(database)?;
    // Taking the row whole would triple the proxy's memory.
    let row = connection.blob_open(MAIN_DB, "kv", "value", column(&connection, "rowid")?, true).ok()?;
    search::listing(row, Spelling::InAString, provider)
}

fn open(database: &Path) -> Option<Connection> {
    let connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
    connection.pragma_update(None, "cache_size", 16).ok()?;
    Some(connection)
}

fn column(connection: &Connection, name: &str) -> Option<i64> {
    connection.query_row(&format!("SELECT {name} FROM kv WHERE key = ?"), [KEY], |row| row.get(0)).ok()
}
