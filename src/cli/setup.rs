//! `spanknsave setup`: shows what would change, asks, and does it.

use std::io::{self, IsTerminal, Write};
use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::ensure;
use dialoguer::{Confirm, Select};
use jiff::Timestamp;

use super::view::print_page;
use crate::adopt::setup::{Options, Setup, Undo};
use crate::config::{Folders, Key, Origin, Overrides, Source};
use crate::model::{Mode, printable};
use crate::report::Page;

const MODES: [(Mode, &str); 3] = [
    (Mode::Suggest, "suggest: meter, report and announce waste; requests stay as they are"),
    (Mode::Enforce, "enforce: also cap and prune requests, to cut the bill"),
    (Mode::Observe, "observe: only meter and report"),
];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Ask nothing
    #[arg(long, short)]
    yes: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Take everything back, and remove the service
    #[arg(long, conflicts_with = "mode")]
    undo: bool,
    /// Install no service; you start `spanknsave proxy` yourself
    #[arg(long)]
    no_service: bool,
    /// The mode to save in your settings
    #[arg(long)]
    mode: Option<Mode>,
    /// The proxy's loopback address and port, if not the default
    #[arg(long, value_name = "ADDR", value_parser = super::proxy::parse_address)]
    listen: Option<SocketAddr>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let source = Source::new(Folders::from_env()?, Overrides::default());
    let closing = if args.undo {
        let undo = Undo::plan(&source, args.listen)?;
        agree(&args, &undo.page(), undo.has_work())?.then(|| undo.apply())
    } else {
        let mode = if args.mode.is_none() && may_ask(&args) { ask_for_mode(&source)? } else { args.mode };
        let setup = Setup::plan(&source, &Options { address: args.listen, mode, service: !args.no_service })?;
        agree(&args, &setup.page(), setup.has_work())?.then(|| setup.apply())
    };
    writeln!(io::stdout(), "{}", printable(closing.transpose()?.as_deref().unwrap_or("Nothing was changed.")))?;
    Ok(ExitCode::SUCCESS)
}

fn may_ask(args: &Args) -> bool {
    !args.yes && !args.dry_run && io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// `None` when the settings say already.
fn ask_for_mode(source: &Source) -> anyhow::Result<Option<Mode>> {
    let values = source.resolved(None, Timestamp::now()).values();
    if values.get(&Key::of(["mode"])).is_some_and(|(_, origin)| *origin != Origin::Default) {
        return Ok(None);
    }
    let chosen = Select::new().with_prompt("Mode").items(MODES.map(|(_, text)| text)).default(0).interact()?;
    Ok(MODES.get(chosen).map(|(mode, _)| *mode))
}

/// Shows the plan, and says whether to carry it out.
fn agree(args: &Args, plan: &Page, has_work: bool) -> anyhow::Result<bool> {
    print_page(plan)?;
    if !has_work || args.dry_run {
        return Ok(false);
    }
    if may_ask(args) {
        return Ok(Confirm::new().with_prompt("Make these changes?").default(true).interact()?);
    }
    ensure!(args.yes || args.undo, "there is no terminal to ask on; add --yes to make these changes");
    Ok(true)
}
