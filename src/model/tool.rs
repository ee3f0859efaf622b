//! What tools do, whatever a client calls them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ToolKind {
    Read,
    /// Changes part of a file, or of several.
    Edit,
    /// Replaces a whole file.
    Write,
    Shell,
    Search,
    Web,
    Skill,
    SubAgent,
    Todo,
    Question,
    Other,
}

/// What one call did.
#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    pub kind: ToolKind,
    /// Its path, command or query, on one line.
    pub subject: String,
    /// The files that it showed or changed, with forward slashes.
    pub files: Vec<String>,
    /// Its result says that it failed.
    pub failed: bool,
    /// Its result holds standing instructions.
    pub holds_instructions: bool,
    pub reads_archive: bool,
}

/// Where a text on the user's side comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Author {
    User,
    /// An instruction file, by path.
    Instructions(String),
    /// The client, in the middle of a turn.
    Client,
}

/// How a client names its tools and words its own messages.
pub trait Vocabulary {
    /// `arguments` are those that are strings or numbers.
    fn action(&self, tool: &str, arguments: &[(String, String)], result: &str) -> Action;

    fn author(&self, text: &str) -> Author;
}
