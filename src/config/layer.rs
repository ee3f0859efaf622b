//! The text of one settings file to its values, each checked and in range. No IO.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::Document;
use super::jsonc::{self, SyntaxError};
use super::key::{PROVIDERS, UPSTREAM};
use super::{Key, Problem, Severity};

/// For one file, so that none can flood the log.
pub const MOST_PROBLEMS: usize = 20;
const LONGEST_LIST: usize = 1_000;

const IN_DOUBT: &str = ". Meanwhile, requests whose upstream it may hide are refused";

/// Keys of the two plugins that mean nothing in a proxy.
const IGNORED: [&str; 4] = ["$schema", "autoUpdate", "debug", "compaction.custom.summarizerConcurrency"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layer {
    pub file: PathBuf,
    pub entries: BTreeMap<Key, Entry>,
    pub problems: Vec<Problem>,
    /// The groups in which a mistake may hide an upstream: `providers`, or one provider's.
    pub doubts: BTreeSet<Key>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub value: Value,
    pub line: usize,
}

impl Layer {
    pub fn empty(file: &Path) -> Self {
        Self { file: file.to_owned(), ..Self::default() }
    }

    /// The layer that follows this one when its file has changed to `text`. What is broken keeps its last good value.
    pub fn reread(&self, text: &str) -> Self {
        match jsonc::tree(text) {
            Ok(top) => {
                let line_ends = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
                let mut reader = Reader { before: self, line_ends, layer: Self::empty(&self.file) };
                top.into_iter().for_each(|top| reader.group(&Key::default(), top));
                reader.layer
            }
            Err(SyntaxError::Json(error)) => self.unparsed(text, error.line_display(), error.kind()),
            Err(error) => self.unparsed(text, 1, &error),
        }
    }

    pub fn broken(&self, line: Option<usize>, cause: &dyn std::fmt::Display) -> Self {
        let meanwhile = if self.entries.is_empty() { "none of it applies" } else { "its last good settings stay" };
        let message = format!("{cause}; {meanwhile} until you mend it");
        let problem = Problem { severity: Severity::File, file: self.file.clone(), line, message };
        Self { problems: vec![problem], ..self.clone() }
    }

    /// The layer that follows this one when its file cannot be read.
    pub fn unread(&self, cause: &dyn std::fmt::Display) -> Self {
        let layer = self.broken(None, &format!("cannot read it: {cause}"));
        layer.doubted_if(!self.is_better_compact())
    }

    pub fn is_better_compact(&self) -> bool {
        self.file.file_stem().is_some_and(|stem| stem == "better-compact")
    }

    fn unparsed(&self, text: &str, line: usize, cause: &dyn std::fmt::Display) -> Self {
        let known = Vec::from_iter(self.entries.iter().filter(|(key, _)| key.is_an_upstream()));
        let is_still_there = |(key, entry): &(&Key, &Entry)| {
            key.parts().iter().map(String::as_str).chain(entry.value.as_str()).all(|word| text.contains(word))
        };
        self.broken(Some(line), cause).doubted_if(upstreams_in(text) > known.len() || !known.iter().all(is_still_there))
    }

    fn doubted_if(mut self, may_hide_an_upstream: bool) -> Self {
        if may_hide_an_upstream {
            self.doubts.insert(Key::of([PROVIDERS]));
            self.problems.iter_mut().for_each(|problem| problem.message += IN_DOUBT);
        }
        self
    }

    fn complain(&mut self, line: usize, message: String) {
        if self.problems.len() < MOST_PROBLEMS {
            let file = self.file.clone();
            self.problems.push(Problem { severity: Severity::Value, file, line: Some(line), message });
        }
    }
}

/// A value as it applies, with what had to change for that.
pub struct Checked {
    pub value: Value,
    pub change: Option<String>,
}

/// Fits a value to its setting, or says why it cannot be used.
pub fn check(key: &Key, value: Value) -> Result<Checked, String> {
    let schema = key.schema().ok_or("there is no such setting")?;
    let checked = match value {
        _ if key.is_group() => return Err("expected an object in braces".to_owned()),
        Value::Number(number) => clamp(key, schema, number),
        Value::Array(items) if items.len() > LONGEST_LIST => {
            return Err(format!("expected at most {LONGEST_LIST} entries"));
        }
        Value::Array(items) => names_only(items),
        value => Checked { value, change: None },
    };
    match Document::deserialize(key.alone(checked.value.clone())) {
        Ok(_) => Ok(checked),
        // Serde would name a Rust type.
        Err(_) if has_type(schema, "integer") || has_type(schema, "number") => Err("expected a number".to_owned()),
        Err(error) => Err(error.to_string().replace("unknown variant", "unknown value")),
    }
}

fn clamp(key: &Key, schema: &Value, number: serde_json::Number) -> Checked {
    let written = number.as_f64().unwrap_or_default();
    let whole = has_type(schema, "integer");
    let rounded = match whole {
        // Better Compact rounds, and SpankNSave floors.
        true if key.is_within(&Key::of(["compaction"])) => written.round(),
        true => written.floor(),
        false => written,
    };
    let least = schema["minimum"].as_f64().unwrap_or(f64::MIN);
    let most = schema["maximum"].as_f64().unwrap_or(u32::MAX.into());
    let kept = rounded.clamp(least, most);
    let change = (kept != rounded).then(|| format!("{number} is out of range, so {kept} applies"));
    Checked { value: if kept.fract() == 0.0 { Value::from(kept as i64) } else { Value::from(kept) }, change }
}

fn names_only(mut items: Vec<Value>) -> Checked {
    let written = items.len();
    items.retain(|item| item.as_str().is_some_and(|name| !name.trim().is_empty()));
    let change = (items.len() < written).then(|| "entries that are empty or not text are left out".to_owned());
    Checked { value: items.into(), change }
}

pub fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name || schema["type"].as_array().is_some_and(|names| names.iter().any(|each| each == name))
}

/// How often the word stands as a key, in a text that need not be JSON.
fn upstreams_in(text: &str) -> usize {
    let is_a_key = |rest: &&str| rest.trim_start_matches(['"', '\'']).trim_start().starts_with([':', '"']);
    text.split(UPSTREAM).skip(1).filter(is_a_key).count()
}

struct Reader<'a> {
    before: &'a Layer,
    line_ends: Vec<usize>,
    layer: Layer,
}

impl Reader<'_> {
    fn group(&mut self, group: &Key, object: ast::Object<'_>) {
        for property in object.properties {
            let line = self.line_ends.partition_point(|&end| end < property.start()) + 1;
            let mut key = group.child(property.name.as_str());
            if key.is("enabled") && self.layer.is_better_compact() {
                key = Key::of(["compaction", "enabled"]);
            }
            match property.value {
                _ if IGNORED.iter().any(|ignored| key.is(ignored)) => {}
                ast::Value::Object(object) if key.is_group() => self.group(&key, object),
                value => self.value(key, value.into(), line),
            }
        }
    }

    fn value(&mut self, key: Key, value: Value, line: usize) {
        let doubt = match key.parts() {
            [group, _, name] if group == PROVIDERS && name == "billing" => None,
            [group, id, ..] if group == PROVIDERS => Some(Key::of([group, id])),
            _ => (upstreams_in(&format!("{key}:{value}")) > 0).then(|| Key::of([PROVIDERS])),
        };
        match check(&key, value) {
            Ok(Checked { value, change }) => {
                if let Some(change) = change {
                    self.layer.complain(line, format!("`{key}`: {change}"));
                }
                self.layer.entries.insert(key, Entry { value, line });
            }
            Err(cause) => {
                let refused = if doubt.is_some() { IN_DOUBT } else { "" };
                self.layer
                    .complain(line, format!("`{key}`: {cause}; this value is ignored until you mend it{refused}"));
                self.layer.doubts.extend(doubt);
                let last_good = self.before.entries.range(&key..).take_while(|(known, _)| known.is_within(&key));
                self.layer.entries.extend(last_good.map(|(key, entry)| (key.clone(), entry.clone())));
            }
        }
    }
}
