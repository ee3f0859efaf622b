//! Accepts connections and serves them until it is told to stop.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::front::Front;
use super::route::UpstreamOverrides;
use super::stall::{Impatient, STALL_LIMIT};
use super::upstream::Network;
use crate::config::Source;
use crate::store::{Presence, Store};

pub const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 7726);

/// One thread serves every connection: a request's work takes less time than handing it to another thread would.
pub fn runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// A bound loopback port.
pub struct Listener {
    /// Before `socket`, so that it ends before the port is free for another program.
    presence: Option<Presence>,
    socket: TcpListener,
    address: SocketAddr,
}

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error(
        "will not listen on {0}, where other machines could reach it; use a loopback address such as {DEFAULT_ADDRESS}"
    )]
    NotLoopback(SocketAddr),
    #[error(
        "cannot listen on {0}: the port is in use; stop what holds it, which may be another spanknsave, or choose \
         another with --listen"
    )]
    InUse(SocketAddr),
    #[error("cannot listen on {0}: {1}; choose another address with --listen")]
    Other(SocketAddr, io::Error),
}

impl Listener {
    pub async fn bind(address: SocketAddr) -> Result<Self, ListenError> {
        if !address.ip().is_loopback() {
            return Err(ListenError::NotLoopback(address));
        }
        let bound = TcpListener::bind(address)
            .await
            .and_then(|socket| Ok(Self { address: socket.local_addr()?, socket, presence: None }));
        bound.map_err(|error| match error.kind() {
            io::ErrorKind::AddrInUse => ListenError::InUse(address),
            _ => ListenError::Other(address, error),
        })
    }

    /// With the real port, where port 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

/// The proxy, ready to be given connections.
pub struct Server {
    front: Arc<Front>,
    connections: JoinSet<()>,
}

impl Server {
    pub fn new(source: Arc<Source>, store: Store, network: Network, overrides: UpstreamOverrides) -> Self {
        Self { front: Arc::new(Front::new(source, store, network, overrides)), connections: JoinSet::new() }
    }

    /// A server that forwards nothing.
    pub fn for_dashboard(source: Arc<Source>, store: Store) -> anyhow::Result<Self> {
        let front = Front::new(source, store, Network::new(|_| None)?, UpstreamOverrides::default());
        Ok(Self { front: Arc::new(front.without_forwarding()), connections: JoinSet::new() })
    }

    /// Opens the dashboard to whoever can read our state folder, for as long as `listener` lasts. Gives its URL.
    pub fn publish_dashboard(&self, listener: &mut Listener) -> anyhow::Result<String> {
        let (url, presence) = self.front.dashboard.publish(listener.address)?;
        listener.presence = Some(presence);
        Ok(url)
    }

    /// Shows announcements in the OpenCode 1 that was started with this `--port`, whatever the settings name.
    pub fn toast_at(&self, port: u16) {
        self.front.exchanges.toast_at(port);
    }

    /// Serves until `stop` is cancelled, then frees the port and waits for the responses that are under way.
    pub async fn serve(&mut self, listener: Listener, stop: &CancellationToken) {
        loop {
            tokio::select! {
                accepted = listener.socket.accept() => match accepted {
                    Ok((socket, _)) => {
                        // Without it events are slower, and still arrive.
                        let _ = socket.set_nodelay(true);
                        self.spawn(socket, http1::Builder::new(), Some(listener.address.port()), stop);
                    }
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        // Out of file descriptors, the same error would come back at once.
                        tokio::time::sleep(Duration::from_secs(1)).await;
                    }
                },
                Some(_) = self.connections.join_next() => {}
                () = stop.cancelled() => break,
            }
        }
        drop(listener);
        self.drain().await;
    }

    /// Serves one connection on stdin and stdout, until it ends or has drained after `stop`.
    pub async fn serve_stdio(&mut self, stop: &CancellationToken) {
        let mut http = http1::Builder::new();
        // On a pipe the end of the input is no sign that the client has gone.
        http.half_close(true);
        self.spawn(tokio::io::join(tokio::io::stdin(), tokio::io::stdout()), http, None, stop);
        self.drain().await;
    }

    /// Breaks off any response that is still under way, and writes out all that was recorded. Gives the last warning
    /// about a budget.
    pub async fn close(mut self) -> Option<String> {
        self.connections.shutdown().await;
        self.front.exchanges.close().await;
        self.front.exchanges.services.warned.latest()
    }

    fn spawn(
        &mut self,
        io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        mut http: http1::Builder,
        own_port: Option<u16>,
        stop: &CancellationToken,
    ) {
        let (front, stop) = (self.front.clone(), stop.clone());
        http.timer(TokioTimer::new()).header_read_timeout(STALL_LIMIT).auto_date_header(false);
        self.connections.spawn(async move {
            let service = service_fn(|request| async { Ok::<_, Infallible>(front.answer(request, own_port).await) });
            let mut connection = pin!(http.serve_connection(TokioIo::new(Impatient::new(io)), service));
            // An error here is a client that left, stalled or spoke no HTTP, or a stream that the upstream cut.
            if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        });
    }

    async fn drain(&mut self) {
        while self.connections.join_next().await.is_some() {}
    }
}
