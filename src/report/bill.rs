//! What some requests cost, beside what they would have cost without us.

use schemars::JsonSchema;
use serde::Serialize;

use super::Page;
use super::page::percentage;
use crate::detect::count;
use crate::model::{Dollars, NanoUsd, Saving, Tokens, Totals, Usage};

/// Amounts are null when no request had a known price.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bill {
    pub requests: u64,
    /// Measured: reported usage at the model's rates, or the provider's own figure.
    pub cost: Option<Dollars>,
    /// Estimated, and net of cache rewrites and of our own calls. Negative for a loss.
    pub saved: Option<Dollars>,
    /// Estimated: `cost` plus `saved`.
    pub cost_without_us: Option<Dollars>,
    pub saved_by_lever: Option<Levers>,
    /// Estimated: what enforce mode would have saved on the requests made in suggest mode.
    pub would_save: Option<Dollars>,
    pub would_save_by_lever: Option<Levers>,
    /// The part of `cost` that a subscription covered, and that is only what the API would have charged.
    pub api_equivalent_cost: Dollars,
    /// Requests for a model without a known price. They are not in `cost`.
    pub unpriced_requests: u64,
    /// The share of prompt tokens that were read from a cache.
    pub cache_hit_rate: Option<f64>,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Levers {
    pub caps: Dollars,
    pub pruning: Dollars,
    pub refreshes: Dollars,
    pub compactions: Dollars,
}

/// As providers reported them.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenCounts {
    /// Uncached input.
    pub input: Tokens,
    pub cache_read: Tokens,
    pub cache_write: Tokens,
    pub output: Tokens,
    pub reasoning: Tokens,
}

impl From<Usage> for TokenCounts {
    fn from(Usage { input, cache_read, cache_write, output, reasoning, .. }: Usage) -> Self {
        Self { input, cache_read, cache_write, output, reasoning }
    }
}

impl From<Saving> for Levers {
    fn from(saving: Saving) -> Self {
        let [caps, pruning, refreshes, compactions] =
            [saving.caps, saving.pruning, saving.refreshes, saving.compactions].map(Dollars);
        Self { caps, pruning, refreshes, compactions }
    }
}

impl From<&Totals> for Bill {
    fn from(totals: &Totals) -> Self {
        let would_save = Some(totals.would_save).filter(|saving| *saving != Saving::default());
        Self {
            requests: totals.requests,
            cost: totals.if_priced(Dollars(totals.cost)),
            saved: totals.if_priced(Dollars(totals.saved.total())),
            cost_without_us: totals.if_priced(Dollars(totals.cost + totals.saved.total())),
            saved_by_lever: totals.if_priced(totals.saved.into()),
            would_save: would_save.map(|saving| Dollars(saving.total())),
            would_save_by_lever: would_save.map(Into::into),
            api_equivalent_cost: Dollars(totals.flat_rate_cost),
            unpriced_requests: totals.unpriced,
            cache_hit_rate: totals.cache_hit_rate(),
        }
    }
}

impl Bill {
    /// The cost, and what it would have been, by lever.
    pub fn write_amounts(&self, page: &mut Page) {
        let row = |label: &str, amount: String, note: String| vec![label.to_owned(), amount, note];
        let Some(Dollars(cost)) = self.cost else {
            return page.table("<><", &[], [row("Cost", "unknown".into(), String::new())]);
        };
        let covered = cost.0 > 0 && self.api_equivalent_cost.0 == cost;
        let mut rows =
            vec![row(if covered { "API-equivalent cost" } else { "Cost" }, cost.to_string(), "measured".into())];
        let mut saving = |labels: [&str; 2], amount: NanoUsd, of: NanoUsd, levers: Levers| {
            let (label, size) = if amount.0 < 0 { (labels[1], -amount) } else { (labels[0], amount) };
            let share = if of.0 > 0 { format!(", {}", percentage(size.as_f64() / of.as_f64())) } else { String::new() };
            rows.push(row(label, estimate(size), format!("estimated{share}")));
            rows.extend(
                levers.in_use().map(|(lever, amount)| row(&format!("  {lever}"), signed(amount), String::new())),
            );
        };
        let saved = self.saved.zip(self.saved_by_lever).filter(|(_, levers)| levers.in_use().next().is_some());
        if let Some((Dollars(saved), levers)) = saved {
            saving(["Saved", "Lost"], saved, cost + saved, levers);
        }
        if let Some((Dollars(amount), levers)) = self.would_save.zip(self.would_save_by_lever) {
            saving(["Enforce mode would have saved", "Enforce mode would have lost"], amount, cost, levers);
        }
        if let Some((Dollars(saved), _)) = saved {
            rows.insert(1, row("Without spanknsave", estimate(cost + saved), "estimated".into()));
        }
        page.table("<><", &[], rows);
    }

    pub fn write_caveats(&self, page: &mut Page) {
        self.caveats().for_each(|caveat| page.aside(2, caveat));
    }

    /// What a reader must know not to misread the amounts.
    pub(super) fn caveats(&self) -> impl Iterator<Item = String> {
        let unpriced = (self.unpriced_requests > 0).then(|| {
            let requests = count(self.unpriced_requests as usize, "request");
            format!("Not in the cost: {requests} with no known price. Set one under \"models\" in the settings.")
        });
        let Dollars(covered) = self.api_equivalent_cost;
        let covered =
            (covered.0 > 0).then(|| format!("{covered} of the cost is API-equivalent: a subscription covered it."));
        unpriced.into_iter().chain(covered)
    }
}

impl Levers {
    pub(super) fn in_use(self) -> impl Iterator<Item = (&'static str, NanoUsd)> {
        let levers = [
            ("capping tool results", self.caps.0),
            ("pruning", self.pruning.0),
            ("keeping the cache warm", self.refreshes.0),
            ("fewer compactions", self.compactions.0),
        ];
        levers.into_iter().filter(|(_, amount)| amount.0 != 0)
    }
}

pub(super) fn estimate(amount: NanoUsd) -> String {
    format!("~{amount}")
}

/// A loss keeps its sign in front.
pub(crate) fn signed(amount: NanoUsd) -> String {
    if amount.0 < 0 { format!("-{}", estimate(-amount)) } else { estimate(amount) }
}

pub(crate) fn or_unknown(amount: Option<Dollars>) -> String {
    amount.map_or_else(|| "unknown".into(), |Dollars(amount)| amount.to_string())
}
