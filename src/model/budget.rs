//! Which spending limits bind, and how near each is.

use super::{Budget, Mode, NanoUsd, Settings};

/// The share of a limit at which it is near.
const NEAR: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub period: Period,
    pub amount: NanoUsd,
    pub is_the_projects: bool,
    /// Otherwise it only warns.
    pub refuses: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Period {
    /// With its sub-agents.
    Session,
    /// From local midnight, over all sessions.
    Day,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Standing {
    Near,
    Reached,
}

impl Limit {
    pub fn standing(&self, spent: NanoUsd) -> Option<Standing> {
        if spent >= self.amount {
            Some(Standing::Reached)
        } else {
            (spent >= self.amount.scaled(NEAR)).then_some(Standing::Near)
        }
    }
}

impl Settings {
    /// The user's first. Usually there are none.
    pub fn limits(&self) -> Vec<Limit> {
        let enforces = self.mode == Mode::Enforce;
        let of = |budget: Budget, is_the_projects, refuses| {
            let amounts = [(Period::Session, budget.session), (Period::Day, budget.day)].into_iter();
            amounts
                .filter_map(move |(period, amount)| Some(Limit { period, amount: amount?, is_the_projects, refuses }))
        };
        let user = of(self.budgets.user, false, enforces || self.budgets.user_enforces);
        user.chain(of(self.budgets.project, true, enforces)).filter(|_| self.enabled).collect()
    }
}
