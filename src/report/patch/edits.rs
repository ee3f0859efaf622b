//! Which key of which file a fix changes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Proposal, Saving, Situation};
use crate::config::{Key, Origin};
use crate::detect::Merged;
use crate::model::{Dollars, EstimatedTokens, Level, SettingChange};

type Tool = (String, EstimatedTokens);

pub fn proposals_for(finding: &Merged, situation: &Situation) -> Vec<Proposal> {
    let at_most = finding.estimated_cost.map_or(Saving::Unknown, Saving::AtMost);
    let ours = |summary: &str, key: &[&str], value, risk, saving| {
        let (file, current) = our_file(situation, key);
        let (summary, codes, key) = (summary.to_owned(), [finding.worst.code].into(), strings(key));
        Vec::from_iter((current != value).then_some(Proposal { summary, codes, risk, saving, file, key, value }))
    };
    match &finding.worst.proposed_patch.setting {
        // Costs little in a short session, but it is paid in every session to come.
        Some(SettingChange::DisableTools(tools)) => disable_tools(tools, finding, situation),
        _ if finding.minor => vec![],
        Some(SettingChange::Enforce) if situation.would_save.is_some_and(|Dollars(amount)| amount.0 <= 0) => vec![],
        Some(SettingChange::Enforce) => {
            let saving = situation.would_save.map_or(at_most, Saving::SoFar);
            ours(
                "Turn on enforce mode, which caps and prunes requests",
                &["mode"],
                json!("enforce"),
                Level::Medium,
                saving,
            )
        }
        Some(SettingChange::KeepCacheWarm) => {
            ours("Keep the cache warm through short pauses", &["keepCacheWarm"], json!(true), Level::Low, at_most)
        }
        Some(SettingChange::MaxOutputTokens(cap)) => {
            ours("Raise the output cap", &["maxOutputTokens"], json!(cap), Level::Low, at_most)
        }
        Some(SettingChange::Preset(preset)) => {
            ours("Prune less", &["compaction", "preset"], json!(preset), Level::Low, at_most)
        }
        None => vec![],
    }
}

/// The file whose value counts, and that value.
fn our_file(situation: &Situation, key: &[&str]) -> (PathBuf, Value) {
    match situation.settings.values().remove(&Key::of(key.iter().copied())) {
        Some((value, Origin::User { file, .. } | Origin::Project { file, .. })) => (file, value),
        unset => (situation.own_file.clone(), unset.map(|(value, _)| value).unwrap_or_default()),
    }
}

/// An MCP server's entry in one of OpenCode's config files.
struct Server<'a> {
    name: &'a str,
    file: &'a PathBuf,
    /// OpenCode 2's own form, `mcp.servers.NAME.disabled`. Both lines read `mcp.NAME.enabled`.
    nested: bool,
    entry: &'a Value,
}

fn disable_tools(tools: &[Tool], finding: &Merged, situation: &Situation) -> Vec<Proposal> {
    let configs = &situation.opencode_configs;
    let servers: Vec<_> = configs.iter().flat_map(|(file, config)| Server::all_in(file, config)).collect();
    let total: EstimatedTokens = tools.iter().map(|(_, tokens)| *tokens).sum();

    // The longest name that fits, and of its entries the one in the strongest file.
    let owner = |tool: &str| servers.iter().filter(|it| tool.starts_with(&it.prefix())).max_by_key(|it| it.name.len());
    let prefix = |tool: &str| owner(tool).map_or_else(|| tool.split_inclusive('_').take(1).collect(), Server::prefix);
    let prefixes: BTreeSet<String> = tools.iter().map(|(name, _)| prefix(name)).collect();
    let proposal = |wanted: String| {
        let members = || tools.iter().filter(|(name, _)| prefix(name) == wanted);
        let is_called = |called: &BTreeSet<String>| called.iter().any(|name| name.starts_with(&wanted));
        let (server, pattern) = (owner(&members().next()?.0), format!("{wanted}*"));
        let is_off = configs.iter().any(|(_, config)| config["tools"][&pattern] == false);
        if is_called(&situation.called_here) || is_off || server.is_some_and(Server::is_off) {
            return None;
        }
        let in_project = |file: &PathBuf| situation.project.is_some_and(|project| file.starts_with(project));
        let (summary, file, key, value) = match server {
            Some(server) if in_project(server.file) || !is_called(&situation.called_elsewhere) => {
                let reach = if in_project(server.file) { "" } else { " in every project" };
                let (key, value) = server.switch();
                (format!("Switch off the MCP server {}{reach}", server.name), server.file.clone(), key, value)
            }
            _ => {
                let existing = configs.iter().map(|(file, _)| file).rfind(|file| in_project(file));
                let file = existing.cloned().or_else(|| Some(situation.project?.join("opencode.json")))?;
                (format!("Hide the tools {pattern} in this project"), file, strings(&["tools", &pattern]), false)
            }
        };
        let tokens: EstimatedTokens = members().map(|(_, tokens)| *tokens).sum();
        let so_far = finding.estimated_cost.map(|Dollars(cost)| Dollars(cost.scaled(tokens.as_f64() / total.as_f64())));
        let (codes, saving) = ([finding.worst.code].into(), Saving::EachRequest { tokens, so_far });
        Some(Proposal { summary, codes, risk: Level::Low, saving, file, key, value: value.into() })
    };
    prefixes.into_iter().filter_map(proposal).collect()
}

impl<'a> Server<'a> {
    fn all_in(file: &'a PathBuf, config: &'a Value) -> impl Iterator<Item = Self> {
        let groups = [(false, &config["mcp"]), (true, &config["mcp"]["servers"])];
        groups.into_iter().flat_map(move |(nested, group)| {
            let entries =
                group.as_object().into_iter().flatten().filter(|(name, it)| it.is_object() && *name != "servers");
            entries.map(move |(name, entry)| Self { name, file, nested, entry })
        })
    }

    /// How the names of its tools begin.
    fn prefix(&self) -> String {
        self.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_") + "_"
    }

    fn is_off(&self) -> bool {
        self.entry["enabled"] == false || self.entry["disabled"] == true
    }

    fn switch(&self) -> (Vec<String>, bool) {
        if self.nested {
            (strings(&["mcp", "servers", self.name, "disabled"]), true)
        } else {
            (strings(&["mcp", self.name, "enabled"]), false)
        }
    }
}

fn strings(parts: &[&str]) -> Vec<String> {
    parts.iter().map(|&part| part.to_owned()).collect()
}
