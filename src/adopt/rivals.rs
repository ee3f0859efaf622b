//! Other tools that do our job, or that edit the same history.

use crate::config::Configs;

const BETTER_COMPACT: &str = "is Better Compact, which spanknsave replaces. Remove the plugin, and run `spanknsave \
                              config set mode enforce` to go on pruning. Its settings files are read as they are";
const SPANK_N_SAVE: &str =
    "is the SpankNSave plugin, which spanknsave replaces. Remove the plugin. Its settings file is read as it is";
const PRUNER: &str = "also edits the history, and each edit of its own costs a cache rewrite and can end our plan. \
                      Remove it, or keep spanknsave out of enforce mode";

/// By a part of the plugin's name.
const KNOWN: [(&str, &str); 9] = [
    ("better-compact", BETTER_COMPACT),
    ("spank-n-save", SPANK_N_SAVE),
    ("spanknsave", SPANK_N_SAVE),
    ("token-guard", SPANK_N_SAVE),
    ("opencode-dcp", PRUNER),
    ("context-prun", PRUNER),
    ("magic-context", PRUNER),
    ("headroom", PRUNER),
    ("sleev", PRUNER),
];

/// A sentence for each, that says what to do.
pub fn advice(configs: &Configs) -> Vec<String> {
    let about = |name: &str| KNOWN.iter().find(|(part, _)| name.to_lowercase().contains(part)).map(|(_, text)| text);
    let mut advice = Vec::new();
    for file in &configs.files {
        let path = file.path.display();
        advice.extend(file.document().plugins().filter_map(|name| Some(format!("{name} in {path} {}.", about(name)?))));
        if file.json["compaction"]["prune"] == true {
            advice.push(format!("`compaction.prune` in {path} {PRUNER}."));
        }
    }
    for file in &configs.plugin_files {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        advice.extend(about(&name).map(|text| format!("{} {text}.", file.display())));
    }
    advice
}
