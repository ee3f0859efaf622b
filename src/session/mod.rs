//! One conversation's state. No IO: time is an argument, and what has to be stored or sent is handed to the caller.
//!
//! For each request the caller asks for a [`Proposal`], stores its [`Writes`], turns it into a [`Flight`] and a body
//! with [`Session::send`], and hands the flight back with its outcome to get the ledger's record.

mod context;
mod facts;
mod finish;
mod heal;
mod idle;
mod propose;
mod saving;
mod send;
mod state;

use std::path::PathBuf;

pub use context::{Context, Origin};
pub use propose::{Proposal, Writes};
pub use send::Flight;
pub use state::State;

use crate::model::{Client, Cut, Summary};
use crate::prune::{Outline, Plan};
use crate::wire::request::{Request, Side};

#[derive(Default)]
pub struct Session {
    state: State,
    plan: Plan,
    outline: Outline,
    system: facts::SystemText,
    /// In suggest mode, the plan that enforce mode would have. It is never sent or stored.
    trial: Plan,
    /// Written by the model for a cut to come.
    summary: Option<Summary>,
    errand: Option<idle::Errand>,
    cuts_are_suspended: bool,
}

impl Session {
    pub fn restore_plan(&mut self, cuts: Vec<Cut>) {
        self.plan = Plan::new(cuts);
    }

    /// A stored state can lag behind ours, which then stays.
    pub fn restore_state(&mut self, stored: State) {
        let used_at = |state: &State| state.cached.map(|cached| cached.used_at);
        if self.state.sent.is_none() || used_at(&stored) > used_at(&self.state) {
            self.state = stored;
        }
    }

    /// What [`Session::restore_state`] takes. It holds no prompt text.
    pub fn state(&self) -> State {
        self.state.clone()
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The project that this request names, or else that an earlier one did.
    pub fn project(&mut self, request: &Request<'_>, client: Client) -> Option<PathBuf> {
        if let Some(project) = self.system.read(request.head, client).project.clone() {
            self.state.project = Some(project);
        }
        self.state.project.clone()
    }

    /// Whether we meet this conversation halfway, so that it may be the fork of one that has a plan.
    pub fn may_be_a_fork(&self, request: &Request<'_>) -> bool {
        self.state.sent.is_none() && self.plan.is_empty() && request.parts.len() > 2
    }

    /// Whether the history has grown by more than a step since we saw it, as when another proxy served it meanwhile.
    pub fn has_missed_steps(&self, request: &Request<'_>) -> bool {
        let Some(sent) = self.state.sent.filter(|sent| request.starts_with(sent.history)) else { return false };
        let runs = request.parts[sent.history.parts..].chunk_by(|a, b| a.side == b.side);
        runs.filter(|run| run[0].side == Side::Assistant).nth(1).is_some()
    }

    /// Makes the next step prune, whatever the size of the prompt.
    pub fn request_cut(&mut self) {
        self.state.cut_requested = true;
    }

    /// While no cut can be stored, steps go out with the standing plan and none is worked out.
    pub fn suspend_cuts(&mut self, are_suspended: bool) {
        self.cuts_are_suspended = are_suspended;
    }

    /// Roughly the bytes of memory that it holds.
    pub fn footprint(&self) -> usize {
        self.plan.footprint() + self.trial.footprint() + self.outline.footprint()
    }
}
