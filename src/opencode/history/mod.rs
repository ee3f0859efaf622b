//! OpenCode's own database of sessions, read-only. Both release lines use one file name, with tables of their own.

mod export;
mod fields;
mod one;
mod sessions;
mod transcript;
mod two;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use super::launch::Line;
pub use sessions::Listed;
pub use transcript::{Compaction, Entry, Exchange, Reasoning, Spent, Step, ToolCall, Transcript};

/// The first of these arguments that a call has says what it was about.
const SUBJECTS: [&str; 11] =
    ["command", "pattern", "filePath", "path", "url", "query", "description", "name", "id", "patchText", "code"];

#[derive(Debug)]
pub struct History {
    connection: Connection,
    lines: Vec<Line>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read OpenCode's history in {}: {cause}", path.display())]
pub struct OpenError {
    path: PathBuf,
    cause: rusqlite::Error,
}

/// Why one session cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    File(#[from] std::io::Error),
    #[error("{0}")]
    Database(#[from] rusqlite::Error),
    #[error("it holds more than {} MiB", export::LARGEST >> 20)]
    TooLarge,
    #[error("it is not UTF-8 text; save it as UTF-8")]
    NotUtf8,
    #[error("it is not the JSON that `opencode export` writes: {0}")]
    NotAnExport(serde_json::Error),
    #[error("message {number} is not as OpenCode writes it: {cause}")]
    Message { number: usize, cause: serde_json::Error },
}

impl History {
    /// `data` is OpenCode's data folder. Safe while OpenCode is running.
    pub fn open(data: &Path) -> Result<Self, OpenError> {
        let path = data.join("opencode.db");
        Self::connect(&path).map_err(|cause| OpenError { path, cause })
    }

    /// A title is a nicety, so one that cannot be read is simply absent.
    pub fn title(&self, session: &str) -> Option<String> {
        self.lines.iter().find_map(|line| {
            let sql = format!("SELECT title FROM {} WHERE id = ?", line.sessions_table());
            self.connection.prepare_cached(&sql).ok()?.query_row([session], |row| row.get(0)).ok()
        })
    }

    /// By call id, what each of a session's calls was about, such as its command or file. Ids can repeat: oldest first.
    pub fn call_subjects(&self, session: &str) -> rusqlite::Result<HashMap<String, Vec<Option<String>>>> {
        let subject = SUBJECTS.map(|name| format!("call ->> '$.state.input.{name}'")).join(", ");
        let mut subjects = HashMap::<_, Vec<_>>::new();
        for line in &self.lines {
            let sql = format!("SELECT id, CAST(coalesce({subject}) AS BLOB) FROM ({}) WHERE id NOTNULL", line.calls());
            let mut select = self.connection.prepare(&sql)?;
            let mut rows = select.query([session])?;
            while let Some(row) = rows.next()? {
                let text = row.get_ref(1)?.as_bytes_or_null()?.map(|text| String::from_utf8_lossy(text).into_owned());
                subjects.entry(row.get(0)?).or_default().push(text);
            }
        }
        Ok(subjects)
    }

    fn connect(path: &Path) -> rusqlite::Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags)?;
        connection.busy_timeout(Duration::from_secs(1))?;
        let mut lines = Vec::new();
        for line in [Line::Two, Line::One] {
            if connection.table_exists(None, line.sessions_table())? {
                lines.push(line);
            }
        }
        Ok(Self { connection, lines })
    }
}

impl Line {
    fn sessions_table(self) -> &'static str {
        match self {
            Self::One => "session",
            Self::Two => "session_v2",
        }
    }

    /// Selects the `id` and the JSON of each `call` in the session `?1`, oldest first.
    fn calls(self) -> &'static str {
        match self {
            Self::One => {
                "SELECT data ->> 'callID' AS id, data AS call FROM part
                 WHERE session_id = ?1 AND data ->> 'type' = 'tool' ORDER BY part.id"
            }
            Self::Two => {
                "SELECT item.value ->> 'id' AS id, item.value AS call
                 FROM session_message AS message, json_each(message.data, '$.content') AS item
                 WHERE session_id = ?1 AND message.type = 'assistant' AND item.value ->> 'type' = 'tool'
                 ORDER BY seq, item.key"
            }
        }
    }
}
