//! Serves the dashboard to whoever holds its secret.
//!
//! The secret travels in the URL and never in a cookie, which a browser would also send to any other port of this
//! machine. It lasts as long as the process, so a tab that is left open has nothing to give to the port's next owner.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use anyhow::Context;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};
use tokio::sync::Mutex;

use super::body::Body;
use super::refusal::typed_response;
use crate::config::Folders;
use crate::report::Viewer;
use crate::report::html::{self, Address, Document};
use crate::store::{Presence, Secret};

/// Settings, titles and the date change without the ledger, so a page that is followed is made afresh this often.
const FRESH_SECONDS: i64 = 30;

const GUARDS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub struct Dashboard {
    folders: Folders,
    secret: OnceLock<Secret>,
    /// Pages are made one at a time, so that they never take more than one core from the requests.
    turn: Arc<Mutex<()>>,
}

impl Dashboard {
    pub fn new(folders: Folders) -> Self {
        Self { folders, secret: OnceLock::new(), turn: Arc::default() }
    }

    /// Until this is called, nobody is let in.
    pub fn publish(&self, address: SocketAddr) -> anyhow::Result<(String, Presence)> {
        let drawn = Secret::draw().context("the system gives no random numbers")?;
        let url = format!("http://{address}/dashboard{}", Address::home(self.secret.get_or_init(|| drawn).reveal()));
        let presence = Presence::publish(&self.folders.state, &url)?;
        Ok((url, presence))
    }

    pub async fn answer(&self, head: &Parts) -> Response<Body> {
        let mut response = self.page(head).await.unwrap_or_else(|error| {
            let text = format!("spanknsave cannot show this page: {error:#}\n");
            typed_response(StatusCode::INTERNAL_SERVER_ERROR, "text/plain; charset=utf-8", text)
        });
        let policy = HeaderValue::try_from(format!("{}; frame-ancestors 'none'", *html::POLICY));
        let guards = GUARDS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
        response.headers_mut().extend(guards.into_iter().chain(policy.map(|it| (header::CONTENT_SECURITY_POLICY, it))));
        response
    }

    async fn page(&self, head: &Parts) -> anyhow::Result<Response<Body>> {
        let address = Address::parse(head.uri.query().unwrap_or_default());
        if !self.secret.get().is_some_and(|secret| secret.is(&address.key)) {
            return shown(StatusCode::FORBIDDEN, &html::locked());
        }
        if !matches!(head.method, Method::GET | Method::HEAD) {
            let mut response = empty(StatusCode::METHOD_NOT_ALLOWED);
            response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
            return Ok(response);
        }
        let (folders, known) = (self.folders.clone(), head.headers.get(header::IF_NONE_MATCH).cloned());
        let turn = self.turn.clone().lock_owned().await;
        tokio::task::spawn_blocking(move || {
            let _turn = turn;
            render(&Viewer::of(folders), &address, known)
        })
        .await?
    }
}

/// `known` is the tag of the page that the browser already shows.
fn render(viewer: &Viewer, address: &Address, known: Option<HeaderValue>) -> anyhow::Result<Response<Body>> {
    let ((newest, sessions), epoch) = (viewer.store.revision()?, viewer.now.timestamp().as_second() / FRESH_SECONDS);
    let tag = HeaderValue::try_from(format!("\"{newest}-{sessions}-{epoch}\""))?;
    let mut response = if known.as_ref() == Some(&tag) {
        empty(StatusCode::NOT_MODIFIED)
    } else if let Some(document) = html::dashboard(viewer, address)? {
        shown(StatusCode::OK, &document)?
    } else {
        shown(StatusCode::NOT_FOUND, &html::unknown_session(address))?
    };
    response.headers_mut().insert(header::ETAG, tag);
    Ok(response)
}

fn shown(status: StatusCode, document: &Document) -> anyhow::Result<Response<Body>> {
    Ok(typed_response(status, "text/html; charset=utf-8", document.html()?))
}

fn empty(status: StatusCode) -> Response<Body> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}
