//! One request in a known dialect: what is sent for it, and what is recorded of it.

use std::sync::Arc;

use bytes::Bytes;
use hyper::Response;
use hyper::header::USER_AGENT;
use jiff::Timestamp;

use super::body::Body;
use super::conversation::Conversation;
use super::intake::Payload;
use super::metering::{self, Metering};
use super::refusal::Refusal;
use super::route::Login;
use super::services::{Services, Terms};
use super::sessions::Sessions;
use super::upstream::Upstream;
use crate::config::Source;
use crate::model::{Dialect, Ending, Note, Outcome, RequestKind};
use crate::opencode::prompt::{PARENT_HEADERS, SESSION_HEADER, client_of};
use crate::session::{Flight, Origin};
use crate::store::Store;
use crate::wire::request::opening_digest;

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
    services: Arc<Services>,
    sessions: Sessions,
}

/// An attempt that is on its way. Dropped before it is relayed, it is recorded as aborted.
struct Attempt {
    exchanges: Arc<Exchanges>,
    conversation: Arc<Conversation>,
    terms: Arc<Terms>,
    upstream: Upstream,
    body: Vec<Bytes>,
    /// The memory that `body` keeps alive.
    held: usize,
    flight: Option<Flight>,
}

impl Exchanges {
    /// May be called outside the runtime.
    pub fn new(source: Arc<Source>, store: Store) -> Arc<Self> {
        Arc::new(Self { services: Arc::new(Services::new(source, store)), sessions: Sessions::default() })
    }

    /// The future is dropped if the client goes away.
    pub async fn handle(self: &Arc<Self>, routed: Routed) -> Response<Body> {
        let origin = origin_of(&routed);
        let Routed { dialect, upstream, payload, .. } = routed;
        let conversation = self.sessions.get(&origin.session, &self.services);
        let (sent, json) = match payload {
            Payload::Readable { sent, json } => (sent, json),
            Payload::Opaque(body, note) => return self.pass_on(origin, &upstream, body, note).await,
        };
        let Some((terms, edited, flight)) = conversation.prepare(&json, origin.clone()) else {
            return self.pass_on(origin, &upstream, Body::rope([sent]), Note::NotUnderstood).await;
        };
        let (exchanges, held, flight) = (self.clone(), json.len(), Some(flight));
        let mut attempt = Attempt { exchanges, conversation, terms, upstream, body: Vec::new(), held, flight };

        let mut response = attempt.send(edited, &sent, &json).await;
        if let Some(refusal) = response.as_mut().ok().filter(|response| response.status().is_client_error())
            && let Some(failure) = metering::peek(dialect, refusal).await.reply.failure
            && let Some(flight) = attempt.flight.as_mut()
            && let Some(edited) = attempt.conversation.prepare_again(&json, &attempt.terms, flight, failure)
        {
            response = attempt.send(edited, &sent, &json).await;
        }
        Metering::new(dialect, move |outcome| attempt.finish(&outcome)).relay(response)
    }

    /// Returns once due timers have fired, our own calls have ended and the ledger is written.
    pub async fn settle(&self) {
        for conversation in self.sessions.all() {
            conversation.run_errand().await;
        }
        self.services.settle().await;
    }

    /// Called once, after the last connection has ended.
    pub async fn close(&self) {
        self.sessions.all().iter().for_each(|conversation| conversation.cancel_errand());
        self.services.close().await;
    }

    /// Forwards and meters a body that we cannot edit.
    async fn pass_on(&self, origin: Origin, upstream: &Upstream, body: Body, note: Note) -> Response<Body> {
        let (services, now) = (self.services.clone(), Timestamp::now());
        let metering = Metering::new(origin.dialect, move |outcome| {
            let model = Some(origin.model).filter(|model| !model.is_empty()).or_else(|| outcome.reply.model.clone());
            let terms = services.terms(Origin { model: model.unwrap_or_default(), ..origin }, now);
            let flight = Flight::unread(&services.context(&terms, now), RequestKind::Unknown, vec![note]);
            let others = services.other_prices(&terms, &outcome);
            services.record(&terms, flight.into_record(&outcome, &others, &services.context(&terms, Timestamp::now())));
        });
        metering.relay(upstream.send(body).await)
    }
}

impl Attempt {
    async fn send(
        &mut self,
        edited: Option<Vec<Bytes>>,
        sent: &Bytes,
        json: &Bytes,
    ) -> Result<Response<Body>, Refusal> {
        let encoded = edited.clone().and_then(|pieces| self.upstream.encode(pieces).ok());
        self.body = edited.unwrap_or_else(|| vec![json.clone()]);
        self.upstream.send(encoded.unwrap_or_else(|| Body::rope([sent.clone()]))).await
    }

    fn finish(&mut self, outcome: &Outcome) {
        let Some(flight) = self.flight.take() else { return };
        let is_step = flight.kind() == RequestKind::Step;
        self.conversation.finish(flight, &self.terms, outcome);
        if is_step {
            let body = std::mem::take(&mut self.body);
            self.conversation.await_errand(self.terms.clone(), self.upstream.clone(), body, self.held);
        }
        self.exchanges.sessions.weigh(&self.terms.origin.session, self.conversation.footprint());
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        self.finish(&Outcome::unanswered(Ending::ClientAborted));
    }
}

fn origin_of(routed: &Routed) -> Origin {
    let header = |name: &str| routed.upstream.header(name).filter(|value| !value.is_empty()).map(str::to_owned);
    let by_opening = || Some(format!("conv_{}", opening_digest(routed.dialect, routed.payload.json()?).ok()?));
    Origin {
        session: header(SESSION_HEADER).or_else(by_opening).unwrap_or_else(|| "unknown".to_owned()),
        parent: PARENT_HEADERS.into_iter().find_map(header),
        project: None,
        client: client_of(routed.upstream.header(USER_AGENT.as_str()).unwrap_or_default()),
        provider: routed.provider.clone(),
        billing: routed.login.billing,
        dialect: routed.dialect,
        model: routed.model.clone().unwrap_or_default(),
        takes_output_limit: routed.login.openai_api_key,
    }
}
