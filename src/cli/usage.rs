//! `spanknsave usage`

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use jiff::Timestamp;

use super::view::{parse_since, print_json, print_page};
use crate::report::usage::{Filter, Grouping, Usage};
use crate::report::{NOTHING_RECORDED, Viewer};

/// What fits on a screen.
const MOST_ROWS: usize = 31;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What a row is. Sub-agents count with their parent, and worktrees with their repository
    #[arg(long, value_enum, default_value_t)]
    by: Grouping,
    /// Leave out what is older: today, a date, or a span such as 12h, 7d or 1mo
    #[arg(long, value_name = "WHEN", value_parser = parse_since)]
    since: Option<Timestamp>,
    /// Only the project in this folder, or in the current one
    #[arg(long, value_name = "FOLDER", num_args = 0..=1, default_missing_value = ".")]
    project: Option<PathBuf>,
    /// Only this model, as MODEL or PROVIDER/MODEL
    #[arg(long)]
    model: Option<String>,
    /// Show every row of a long table
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let viewer = Viewer::open()?;
    let project = args.project.map(|folder| viewer.project(&folder)).transpose()?;
    let filter =
        Filter { repository: project.as_ref().map(|it| it.repository.as_path()), model: args.model.as_deref() };
    let table = viewer.store.totals(args.since)?;
    let usage = Usage::of(&table, args.by, filter, viewer.now.time_zone());
    if args.json {
        print_json(&usage.rows)?;
    } else if args.csv {
        usage.write_csv(io::stdout())?;
    } else if usage.rows.is_empty() {
        eprintln!("spanknsave: {}", if table.sessions.is_empty() { NOTHING_RECORDED } else { "no request matches" });
    } else {
        print_page(&usage.page(if args.all { usize::MAX } else { MOST_ROWS }, viewer.now.time_zone()))?;
    }
    Ok(ExitCode::SUCCESS)
}
