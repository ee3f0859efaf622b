//! Something wrong in a settings file.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use crate::model::printable;

/// A project's author chooses the keys and values that a message quotes.
const LONGEST_LINE: usize = 600;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub severity: Severity,
    pub file: PathBuf,
    pub line: Option<usize>,
    /// The cause and the remedy.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    /// Everything applies as written.
    Advice,
    /// One value is ignored or changed.
    Value,
    /// The whole file is unusable.
    File,
}

impl std::error::Error for Problem {}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(", line {line}")).unwrap_or_default();
        let text = format!("{}{line}: {}", self.file.display(), self.message);
        f.write_str(&printable(&text.chars().take(LONGEST_LINE).collect::<String>()))
    }
}
