//! An HTTP client that opens a connection for each call.

use std::net::SocketAddr;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{HeaderName, HeaderValue};
use hyper::{HeaderMap, Method, Request};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::wait;

pub struct Call {
    address: SocketAddr,
    request: Request<Full<Bytes>>,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// A response whose body is still arriving. Dropping it closes the connection.
pub struct Stream {
    pub status: u16,
    pub headers: HeaderMap,
    body: Incoming,
    _connection: AbortOnDropHandle<hyper::Result<()>>,
}

impl Call {
    pub fn new(address: SocketAddr, method: Method, path: &str, body: Bytes) -> Self {
        let request = Request::builder().method(method).uri(path).header("host", address.to_string());
        Self { address, request: request.body(Full::new(body)).unwrap() }
    }

    /// Sets a header, in place of any of that name.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.request.headers_mut().insert(name.parse::<HeaderName>().unwrap(), HeaderValue::try_from(value).unwrap());
        self
    }

    pub fn session(self, id: &str) -> Self {
        self.header("x-opencode-session-id", id)
    }

    /// Returns with the whole response.
    pub fn send(self) -> Response {
        let stream = self.open();
        Response { status: stream.status, headers: stream.headers.clone(), body: stream.rest().unwrap() }
    }

    /// Returns with the response's head.
    pub fn open(self) -> Stream {
        self.try_open().unwrap()
    }

    /// For a proxy that may be dead.
    pub fn try_open(self) -> anyhow::Result<Stream> {
        wait(async {
            let socket = TcpStream::connect(self.address).await?;
            socket.set_nodelay(true)?;
            let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
            let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
            let (head, body) = sender.send_request(self.request).await?.into_parts();
            Ok(Stream { status: head.status.as_u16(), headers: head.headers, body, _connection })
        })
    }
}

impl Response {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

impl Stream {
    /// Waits for at least `length` more bytes.
    pub fn read(&mut self, length: usize) -> Bytes {
        let mut bytes = Vec::new();
        while bytes.len() < length {
            bytes.extend(wait(self.body.frame()).expect("the body ended").unwrap().into_data().unwrap());
        }
        bytes.into()
    }

    /// An error when the connection breaks before the body's end.
    pub fn rest(self) -> hyper::Result<Bytes> {
        Ok(wait(self.body.collect())?.to_bytes())
    }
}
