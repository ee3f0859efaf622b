//! The names and wording of both OpenCode lines' tools. No IO.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{Action, Author, ToolKind, Vocabulary};

pub const INSTRUCTIONS_LABEL: &str = "Instructions from: ";

/// In bytes. Longer text in a path's place is not taken for one.
pub const LONGEST_PATH: usize = 1_024;

const PATH_KEYS: [&str; 4] = ["filePath", "file_path", "path", "filename"];
const SUBJECT_KEYS: [&str; 11] =
    ["command", "cmd", "pattern", "query", "url", "description", "name", "id", "key", "uri", "code"];
const INSTRUCTION_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"];

/// How OpenCode's own messages open, when it adds one in the middle of a turn.
const CLIENT_OPENINGS: &[&str] = &[
    "<system-update>",
    "<system-reminder>",
    // Background work has ended.
    "<shell id=",
    "<subagent ",
    "<task id=",
    "<image id=",
    "User requested that active blocking work be moved to the background.",
    "The previous response was interrupted.",
    "The server restarted while you were working.",
    "The working directory has been changed to ",
    "Attached media from tool result",
];

/// How OpenCode 1 says that a call did not run to its end. Only Anthropic's and Bedrock's dialects flag a failure;
/// elsewhere the wording is the only sign.
const STOPPED_OPENINGS: &[&str] = &[
    "The user rejected permission",
    "The user has specified a rule which prevents you",
    "The arguments provided to the tool are invalid",
    "Tool execution aborted",
    "[Tool execution was interrupted]",
];

/// How the errors of OpenCode 1's file tools open. A command may print the same words and succeed.
const FILE_ERROR_OPENINGS: &[&str] = &[
    "File not found",
    "Cannot read binary file",
    "Offset ",
    "Path is a directory",
    "Could not find oldString",
    "Found multiple matches",
    "Refusing replacement",
    "oldString cannot be empty",
    "No changes to apply",
    "apply_patch verification failed",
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
            failed: is_error(kind, result),
            holds_instructions: kind == ToolKind::Read
                && (files.iter().any(is_instruction_file) || has_nested_instructions(result)),
            reads_archive: !matches!(kind, ToolKind::Edit | ToolKind::Write)
                && arguments.iter().any(|(_, value)| with_forward_slashes(value).contains("tool-output/spanknsave")),
            files,
        }
    }

    fn author(&self, text: &str) -> Author {
        match instruction_file(text) {
            Some(path) => Author::Instructions(path.to_owned()),
            None if CLIENT_OPENINGS.iter().any(|opening| text.trim_start().starts_with(opening)) => Author::Client,
            None => Author::User,
        }
    }
}

/// The path or URL, if the text opens as OpenCode opens an instruction file. It goes into the ledger, so a sentence
/// that merely begins with the same words must not pass.
pub fn instruction_file(text: &str) -> Option<&str> {
    let path = text.strip_prefix(INSTRUCTIONS_LABEL)?.lines().next()?.trim_end();
    let has_spaces = |text: &str| text.contains(char::is_whitespace);
    let is_rooted = path.starts_with(['/', '\\']) || path.get(1..2) == Some(":");
    let ends_as_a_file = path.rsplit(['/', '\\', '.']).next().is_some_and(|end| !end.is_empty() && !has_spaces(end));
    let is_a_path = if has_spaces(path) { is_rooted && ends_as_a_file } else { path.contains(['/', '\\', '.']) };
    (is_a_path && path.len() <= LONGEST_PATH).then_some(path)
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

fn is_error(kind: ToolKind, result: &str) -> bool {
    let opens = |openings: &[&str]| openings.iter().any(|opening| result.starts_with(opening));
    let first_line = result.lines().next().unwrap_or_default();
    let is_file_error =
        || opens(FILE_ERROR_OPENINGS) || (first_line.starts_with("File ") && first_line.ends_with(" not found"));
    let is_opencode_2_error = result.starts_with(r#"{"error":{"type":"#) && result.contains(r#"},"content":["#);
    is_opencode_2_error
        || opens(STOPPED_OPENINGS)
        || (result.starts_with("The ") && first_line.contains(" tool was called with invalid arguments: "))
        || (matches!(kind, ToolKind::Read | ToolKind::Edit | ToolKind::Write) && is_file_error())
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
