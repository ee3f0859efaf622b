//! `spanknsave context`

use std::process::ExitCode;

use super::view::{print_json, print_page};
use crate::report::Viewer;
use crate::report::context::Context;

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
    let mut context = Context::of(&session, &viewer.store.records(&session)?);
    let history = viewer.history();
    history.iter().for_each(|history| context.name_calls(history));
    if args.json {
        print_json(&context)?;
    } else {
        print_page(&context.page(history.and_then(|history| history.title(&session)).as_deref()))?;
    }
    Ok(ExitCode::SUCCESS)
}
