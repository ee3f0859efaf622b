//! `spanknsave context`

use std::process::ExitCode;

use super::view::{Viewer, print_json, print_page};
use crate::report::context::Context;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A session's id, or its start or end [default: the latest session]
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
    let subjects = history.as_ref().and_then(|history| history.call_subjects(&session).ok()).unwrap_or_default();
    for call in &mut context.costliest_calls {
        call.subject = subjects.get(&call.id).and_then(|subjects| subjects.get(call.namesakes)?.clone());
    }
    if args.json {
        print_json(&context)?;
    } else {
        print_page(&context.page(history.and_then(|history| history.title(&session)).as_deref()))?;
    }
    Ok(ExitCode::SUCCESS)
}
