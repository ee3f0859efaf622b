//! Keeps upstream connections for the next request.
//!
//! A connection carries one request at a time, even with HTTP/2, so that one reset cannot fail parallel sessions.
//! Nothing here runs on a timer: connections are judged when one is needed.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use hyper::body::{Body as HttpBody, Frame, Incoming, SizeHint};
use hyper::{Request, Response};
use parking_lot::Mutex;

use super::connection::Connection;
use super::network::Network;
use crate::proxy::body::Body;

const MAX_IDLE: Duration = Duration::from_secs(90);

/// When the wall clock gains this much on the monotonic one, the machine has slept.
const SLEPT: Duration = Duration::from_secs(2);

/// A kept connection that fails this soon was dead before the request. A later failure may follow billed work.
const DEAD_ON_ARRIVAL: Duration = Duration::from_secs(2);

pub struct Pool {
    network: Network,
    /// Oldest first.
    idle: Mutex<Vec<Idle>>,
}

struct Idle {
    origin: String,
    connection: Connection,
    since: (Instant, SystemTime),
}

impl Pool {
    pub fn new(network: Network) -> Self {
        Self { network, idle: Mutex::default() }
    }

    /// Sends a second time only when a kept connection proves dead, before any answer.
    pub(super) async fn send(
        self: &Arc<Self>,
        origin: &str,
        mut body: Body,
        request: impl Fn(Body) -> Request<Body>,
    ) -> anyhow::Result<Response<Body>> {
        // A streamed body cannot be sent again, so it does not risk a kept connection.
        if let Some(copy) = body.try_clone()
            && let Some(mut connection) = self.take(origin)
        {
            let sent = Instant::now();
            match connection.send(request(body)).await {
                Ok(response) => return Ok(self.lease(origin, connection, response)),
                Err(error) if !error.is_parse() && sent.elapsed() < DEAD_ON_ARRIVAL => body = copy,
                Err(error) => return Err(error.into()),
            }
        }
        let request = request(body);
        let url = request.uri().clone();
        // Boxed, so that its size does not weigh on the requests that need no new connection.
        let mut connection = Box::pin(self.network.connect(url)).await?;
        let response = connection.send(request).await?;
        Ok(self.lease(origin, connection, response))
    }

    fn take(&self, origin: &str) -> Option<Connection> {
        let mut idle = self.idle.lock();
        idle.retain(Idle::is_fresh);
        let newest = idle.iter().rposition(|idle| idle.origin == origin && idle.connection.is_ready())?;
        Some(idle.remove(newest).connection)
    }

    fn keep(&self, origin: String, connection: Connection) {
        let mut idle = self.idle.lock();
        idle.retain(Idle::is_fresh);
        idle.push(Idle { origin, connection, since: (Instant::now(), SystemTime::now()) });
    }

    fn lease(self: &Arc<Self>, origin: &str, connection: Connection, response: Response<Incoming>) -> Response<Body> {
        let (pool, held) = (self.clone(), Some((origin.to_owned(), connection)));
        response.map(|body| Body::streamed(Leased { body, pool, held }))
    }
}

impl Idle {
    fn is_fresh(&self) -> bool {
        let (awake, wall) = (self.since.0.elapsed(), self.since.1.elapsed().unwrap_or_default());
        awake < MAX_IDLE && wall < awake + SLEPT && !self.connection.is_closed()
    }
}

/// A response's body, which gives its connection back unless the upstream broke it.
struct Leased {
    body: Incoming,
    pool: Arc<Pool>,
    held: Option<(String, Connection)>,
}

impl HttpBody for Leased {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        if let Some(Err(_)) = frame {
            self.held = None;
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// When the body is dropped half-way, HTTP/1.1 closes the connection and HTTP/2 only resets the stream.
impl Drop for Leased {
    fn drop(&mut self) {
        if let Some((origin, connection)) = self.held.take() {
            self.pool.keep(origin, connection);
        }
    }
}
