//! `spanknsave context`

use std::process::ExitCode;

use super::view::{SessionArgs, print_json, print_page};
use crate::report::Viewer;
use crate::report::context::Context;

pub fn run(args: SessionArgs) -> anyhow::Result<ExitCode> {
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
