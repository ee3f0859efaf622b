//! The names of settings, and the schema that says which exist.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::document::Document;

pub const PROVIDERS: &str = "providers";
pub const UPSTREAM: &str = "upstream";

/// The path to a setting. Its parts are kept apart, because a model's id may hold dots.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key(Vec<String>);

#[derive(Debug, thiserror::Error)]
#[error("there is no setting {0:?}; `spanknsave config show` lists them")]
pub struct UnknownKey(String);

/// The JSON Schema of a settings file.
pub fn schema() -> &'static Value {
    static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
        let generator = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
        generator.into_root_schema_for::<Document>().to_value()
    });
    &SCHEMA
}

impl Key {
    pub fn of<T: Into<String>>(parts: impl IntoIterator<Item = T>) -> Self {
        Self(parts.into_iter().map(Into::into).collect())
    }

    pub fn upstream_of(provider: &str) -> Self {
        Self::of([PROVIDERS, provider, UPSTREAM])
    }

    pub(super) fn is_an_upstream(&self) -> bool {
        matches!(self.parts(), [group, _, name] if group == PROVIDERS && name == UPSTREAM)
    }

    pub fn parts(&self) -> &[String] {
        &self.0
    }

    pub fn is_within(&self, group: &Self) -> bool {
        self.0.starts_with(&group.0)
    }

    pub(super) fn is(&self, dotted: &str) -> bool {
        self.0.iter().map(String::as_str).eq(dotted.split('.'))
    }

    pub(super) fn child(&self, name: &str) -> Self {
        Self::of(self.0.iter().map(String::as_str).chain([name]))
    }

    /// `None` when there is no such setting.
    pub(super) fn schema(&self) -> Option<&'static Value> {
        self.0.iter().try_fold(schema(), |group, name| {
            group["properties"].get(name).or_else(|| group.get("additionalProperties"))
        })
    }

    /// Whether this key holds other keys, not a value.
    pub fn is_group(&self) -> bool {
        self.schema().is_some_and(|schema| schema["type"] == "object")
    }

    pub(super) fn put(&self, document: &mut Value, value: Value) {
        *self.0.iter().fold(document, |group, name| &mut group[name]) = value;
    }

    /// A document that holds nothing but this value.
    pub(super) fn alone(&self, value: Value) -> Value {
        let mut document = json!({});
        self.put(&mut document, value);
        document
    }

    /// Takes as few of `words` for each part as the schema allows.
    fn extended(self, words: &[&str]) -> Option<Self> {
        self.schema()?;
        if words.is_empty() {
            return Some(self);
        }
        (1..=words.len()).find_map(|taken| {
            let (name, rest) = words.split_at(taken);
            self.child(&name.join(".")).extended(rest)
        })
    }
}

/// Reads `models.gpt-5.4.cost.input`.
impl FromStr for Key {
    type Err = UnknownKey;

    fn from_str(dotted: &str) -> Result<Self, Self::Err> {
        let words: Vec<_> = dotted.split('.').collect();
        Self::default().extended(&words).ok_or_else(|| UnknownKey(dotted.to_owned()))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.join(".").escape_debug().to_string())
    }
}
