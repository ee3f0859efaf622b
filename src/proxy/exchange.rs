//! One request in a known dialect: what is sent for it, and what is recorded of it.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::Response;
use hyper::header::USER_AGENT;
use jiff::Timestamp;

use super::body::Body;
use super::commands;
use super::conversation::{Budgets, Conversation, Prepared, Sifted};
use super::intake::Payload;
use super::metering::{self, Metering};
use super::refusal::Refusal;
use super::route::Login;
use super::services::{Services, Terms};
use super::sessions::Sessions;
use super::upstream::Upstream;
use crate::config::{Resolved, Source};
use crate::model::{Dialect, Ending, Note, Outcome, RequestKind, id_label};
use crate::opencode::prompt::{PARENT_HEADERS, SESSION_HEADER, client_of};
use crate::session::{Flight, Origin};
use crate::store::Store;
use crate::wire::request::opening_digest;
use crate::wire::response::Delivery;

/// A request that has a dialect and a place to go.
pub struct Routed {
    pub provider: String,
    pub dialect: Dialect,
    /// From the path, or else from the body.
    pub model: Option<String>,
    pub login: Login,
    /// The user's settings.
    pub user: Arc<Resolved>,
    /// Has the client's headers.
    pub upstream: Upstream,
    pub payload: Payload,
}

pub struct Exchanges {
    pub services: Arc<Services>,
    sessions: Sessions,
}

/// A request's body before the session has edited it.
struct Plain {
    json: Bytes,
    /// The client's exact bytes, unless they hold something of our commands.
    sent: Option<Bytes>,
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
        let Routed { dialect, user, upstream, payload, .. } = routed;
        let conversation = self.sessions.get(&origin.session, &self.services);
        if let Some(parent) = origin.parent.as_ref().and_then(|parent| self.sessions.find(parent)) {
            parent.hear_from_sub_agent();
        }
        let mut plain = match payload {
            Payload::Readable { sent, json } => Plain { json, sent: Some(sent) },
            Payload::Opaque(body, note) => return self.pass_on(origin, &upstream, body, note).await,
        };
        match conversation.sift(&plain.json, &origin) {
            Some(Sifted::Answer(asked)) => {
                let (path, query) = (upstream.url.path(), upstream.url.query().unwrap_or_default());
                let delivery = Delivery::asked_for(dialect, path, query, &plain.json);
                return commands::answer(self.services.clone(), &origin, asked, delivery).await;
            }
            Some(Sifted::Forward(json)) => plain = Plain { json, sent: None },
            None => {}
        }
        let mut budgets = Budgets::Unchecked;
        let (terms, edited, flight) = loop {
            match conversation.prepare(&plain.json, origin.clone(), user.clone(), budgets) {
                Prepared::Ready(terms, edited, flight) => break (terms, edited, *flight),
                Prepared::Budgeted(terms) => match self.services.reached_limit(&terms).await {
                    Some(balance) => return Refusal::Budget(balance).response(Some(dialect)),
                    None => budgets = Budgets::Checked,
                },
                Prepared::NotUnderstood => {
                    return self.pass_on(origin, &upstream, plain.body(&upstream), Note::NotUnderstood).await;
                }
            }
        };
        let (exchanges, held, flight) = (self.clone(), plain.json.len(), Some(flight));
        let mut attempt = Attempt { exchanges, conversation, terms, upstream, body: Vec::new(), held, flight };

        let mut response = attempt.send(edited, &plain).await;
        if let Some(refusal) = response.as_mut().ok().filter(|response| response.status().is_client_error())
            && let Some(failure) = metering::peek(dialect, refusal).await.reply.failure
            && let Some(flight) = attempt.flight.as_mut()
            && let Some(edited) = attempt.conversation.prepare_again(&plain.json, &attempt.terms, flight, failure)
        {
            response = attempt.send(edited, &plain).await;
        }
        Metering::new(dialect, move |outcome| attempt.finish_soon(outcome)).relay(response)
    }

    pub fn toast_at(&self, port: u16) {
        self.services.announcer.opencode_port.get_or_init(|| port);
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
    async fn pass_on(&self, origin: Origin, upstream: &Upstream, mut body: Body, note: Note) -> Response<Body> {
        let (services, now) = (self.services.clone(), Timestamp::now());
        if let Some(balance) = services.reached_limit(&services.terms(origin.clone(), now)).await {
            // A client that is still sending would see a reset in place of our answer.
            while let Some(Ok(_)) = body.frame().await {}
            return Refusal::Budget(balance).response(Some(origin.dialect));
        }
        let metering = Metering::new(origin.dialect, move |outcome| {
            let model = Some(origin.model).filter(|model| !model.is_empty()).or_else(|| outcome.reply.model.clone());
            let terms = Arc::new(services.terms(Origin { model: model.unwrap_or_default(), ..origin }, now));
            let flight = Flight::unread(&services.context(&terms, now), RequestKind::Unknown, vec![note]);
            let others = services.other_prices(&terms, &outcome);
            services.record(&terms, flight.into_record(&outcome, &others, &services.context(&terms, Timestamp::now())));
        });
        metering.relay(upstream.send(body).await)
    }
}

impl Plain {
    fn body(&self, upstream: &Upstream) -> Body {
        match &self.sent {
            Some(sent) => Body::rope([sent.clone()]),
            None => upstream.encode(vec![self.json.clone()]).unwrap_or_else(|error| Body::broken(error.into())),
        }
    }
}

impl Attempt {
    async fn send(&mut self, edited: Option<Vec<Bytes>>, plain: &Plain) -> Result<Response<Body>, Refusal> {
        let encoded = edited.clone().and_then(|pieces| self.upstream.encode(pieces).ok());
        self.body = edited.unwrap_or_else(|| vec![plain.json.clone()]);
        self.upstream.send(encoded.unwrap_or_else(|| plain.body(&self.upstream))).await
    }

    /// Lets the response's last bytes go out first. On our one thread, this still comes before the client's next request.
    fn finish_soon(mut self, outcome: Outcome) {
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) if outcome.ending == Ending::Complete => {
                drop(runtime.spawn(async move { self.finish(&outcome) }))
            }
            _ => self.finish(&outcome),
        }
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
    let header = |name: &str| routed.upstream.header(name).filter(|value| !value.is_empty()).map(id_label);
    let by_opening = || Some(format!("conv_{}", opening_digest(routed.dialect, routed.payload.json()?).ok()?));
    Origin {
        session: header(SESSION_HEADER).or_else(by_opening).unwrap_or_else(|| "unknown".to_owned()),
        parent: PARENT_HEADERS.into_iter().find_map(header),
        project: None,
        client: client_of(routed.upstream.header(USER_AGENT.as_str()).unwrap_or_default()),
        provider: routed.provider.clone(),
        billing: routed.login.billing,
        dialect: routed.dialect,
        model: routed.model.as_deref().map(id_label).unwrap_or_default(),
        takes_output_limit: routed.login.openai_api_key,
    }
}
