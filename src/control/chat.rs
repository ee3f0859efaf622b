//! Answers a command that was typed in OpenCode, in Markdown. What is not our own wording goes in a code block.

use std::path::Path;

use anyhow::ensure;
use jiff::ZonedDateTime;

use super::{Control, Place, settings};
use crate::config::Source;
use crate::model::RequestRecord;
use crate::opencode::commands::{Name, Typed};
use crate::opencode::history::History;
use crate::report::context::Context;
use crate::report::plan::PlanReport;
use crate::report::{Page, Report};
use crate::store::{self, Store};

const HELP: &str = "\
- `/spanknsave now`: prune old tool traffic at the next step
- `/spanknsave context`: what fills the prompt, and what it has cost
- `/spanknsave stats`: what was removed, and whether that has paid
- `/spanknsave report`: the bill, and what would lower it
- `/spanknsave settings [KEY [VALUE]]`: show or change settings
- `/spanknsave off` and `on`: only meter this session, or resume";

/// The session in which a command was typed.
pub struct Chat<'a> {
    pub store: &'a Store,
    pub source: &'a Source,
    pub session: &'a str,
    /// Untrusted text from the prompt.
    pub project: Option<&'a Path>,
    pub now: ZonedDateTime,
}

impl Chat<'_> {
    /// Blocks on the disk.
    pub fn answer(&self, typed: &Typed) -> String {
        self.perform(typed).unwrap_or_else(|error| {
            if error.is::<store::Error>() { quoted(format!("{error:#}")) } else { error.to_string() }
        })
    }

    fn perform(&self, typed: &Typed) -> anyhow::Result<String> {
        let settings = self.source.settings(self.project, self.now.timestamp());
        let remedy = "To change that, run in a terminal: `spanknsave config set commands.enabled true`";
        ensure!(settings.commands_enabled, "These commands are switched off in your settings.\n\n{remedy}");
        let control = Control { store: self.store, session: self.session, settings, place: Place::Chat };
        let (word, rest) = first_word(&typed.arguments);
        match (typed.name, word.to_lowercase().as_str()) {
            (Name::BetterCompactSettings, _) => Ok(settings::of_pruning(self, &typed.arguments)),
            (_, "now" | "compress") | (Name::BetterCompact, "") => control.prune_now(),
            (_, "off") => control.turn_off(),
            (_, "on") => control.turn_on(),
            (_, "settings") => Ok(settings::of_all(self, rest)),
            (_, "context") => {
                let mut context = Context::of(self.session, &self.records()?);
                History::open(&self.source.folders().opencode_data).iter().for_each(|it| context.name_calls(it));
                Ok(context.page(None).fenced())
            }
            (_, "stats" | "plan") => {
                self.records()?;
                Ok(PlanReport::read(self.store, self.session)?.page(None, self.now.time_zone()).fenced())
            }
            (_, "report") => {
                let report = Report::of(self.session, &self.records()?, &control.settings, self.now.timestamp());
                Ok(report.page(None, self.now.time_zone()).fenced())
            }
            (_, "" | "help") => Ok(format!("{}\n\n{HELP}", control.state())),
            _ => Ok(format!("There is no such command. These are the ones:\n\n{HELP}")),
        }
    }

    fn records(&self) -> anyhow::Result<Vec<RequestRecord>> {
        self.store.flush();
        let records = self.store.records(self.session)?;
        ensure!(!records.is_empty(), "Nothing is recorded for this session yet.");
        Ok(records)
    }
}

pub(super) fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

pub(super) fn quoted(text: String) -> String {
    let mut page = Page::default();
    page.text(0, text);
    page.fenced()
}
