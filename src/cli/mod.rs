//! The command line. Each command has a file, with its `Args` and a `run`.

mod commands;
mod completions;
mod config;
mod context;
mod control;
mod dashboard;
mod forget;
mod man;
mod patch;
mod plan;
mod proxy;
mod replay;
mod report;
mod run;
mod setup;
mod status;
mod usage;
mod view;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Meters, explains and cuts the model bill of the OpenCode coding agent.
#[derive(Debug, Parser)]
#[command(name = "spanknsave", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run one OpenCode command through a private proxy, leaving your config unchanged
    Run(run::Args),
    /// Send OpenCode through the proxy for good, or undo that
    Setup(setup::Args),
    /// Say whether the proxy is up and what passes through it, with a fix for each problem
    Status(status::Args),
    /// Run the proxy between OpenCode and its providers
    Proxy(proxy::Args),
    /// Open spend, savings and findings in the browser
    Dashboard(dashboard::Args),
    /// Show a session's or a project's bill, savings and findings
    Report(report::Args),
    /// Add up requests, tokens, cost and savings
    Usage(usage::Args),
    /// Show what fills a session's prompt, and what each part has cost
    Context(view::SessionArgs),
    /// Show what was removed from a session's prompt, why, and whether that has paid
    #[command(visible_alias = "stats")]
    Plan(view::SessionArgs),
    /// Prune a session at its next step
    Now(control::Args),
    /// Run a session in observe mode, until `on`
    Off(control::Args),
    /// Undo `off`
    On(control::Args),
    /// Print the opencode.json entries for the commands inside OpenCode. `run` and `setup` add them by themselves
    Commands,
    /// Print the fixes that are settings, as a diff for `patch` or `git apply`
    Patch(patch::Args),
    /// Estimate what enforce mode would have saved in OpenCode's stored sessions
    Replay(replay::Args),
    /// Erase a session or a project from the ledger, plans, archive and reports
    Forget(forget::Args),
    /// Read and change settings
    Config(config::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Print the man page
    Man(man::Args),
}

pub fn main() -> ExitCode {
    // A panic's own message may quote the text that it was working on.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        let _ = io::Write::write_all(
            &mut io::stderr(),
            format!("spanknsave: internal error at {place}; please report it\n").as_bytes(),
        );
    }));
    let cli = Cli::try_parse().unwrap_or_else(|error| error.exit());
    match run(cli.command) {
        Ok(code) => code,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("spanknsave: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(args) => run::run(args),
        Command::Setup(args) => setup::run(args),
        Command::Status(args) => status::run(args),
        Command::Proxy(args) => proxy::run(args),
        Command::Dashboard(args) => dashboard::run(args),
        Command::Report(args) => report::run(args),
        Command::Usage(args) => usage::run(args),
        Command::Context(args) => context::run(args),
        Command::Plan(args) => plan::run(args),
        Command::Now(args) => control::run(args, |session| session.prune_now()),
        Command::Off(args) => control::run(args, |session| session.turn_off()),
        Command::On(args) => control::run(args, |session| session.turn_on()),
        Command::Commands => commands::run(),
        Command::Patch(args) => patch::run(args),
        Command::Replay(args) => replay::run(args),
        Command::Forget(args) => forget::run(args),
        Command::Config(args) => config::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Man(args) => man::run(args),
    }
}

/// `spanknsave usage | head` is no failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>()).any(|io| io.kind() == io::ErrorKind::BrokenPipe)
}
