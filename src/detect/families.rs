//! Groups tool definitions by the MCP server or plugin that brings them.

use std::collections::BTreeMap;

use crate::model::EstimatedTokens;

/// Such tools are named `SERVER_TOOL`. These have that form, yet come with the client.
const BUILT_IN: [&str; 7] = [
    "apply_patch",
    "plan_enter",
    "plan_exit",
    "list_mcp_resources",
    "list_mcp_resource_templates",
    "read_mcp_resource",
    "web_search",
];

#[derive(Debug)]
pub struct ToolFamily<'a> {
    /// Such as `github_*`. `None` for the client's own tools.
    pub pattern: Option<String>,
    pub tools: Vec<&'a (String, EstimatedTokens)>,
}

impl ToolFamily<'_> {
    pub fn tokens(&self) -> EstimatedTokens {
        self.tools.iter().map(|(_, tokens)| *tokens).sum()
    }
}

/// A server's name may itself hold an underscore, so servers whose names share a first word count as one.
pub fn tool_families(tools: &[(String, EstimatedTokens)]) -> Vec<ToolFamily<'_>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for tool @ (name, _) in tools {
        let first_word = name.split_once('_').filter(|_| !BUILT_IN.contains(&name.as_str())).map(|(word, _)| word);
        groups.entry(first_word).or_default().push(tool);
    }
    let family =
        |(word, tools): (Option<&str>, Vec<_>)| ToolFamily { pattern: word.and_then(|_| pattern(&tools)), tools };
    groups.into_iter().map(family).collect()
}

/// The whole words that all the names begin with.
fn pattern(tools: &[&(String, EstimatedTokens)]) -> Option<String> {
    let (first, _) = tools.first()?;
    let mut beginnings = first.rmatch_indices('_').map(|(at, _)| &first[..=at]);
    beginnings.find(|beginning| tools.iter().all(|(name, _)| name.starts_with(beginning))).map(|it| format!("{it}*"))
}
