//! `spanknsave status`: fails when something needs mending.

use std::env;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use jiff::Timestamp;

use super::view::{print_json, print_page};
use crate::adopt::status::Status;
use crate::config::{Folders, Overrides, Source};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The proxy's address, if not the one in OpenCode's config
    #[arg(long, value_name = "ADDR", value_parser = super::proxy::parse_address)]
    listen: Option<SocketAddr>,
    /// The settings file that the proxy was started with
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let source = Source::new(Folders::from_env()?, Overrides { file: args.config, mode: None });
    let status = Status::of(&source, &env::current_dir()?, args.listen);
    if args.json {
        print_json(&status)?;
    } else {
        print_page(&status.page(Timestamp::now()))?;
    }
    Ok(if status.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
