//! `spanknsave commands`: for those who edit opencode.json by hand.

use std::process::ExitCode;

use serde_json::{Map, json};

use super::view::print_json;
use crate::config::Folders;
use crate::opencode::commands::Seal;
use crate::store::Secret;

pub fn run() -> anyhow::Result<ExitCode> {
    let state = Folders::from_env()?.state;
    let definitions = Seal::new(Secret::read_or_draw(&state)?.keep(&state)?.reveal()).definitions();
    print_json(&json!({"command": Map::from_iter(definitions.map(|(name, entry)| (name.to_owned(), entry)))}))?;
    anstream::eprintln!("Add this to your own opencode.json. It holds your key, so keep it out of repositories.");
    Ok(ExitCode::SUCCESS)
}
