//! Sends requests to providers.

mod connection;
mod early_answer;
mod network;
mod pool;
mod trust;

use std::sync::Arc;

use bytes::Bytes;
use hyper::body::Body as _;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{HeaderMap, Method, Request, Response, Uri, Version};
pub use network::Network;
pub use pool::Pool;

use super::body::Body;
use super::refusal::Refusal;
use crate::wire::Packing;

/// They describe one connection, so they pass in neither direction.
const HOP_BY_HOP: [HeaderName; 8] = [
    header::CONNECTION,
    HeaderName::from_static("keep-alive"),
    HeaderName::from_static("proxy-connection"),
    header::PROXY_AUTHENTICATE,
    header::PROXY_AUTHORIZATION,
    header::TE,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
];

/// One request's destination and headers, to be sent as often as needed. It holds the key, so it has no `Debug`.
#[derive(Clone)]
pub struct Upstream {
    pub headers: HeaderMap,
    pub url: Uri,
    method: Method,
    pool: Arc<Pool>,
}

impl Upstream {
    /// `headers` are the client's.
    pub fn new(pool: Arc<Pool>, method: Method, url: Uri, mut headers: HeaderMap) -> Self {
        remove_hop_by_hop(&mut headers);
        headers.remove(header::HOST);
        // We have answered it already, by reading the body.
        headers.remove(header::EXPECT);
        Self { headers, url, method, pool }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// A body of JSON that we made or edited, compressed as the headers say.
    pub fn encode(&self, pieces: Vec<Bytes>) -> std::io::Result<Body> {
        match self.header(header::CONTENT_ENCODING.as_str()).and_then(Packing::named) {
            Some(packing) => Ok(Body::rope([packing.pack(&pieces)?])),
            None => Ok(Body::rope(pieces)),
        }
    }

    /// Returns with the response's head, however long that takes. Dropping the future or the response cancels it.
    pub async fn send(&self, body: Body) -> Result<Response<Body>, Refusal> {
        let origin = origin_of(&self.url);
        match self.pool.send(&origin, body, |body| self.request(body)).await {
            Ok(mut response) => {
                remove_hop_by_hop(response.headers_mut());
                *response.version_mut() = Version::HTTP_11;
                Ok(response)
            }
            Err(error) => Err(Refusal::Unreachable { origin, cause: format!("{error:#}") }),
        }
    }

    fn request(&self, body: Body) -> Request<Body> {
        let length = body.size_hint().exact();
        let mut request = Request::new(body);
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = self.url.clone();
        *request.headers_mut() = self.headers.clone();
        if let Some(length) = length.filter(|length| *length > 0) {
            request.headers_mut().insert(header::CONTENT_LENGTH, HeaderValue::from(length));
        }
        request
    }
}

/// All of a URL that is safe to show: its path and query may hold a key.
fn origin_of(url: &Uri) -> String {
    format!("{}://{}", url.scheme_str().unwrap_or_default(), url.authority().map_or("", |authority| authority.as_str()))
}

fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let lists = headers.get_all(header::CONNECTION).iter().filter_map(|list| list.to_str().ok());
    let listed = Vec::from_iter(lists.flat_map(|list| list.split(',')).filter_map(|name| name.trim().parse().ok()));
    // Beside a transfer encoding, a length means nothing.
    let false_length = headers.contains_key(header::TRANSFER_ENCODING).then_some(header::CONTENT_LENGTH);
    for name in HOP_BY_HOP.into_iter().chain(listed).chain(false_length) {
        headers.remove(name);
    }
}
