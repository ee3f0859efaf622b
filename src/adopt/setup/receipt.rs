//! What setup has done on this machine, kept so that it can be undone.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::change::WayBack;
use crate::config::{Folders, jsonc};

const NAME: &str = "setup.json";
const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    version: u32,
    /// Where the proxy listens.
    pub address: SocketAddr,
    pub files: BTreeMap<PathBuf, WayBack>,
}

impl Receipt {
    pub fn new(address: SocketAddr) -> Self {
        Self { version: VERSION, address, files: BTreeMap::new() }
    }

    pub fn load(folders: &Folders) -> anyhow::Result<Option<Self>> {
        let file = folders.state.join(NAME);
        let read = || {
            let Some(text) = jsonc::read_if_present(&file)? else { return Ok(None) };
            let receipt: Self = serde_json::from_str(&text)?;
            ensure!(receipt.version <= VERSION, "a later release wrote it");
            Ok(Some(receipt))
        };
        read().with_context(|| format!("cannot read {}; without it, --undo still removes our URLs", file.display()))
    }

    pub fn save(&self, folders: &Folders) -> anyhow::Result<()> {
        let file = folders.state.join(NAME);
        jsonc::write(&file, &serde_json::to_string_pretty(self)?)
            .with_context(|| format!("cannot write {}", file.display()))
    }

    /// With the upstreams that setup moved.
    pub fn discard(folders: &Folders) -> io::Result<()> {
        [folders.state.join(NAME), folders.moved_upstreams()]
            .iter()
            .filter(|file| file.exists())
            .try_for_each(fs::remove_file)
    }
}
