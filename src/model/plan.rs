//! The edits that stand between a client's history and what the provider is sent.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{CutRecord, Digest};

/// One batch of edits. A session's plan is its cuts in order, and a later edit of a part replaces an earlier one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cut {
    /// The history up to the last part that this cut touches.
    pub anchor: Anchor,
    /// How many steps the history had. With fewer, after an undo, what this cut removed would be recent again.
    pub steps: usize,
    pub edits: Vec<Edit>,
    /// The steps, in rising order, before which the prompt is expected to stay as it is. The next cut starts at one.
    pub checkpoints: Vec<usize>,
    /// The earlier checkpoint at which this cut started, so that its first request can read the cache up to there.
    pub started_at: usize,
    /// The calls before this step have only an index. They never get a line each again.
    pub folded_before: usize,
    /// The model's summary, if a notice of this cut holds one.
    pub summary: Option<Summary>,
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
    /// The same text with some left out.
    Shorten(Arc<str>),
    /// A result's place, taken by a notice of what was removed.
    Notice(Arc<str>),
    /// A result as it was, or as the cap left it, followed by a notice.
    Annotate(Arc<str>),
}

/// What the model wrote about the history up to `of`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub of: Anchor,
    pub text: String,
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

impl Change {
    /// What is sent in the part's place.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Remove => None,
            Self::Shorten(text) | Self::Notice(text) | Self::Annotate(text) => Some(text),
        }
    }
}
