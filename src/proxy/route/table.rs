//! The built-in table of providers, from `config/providers.json`.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use serde::Deserialize;

use crate::model::Dialect;

static TABLE: LazyLock<BTreeMap<String, Entry>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../config/providers.json")).expect("the built-in table is valid")
});

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Entry {
    pub upstream: Option<String>,
    /// In place of `upstream`, where the URL has parts that only the user can give.
    pub example: Option<String>,
    /// The upstream of a ChatGPT login.
    pub chatgpt: Option<String>,
    /// Paths that start so lie beside the base URL's `/v1`, not below it.
    pub beside_v1: Option<String>,
    pub flat_rate: bool,
    siblings: Siblings,
}

/// One `baseURL` stands for all of a provider's upstreams. The others differ from the main one in their endings.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Siblings {
    ending: String,
    by_dialect: HashMap<Dialect, String>,
}

/// The providers that need neither a setting nor OpenCode's catalogue.
pub fn built_in_providers() -> impl Iterator<Item = &'static str> {
    TABLE.iter().filter(|(_, entry)| entry.upstream.is_some()).map(|(id, _)| id.as_str())
}

/// Every base URL that a provider's requests go to when nothing is set.
pub fn usual_upstreams(provider: &str) -> Vec<String> {
    let entry = entry(provider);
    let Some(main) = &entry.upstream else { return Vec::new() };
    let siblings = entry.siblings.by_dialect.keys().map(|&dialect| entry.sibling(main, Some(dialect)));
    siblings.chain([main.clone()]).chain(entry.chatgpt.clone()).collect()
}

/// An empty entry for a provider that is not in the table.
pub fn entry(provider: &str) -> &'static Entry {
    static EMPTY: LazyLock<Entry> = LazyLock::new(Entry::default);
    TABLE.get(provider).unwrap_or(&EMPTY)
}

impl Entry {
    /// The upstream that serves `dialect`, given the main one. A URL of another form is taken to serve them all.
    pub fn sibling(&self, url: &str, dialect: Option<Dialect>) -> String {
        let ending = dialect.and_then(|dialect| self.siblings.by_dialect.get(&dialect));
        match url.strip_suffix(&self.siblings.ending).zip(ending) {
            Some((stem, ending)) => format!("{stem}{ending}"),
            None => url.to_owned(),
        }
    }
}
