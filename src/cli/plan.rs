//! `spanknsave plan`

use std::process::ExitCode;

use super::view::{print_json, print_page};
use crate::report::Viewer;
use crate::report::plan::PlanReport;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A session's id, or its first or last characters [default: the latest session]
    session: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let viewer = Viewer::open()?;
    let session = viewer.session(args.session.as_deref())?.id;
    let plan = PlanReport::read(&viewer.store, &session)?;
    if args.json {
        print_json(&plan)?;
    } else {
        let title = viewer.history().and_then(|history| history.title(&session));
        print_page(&plan.page(title.as_deref(), viewer.now.time_zone()))?;
    }
    Ok(ExitCode::SUCCESS)
}
