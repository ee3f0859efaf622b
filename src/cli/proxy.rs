//! `spanknsave proxy`: serves until it is told to stop.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use crate::config::{Folders, Overrides, Source};
use crate::model::Mode;
use crate::proxy::{self, DEFAULT_ADDRESS, Listener, Network, Server, UpstreamOverrides};
use crate::store::Store;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A loopback address and port. Port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value_t = DEFAULT_ADDRESS, value_parser = parse_address)]
    listen: SocketAddr,
    /// A settings file to apply over the global ones
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The mode, whatever any settings file says
    #[arg(long)]
    mode: Option<Mode>,
    /// Serve one HTTP connection on stdin and stdout, for inetd-style supervisors and ssh
    #[arg(long, conflicts_with = "listen")]
    stdio: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if !(args.stdio && stderr_is_the_connection()) {
        tracing_subscriber::fmt().with_writer(io::stderr).with_target(false).log_internal_errors(false).init();
    }
    let runtime = proxy::runtime()?;
    let outcome = runtime.block_on(serve(args));
    // A read of stdin or a name lookup cannot be interrupted, and is not worth waiting for.
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn serve(args: Args) -> anyhow::Result<()> {
    let mut signals = Signals::new()?;
    let folders = Folders::from_env()?;
    let store = Store::open(&folders);
    let source =
        Arc::new(Source::for_serving(folders, Overrides { file: args.config, mode: args.mode }, Timestamp::now())?);
    let mode = source.settings(None, Timestamp::now()).mode;
    let mut server = Server::new(source, store.clone(), Network::from_env()?, UpstreamOverrides::default());
    let mut listener = if args.stdio { None } else { Some(Listener::bind(args.listen).await?) };
    if let Some(Err(error)) = listener.as_mut().map(|listener| server.publish_dashboard(listener)) {
        tracing::warn!("there is no dashboard: {error}");
    }
    tokio::task::spawn_blocking(move || store.prepare().inspect_err(|error| tracing::warn!("{error}")));

    let stop = CancellationToken::new();
    let serving = async {
        match listener {
            Some(listener) => {
                // Nobody may be reading, and the proxy is wanted all the same.
                let _ = io::stdout().write_all(welcome(listener.address(), mode).as_bytes());
                server.serve(listener, &stop).await;
            }
            None => server.serve_stdio(&stop).await,
        }
    };
    let interrupted_twice = async {
        signals.next().await;
        tracing::info!("stopping once open responses have ended; interrupt again to break them off");
        stop.cancel();
        signals.next().await;
    };
    tokio::select! {
        () = serving => {}
        () = interrupted_twice => {}
    }
    server.close().await;
    Ok(())
}

fn welcome(address: SocketAddr, mode: Mode) -> String {
    let providers = Vec::from_iter(proxy::built_in_providers()).join(", ");
    format!(
        r#"spanknsave is listening on http://{address} in {mode} mode.

To send a provider through it, add this to opencode.json:

  "provider": {{
    "anthropic": {{ "options": {{ "baseURL": "http://{address}/anthropic" }} }}
  }}

For another provider, put its id in both places. List only those that you have a key or a login for.
These work as they are, as do the others in OpenCode's catalogue:
  {providers}

`spanknsave dashboard` shows what passes through it.
`spanknsave commands` prints what to add for /spanknsave inside OpenCode.
"#
    )
}

pub(super) fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let address = text.strip_prefix("localhost:").map_or_else(|| text.to_owned(), |port| format!("127.0.0.1:{port}"));
    address.parse().map_err(|_| format!("give an address and a port, such as {DEFAULT_ADDRESS}"))
}

/// inetd hands the socket over as stderr too, where a log line would corrupt a response.
#[cfg(unix)]
fn stderr_is_the_connection() -> bool {
    use std::os::fd::{AsFd, BorrowedFd};
    use std::os::unix::fs::MetadataExt;

    let identity = |fd: BorrowedFd<'_>| {
        let file = std::fs::File::from(fd.try_clone_to_owned().ok()?).metadata().ok()?;
        Some((file.dev(), file.ino()))
    };
    identity(io::stdout().as_fd()) == identity(io::stderr().as_fd())
}

#[cfg(not(unix))]
fn stderr_is_the_connection() -> bool {
    false
}

/// Requests to stop. They are caught from the moment that this is made.
#[cfg(unix)]
struct Signals((tokio::signal::unix::Signal, tokio::signal::unix::Signal));

#[cfg(windows)]
struct Signals((tokio::signal::windows::CtrlC, tokio::signal::windows::CtrlClose));

impl Signals {
    #[cfg(unix)]
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self((signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)))
    }

    #[cfg(windows)]
    fn new() -> io::Result<Self> {
        Ok(Self((tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_close()?)))
    }

    async fn next(&mut self) {
        let (interrupt, terminate) = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
