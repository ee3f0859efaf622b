//! The edits that stand between a client's history and what the provider is sent.

use serde::{Deserialize, Serialize};

use super::{CutRecord, Digest};

/// One batch of edits. A session's plan is its cuts in order, and a later edit of a part replaces an earlier one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cut {
    /// The history up to the last part that this cut touches.
    pub anchor: Anchor,
    pub edits: Vec<Edit>,
    /// The folder below the archive that holds what this cut removed.
    pub folder: String,
    pub record: CutRecord,
}

/// The opening parts of a history, known by their number and content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    pub parts: usize,
    pub digest: Digest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// An index into the parts of the client's history.
    pub part: usize,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Change {
    Remove,
    Replace(String),
}

/// Removed text, to be on disk before the request that lacks it is sent.
#[derive(Clone, Debug, PartialEq)]
pub struct ArchiveFile {
    /// Below the archive. Like `name`, it is made of a digest, never of a client's text.
    pub folder: String,
    /// Follows from the content, so a file that exists need not be written again.
    pub name: String,
    /// Verbatim. The archive wraps long lines.
    pub text: String,
}
