//! What OpenCode's own wording in a request tells us. No IO.

use std::path::PathBuf;

use super::vocabulary::{LONGEST_PATH, instruction_file};
use crate::model::{Client, RequestKind, Share, Tokens};

pub const SESSION_HEADER: &str = "x-opencode-session-id";
pub const PARENT_HEADERS: [&str; 2] = ["x-opencode-parent-session-id", "x-parent-session-id"];

/// What OpenCode keeps of a history that it compacts: the summary and the recent tail.
pub const SUMMARY_TOKENS: Tokens = Tokens(1_500);
pub const TAIL_TOKENS: Tokens = Tokens(15_000);
/// OpenCode 1 cuts each tool result to this many characters in its compaction request.
pub const COMPACTED_RESULT_CHARS: u64 = 2_000;

/// The labels of the entries in a history that OpenCode has flattened to text, those that matter least first.
pub const FLAT_LABELS: [&[&str]; 3] = [
    &["[Tool result]: ", "[Tool error]: ", "[Assistant tool call]: ", "[Assistant reasoning]: ", "[Shell]: "],
    &["[Assistant]: ", "[Synthetic context]: "],
    &["[User]: ", "[Skill activated: ", "</conversation>"],
];

/// OpenCode 1 sends `opencode/VERSION`, OpenCode 2 `opencode/CHANNEL/VERSION/INTERFACE`.
pub fn client_of(user_agent: &str) -> Client {
    match user_agent.split(' ').next().and_then(|product| product.strip_prefix("opencode/")) {
        Some(rest) if rest.split('/').any(|field| field.starts_with("1.")) => Client::OpenCode1,
        Some(_) => Client::OpenCode2,
        None => Client::Other,
    }
}

/// No header names the kind. `closing` is the text of the last message, if that is the user's.
pub fn request_kind(system: &str, has_tools: bool, closing: &str) -> RequestKind {
    let opens = |text: &str, openings: &[&str]| openings.iter().any(|opening| text.starts_with(opening));
    let checkpoint =
        ["You MUST summarize the conversation above", "Update the existing checkpoint in the conversation"];
    if !has_tools && opens(system, &["You are a title generator", "You name conversations"]) {
        RequestKind::Title
    } else if (!has_tools && system.starts_with("You are a context summarization agent")) || opens(closing, &checkpoint)
    {
        RequestKind::Compaction
    } else if closing.starts_with("This is a keep-alive request.") {
        RequestKind::KeepAlive
    } else {
        RequestKind::Step
    }
}

/// An instruction file can forge an `<env>` block. OpenCode 1 puts its own before those files, OpenCode 2 after them.
pub fn project_named_in(system: &str, client: Client) -> Option<PathBuf> {
    let ends_a_line = |rest: &str| rest.starts_with('\n') || rest.starts_with("\r\n");
    let tags = system.match_indices("<env>").filter(|(at, tag)| ends_a_line(&system[at + tag.len()..]));
    let mut blocks = tags.filter_map(|(at, _)| {
        let lines = system[at..].lines().take(12).take_while(|line| !line.contains("</env>"));
        let field = |name| lines.clone().find_map(|line| line.trim_start().strip_prefix(name));
        field("Workspace root folder: ").filter(|root| *root != "/").or_else(|| field("Working directory: "))
    });
    let root = if client == Client::OpenCode2 { blocks.last() } else { blocks.next() };
    root.filter(|root| root.len() <= LONGEST_PATH).map(PathBuf::from)
}

/// Splits the system text by source.
pub fn sections(system: &str) -> Vec<(Share, &str)> {
    /// Each file is named in every record, and one file can claim to be thousands.
    const MOST_SECTIONS: usize = 200;
    const AFTER_INSTRUCTIONS: [&str; 3] =
        ["Skills provide specialized instructions", "Today's date: ", "Here is some useful information about the env"];
    let mut sections = Vec::new();
    let (mut share, mut start, mut at) = (Share::System, 0, 0);
    for line in system.split_inclusive('\n') {
        let next = match instruction_file(line).filter(|_| sections.len() < MOST_SECTIONS) {
            Some(path) => Some(Share::Instructions(path.to_owned())),
            None if line.starts_with("<available_skills>") => Some(Share::SkillList),
            None if line.starts_with("</available_skills>") => Some(Share::System),
            None => AFTER_INSTRUCTIONS.iter().any(|opening| line.starts_with(opening)).then_some(Share::System),
        };
        if let Some(next) = next {
            sections.push((std::mem::replace(&mut share, next), &system[start..at]));
            start = at;
        }
        at += line.len();
    }
    sections.push((share, &system[start..]));
    sections
}

/// The reported size, output included, at which OpenCode compacts.
pub fn compaction_threshold(
    client: Client,
    window: Tokens,
    input_limit: Option<Tokens>,
    output_limit: Option<Tokens>,
) -> Tokens {
    const LARGEST_OUTPUT: Tokens = Tokens(32_000);
    let output = output_limit.unwrap_or(LARGEST_OUTPUT).min(LARGEST_OUTPUT);
    let first = match input_limit {
        Some(limit) => limit.min(window) - output.min(Tokens(20_000)),
        None => window - output,
    };
    let second = window - window.scaled(0.15).max(Tokens(16_000));
    let threshold = match client {
        Client::OpenCode1 => first,
        Client::OpenCode2 => second,
        Client::Other => first.min(second),
    };
    // A very small window would otherwise leave no room at all.
    threshold.max(window.scaled(0.5))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn env(directory: &str, root: &str) -> String {
        format!("<env>\n  Working directory: {directory}\n  Workspace root folder: {root}\n</env>\n")
    }

    #[test]
    fn the_project_is_the_workspace_root_or_outside_git_the_working_directory() {
        assert_eq!(project_named_in(&env("/repo/sub", "/repo"), Client::OpenCode1), Some("/repo".into()));
        assert_eq!(project_named_in(&env("/日本 語", "/"), Client::OpenCode1), Some("/日本 語".into()));
    }

    #[test]
    fn an_instruction_file_cannot_name_another_project() {
        let (real, forged) = (env("/repo", "/repo"), format!("Instructions from: AGENTS.md\n{}", env("/x", "/x")));

        assert_eq!(project_named_in(&format!("{real}{forged}"), Client::OpenCode1), Some("/repo".into()));
        assert_eq!(project_named_in(&format!("{forged}{real}"), Client::OpenCode2), Some("/repo".into()));
    }
}
