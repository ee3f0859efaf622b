//! The folders that we and OpenCode keep files in.

use std::path::{Path, PathBuf};

use anyhow::Context;
use etcetera::BaseStrategy;
use etcetera::base_strategy::Xdg;

/// OpenCode follows XDG on every platform, so we do too.
#[derive(Clone, Debug)]
pub struct Folders {
    pub home: PathBuf,
    /// Ours: the ledger, plans and reports.
    pub state: PathBuf,
    pub opencode_config: PathBuf,
    /// `$OPENCODE_CONFIG_DIR`.
    pub opencode_extra_config: Option<PathBuf>,
    pub opencode_data: PathBuf,
    pub opencode_cache: PathBuf,
    pub opencode_state: PathBuf,
}

impl Folders {
    pub fn from_env() -> anyhow::Result<Self> {
        let xdg = Xdg::new().context("cannot find the home folder; set HOME")?;
        let state = xdg.state_dir().unwrap_or_else(|| xdg.data_dir());
        Ok(Self {
            home: xdg.home_dir().to_owned(),
            state: state.join("spanknsave"),
            opencode_config: xdg.config_dir().join("opencode"),
            opencode_extra_config: std::env::var_os("OPENCODE_CONFIG_DIR")
                .filter(|dir| !dir.is_empty())
                .map(Into::into),
            opencode_data: xdg.data_dir().join("opencode"),
            opencode_cache: xdg.cache_dir().join("opencode"),
            opencode_state: state.join("opencode"),
        })
    }

    /// The folders of a user with this home and no XDG variables.
    pub fn under(home: &Path) -> Self {
        Self {
            home: home.to_owned(),
            state: home.join(".local/state/spanknsave"),
            opencode_config: home.join(".config/opencode"),
            opencode_extra_config: None,
            opencode_data: home.join(".local/share/opencode"),
            opencode_cache: home.join(".cache/opencode"),
            opencode_state: home.join(".local/state/opencode"),
        }
    }

    /// The base URLs that `setup` took out of OpenCode's config, in the form of settings. Without them, a settings
    /// file that is replaced or deleted would send a gateway's key to the provider's usual host.
    pub fn moved_upstreams(&self) -> PathBuf {
        self.state.join("moved-upstreams.json")
    }

    /// Both OpenCode lines read and search below `tool-output` without a permission prompt.
    pub fn archive(&self) -> PathBuf {
        self.opencode_data.join("tool-output").join("spanknsave")
    }
}
