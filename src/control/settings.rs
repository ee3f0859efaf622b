//! Shows and changes settings from a chat: only those that a project may set, and never so that a budget stops binding.

use anyhow::ensure;

use super::Chat;
use super::chat::{first_word, quoted};
use crate::config::{Key, Origin, Rights, Target};
use crate::model::Limit;
use crate::report::Page;

/// Shown unasked, beside whatever the user has set.
const MAIN: [&str; 6] =
    ["mode", "compaction.preset", "compaction.automatic", "maxToolOutputTokens", "maxOutputTokens", "budgets"];
const PRUNING: [&str; 4] =
    ["compaction.automatic", "compaction.preset", "compaction.summaryEffort", "compaction.custom"];

/// `/spanknsave settings`. A change goes to the project's file if it has a folder for one: creating `.opencode/` would
/// make OpenCode 1 install packages there.
pub fn of_all(chat: &Chat<'_>, arguments: &str) -> String {
    let project = chat.project.filter(|root| chat.source.has_own_settings_folder(root));
    match first_word(arguments) {
        ("", _) => format!(
            "{}\n\nTo change one: `/spanknsave settings KEY VALUE`\n\nTo list all, in a terminal: `spanknsave config show`",
            table(chat, |key, origin| is_among(key, &MAIN) || *origin != Origin::Default)
        ),
        (key, value) => one(chat, key, value, &project.map_or_else(|| users_file(chat), Target::project)),
    }
}

/// `/better-compact-settings`, whose keys are those below `compaction`, and which saves to the user's own file.
pub fn of_pruning(chat: &Chat<'_>, arguments: &str) -> String {
    match first_word(arguments) {
        ("", _) => format!(
            "{}\n\nTo change one: `/better-compact-settings preset max`\n\nThe presets are `auto`, `light`, `moderate`, \
             `max` and `custom`.",
            table(chat, |key, _| is_among(key, &["mode"]) || is_among(key, &PRUNING))
        ),
        (key, value) => {
            let within = [format!("compaction.{key}"), format!("compaction.custom.{key}")];
            let key = within.iter().find(|key| key.parse::<Key>().is_ok()).map_or(key, String::as_str);
            one(chat, key, value, &users_file(chat))
        }
    }
}

fn one(chat: &Chat<'_>, key: &str, value: &str, target: &Target) -> String {
    let answer = key.parse::<Key>().map_err(Into::into).and_then(|key| match value {
        "" => Ok(table(chat, |other, _| other.is_within(&key))),
        value => change(chat, &key, value, target),
    });
    answer.unwrap_or_else(|error| format!("Nothing was changed.\n\n{}", quoted(format!("{error:#}"))))
}

fn change(chat: &Chat<'_>, key: &Key, value: &str, target: &Target) -> anyhow::Result<String> {
    let resolved = || chat.source.resolved(chat.project, chat.now.timestamp());
    let is_users = target.file == users_file(chat).file;
    if is_among(key, &["mode"]) && value.trim_matches('"') != "enforce" {
        let settings = resolved().settings.clone();
        // A project's mode makes no difference to the budgets of a user who has chosen enforce mode.
        let is_lifted = |limit: &Limit| is_users || limit.is_the_projects || !settings.budgets.user_enforces;
        ensure!(
            !settings.limits().iter().any(|limit| limit.refuses && is_lifted(limit)),
            "leaving enforce mode would lift a budget, which a chat may not do; `/spanknsave off` stops pruning, and \
             `spanknsave config set mode MODE` in a terminal changes the mode"
        );
    }
    let written = target.set(key, value, Rights::Chat)?;
    let mut page = Page::default();
    page.text(0, format!("{key} = {written}"));
    page.text(0, format!("in {}", target.file.display()));
    let lead = match resolved().values().remove(key).filter(|(applies, _)| *applies != written) {
        Some((applies, origin)) => {
            page.text(0, format!("Here it is {applies} ({origin})."));
            "Saved, but another layer has a say in this session."
        }
        None if is_users => "Saved for all your projects. It applies from the next request.",
        None => "Saved for this project. It applies from the next request.",
    };
    Ok(format!("{lead}\n\n{}", page.fenced()))
}

fn users_file(chat: &Chat<'_>) -> Target {
    chat.source.overrides().file.clone().map_or_else(|| Target::global(chat.source.folders()), Target::file)
}

/// An upstream's URL may hold a key, and OpenCode stores and shares what is in a chat.
fn table(chat: &Chat<'_>, is_wanted: impl Fn(&Key, &Origin) -> bool) -> String {
    let values = chat.source.resolved(chat.project, chat.now.timestamp()).values().into_iter();
    let rows = values.filter(|(key, (_, origin))| is_wanted(key, origin) && !is_among(key, &["providers"]));
    let rows = rows.map(|(key, (value, origin))| {
        let layer = match origin {
            Origin::Default => "default",
            Origin::User { .. } => "your settings",
            Origin::Project { .. } => "this project",
            Origin::Flag => "--mode",
        };
        let text = if value.is_null() { "not set".to_owned() } else { value.to_string() };
        vec![key.to_string(), value.as_str().map_or(text, str::to_owned), layer.to_owned()]
    });
    let mut page = Page::default();
    page.table("<<<", &["Setting", "Value", "From"], rows);
    page.fenced()
}

fn is_among(key: &Key, groups: &[&str]) -> bool {
    groups.iter().any(|group| key.is_within(&Key::of(group.split('.'))))
}
