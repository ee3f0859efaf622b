//! A mock provider that records requests and answers as a test tells it to.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body_util::{BodyExt, Either, Full};
use hyper::body::{Body, Frame, Incoming};
use hyper::header::HeaderName;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper::{HeaderMap, Method, Request, Response, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use super::{RUNTIME, wait};

/// Dropping it closes the port and every connection.
pub struct Upstream {
    pub address: SocketAddr,
    scheme: &'static str,
    mock: Arc<Mock>,
    _listener: AbortOnDropHandle<()>,
}

#[derive(Clone, Debug)]
pub struct Received {
    pub method: Method,
    /// With the query.
    pub path: String,
    pub version: Version,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Equal for requests that came on one connection.
    pub peer: SocketAddr,
}

pub struct Answer(Response<Either<Full<Bytes>, Fed>>);

/// The sending end of a streamed answer. Dropping it ends the body cleanly.
pub struct Feed(mpsc::UnboundedSender<io::Result<Frame<Bytes>>>);

impl Upstream {
    /// `script` runs on a thread of its own, one request at a time, so it may block.
    pub fn new(script: impl FnMut(&Received) -> Answer + Send + 'static) -> Self {
        Self::at("127.0.0.1:0", None, script)
    }

    /// Answers every request with status 200 and `body`.
    pub fn always(body: impl Into<Bytes>) -> Self {
        let body = body.into();
        Self::new(move |_| Answer::ok(body.clone()))
    }

    /// Gives these answers in order.
    pub fn answering(answers: impl IntoIterator<Item = Answer>) -> Self {
        let mut answers = Vec::from_iter(answers).into_iter();
        Self::new(move |_| answers.next().unwrap_or_else(|| Answer::status(500, "the mock has no more answers")))
    }

    pub fn at(
        address: &str,
        tls: Option<TlsAcceptor>,
        script: impl FnMut(&Received) -> Answer + Send + 'static,
    ) -> Self {
        let listener = wait(TcpListener::bind(address)).unwrap();
        let (address, scheme) = (listener.local_addr().unwrap(), if tls.is_some() { "https" } else { "http" });
        let mock = Arc::new(Mock { script: Mutex::new(Box::new(script)), received: watch::Sender::default(), tls });
        let _listener = AbortOnDropHandle::new(RUNTIME.spawn(mock.clone().listen(listener)));
        Self { address, scheme, mock, _listener }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}://{}{path}", self.scheme, self.address)
    }

    pub fn requests(&self) -> Vec<Received> {
        self.mock.received.borrow().clone()
    }

    /// The requests so far, which the mock then lets go of.
    pub fn take_requests(&self) -> Vec<Received> {
        self.mock.received.send_replace(Vec::new())
    }

    pub fn last(&self) -> Received {
        self.mock.received.borrow().last().expect("the upstream got no request").clone()
    }

    /// Returns once `count` requests have come in all.
    pub fn wait_for(&self, count: usize) {
        wait(self.mock.received.subscribe().wait_for(|received| received.len() >= count)).unwrap();
    }
}

impl Received {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

impl Answer {
    pub fn ok(body: impl Into<Bytes>) -> Self {
        Self::status(200, body)
    }

    pub fn status(status: u16, body: impl Into<Bytes>) -> Self {
        Self(Response::builder().status(status).body(Either::Left(Full::new(body.into()))).unwrap())
    }

    /// Status 200, with a body that the test sends piece by piece.
    pub fn streamed() -> (Self, Feed) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(Response::new(Either::Right(Fed(receiver)))), Feed(sender))
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.0.headers_mut().append(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
        self
    }
}

impl Feed {
    pub fn send(&self, bytes: impl Into<Bytes>) {
        self.0.send(Ok(Frame::data(bytes.into()))).expect("the proxy closed the connection");
    }

    /// Breaks the connection without ending the body.
    pub fn cut(self) {
        self.0.send(Err(io::ErrorKind::ConnectionReset.into())).unwrap();
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    /// Returns once the proxy has hung up.
    pub fn wait_until_closed(&self) {
        wait(self.0.closed());
    }
}

type Script = dyn FnMut(&Received) -> Answer + Send;

struct Mock {
    script: Mutex<Box<Script>>,
    received: watch::Sender<Vec<Received>>,
    tls: Option<TlsAcceptor>,
}

impl Mock {
    async fn listen(self: Arc<Self>, listener: TcpListener) {
        let mut connections = JoinSet::new();
        while let Ok((socket, peer)) = listener.accept().await {
            connections.spawn(self.clone().serve(socket, peer));
        }
    }

    async fn serve(self: Arc<Self>, socket: TcpStream, peer: SocketAddr) -> anyhow::Result<()> {
        socket.set_nodelay(true)?;
        let Some(tls) = self.tls.clone() else {
            let service = service_fn(move |request| self.clone().answer(request, peer));
            return Ok(http1::Builder::new().serve_connection(TokioIo::new(socket), service).await?);
        };
        let socket = TokioIo::new(tls.accept(socket).await?);
        let service = service_fn(move |request| self.clone().answer(request, peer));
        if socket.inner().get_ref().1.alpn_protocol() == Some(b"h2") {
            Ok(http2::Builder::new(TokioExecutor::new()).serve_connection(socket, service).await?)
        } else {
            Ok(http1::Builder::new().serve_connection(socket, service).await?)
        }
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        peer: SocketAddr,
    ) -> anyhow::Result<Response<Either<Full<Bytes>, Fed>>> {
        let (head, body) = request.into_parts();
        let received = Received {
            method: head.method,
            path: head.uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
            version: head.version,
            headers: head.headers,
            body: body.collect().await?.to_bytes(),
            peer,
        };
        self.received.send_modify(|all| all.push(received.clone()));
        Ok(tokio::task::spawn_blocking(move || (self.script.lock())(&received)).await?.0)
    }
}

struct Fed(mpsc::UnboundedReceiver<io::Result<Frame<Bytes>>>);

impl Body for Fed {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0.poll_recv(cx)
    }
}
