//! The catalogue of models that OpenCode has downloaded. It runs to megabytes, so only the provider that is asked for
//! is read.

mod database;
mod search;
mod shapes;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use self::search::Spelling;
use crate::model::Tokens;

/// Where the two release lines keep their copies.
#[derive(Debug)]
pub struct Catalogue {
    file: PathBuf,
    database: PathBuf,
}

/// What a catalogue says of one provider.
#[derive(Debug, Default)]
pub struct Listing {
    /// `None` unless all its models share one that needs nothing filled in.
    pub base_url: Option<String>,
    pub models: BTreeMap<String, ListedModel>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ListedModel {
    pub context_limit: Option<Tokens>,
    pub input_limit: Option<Tokens>,
    pub output_limit: Option<Tokens>,
    pub rates: ListedRates,
    /// By the size of prompt above which they apply.
    pub tiers: BTreeMap<Tokens, ListedRates>,
}

/// Dollars per million tokens, where the catalogue states them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ListedRates {
    pub input: Option<f64>,
    pub output: Option<f64>,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    pub cache_write_long: Option<f64>,
}

impl Catalogue {
    pub fn new(cache_folder: &Path, data_folder: &Path) -> Self {
        Self { file: cache_folder.join("models.json"), database: data_folder.join("opencode.db") }
    }

    /// When OpenCode 1 last downloaded it. One `stat`.
    pub fn file_date(&self) -> Option<Timestamp> {
        fs::metadata(&self.file).ok().filter(fs::Metadata::is_file)?.modified().ok()?.try_into().ok()
    }

    /// When OpenCode 2 last downloaded it. Milliseconds of work.
    pub fn database_date(&self) -> Option<Timestamp> {
        database::date(&self.database)
    }

    /// From the newer copy, or from the other if that cannot be read or lacks the provider.
    pub fn listing(&self, provider: &str) -> Option<Listing> {
        let file_date = self.file_date();
        let file = || Listing::read(file_date.and_then(|_| File::open(&self.file).ok())?, provider);
        let database = || database::listing(&self.database, provider);
        if file_date > self.database_date() { file().or_else(database) } else { database().or_else(file) }
    }
}

impl Listing {
    /// Finds a provider in a catalogue of either line's shape.
    pub fn read(catalogue: impl Read + Seek, provider: &str) -> Option<Self> {
        search::listing(catalogue, Spelling::Plain, provider)
    }
}
