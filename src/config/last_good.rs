//! Copies of the values in the user's files, for a start at which one of them is broken.

use std::path::{Path, PathBuf};

use super::layer::{Entry, Layer};
use super::{Key, jsonc};
use crate::model::Digest;

#[derive(Debug)]
pub struct LastGood {
    folder: PathBuf,
}

impl LastGood {
    pub fn new(state: &Path) -> Self {
        Self { folder: state.join("last-good-settings") }
    }

    /// Empty where there is no copy.
    pub fn load(&self, file: &Path) -> Layer {
        let copy = jsonc::read(&self.copy_of(file)).ok();
        let entries: Option<Vec<(Key, Entry)>> = copy.and_then(|text| serde_json::from_str(&text).ok());
        Layer { entries: entries.into_iter().flatten().collect(), ..Layer::empty(file) }
    }

    /// Leaves out a URL with a query, which may hold a key. The store reports a state folder that cannot be written.
    pub fn save(&self, layer: &Layer) {
        let has_query = |entry: &Entry| entry.value.as_str().is_some_and(|url| url.contains('?'));
        let kept =
            Vec::from_iter(layer.entries.iter().filter(|(key, entry)| !(key.is_an_upstream() && has_query(entry))));
        if Vec::from_iter(&self.load(&layer.file).entries) != kept
            && let Ok(text) = serde_json::to_string(&kept)
        {
            let _ = jsonc::write(&self.copy_of(&layer.file), &text);
        }
    }

    fn copy_of(&self, file: &Path) -> PathBuf {
        let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
        self.folder.join(format!("{}.json", Digest::of([file.as_os_str().as_encoded_bytes()])))
    }
}
