//! What all conversations share: settings, the store, and what follows a record.

use std::sync::Arc;

use jiff::Timestamp;

use super::announce::Announcer;
use super::budget::Warned;
use super::reports::Reports;
use crate::config::{Resolved, Source};
use crate::model::{Billing, Limit, Mode, ModelProfile, Outcome, Price, Rates, RequestRecord, Settings};
use crate::report::{Metrics, Reporter};
use crate::session::{Context, Origin};
use crate::store::{Store, Switch};

pub struct Services {
    pub source: Arc<Source>,
    pub store: Store,
    pub announcer: Arc<Announcer>,
    pub warned: Warned,
    pub metrics: Metrics,
    reports: Arc<Reports>,
}

/// What holds for one request from its arrival to its record.
pub struct Terms {
    pub origin: Origin,
    pub settings: Arc<Settings>,
    /// They hold also while the session is switched off.
    pub limits: Vec<Limit>,
    profile: Arc<ModelProfile>,
}

impl Terms {
    /// A subscription or a free model adds nothing to any budget.
    pub fn costs_money(&self) -> bool {
        let is_free = self.profile.price.as_ref().is_some_and(|price| price.base == Rates::default());
        self.origin.billing != Billing::FlatRate && !is_free
    }

    pub fn may_be_refused(&self) -> bool {
        self.limits.iter().any(|limit| limit.refuses) && self.costs_money()
    }
}

impl Services {
    pub fn new(source: Arc<Source>, store: Store) -> Self {
        let announcer = Arc::new(Announcer::default());
        let reports = Reports::new(Reporter::new(store.clone(), source.clone()), announcer.clone());
        Self { source, store, announcer, warned: Warned::default(), metrics: Metrics::default(), reports }
    }

    pub fn terms(&self, origin: Origin, now: Timestamp) -> Terms {
        self.terms_under(self.source.resolved(None, now), origin, now)
    }

    /// With the user's settings as they were when the request was routed.
    pub fn terms_under(&self, user: Arc<Resolved>, origin: Origin, now: Timestamp) -> Terms {
        let mut settings = self.source.in_project(user.clone(), origin.project.as_deref(), now).settings.clone();
        let limits = settings.limits();
        if origin.parent.iter().chain([&origin.session]).any(|session| self.store.is_switched(session, Switch::Off)) {
            settings = Arc::new(Settings { mode: Mode::Observe, ..Settings::clone(&settings) });
        }
        Terms {
            settings,
            limits,
            profile: self.source.profile_under(user, &origin.provider, &origin.model, now),
            origin,
        }
    }

    pub fn context<'a>(&'a self, terms: &'a Terms, now: Timestamp) -> Context<'a> {
        let Terms { origin, settings, profile, .. } = terms;
        Context { origin, settings, profile, archive: self.store.archive().root(), now }
    }

    /// The prices of the other models that served a part of the request.
    pub fn other_prices(&self, terms: &Terms, outcome: &Outcome) -> Vec<Option<Price>> {
        let price = |model| self.source.profile(&terms.origin.provider, model, Timestamp::now()).price.clone();
        outcome.reply.other_models.iter().map(|(model, _)| price(model)).collect()
    }

    pub fn record(self: &Arc<Self>, terms: &Arc<Terms>, record: RequestRecord) {
        if terms.settings.enabled {
            let (was_billed, is_priced) = (record.usage.is_some(), record.cost.is_some());
            self.reports.note(&record, self.announcer.audience(terms).filter(|_| record.mode != Mode::Observe));
            self.metrics.count(&record);
            self.store.record(RequestRecord { mode_flag: self.source.overrides().mode, ..record });
            if was_billed {
                self.watch_limits(terms, is_priced);
            }
        }
    }

    pub async fn settle(&self) {
        let store = self.store.clone();
        let _ = tokio::task::spawn_blocking(move || store.flush()).await;
        self.reports.write_due().await;
        self.announcer.settle().await;
    }

    pub async fn close(&self) {
        self.settle().await;
        self.reports.write_all().await;
    }
}
