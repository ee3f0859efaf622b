//! Holds requests against the budgets. What was spent is read from the ledger, which all proxies share.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use jiff::ZonedDateTime;
use parking_lot::Mutex;

use super::refusal::has_retried_number;
use super::services::{Services, Terms};
use crate::model::{Limit, NanoUsd, Period, Severity, Standing};
use crate::store;

/// How long a request waits for the ledger to take the requests before it.
const PATIENCE: Duration = Duration::from_secs(1);

/// Past this many, the warnings that were given are forgotten.
const MOST_REMEMBERED: usize = 4096;

/// One limit beside what has been spent against it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Balance {
    limit: Limit,
    spent: NanoUsd,
    /// The session that the user started, or the date.
    account: String,
    /// The proxy has a `--config` file, which the user's global one would not override.
    has_config_flag: bool,
}

/// The warnings that have been given. Each comes once, and again if its limit changes.
#[derive(Default)]
pub struct Warned {
    given: Mutex<HashSet<Warning>>,
    latest: Mutex<Option<String>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Warning {
    Limit { account: String, amount: NanoUsd, standing: Standing },
    Unpriced { model: String },
}

impl Services {
    /// The limit at which this request is to be refused.
    pub async fn reached_limit(&self, terms: &Terms) -> Option<Balance> {
        if !terms.may_be_refused() {
            return None;
        }
        let is_reached = |it: &Balance| it.limit.refuses && it.standing() == Some(Standing::Reached);
        self.balances(terms).await.into_iter().find(is_reached)
    }

    /// Warns, in the background, of each limit that this request has brought near or past.
    pub(super) fn watch_limits(self: &Arc<Self>, terms: &Arc<Terms>, is_priced: bool) {
        if terms.limits.is_empty() || !terms.costs_money() {
            return;
        }
        let (this, terms) = (self.clone(), terms.clone());
        self.announcer.in_background(async move {
            let (audience, model) = (this.announcer.audience(&terms), &terms.origin.model);
            if !is_priced && this.warned.is_new(Warning::Unpriced { model: model.clone() }) {
                let text = format!("No budget counts {model}: its price is unknown. Set one under \"models\".");
                this.announcer.announce(audience, Severity::Warning, &text);
            }
            for balance in this.balances(&terms).await {
                let (account, amount) = (balance.account.clone(), balance.limit.amount);
                if let Some(standing) = balance.standing()
                    && this.warned.is_new(Warning::Limit { account, amount, standing })
                {
                    let severity = if standing == Standing::Near { Severity::Warning } else { Severity::Critical };
                    this.announcer.announce(audience, severity, &balance.warning());
                    *this.warned.latest.lock() = Some(balance.warning());
                }
            }
        });
    }

    /// A ledger that cannot be read must not cost a turn, so it gives none.
    async fn balances(&self, terms: &Terms) -> Vec<Balance> {
        let store = self.store.clone();
        let _ = tokio::time::timeout(PATIENCE, tokio::task::spawn_blocking(move || store.flush())).await;
        let (store, limits) = (self.store.clone(), terms.limits.clone());
        // The ledger has not heard of a sub-agent before its first request has ended.
        let session = terms.origin.parent.as_ref().unwrap_or(&terms.origin.session).clone();
        let has_config_flag = self.source.overrides().file.is_some();
        let balance = move |limit: Limit| {
            let unread = |error: &store::Error| store::warn_seldom(format!("a budget cannot be checked: {error}"));
            let (account, spent) =
                store.spending(limit.period, &session, &ZonedDateTime::now()).inspect_err(unread).ok()?;
            Some(Balance { limit, spent, account, has_config_flag })
        };
        tokio::task::spawn_blocking(move || limits.into_iter().filter_map(balance).collect()).await.unwrap_or_default()
    }
}

impl Balance {
    fn standing(&self) -> Option<Standing> {
        self.limit.standing(self.spent)
    }

    fn warning(&self) -> String {
        let Limit { period, amount, refuses, .. } = self.limit;
        let who = if period == Period::Session { "This session has" } else { "Today's sessions have" };
        let outlook = match (refuses, self.standing()) {
            (false, _) => "Only enforce mode stops at a budget.".to_owned(),
            (true, Some(Standing::Reached)) => format!("The next request will be refused. {}", self.remedy()),
            (true, _) => format!("Requests stop there. {}", self.remedy()),
        };
        format!("{who} cost {} of a budget of {amount}. {outlook}", self.spent)
    }

    fn remedy(&self) -> String {
        let place = match self.limit.is_the_projects {
            true => " --project",
            false if self.has_config_flag => " --config FILE",
            false => "",
        };
        let key = if self.limit.period == Period::Session { "sessionDollars" } else { "dayDollars" };
        format!("To raise it, run in a terminal: spanknsave config set{place} budgets.{key} DOLLARS")
    }
}

/// As a refusal. An amount whose digits would make OpenCode retry is left out.
impl fmt::Display for Balance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |amount: NanoUsd| Some(amount.to_string()).filter(|text| !has_retried_number(text));
        let amount = shown(self.limit.amount).map(|amount| format!(" of {amount}")).unwrap_or_default();
        let spent = shown(self.spent).map(|spent| format!(" ({spent} spent)")).unwrap_or_default();
        let whose = if self.limit.is_the_projects { "the project's" } else { "your" };
        let (period, renewal) = match self.limit.period {
            Period::Session => ("session", "A new session starts from zero."),
            Period::Day => ("daily", "It starts again at midnight."),
        };
        write!(f, "{whose} {period} budget{amount} is used up{spent}. {renewal} {}", self.remedy())
    }
}

impl Warned {
    /// The last warning of a limit that was near or reached.
    pub fn latest(&self) -> Option<String> {
        self.latest.lock().clone()
    }

    fn is_new(&self, warning: Warning) -> bool {
        let mut given = self.given.lock();
        if given.len() >= MOST_REMEMBERED {
            given.clear();
        }
        given.insert(warning)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_amount_gives_a_refusal_digits_on_which_opencode_retries() {
        for (cents, period) in (0..60_000).zip([Period::Session, Period::Day].into_iter().cycle()) {
            let amount = NanoUsd::from_dollars(f64::from(cents) / 100.0);
            let limit = Limit { period, amount, is_the_projects: false, refuses: true };
            let balance = Balance { limit, spent: amount.scaled(10.0), account: String::new(), has_config_flag: true };

            assert!(!has_retried_number(&balance.to_string()), "{balance}");
        }
    }
}
