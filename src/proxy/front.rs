//! The first stop of every request: refused, answered by us, or sent on its way.

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper::header::{HOST, ORIGIN, UPGRADE};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::{Method, Request, Response, StatusCode};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::json;

use super::body::Body;
use super::dashboard::Dashboard;
use super::exchange::{Exchanges, Routed};
use super::intake::Memory;
use super::refusal::{Refusal, json_response, typed_response};
use super::route::{self, Asked, Login, Sources, UpstreamOverrides, is_loopback};
use super::stall::Impatient;
use super::upstream::{Network, Pool, Upstream};
use crate::config::{Resolved, Source};
use crate::report::Metrics;
use crate::store::Store;
use crate::wire::Endpoint;
use crate::wire::request::model_in;

pub struct Front {
    pub exchanges: Arc<Exchanges>,
    pub dashboard: Dashboard,
    /// Otherwise it serves the dashboard alone.
    forwards: bool,
    source: Arc<Source>,
    overrides: UpstreamOverrides,
    pool: Arc<Pool>,
    memory: Memory,
    last_request: Mutex<Option<Timestamp>>,
}

impl Front {
    pub fn new(source: Arc<Source>, store: Store, network: Network, overrides: UpstreamOverrides) -> Self {
        Self {
            exchanges: Exchanges::new(source.clone(), store),
            dashboard: Dashboard::new(source.folders().clone()),
            forwards: true,
            source,
            overrides,
            pool: Arc::new(Pool::new(network)),
            memory: Memory::default(),
            last_request: Mutex::default(),
        }
    }

    pub fn without_forwarding(self) -> Self {
        Self { forwards: false, ..self }
    }

    /// `own_port` is the one that we listen on, if any.
    pub async fn answer(&self, request: Request<Incoming>, own_port: Option<u16>) -> Response<Body> {
        let (head, body) = request.into_parts();
        let mut body = if body.is_end_stream() { Body::default() } else { Body::streamed(Impatient::new(body)) };
        let endpoint = Endpoint::of(head.uri.path()).filter(|_| head.method == Method::POST);
        let dialect = endpoint.as_ref().map(|endpoint| endpoint.dialect);
        match self.dispatch(&head, &mut body, endpoint, own_port).await {
            Ok(response) => response,
            Err(refusal) => {
                // A client that is still sending would see a reset in place of our answer.
                while let Some(Ok(_)) = body.frame().await {}
                refusal.response(dialect)
            }
        }
    }

    async fn dispatch(
        &self,
        head: &Parts,
        body: &mut Body,
        endpoint: Option<Endpoint>,
        own_port: Option<u16>,
    ) -> Result<Response<Body>, Refusal> {
        if !is_local(head) {
            return Err(Refusal::Foreign);
        }
        let path = head.uri.path().strip_prefix('/').unwrap_or_default();
        let (provider, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        match provider {
            "dashboard" if matches!(rest, "" | "/") => return Ok(self.dashboard.answer(head).await),
            _ if !self.forwards => return Err(Refusal::NotFound),
            "metrics" if rest.is_empty() => return Ok(self.metrics()),
            "healthz" => return Ok(self.health(head).await),
            "" | "metrics" | "dashboard" | "favicon.ico" => return Err(Refusal::NotFound),
            _ if head.headers.get(UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket")) => {
                return Err(Refusal::WebSocket);
            }
            _ => *self.last_request.lock() = Some(Timestamp::now()),
        }
        let asked =
            Asked { provider, rest, query: head.uri.query(), headers: &head.headers, dialect: None, model: None };
        let user = self.source.resolved(None, Timestamp::now());
        let Some(Endpoint { dialect, model }) = endpoint else {
            let (upstream, _) = self.route(head, &asked, &user, own_port)?;
            return upstream.send(std::mem::take(body)).await;
        };
        let mut share = self.memory.share();
        let payload = share.read(&head.headers, body).await?;
        let model = model.or_else(|| model_in(payload.json()?));
        match self.route(head, &Asked { dialect: Some(dialect), model: model.as_deref(), ..asked }, &user, own_port) {
            Ok((upstream, login)) => {
                let routed = Routed { provider: provider.to_owned(), dialect, model, login, user, upstream, payload };
                Ok(self.exchanges.handle(routed).await)
            }
            Err(refusal) => {
                *body = payload.into_body();
                Err(refusal)
            }
        }
    }

    fn route(
        &self,
        head: &Parts,
        asked: &Asked<'_>,
        user: &Resolved,
        own_port: Option<u16>,
    ) -> Result<(Upstream, Login), Refusal> {
        let sources = Sources {
            overrides: &self.overrides,
            settings: user.settings.providers.get(asked.provider),
            is_in_doubt: user.doubts_upstream_of(asked.provider),
            catalogue: &|| self.source.base_url(asked.provider, Timestamp::now()),
            own_port,
        };
        let (url, login) = route::resolve(asked, &sources)?;
        Ok((Upstream::new(self.pool.clone(), head.method.clone(), url, head.headers.clone()), login))
    }

    fn metrics(&self) -> Response<Body> {
        typed_response(StatusCode::OK, Metrics::CONTENT_TYPE, self.exchanges.services.metrics.text())
    }

    async fn health(&self, head: &Parts) -> Response<Body> {
        if form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).any(|(name, _)| name == "settle") {
            self.exchanges.settle().await;
        }
        let health = json!({
            "name": env!("CARGO_PKG_NAME"),
            "version": env!("CARGO_PKG_VERSION"),
            "pid": std::process::id(),
            "mode": self.source.settings(None, Timestamp::now()).mode,
            "lastRequestAt": *self.last_request.lock(),
        });
        json_response(StatusCode::OK, health.to_string())
    }
}

/// A web page can reach a loopback port directly, which shows in `Origin`, or by a name that it points here, which
/// shows in `Host`. The port is left open because a tunnel changes it.
fn is_local(head: &Parts) -> bool {
    let names_loopback = |host: &[u8]| Authority::try_from(host).is_ok_and(|authority| is_loopback(authority.host()));
    let host = head.headers.get(HOST).map(|host| host.as_bytes());
    head.headers.get_all(HOST).iter().all(|host| names_loopback(host.as_bytes()))
        && head.uri.host().is_none_or(is_loopback)
        && head
            .headers
            .get_all(ORIGIN)
            .iter()
            .all(|origin| host.is_some() && origin.as_bytes().strip_prefix(b"http://") == host)
}
