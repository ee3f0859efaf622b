//! `spanknsave config`: reads and changes settings.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::Subcommand;
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::config::{self, Folders, Key, Origin, Overrides, Rights, Source, Target};
use crate::model::printable;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// A further settings file, as for `proxy`. `set` and `unset` change this one
    #[arg(long, value_name = "FILE", global = true)]
    config: Option<PathBuf>,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Print every setting that applies here, and the layer that it came from
    Show {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print one setting or group. Its layer goes to stderr
    Get {
        /// Such as `mode` or `compaction.preset`
        key: Key,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Change one setting, keeping the file's comments
    Set {
        /// Such as `mode` or `compaction.preset`
        key: Key,
        /// A word, a number, JSON, or names with commas between
        #[arg(allow_negative_numbers = true)]
        value: String,
        #[command(flatten)]
        place: Place,
    },
    /// Remove one setting, so that a weaker layer decides
    Unset {
        /// Such as `mode` or `compaction.preset`
        key: Key,
        #[command(flatten)]
        place: Place,
    },
    /// Print the JSON Schema of a settings file
    Schema,
}

#[derive(Debug, clap::Args)]
struct Place {
    /// Change this project's file in place of your global one
    #[arg(long, conflicts_with = "config")]
    project: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let source = Source::new(Folders::from_env()?, Overrides { file: args.config.clone(), mode: None });
    let here = Here { source, project: config::project_of(&std::env::current_dir()?) };
    let target = |place: Place| match &args.config {
        _ if place.project => Target::project(&here.project),
        Some(file) => Target::file(file.clone()),
        None => Target::global(here.source.folders()),
    };
    let mut out = anstream::stdout().lock();
    match args.action {
        Action::Show { json } => print_group(&mut out, &here.settings(&Key::default()), json)?,
        Action::Get { key, json } if json || key.is_group() => print_group(&mut out, &here.settings(&key), json)?,
        Action::Get { key, .. } => {
            let (_, value, origin) = here.settings(&key).pop().with_context(|| format!("`{key}` is not set"))?;
            writeln!(out, "{}", value.as_str().map_or_else(|| value.to_string(), printable))?;
            anstream::eprintln!("({origin})");
        }
        Action::Set { key, value, place } => {
            let target = target(place);
            let written = target.set(&key, &value, Rights::User)?;
            writeln!(out, "{key} = {written} in {}", target.file.display())?;
            if let Some((_, value, origin)) = here.settings(&key).pop().filter(|(_, value, _)| *value != written) {
                writeln!(out, "Here it is {value} ({origin}).")?;
            }
        }
        Action::Unset { key, place } => {
            let is_the_users = !place.project;
            target(place).unset(&key)?;
            // Last, so that an edit that fails leaves the guard in place.
            if is_the_users {
                Target::file(here.source.folders().moved_upstreams()).unset(&key)?;
            }
            print_group(&mut out, &here.settings(&key), false)?;
        }
        Action::Schema => writeln!(out, "{:#}", config::schema())?,
    }
    Ok(ExitCode::SUCCESS)
}

struct Here {
    source: Source,
    project: PathBuf,
}

impl Here {
    /// The settings at or below `group`. Problems in their files go to stderr.
    fn settings(&self, group: &Key) -> Vec<(Key, Value, Origin)> {
        let resolved = self.source.resolved(Some(&self.project), Timestamp::now());
        for problem in &resolved.problems {
            eprintln!("spanknsave: {problem}");
        }
        let within = resolved.values().into_iter().filter(|(key, _)| key.is_within(group));
        within.map(|(key, (value, origin))| (key, value, origin)).collect()
    }
}

fn print_group(out: &mut impl Write, settings: &[(Key, Value, Origin)], as_json: bool) -> std::io::Result<()> {
    if as_json {
        let entry =
            |(key, value, origin): &(Key, _, _)| (key.parts().join("."), json!({ "value": value, "origin": origin }));
        return writeln!(out, "{:#}", Value::from(settings.iter().map(entry).collect::<Map<_, _>>()));
    }
    let width = settings.iter().map(|(key, ..)| key.to_string().chars().count()).max().unwrap_or_default();
    settings
        .iter()
        .try_for_each(|(key, value, origin)| writeln!(out, "{key:width$}  {:10}  {origin}", value.to_string()))
}
