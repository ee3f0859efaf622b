//! `spanknsave dashboard`

use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use tokio_util::sync::CancellationToken;

use crate::config::{Folders, Overrides, Source};
use crate::proxy::{self, Listener, Server};
use crate::report::html;
use crate::store::{Presence, Store, files};

/// In our state folder. It leads the browser to the dashboard.
const OPENER: &str = "open-dashboard.html";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print the address of the running proxy's dashboard, with its secret, and exit
    #[arg(long)]
    print_url: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let folders = Folders::from_env()?;
    let running = Presence::find(&folders.state);
    if args.print_url {
        let url = running.context("no proxy is running, or it cannot write the state folder; start one, or run `spanknsave dashboard`, which needs none")?;
        writeln!(io::stdout(), "{url}")?;
    } else if let Some(url) = running {
        show(&url, &folders.state)?;
    } else {
        proxy::runtime()?.block_on(serve(folders))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn serve(folders: Folders) -> anyhow::Result<()> {
    let (store, state) = (Store::open(&folders), folders.state.clone());
    let source = Arc::new(Source::new(folders, Overrides::default()));
    let mut server = Server::for_dashboard(source, store)?;
    let mut listener = Listener::bind((Ipv4Addr::LOCALHOST, 0).into()).await?;
    show(&server.publish_dashboard(&mut listener)?, &state)?;
    eprintln!("No proxy is running, so this command serves the dashboard. Ctrl-C ends it.");
    let never = CancellationToken::new();
    tokio::select! {
        () = server.serve(listener, &never) => Ok(()),
        interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
    }
}

/// Other users can see a program's arguments, so the browser is given a private file in place of the URL.
fn show(url: &str, state: &Path) -> anyhow::Result<()> {
    writeln!(io::stdout(), "{url}")?;
    let written = files::write_atomically(state, OPENER, html::redirect(url)?.as_bytes());
    if written.and_then(|()| open::that_detached(state.join(OPENER))).is_err() {
        eprintln!("No browser could be started. Open the address above in one.");
    }
    Ok(())
}
