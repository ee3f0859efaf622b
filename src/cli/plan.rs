//! `spanknsave plan`

use std::process::ExitCode;

use super::view::{SessionArgs, print_json, print_page};
use crate::report::Viewer;
use crate::report::plan::PlanReport;

pub fn run(args: SessionArgs) -> anyhow::Result<ExitCode> {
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
