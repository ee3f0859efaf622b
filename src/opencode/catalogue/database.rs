//! OpenCode 2's copy of the catalogue: JSON in a string, in JSON, in a row of its database.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Connection, MAIN_DB, OpenFlags};

const KEY: &str = "models-dev:v2:catalog";

pub fn date(database: &Path) -> Option<Timestamp> {
    Timestamp::from_millisecond(column(&open(database)?, "time_updated")?).ok()
}

/// Hands the catalogue to `reader` as a stream. Taking the row whole would triple the proxy's memory.
pub fn read<T>(database: &Path, reader: impl FnOnce(&mut dyn Read) -> Option<T>) -> Option<T> {
    let connection = open(database)?;
    let mut row =
        BufReader::new(connection.blob_open(MAIN_DB, "kv", "value", column(&connection, "rowid")?, true).ok()?);
    // The fields before `body` are a number and a digest, so the second brace of the row opens the catalogue.
    row.skip_until(b'{').and_then(|_| row.skip_until(b'{')).ok()?;
    reader(&mut b"{".chain(Unquoted(row)))
}

fn open(database: &Path) -> Option<Connection> {
    let connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
    connection.pragma_update(None, "cache_size", 16).ok()?;
    Some(connection)
}

fn column(connection: &Connection, name: &str) -> Option<i64> {
    connection.query_row(&format!("SELECT {name} FROM kv WHERE key = ?"), [KEY], |row| row.get(0)).ok()
}

/// Undoes `JSON.stringify` on a text that is itself JSON, where only quotes, backslashes and space need escapes.
struct Unquoted<R>(R);

impl<R: BufRead> Read for Unquoted<R> {
    fn read(&mut self, plain: &mut [u8]) -> io::Result<usize> {
        let mut quoted = (&mut self.0).bytes();
        for (filled, slot) in plain.iter_mut().enumerate() {
            *slot = match quoted.next().transpose()? {
                None => return Ok(filled),
                Some(b'\\') => match quoted.next().transpose()? {
                    Some(b'n' | b'r' | b't') | None => b' ',
                    Some(escaped) => escaped,
                },
                Some(byte) => byte,
            };
        }
        Ok(plain.len())
    }
}
