//! What the user can ask of a running session, from inside OpenCode or from a terminal.

mod chat;
mod settings;

use std::sync::Arc;

use anyhow::{bail, ensure};

pub use chat::Chat;

use crate::model::{Mode, Settings};
use crate::store::{Store, Switch};

/// One session's switches. Each method gives the words that say what it did.
pub struct Control<'a> {
    pub store: &'a Store,
    pub session: &'a str,
    /// Those that apply to the session while it is not switched off.
    pub settings: Arc<Settings>,
    pub place: Place,
}

/// Where the user is, and so which commands to name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Chat,
    Terminal,
}

impl Control<'_> {
    pub fn prune_now(&self) -> anyhow::Result<String> {
        let (own, set) = self.place.commands();
        self.needs_us_enabled()?;
        ensure!(!self.is_off(), "Nothing was pruned: spanknsave is off for this session.\n\nTo resume: `{own} on`");
        if self.settings.mode != Mode::Enforce {
            bail!("Nothing was pruned: only enforce mode prunes.\n\nTo turn it on: `{set} mode enforce`");
        }
        if !self.settings.pruning.enabled {
            bail!("Nothing was pruned: `compaction.enabled` or `compress.permission` in your settings forbids it.");
        }
        self.store.set_switch(self.session, Switch::Cut)?;
        Ok(format!(
            "Old tool traffic will be removed at this session's next step. The newest steps stay, so a short session \
             may lose nothing.\n\nTo see afterwards what went: `{own} stats`"
        ))
    }

    pub fn turn_off(&self) -> anyhow::Result<String> {
        self.store.set_switch(self.session, Switch::Off)?;
        self.store.clear_switch(self.session, Switch::Cut)?;
        let has_plan = self.store.load_plan(self.session).is_ok_and(|plan| !plan.is_empty());
        let plan = " What was removed comes back if it fits the window, which writes the cache again.";
        let has_budgets = self.settings.limits().iter().any(|limit| limit.refuses);
        Ok(format!(
            "spanknsave is off for this session: it only meters.{}{}\n\nTo resume: `{} on`",
            if has_plan { plan } else { "" },
            if has_budgets { " Budgets still hold." } else { "" },
            self.place.commands().0,
        ))
    }

    pub fn turn_on(&self) -> anyhow::Result<String> {
        self.store.clear_switch(self.session, Switch::Off)?;
        self.needs_us_enabled()?;
        Ok(self.state())
    }

    fn state(&self) -> String {
        let (own, set) = self.place.commands();
        let mode = match self.settings.mode {
            _ if self.is_off() => return format!("spanknsave is off for this session.\n\nTo resume: `{own} on`"),
            Mode::Enforce => return "spanknsave is on for this session, in enforce mode.".to_owned(),
            other => other,
        };
        format!(
            "spanknsave is on for this session, in {mode} mode, which prunes nothing.\n\nTo prune: `{set} mode enforce`"
        )
    }

    fn is_off(&self) -> bool {
        self.store.is_switched(self.session, Switch::Off)
    }

    fn needs_us_enabled(&self) -> anyhow::Result<()> {
        let remedy = "To change that, run in a terminal: `spanknsave config set enabled true`";
        ensure!(
            self.settings.enabled,
            "spanknsave is disabled in your settings, and only forwards requests.\n\n{remedy}"
        );
        Ok(())
    }
}

impl Place {
    /// Our own command, and the one that changes a setting.
    fn commands(self) -> (&'static str, &'static str) {
        match self {
            Self::Chat => ("/spanknsave", "/spanknsave settings"),
            Self::Terminal => ("spanknsave", "spanknsave config set"),
        }
    }
}
