//! Model profiles, remembered until the settings or OpenCode's catalogue change.

mod family;
mod id;
mod profile;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io::Cursor;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use self::id::PlainId;
use super::{Folders, Resolved};
use crate::model::ModelProfile;
use crate::opencode::catalogue::{Catalogue, ListedModel, Listing};

/// In the shape of OpenCode 1's catalogue. `scripts/model_table.py` makes it.
const BUILT_IN: &[u8] = include_bytes!("../../../config/models.json");

/// OpenCode 2's database changes all the time, so its stamp says nothing. OpenCode itself looks for news this often.
const DATABASE_CHECK: SignedDuration = SignedDuration::from_mins(5);

/// Clients choose both kinds of id, so what we remember is bounded.
const MOST_PROVIDERS: usize = 32;
const MOST_PROFILES: usize = 256;
const LONGEST_ID: usize = 512;

#[derive(Debug)]
pub struct Models {
    catalogue: Catalogue,
    file_date: Option<Timestamp>,
    database_date: Option<Timestamp>,
    database_checked: Option<Timestamp>,
    /// From the catalogue on disk, then from the built-in table.
    listings: HashMap<String, [Listing; 2]>,
    /// The settings that `profiles` were made under.
    settings: Option<Arc<Resolved>>,
    profiles: HashMap<(String, String), Arc<ModelProfile>>,
}

impl Models {
    pub fn new(folders: &Folders) -> Self {
        Self {
            catalogue: Catalogue::new(&folders.opencode_cache, &folders.opencode_data),
            file_date: None,
            database_date: None,
            database_checked: None,
            listings: HashMap::new(),
            settings: None,
            profiles: HashMap::new(),
        }
    }

    pub fn profile(&mut self, user: Arc<Resolved>, provider: &str, model: &str, now: Timestamp) -> Arc<ModelProfile> {
        if model.len() > LONGEST_ID {
            return Arc::default();
        }
        self.follow_catalogue(now);
        if self.profiles.len() >= MOST_PROFILES || !self.settings.as_ref().is_some_and(|old| Arc::ptr_eq(old, &user)) {
            self.profiles.clear();
            self.settings = Some(user.clone());
        }
        let key = (provider.to_owned(), model.to_owned());
        if let Some(profile) = self.profiles.get(&key) {
            return profile.clone();
        }
        let id = PlainId::of(model);
        let listed = self.listed(provider, model, &id).or_else(|| self.listed(family::maker(&id)?, model, &id));
        let own = profile::own_settings(&user.models, provider, model);
        let profile = Arc::new(profile::join(&id, listed.unwrap_or_default(), &own));
        self.profiles.insert(key, profile.clone());
        profile
    }

    pub fn base_url(&mut self, provider: &str, now: Timestamp) -> Option<String> {
        self.follow_catalogue(now);
        let [on_disk, _] = self.listings(provider);
        on_disk.base_url.clone()
    }

    fn follow_catalogue(&mut self, now: Timestamp) {
        let before = (self.file_date, self.database_date);
        self.file_date = self.catalogue.file_date();
        if self.database_checked.is_none_or(|checked| now.duration_since(checked).abs() > DATABASE_CHECK) {
            (self.database_date, self.database_checked) = (self.catalogue.database_date(), Some(now));
        }
        if before != (self.file_date, self.database_date) {
            self.listings.clear();
            self.profiles.clear();
        }
    }

    /// Under this very id, or else under the shortest other spelling.
    fn listed(&mut self, provider: &str, model: &str, id: &PlainId) -> Option<ListedModel> {
        let listings = self.listings(provider);
        let respelled = |listing: &Listing| {
            let same = listing.models.iter().filter(|(name, _)| PlainId::of(name) == *id);
            same.min_by_key(|(name, _)| name.len()).map(|(_, listed)| listed.clone())
        };
        listings.iter().find_map(|listing| listing.models.get(model).cloned().or_else(|| respelled(listing)))
    }

    fn listings(&mut self, provider: &str) -> &[Listing; 2] {
        if self.listings.len() >= MOST_PROVIDERS && !self.listings.contains_key(provider) {
            self.listings.clear();
        }
        self.listings.entry(provider.to_owned()).or_insert_with(|| {
            [self.catalogue.listing(provider), Listing::read(Cursor::new(BUILT_IN), provider)]
                .map(Option::unwrap_or_default)
        })
    }
}
