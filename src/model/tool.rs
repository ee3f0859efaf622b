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
