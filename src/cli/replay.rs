//! `spanknsave replay`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::view::{HtmlArgs, parse_since, print_json, print_page};
use crate::config::{Folders, Overrides, Source};
use crate::model::printable;
use crate::replay::summary::{Gallery, SessionSummary, Summary};
use crate::replay::{Input, ModelId, Replayer};

const OTHER_INPUTS: &str =
    "name a file from `opencode export` or `opencode session export`, or try `spanknsave replay --example`";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Sessions exported by OpenCode, gzipped or not [default: all in OpenCode's own history]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Replay a made-up session that is built in
    #[arg(long, conflicts_with = "files")]
    example: bool,
    /// Leave out sessions that ended before: today, a date, or a span such as 7d
    #[arg(long, value_name = "WHEN", value_parser = parse_since, conflicts_with_all = ["files", "example"])]
    since: Option<Timestamp>,
    /// Simulate every request with this model's prices, window and cache
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<ModelId>,
    /// A settings file to apply over the global ones
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    page: HtmlArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (folders, now) = (Folders::from_env()?, Timestamp::now());
    let inputs = inputs(&args, &folders)?;
    if let Some(file) = &args.config {
        std::fs::metadata(file).with_context(|| format!("cannot read {}", file.display()))?;
    }
    let source = Source::new(folders, Overrides { file: args.config, mode: None });
    source.resolved(None, now).problems.iter().for_each(complain);
    let replayer = Replayer::new(&source, args.model.clone(), now);
    if let Some(model) = args.model.as_ref().filter(|model| replayer.profile(model).price.is_none()) {
        bail!("no price is known for {}; set one under \"models\" in the settings", printable(&model.to_string()));
    }

    let style = ProgressStyle::with_template("Replaying {bar:30} {pos}/{len} sessions, {eta} left")?;
    let progress = ProgressBar::new(inputs.len() as u64).with_style(style);
    progress.tick();
    let gallery = args.page.html.then(|| Gallery::new(TimeZone::system()));
    let results = replayer.each(&inputs, |replayed| {
        progress.inc(1);
        if let (Some(gallery), Ok(replayed)) = (&gallery, &replayed) {
            gallery.offer(replayed);
        }
        replayed.map(|replayed| SessionSummary::from(&replayed))
    });
    progress.finish_and_clear();

    let summary = Summary::of(results, replayer.preset(), args.model.as_ref());
    summary.unreadable.iter().for_each(complain);
    if args.json {
        print_json(&summary)?;
    } else if !summary.sessions.is_empty() {
        match gallery {
            Some(gallery) => args.page.write(&summary.document(&gallery))?,
            None => print_page(&summary.page(&TimeZone::system()))?,
        }
    } else if summary.unreadable.is_empty() {
        eprintln!("spanknsave: found no session with a request; {OTHER_INPUTS}");
    }
    let all_failed = summary.sessions.is_empty() && !summary.unreadable.is_empty();
    Ok(if all_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn inputs(args: &Args, folders: &Folders) -> anyhow::Result<Vec<Input>> {
    if args.example {
        return Ok(vec![Input::Example]);
    }
    if !args.files.is_empty() {
        return Ok(args.files.iter().cloned().map(Input::Export).collect());
    }
    let data = &folders.opencode_data;
    ensure!(data.join("opencode.db").exists(), "OpenCode has no history in {}; {OTHER_INPUTS}", data.display());
    Input::stored(data, args.since)
}

fn complain(problem: &impl ToString) {
    eprintln!("spanknsave: {}", printable(&problem.to_string()));
}
