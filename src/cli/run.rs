//! `spanknsave run`: one OpenCode command through a private proxy.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use jiff::Timestamp;

use crate::adopt;
use crate::config::{Folders, Overrides, Source};
use crate::model::Mode;
use crate::store::files;

/// A log past this size is started afresh, and kept once as `run.old.log`.
const LARGEST_LOG: u64 = 1024 * 1024;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The mode, whatever any settings file says
    #[arg(long)]
    mode: Option<Mode>,
    /// A settings file to apply over the global ones
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// OpenCode and its arguments, after `--`
    #[arg(value_name = "COMMAND", default_value = "opencode", trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let folders = Folders::from_env()?;
    // The screen belongs to OpenCode. Without a file there is no log, which is no reason not to work.
    if let Ok(log) = open_log(&folders.state) {
        tracing_subscriber::fmt().with_writer(log).with_target(false).log_internal_errors(false).init();
    }
    let source =
        Arc::new(Source::for_serving(folders, Overrides { file: args.config, mode: args.mode }, Timestamp::now())?);
    let (program, rest) = args.command.split_first().context("name the command after `--`")?;
    adopt::run::run(source, Path::new(program), rest)
}

/// Several runs may share it.
fn open_log(folder: &Path) -> io::Result<File> {
    files::create_folder(folder)?;
    let log = folder.join("run.log");
    if fs::metadata(&log).is_ok_and(|file| file.len() > LARGEST_LOG) {
        fs::rename(&log, folder.join("run.old.log"))?;
    }
    files::private().create(true).append(true).open(log)
}
