//! What OpenCode remembers of a user: their logins and the models that they chose. No key is kept from it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use rusqlite::{Connection, OpenFlags};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::launch::Line;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Login {
    pub provider: String,
    /// Such as a key or OAuth. A provider's base URL can depend on it.
    method: String,
}

#[derive(Debug, Deserialize)]
pub struct Choice {
    #[serde(rename = "providerID")]
    pub provider: String,
}

pub fn logins(line: Line, data_folder: &Path) -> BTreeSet<Login> {
    #[derive(Deserialize)]
    struct Stored {
        r#type: String,
    }
    match line {
        Line::One => {
            let stored: BTreeMap<String, Stored> = read(&data_folder.join("auth.json"));
            stored.into_iter().map(|(provider, stored)| Login { provider, method: stored.r#type }).collect()
        }
        Line::Two => logins_in(&data_folder.join("opencode.db")).unwrap_or_default(),
    }
}

/// OpenCode 1 prefers these to its own default.
pub fn recent_choices(state_folder: &Path) -> Vec<Choice> {
    #[derive(Default, Deserialize)]
    struct Stored {
        recent: Vec<Choice>,
    }
    read::<Stored>(&state_folder.join("model.json")).recent
}

fn logins_in(database: &Path) -> rusqlite::Result<BTreeSet<Login>> {
    let connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let mut query = connection.prepare(
        "SELECT integration_id, concat(method_id, '/', active) FROM credential WHERE integration_id IS NOT NULL",
    )?;
    query.query_map([], |row| Ok(Login { provider: row.get(0)?, method: row.get(1)? }))?.collect()
}

/// OpenCode also takes a missing or broken file for an empty one.
fn read<T: DeserializeOwned + Default>(file: &Path) -> T {
    fs::read(file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}
