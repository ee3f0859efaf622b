//! The names and wording of both OpenCode lines' tools. No IO.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{Action, Author, ToolKind, Vocabulary};

pub const INSTRUCTIONS_LABEL: &str = "Instructions from: ";

const PATH_KEYS: [&str; 4] = ["filePath", "file_path", "path", "filename"];
const SUBJECT_KEYS: [&str; 11] =
    ["command", "cmd", "pattern", "query", "url", "description", "name", "id", "key", "uri", "code"];
const INSTRUCTION_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"];

/// How OpenCode 2's own messages open, when it adds one in the middle of a turn.
const CLIENT_OPENINGS: [&str; 6] = [
    "<system-update>",
    "<system-reminder>",
    "<shell id=",
    "<subagent ",
    "The previous response was interrupted.",
    "Attached media from tool result",
];

/// How OpenCode 1's errors open. Only Anthropic's and Bedrock's dialects flag a failure; elsewhere this is the only sign.
const ERROR_OPENINGS: [&str; 8] = [
    "File not found",
    "Could not find oldString",
    "Found multiple matches",
    "No changes to apply",
    "apply_patch verification failed",
    "The user rejected permission",
    "The arguments provided to the tool are invalid",
    "Tool execution aborted",
];

pub struct OpenCodeVocabulary;

impl Vocabulary for OpenCodeVocabulary {
    fn action(&self, tool: &str, arguments: &[(String, String)], result: &str) -> Action {
        let argument =
            |key: &str| arguments.iter().find(|(name, value)| name == key && !value.is_empty()).map(|it| &*it.1);
        let first_of = |keys: &[&str]| keys.iter().find_map(|key| argument(key));
        let kind = kind_of(tool);
        let path = first_of(&PATH_KEYS);
        let files: Vec<String> = match (kind, argument("patchText"), argument("command")) {
            (ToolKind::Edit, Some(patch), _) => patched_files(patch).map(with_forward_slashes).collect(),
            (ToolKind::Shell, _, Some(command)) => printed_files(command).map(with_forward_slashes).collect(),
            (ToolKind::Read | ToolKind::Edit | ToolKind::Write, ..) => {
                path.map(with_forward_slashes).into_iter().collect()
            }
            _ => Vec::new(),
        };
        let subject = match kind {
            ToolKind::Read => files.join(", ") + &line_range(argument("offset"), argument("limit")),
            ToolKind::Edit | ToolKind::Write => files.join(", "),
            _ => first_of(&SUBJECT_KEYS).into_iter().chain(path).collect::<Vec<_>>().join(" in "),
        };
        let is_instruction_file =
            |file: &String| INSTRUCTION_FILES.iter().any(|name| file.rsplit('/').next() == Some(name));
        Action {
            kind,
            subject: subject.split_whitespace().take(60).collect::<Vec<_>>().join(" "),
            failed: is_error(result),
            holds_instructions: kind == ToolKind::Read
                && (files.iter().any(is_instruction_file) || has_nested_instructions(result)),
            reads_archive: !matches!(kind, ToolKind::Edit | ToolKind::Write)
                && arguments.iter().any(|(_, value)| with_forward_slashes(value).contains("tool-output/spanknsave")),
            files,
        }
    }

    fn author(&self, text: &str) -> Author {
        match text.strip_prefix(INSTRUCTIONS_LABEL) {
            Some(rest) => Author::Instructions(rest.lines().next().unwrap_or_default().to_owned()),
            None if CLIENT_OPENINGS.iter().any(|opening| text.trim_start().starts_with(opening)) => Author::Client,
            None => Author::User,
        }
    }
}

fn kind_of(tool: &str) -> ToolKind {
    match tool.to_ascii_lowercase().as_str() {
        "read" => ToolKind::Read,
        "edit" | "multiedit" | "patch" | "apply_patch" => ToolKind::Edit,
        "write" => ToolKind::Write,
        "bash" | "shell" => ToolKind::Shell,
        "grep" | "glob" | "list" => ToolKind::Search,
        "webfetch" | "websearch" | "codesearch" => ToolKind::Web,
        "skill" => ToolKind::Skill,
        "task" | "subagent" => ToolKind::SubAgent,
        "todowrite" => ToolKind::Todo,
        "question" => ToolKind::Question,
        _ => ToolKind::Other,
    }
}

fn with_forward_slashes(path: &str) -> String {
    path.replace('\\', "/")
}

fn patched_files(patch: &str) -> impl Iterator<Item = &str> {
    patch.lines().filter_map(|line| Some(line.strip_prefix("*** ")?.split_once(" File: ")?.1.trim()))
}

/// Some models read files through the shell rather than with the read tool.
fn printed_files(command: &str) -> impl Iterator<Item = &str> {
    static FILE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(?-u)^[\w./\\:@~-]+\.[A-Za-z]\w{0,5}$").ok());
    let prints = |command: &&str| {
        matches!(command.split_whitespace().next(), Some("cat" | "sed" | "head" | "tail" | "nl"))
            && !command.contains('>')
    };
    let words = command.split(['\n', ';', '&', '|']).filter(prints).flat_map(str::split_whitespace);
    words
        .map(|word| word.trim_matches(['"', '\'']))
        .filter(|word| FILE.as_ref().is_some_and(|file| file.is_match(word)))
}

fn line_range(offset: Option<&str>, limit: Option<&str>) -> String {
    match (offset, limit) {
        (None, None) => String::new(),
        (Some(offset), None) => format!(" from line {offset}"),
        (offset, Some(limit)) => format!(", {limit} lines from {}", offset.unwrap_or("1")),
    }
}

fn is_error(result: &str) -> bool {
    let is_opencode_2_error = result.starts_with(r#"{"error":{"type":"#) && result.ends_with(r#""content":[]}"#);
    is_opencode_2_error || ERROR_OPENINGS.iter().any(|opening| result.starts_with(opening))
}

/// OpenCode 1 appends a folder's instruction file to the first read below that folder.
fn has_nested_instructions(result: &str) -> bool {
    result.contains("<system-reminder>\nInstructions from: ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn action(tool: &str, arguments: &[(&str, &str)]) -> Action {
        let arguments: Vec<_> = arguments.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
        OpenCodeVocabulary.action(tool, &arguments, "")
    }

    #[test]
    fn both_lines_name_the_same_actions() {
        let patch = [("patchText", "*** Begin Patch\n*** Update File: a.rs\n-x\n*** Add File: b.rs\n+y")];

        assert_eq!(action("read", &[("filePath", "C:\\repo\\a.rs")]), action("read", &[("path", "C:/repo/a.rs")]));
        assert_eq!(action("bash", &[("command", "ls")]), action("shell", &[("command", "ls")]));
        assert_eq!(action("apply_patch", &patch), action("patch", &patch));
        assert_eq!(action("patch", &patch).files, ["a.rs", "b.rs"]);
    }

    #[test]
    fn a_shell_command_shows_the_files_that_it_prints_and_not_those_that_it_writes() {
        let files = |command| action("bash", &[("command", command)]).files;

        assert_eq!(files("cd x && sed -n '1,80p' src/a.ts | grep b.rs"), ["src/a.ts"]);
        assert!(files("cat > new.py <<EOF").is_empty());
    }
}
