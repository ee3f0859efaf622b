//! Our custom commands as text: their templates, and how OpenCode sends them on. No IO.

use serde_json::{Value, json};

use super::vocabulary::INSTRUCTIONS_LABEL;

/// The keys of OpenCode's config that hold custom commands: the one that both lines read, and OpenCode 2's own.
pub const GROUPS: [&str; 2] = ["command", "commands"];

/// Ends each of our replies. Where OpenCode has flattened a history to text, nothing else shows where one ends.
pub const SIGNATURE: &str = "_spanknsave answered this itself. The model does not see it._";

const SEAL_OPENING: &str = "[spanknsave key ";
const USER_LABEL: &str = "[User]: ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    Spanknsave,
    BetterCompact,
    BetterCompactSettings,
}

/// A command as the user typed it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Typed {
    pub name: Name,
    pub arguments: String,
}

/// The line that ends each template. It holds the installation's secret, so nobody else can write it.
pub struct Seal(String);

/// A history in the form of text, without our commands and replies.
pub struct Unquoted {
    pub text: String,
    /// The history ends with a command that has no reply.
    pub ends_unanswered: bool,
}

impl Name {
    const ALL: [Self; 3] = [Self::Spanknsave, Self::BetterCompact, Self::BetterCompactSettings];

    fn spelling(self) -> &'static str {
        match self {
            Self::Spanknsave => "spanknsave",
            Self::BetterCompact => "better-compact",
            Self::BetterCompactSettings => "better-compact-settings",
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Spanknsave => "now, context, stats, report, settings, off, on or help",
            Self::BetterCompact => "prune old tool traffic at the next step (spanknsave)",
            Self::BetterCompactSettings => "show or change how pruning works (spanknsave)",
        }
    }
}

impl Seal {
    pub fn new(secret: &str) -> Self {
        Self(format!("{SEAL_OPENING}{secret}]"))
    }

    /// By name, the entries for one of the [`GROUPS`].
    pub fn definitions(&self) -> [(&'static str, Value); 3] {
        Name::ALL.map(|name| {
            let template = format!("/{} $ARGUMENTS\n{}", name.spelling(), self.0);
            (name.spelling(), json!({"description": name.description(), "template": template}))
        })
    }

    /// The command that is the whole of `text`.
    pub fn command(&self, text: &str) -> Option<Typed> {
        let typed = text.trim().strip_suffix(&self.0)?.strip_prefix('/')?;
        let (name, arguments) = typed.split_once(char::is_whitespace)?;
        let name = Name::ALL.into_iter().find(|known| known.spelling() == name)?;
        Some(Typed { name, arguments: arguments.trim().to_owned() })
    }

    pub fn is_in(&self, text: &str) -> bool {
        text.contains(&self.0)
    }

    /// For a compaction request or a checkpoint. `None` if it quotes no command.
    pub fn unquote(&self, history: &str) -> Option<Unquoted> {
        let (mut text, mut ends_unanswered, mut rest) = (String::new(), false, history);
        while let Some(end) = rest.find(&self.0).map(|at| at + self.0.len()) {
            let (before, after) = rest.split_at(end);
            let entry = before.rsplit_once(USER_LABEL).filter(|(_, entry)| self.command(entry).is_some());
            text += entry.map_or(before, |(earlier, _)| earlier);
            rest = after;
            if entry.is_some() {
                let turn = after.split(USER_LABEL).next().unwrap_or_default();
                let reply = turn.find(SIGNATURE).map(|at| at + SIGNATURE.len());
                rest = after[reply.unwrap_or_default()..].trim_start_matches('\n');
                ends_unanswered = reply.is_none() && rest.starts_with("</");
                if rest.starts_with("</") && text.ends_with("\n\n") {
                    text.pop();
                }
            }
        }
        text += rest;
        (text.len() < history.len()).then_some(Unquoted { text, ends_unanswered })
    }
}

/// Whether an entry of OpenCode's config is one of our commands, with whatever secret.
pub fn is_ours(definition: &Value) -> bool {
    definition["template"].as_str().is_some_and(|template| template.contains(SEAL_OPENING))
}

/// Whether OpenCode itself adds this text to what the user has typed.
pub fn is_aside(text: &str) -> bool {
    ["<system-reminder>", "<system-update>", INSTRUCTIONS_LABEL]
        .iter()
        .any(|opening| text.trim_start().starts_with(opening))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(seal: &Seal, arguments: &str) -> String {
        seal.definitions()[0].1["template"].as_str().unwrap().replace("$ARGUMENTS", arguments)
    }

    #[test]
    fn only_a_whole_message_with_this_installations_secret_is_a_command() {
        let seal = Seal::new("abc");
        let typed = filled(&seal, "settings mode enforce");

        assert_eq!(seal.command(&typed).unwrap().arguments, "settings mode enforce");
        assert_eq!(seal.command(&filled(&seal, "")).unwrap().arguments, "");
        for other in [format!("See {typed}"), format!("{typed} and more"), filled(&Seal::new("abd"), "now")] {
            assert_eq!(seal.command(&other), None, "{other}");
        }
    }

    #[test]
    fn a_flattened_history_reads_as_if_no_command_had_been_typed() {
        let seal = Seal::new("abc");
        let exchange = format!("[User]: {}\n\n[Assistant]: Done.\n\n{SIGNATURE}", filled(&seal, "now"));
        let turns = ["[User]: one\n\n[Assistant]: 1", "[User]: two\n\n[Assistant]: 2"];
        let history = |entries: &[&str]| format!("<conversation>\n{}\n</conversation>", entries.join("\n\n"));

        let unquoted =
            seal.unquote(&history(&[&exchange, turns[0], &exchange, turns[1], &exchange, &exchange])).unwrap();

        assert_eq!(unquoted.text, history(&turns));
        assert!(!unquoted.ends_unanswered);
        assert!(
            seal.unquote(&history(&[turns[0], &format!("[User]: {}", filled(&seal, ""))])).unwrap().ends_unanswered
        );
    }
}
