//! Sums over requests.

use std::iter::Sum;
use std::ops::AddAssign;

use super::{Billing, NanoUsd, RequestRecord, Saving, Usage};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub requests: u64,
    /// Requests whose cost is known.
    pub priced: u64,
    /// Requests that reported usage for a model without a known price.
    pub unpriced: u64,
    pub usage: Usage,
    /// Of the priced requests.
    pub cost: NanoUsd,
    /// The part of `cost` that a subscription covered, and so is only API-equivalent.
    pub flat_rate_cost: NanoUsd,
    pub saved: Saving,
    pub would_save: Saving,
}

impl Totals {
    pub fn of<'a>(records: impl IntoIterator<Item = &'a RequestRecord>) -> Self {
        let mut totals = Self::default();
        for record in records {
            let cost = record.cost.unwrap_or_default();
            totals += Self {
                requests: 1,
                priced: record.cost.is_some().into(),
                unpriced: (record.cost.is_none() && record.usage.is_some()).into(),
                usage: record.usage.unwrap_or_default(),
                cost,
                flat_rate_cost: if record.billing == Billing::FlatRate { cost } else { NanoUsd::ZERO },
                saved: record.saved.unwrap_or_default(),
                would_save: record.would_save.unwrap_or_default(),
            };
        }
        totals
    }

    /// An amount derived from these totals, unless no request had a price: unknown is not zero.
    pub fn if_priced<T>(&self, amount: T) -> Option<T> {
        (self.priced > 0).then_some(amount)
    }

    /// The share of prompt tokens that were read from a cache.
    pub fn cache_hit_rate(&self) -> Option<f64> {
        let prompt = self.usage.prompt().as_f64();
        (prompt > 0.0).then(|| self.usage.cache_read.as_f64() / prompt)
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.priced += other.priced;
        self.unpriced += other.unpriced;
        self.usage += other.usage;
        self.cost += other.cost;
        self.flat_rate_cost += other.flat_rate_cost;
        self.saved += other.saved;
        self.would_save += other.would_save;
    }
}

impl Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}
