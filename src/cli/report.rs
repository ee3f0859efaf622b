//! `spanknsave report`

use std::path::PathBuf;
use std::process::ExitCode;

use jiff::Timestamp;

use super::view::{HtmlArgs, RECENT, parse_since, print_json, print_page};
use crate::report::{Report, Viewer, html};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A session's id, or its first or last characters [default: the latest session]
    session: Option<String>,
    /// Report on all the sessions of the project in this folder, or in the current one
    #[arg(long, value_name = "FOLDER", num_args = 0..=1, default_missing_value = ".", conflicts_with = "session")]
    project: Option<PathBuf>,
    /// With --project, leave out sessions that ended before: today, a date, or a span such as 7d
    #[arg(long, value_name = "WHEN", value_parser = parse_since, default_value = RECENT, requires = "project")]
    since: Timestamp,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    page: HtmlArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let viewer = Viewer::open()?;
    if let Some(folder) = args.project {
        let project = viewer.project(&folder)?;
        if args.page.html {
            args.page.write(&html::export_project(&viewer, &project.repository, args.since)?)?;
        } else if args.json {
            print_json(&viewer.project_findings(&project, args.since)?)?;
        } else {
            print_page(&viewer.project_findings(&project, args.since)?.page())?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    let session = viewer.session(args.session.as_deref())?;
    if args.page.html {
        args.page.write(&html::export_session(&viewer, &session)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let records = viewer.store.records(&session.id)?;
    let report = Report::of(&session.id, &records, &viewer.settings(&session), viewer.now.timestamp());
    if args.json {
        print_json(&report)?;
    } else {
        let title = viewer.history().and_then(|history| history.title(&session.id));
        print_page(&report.page(title.as_deref(), viewer.now.time_zone()))?;
    }
    Ok(ExitCode::SUCCESS)
}
