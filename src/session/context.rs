//! What the caller knows about a request.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::model::{Billing, Client, Dialect, Mode, ModelProfile, Price, Settings};

#[derive(Clone, Debug)]
pub struct Origin {
    pub session: String,
    pub parent: Option<String>,
    pub project: Option<PathBuf>,
    pub client: Client,
    pub provider: String,
    pub billing: Billing,
    pub dialect: Dialect,
    pub model: String,
    /// The route takes an output limit that the client did not send.
    pub takes_output_limit: bool,
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub origin: &'a Origin,
    pub settings: &'a Settings,
    pub profile: &'a ModelProfile,
    /// Where notices say that removed text is kept.
    pub archive: &'a Path,
    pub now: Timestamp,
}

impl<'a> Context<'a> {
    pub(super) fn is_in(&self, mode: Mode) -> bool {
        self.settings.enabled && self.settings.mode == mode
    }

    pub(super) fn may_prune(&self) -> bool {
        self.settings.pruning.enabled && (self.origin.parent.is_none() || self.settings.pruning.allow_sub_agents)
    }

    pub(super) fn prunes_unasked(&self) -> bool {
        self.may_prune() && self.settings.pruning.automatic
    }

    /// A price to plan by: a free model still has a window and a cache worth keeping.
    pub(super) fn nonzero_price(&self) -> Option<&'a Price> {
        self.profile.price.as_ref().filter(|price| price.base.input.0 > 0.0)
    }
}
