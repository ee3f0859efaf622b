//! What this process has recorded since it started, for Prometheus. No label holds a session's id or a path.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::shortened;
use crate::model::{CutReason, RequestRecord, Saving, Totals};

/// Names are the client's text. Past this many pairs of them, further ones are counted together.
const MOST_ROUTES: usize = 100;
const LONGEST_NAME: usize = 100;

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter<f64, AtomicU64>>;
type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

/// By provider and model.
#[derive(Debug, Default)]
pub struct Metrics(Mutex<BTreeMap<[String; 2], Sums>>);

#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    totals: Totals,
    failures: u64,
    cuts: usize,
}

impl Metrics {
    pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

    pub fn count(&self, record: &RequestRecord) {
        let (mut routes, route) = (self.0.lock(), [record.provider.as_str(), &record.model].map(label));
        let has_room = routes.len() < MOST_ROUTES || routes.contains_key(&route);
        let sums = routes.entry(if has_room { route } else { ["other"; 2].map(str::to_owned) }).or_default();
        sums.totals += Totals::of([record]);
        sums.failures += u64::from(record.failed());
        sums.cuts += record.cuts.iter().filter(|cut| cut.reason != CutReason::Cap).count();
    }

    pub fn text(&self) -> String {
        let mut registry = Registry::with_prefix(env!("CARGO_PKG_NAME"));
        let [requests, failures, unpriced, cuts, tokens, cost] = [
            ("requests", "Requests sent to a provider, the client's and our own"),
            ("failed_requests", "Requests that the provider refused, broke off or never got"),
            ("unpriced_requests", "Requests for a model without a known price, which are in no cost"),
            ("cuts", "Batches of pruning"),
            ("tokens", "Tokens as providers reported them. The kinds are disjoint"),
            ("cost_dollars", "Measured cost. Under a subscription, what the API would have charged"),
        ]
        .map(|(name, help)| {
            let family = Counters::default();
            registry.register(name, help, family.clone());
            family
        });
        // A saving can be a loss, so these may fall.
        let [saved, would_save, build] = [
            ("estimated_saved_dollars", "Estimated saving, net of cache rewrites and of our own calls"),
            ("estimated_would_save_dollars", "What enforce mode would have saved in suggest mode, estimated"),
            ("build_info", "Always 1, with the running version as a label"),
        ]
        .map(|(name, help)| {
            let family = Gauges::default();
            registry.register(name, help, family.clone());
            family
        });
        build.get_or_create(&vec![("version", env!("CARGO_PKG_VERSION").into())]).set(1.0);

        for ([provider, model], &Sums { totals, failures: failed, cuts: made }) in self.0.lock().iter() {
            let route = vec![("provider", provider.clone()), ("model", model.clone())];
            let with = |name, value: &str| [route.clone(), vec![(name, value.to_owned())]].concat();
            for (family, number) in
                [(&requests, totals.requests), (&failures, failed), (&unpriced, totals.unpriced), (&cuts, made as u64)]
            {
                family.get_or_create(&route).inc_by(number as f64);
            }
            let usage = totals.usage;
            for (kind, number) in [
                ("input", usage.input),
                ("cache_read", usage.cache_read),
                ("cache_write", usage.cache_write),
                ("output", usage.output),
            ] {
                tokens.get_or_create(&with("kind", kind)).inc_by(number.as_f64());
            }
            let covered = totals.flat_rate_cost;
            for (billing, amount) in [("per_token", totals.cost - covered), ("subscription", covered)] {
                cost.get_or_create(&with("billing", billing)).inc_by(amount.dollars());
            }
            for (family, saving) in [(&saved, totals.saved), (&would_save, totals.would_save)] {
                let Saving { caps, pruning, refreshes, compactions } = saving;
                for (lever, amount) in
                    [("caps", caps), ("pruning", pruning), ("refreshes", refreshes), ("compactions", compactions)]
                {
                    family.get_or_create(&with("lever", lever)).set(amount.dollars());
                }
            }
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_text::encode(&mut text, &registry);
        text
    }
}

/// A local server's model is often named by its file, of which only the last part is kept.
fn label(name: &str) -> String {
    let is_path = name.starts_with(['/', '.', '~']) || name.contains('\\') || name.contains(":/");
    shortened(name.rsplit(['/', '\\']).next().filter(|_| is_path).unwrap_or(name), LONGEST_NAME)
}
