//! What a project's settings may change. They come from whoever wrote the repository, who need not be the user.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::Key;

/// How a project's value meets the user's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    Replace,
    /// A protection: the user's entries stay.
    Add,
    /// A part of enforce mode. A project may leave it out, as it may leave out the whole, but not bring it back.
    SwitchOff,
    /// Binds beside the user's.
    Budget,
    /// A folder, which must lie inside the project.
    Inside,
}

/// Where a project keeps its settings.
pub const FOLDER: &str = ".opencode";

/// `None` for what only the user may set.
pub fn right(key: &Key) -> Option<Right> {
    let parts: Vec<_> = key.parts().iter().map(String::as_str).collect();
    match parts[..] {
        [
            "mode"
            | "warningContextRatio"
            | "criticalContextRatio"
            | "maxPromptTokens"
            | "maxSystemTokens"
            | "maxToolSchemaTokens"
            | "maxAssistantOutputTokens"
            | "maxContextGrowthTokensPerTurn"
            | "minReasoningTokens"
            | "maxReasoningRatio"
            | "duplicateToolCallThreshold"
            | "maxToolObservationsPerSession"
            | "maxOutputTokens"
            | "maxToolOutputTokens"
            | "truncationHeadRatio"
            | "charsPerTokenEstimate"
            | "enforcementToolAllowlist",
        ]
        | ["compaction", "preset"]
        | ["compaction", "custom", _] => Some(Right::Replace),
        ["enforcementToolDenylist"] | ["compaction", "protectedTools" | "protectedPaths"] => Some(Right::Add),
        ["compaction", "enabled" | "automatic"] | ["compress", "permission"] => Some(Right::SwitchOff),
        ["budgets", _] => Some(Right::Budget),
        ["reportDirectory"] => Some(Right::Inside),
        _ => None,
    }
}

/// Whether a [`Right::SwitchOff`] setting allows less with `value` than with `other`.
pub fn allows_less(value: &Value, other: &Value) -> bool {
    let rank = |value: &Value| match value {
        _ if value == false || value == "deny" => 0,
        _ if value == "ask" => 1,
        _ => 2,
    };
    rank(value) < rank(other)
}

/// `path` below `project`, unless `..` or a link leads out of it. The path need not exist yet.
pub fn inside(project: &Path, path: &Path) -> Option<PathBuf> {
    let joined = project.join(path);
    let existing = joined.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
    let descends = joined.strip_prefix(existing).ok()?.components().all(|part| matches!(part, Component::Normal(_)));
    (descends && existing.canonicalize().ok()?.starts_with(project.canonicalize().ok()?)).then_some(joined)
}

/// The project that a folder belongs to, as OpenCode names it: the git root, or else the folder itself.
pub fn project_of(folder: &Path) -> PathBuf {
    folder.ancestors().find(|parent| parent.join(".git").exists()).unwrap_or(folder).to_owned()
}
