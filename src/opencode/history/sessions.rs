//! Reads whole sessions from OpenCode's database.

use std::collections::HashSet;
use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::Row;
use serde_json::value::RawValue;

use super::fields::Counts;
use super::{Entry, History, Line, ReadError, Spent, Transcript, one, two};

/// A session that the database has.
#[derive(Clone, Debug)]
pub struct Listed {
    pub id: String,
    line: Line,
}

impl History {
    /// Those that were active since then, oldest first. One that OpenCode 2 took over from OpenCode 1 is listed once.
    pub fn sessions(&self, since: Option<Timestamp>) -> rusqlite::Result<Vec<Listed>> {
        let (mut sessions, mut seen) = (Vec::new(), HashSet::new());
        for &line in &self.lines {
            let sql = format!("SELECT id FROM {} WHERE time_updated >= ? ORDER BY time_created", line.sessions_table());
            let mut select = self.connection.prepare(&sql)?;
            for id in select.query_map([since.map_or(i64::MIN, Timestamp::as_millisecond)], |row| row.get(0))? {
                let id: String = id?;
                sessions.extend(seen.insert(id.clone()).then_some(Listed { id, line }));
            }
        }
        Ok(sessions)
    }

    /// The session as it was at one moment, even if OpenCode is writing to it.
    pub fn transcript(&self, Listed { id, line }: &Listed) -> Result<Transcript, ReadError> {
        let _snapshot = self.connection.unchecked_transaction()?;
        let entries = if *line == Line::One { self.entries_of_one(id)? } else { self.entries_of_two(id)? };
        let sql = format!("SELECT parent_id, directory, time_created FROM {} WHERE id = ?", line.sessions_table());
        let (parent, folder, created): (_, Option<String>, _) =
            self.connection.query_row(&sql, [id], |row| row.try_into())?;
        let mut transcript = Transcript {
            id: id.clone(),
            parent,
            title: self.title(id),
            project: folder.map(PathBuf::from),
            line: *line,
            entries,
            unlisted: None,
            created_at: Timestamp::from_millisecond(created).ok(),
        };
        if *line == Line::Two {
            transcript.unlisted = self.total_of_two(id).and_then(|total| two::unlisted(&transcript, total));
        }
        Ok(transcript)
    }

    fn entries_of_one(&self, session: &str) -> Result<Vec<Entry>, ReadError> {
        let mut messages =
            self.connection.prepare("SELECT data, id FROM message WHERE session_id = ? ORDER BY time_created, id")?;
        let mut parts = self.connection.prepare("SELECT data FROM part WHERE message_id = ? ORDER BY id")?;
        let mut reader = one::Reader::default();
        for (number, message) in (1..).zip(messages.query_map([session], data_and_label)?) {
            let (info, id) = message?;
            let parts: Vec<String> = parts.query_map([id], data)?.collect::<Result<_, _>>()?;
            let parts: serde_json::Result<Vec<_>> = parts.iter().map(|part| raw(part)).collect();
            let read = parts.and_then(|parts| reader.read(raw(&info)?, &parts));
            read.map_err(|cause| ReadError::Message { number, cause })?;
        }
        Ok(reader.entries)
    }

    fn entries_of_two(&self, session: &str) -> Result<Vec<Entry>, ReadError> {
        let mut messages =
            self.connection.prepare("SELECT data, type FROM session_message WHERE session_id = ? ORDER BY seq")?;
        let mut entries = Vec::new();
        for (number, message) in (1..).zip(messages.query_map([session], data_and_label)?) {
            let (message, kind) = message?;
            let entry = raw(&message).and_then(|message| two::entry(&kind, message));
            entries.extend(entry.map_err(|cause| ReadError::Message { number, cause })?);
        }
        Ok(entries)
    }

    fn total_of_two(&self, session: &str) -> Option<Spent> {
        let sql = "SELECT json_object('input', tokens_input, 'output', tokens_output, 'reasoning', tokens_reasoning,
                       'cache', json_object('read', tokens_cache_read, 'write', tokens_cache_write)), cost
                   FROM session_v2 WHERE id = ?";
        let (counts, cost): (String, _) = self.connection.query_row(sql, [session], |row| row.try_into()).ok()?;
        Some(serde_json::from_str::<Counts>(&counts).ok()?.spent(cost))
    }
}

fn data(row: &Row<'_>) -> rusqlite::Result<String> {
    Ok(String::from_utf8_lossy(row.get_ref(0)?.as_bytes()?).into_owned())
}

fn data_and_label(row: &Row<'_>) -> rusqlite::Result<(String, String)> {
    Ok((data(row)?, row.get(1)?))
}

fn raw(json: &str) -> serde_json::Result<&RawValue> {
    serde_json::from_str(json)
}
