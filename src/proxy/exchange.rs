//! One request in a known dialect: what is sent for it, and what is recorded of it.

use std::sync::Arc;

use hyper::Response;
use jiff::Timestamp;

use super::body::Body;
use super::intake::Payload;
use super::metering::{Metering, Outcome};
use super::route::Login;
use super::upstream::Upstream;
use crate::config::Source;
use crate::model::{Client, Dialect, EstimatedTokens, RequestKind, RequestRecord};
use crate::store::Store;

/// A request that has a dialect and a place to go.
pub struct Routed {
    pub provider: String,
    pub dialect: Dialect,
    /// From the path, or else from the body.
    pub model: Option<String>,
    pub login: Login,
    /// Has the client's headers.
    pub upstream: Upstream,
    pub payload: Payload,
}

pub struct Exchanges {
    source: Arc<Source>,
    store: Store,
}

impl Exchanges {
    /// May be called outside the runtime.
    pub fn new(source: Arc<Source>, store: Store) -> Arc<Self> {
        Arc::new(Self { source, store })
    }

    /// The future is dropped if the client goes away.
    pub async fn handle(self: &Arc<Self>, routed: Routed) -> Response<Body> {
        let Routed { provider, dialect, model, login, upstream, payload } = routed;
        let at = Timestamp::now();
        let session = upstream.header("x-opencode-session-id").unwrap_or("unknown").to_owned();
        let notes = if let Payload::Opaque(_, note) = payload { vec![note] } else { Vec::new() };
        let this = self.clone();
        let metering = Metering::new(dialect, move |Outcome { reply, ending, status }| {
            let model = model.or(reply.model).unwrap_or_default();
            let profile = this.source.profile(&provider, &model, at);
            let rates = profile.price.as_ref().zip(reply.usage).map(|(price, usage)| price.rates(usage.prompt()));
            this.store.record(RequestRecord {
                at,
                duration_ms: Timestamp::now().duration_since(at).as_millis().try_into().unwrap_or_default(),
                session,
                parent: None,
                project: None,
                client: Client::Other,
                provider,
                billing: login.billing,
                dialect,
                model,
                kind: RequestKind::Step,
                mode: this.source.settings(None, at).mode,
                retry: false,
                status,
                ending,
                stop: reply.stop,
                usage: reply.usage,
                estimated_reasoning: EstimatedTokens::ZERO,
                cost: reply.reported_cost.or(rates.zip(reply.usage).map(|(rates, usage)| rates.cost(&usage))),
                cost_is_reported: reply.reported_cost.is_some(),
                rates,
                base_rates: None,
                context_limit: profile.context_limit,
                saved: None,
                would_save: None,
                prompt: None,
                calls: Vec::new(),
                cuts: Vec::new(),
                notes,
            });
        });
        metering.relay(upstream.send(payload.into_body()).await)
    }

    /// Returns once due timers have fired, our own calls have ended and the ledger is written.
    pub async fn settle(self: &Arc<Self>) {
        let store = self.store.clone();
        let _ = tokio::task::spawn_blocking(move || store.flush()).await;
    }

    /// Called once, after the last connection has ended.
    pub async fn close(self: &Arc<Self>) {
        self.settle().await;
    }
}
