//! What all conversations share: settings, the store, and what follows a record.

use std::sync::Arc;

use jiff::Timestamp;

use super::reports::Reports;
use crate::config::Source;
use crate::model::{ModelProfile, Outcome, Price, RequestRecord, Settings};
use crate::report::Reporter;
use crate::session::{Context, Origin};
use crate::store::Store;

pub struct Services {
    source: Arc<Source>,
    pub store: Store,
    reports: Arc<Reports>,
}

/// What holds for one request from its arrival to its record.
pub struct Terms {
    pub origin: Origin,
    pub settings: Arc<Settings>,
    profile: Arc<ModelProfile>,
}

impl Services {
    pub fn new(source: Arc<Source>, store: Store) -> Self {
        Self { reports: Reports::new(Reporter::new(store.clone(), source.clone())), source, store }
    }

    pub fn terms(&self, origin: Origin, now: Timestamp) -> Terms {
        let settings = self.source.settings(origin.project.as_deref(), now);
        Terms { settings, profile: self.source.profile(&origin.provider, &origin.model, now), origin }
    }

    pub fn context<'a>(&'a self, terms: &'a Terms, now: Timestamp) -> Context<'a> {
        let Terms { origin, settings, profile } = terms;
        Context { origin, settings, profile, archive: self.store.archive().root(), now }
    }

    /// The prices of the other models that served a part of the request.
    pub fn other_prices(&self, terms: &Terms, outcome: &Outcome) -> Vec<Option<Price>> {
        let price = |model| self.source.profile(&terms.origin.provider, model, Timestamp::now()).price.clone();
        outcome.reply.other_models.iter().map(|(model, _)| price(model)).collect()
    }

    pub fn record(&self, terms: &Terms, record: RequestRecord) {
        if terms.settings.enabled {
            self.reports.note(&record);
            self.store.record(record);
        }
    }

    pub async fn settle(&self) {
        let store = self.store.clone();
        let _ = tokio::task::spawn_blocking(move || store.flush()).await;
        self.reports.write_due().await;
    }

    pub async fn close(&self) {
        self.settle().await;
        self.reports.write_all().await;
    }
}
