//! What a replay found, as serialisable data.

mod html;
mod text;

use std::collections::BTreeSet;

pub use html::Gallery;
use jiff::Timestamp;
use serde::Serialize;

use super::{ModelId, Replayed, Unreadable};
use crate::detect::{self, Merged};
use crate::model::{Code, Dollars, Finding, NanoUsd, Preset, RequestKind, Tokens, Totals};
use crate::report::TokenCounts;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// The model that the simulations supposed in place of the recorded ones.
    pub supposed_model: Option<String>,
    /// The preset of the user's settings.
    pub preset: Preset,
    pub total: Figures,
    /// Across the sessions, the costliest first.
    pub findings: Vec<Merged>,
    pub sessions: Vec<SessionSummary>,
    pub unreadable: Vec<Unreadable>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionSummary {
    pub key: String,
    pub parent: Option<String>,
    pub title: Option<String>,
    pub started_at: Option<Timestamp>,
    pub models: BTreeSet<String>,
    #[serde(flatten)]
    pub figures: Figures,
    /// The critical first, then the costliest. Of several with one code and subject, the worst.
    pub findings: Vec<Finding>,
    #[serde(skip)]
    all_findings: Vec<Finding>,
    #[serde(skip)]
    sums: Sums,
}

/// Amounts are null when no request had a known price.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    /// The answers and compactions that OpenCode stored.
    pub requests: usize,
    #[serde(flatten)]
    pub tokens: TokenCounts,
    /// Measured: what OpenCode stored, which is zero under a subscription.
    pub cost: Dollars,
    /// Measured: `cost`, and the usage at list prices where OpenCode stored none.
    pub api_equivalent_cost: Option<Dollars>,
    pub unpriced_requests: u64,
    /// Estimated: the simulation with nothing changed.
    pub without_us: Estimate,
    pub presets: Vec<PresetEstimate>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Estimate {
    pub cost: Option<Dollars>,
    pub prompt_tokens: Tokens,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PresetEstimate {
    pub preset: Preset,
    #[serde(flatten)]
    pub estimate: Estimate,
    /// Against `withoutUs`, net of cache rewrites and of our own calls. Negative for a loss.
    pub saved: Option<Dollars>,
    pub saved_share: Option<f64>,
}

/// The figures in a form that adds up.
#[derive(Clone, Debug, Default)]
struct Sums {
    requests: usize,
    stored_cost: NanoUsd,
    recorded: Totals,
    direct: Totals,
    presets: Vec<(Preset, Totals)>,
}

impl Summary {
    pub fn of(results: Vec<Result<SessionSummary, Unreadable>>, preset: Preset, model: Option<&ModelId>) -> Self {
        let (mut sessions, mut unreadable, mut sums) = (Vec::new(), Vec::new(), Sums::default());
        for result in results {
            match result {
                Ok(session) if session.sums.requests == 0 => {}
                Ok(session) => sessions.push(session),
                Err(error) => unreadable.push(error),
            }
        }
        sessions.iter().for_each(|session| sums.add(&session.sums));
        // A full context is a matter of one session's moment.
        let lasting = sessions.iter().flat_map(|it| &it.all_findings).filter(|it| it.code != Code::ContextPressure);
        let findings = detect::merge(lasting);
        Self {
            supposed_model: model.map(ToString::to_string),
            preset,
            total: sums.figures(),
            findings,
            sessions,
            unreadable,
        }
    }
}

impl From<&Replayed> for SessionSummary {
    fn from(replayed: &Replayed) -> Self {
        let records = &replayed.recorded;
        let sums = Sums {
            requests: records.iter().filter(|record| record.kind != RequestKind::Title).count(),
            stored_cost: replayed.stored_cost(),
            recorded: Totals::of(records),
            direct: replayed.direct,
            presets: replayed.presets.clone(),
        };
        let metered = records.iter().filter(|record| record.usage.is_some());
        Self {
            key: replayed.key.clone(),
            parent: replayed.parent.clone(),
            title: replayed.title.clone(),
            started_at: records.first().map(|record| record.at),
            models: metered.map(|record| format!("{}/{}", record.provider, record.model)).collect(),
            figures: sums.figures(),
            findings: detect::merge(&replayed.findings).into_iter().map(|merged| merged.worst).collect(),
            all_findings: replayed.findings.clone(),
            sums,
        }
    }
}

impl Sums {
    fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.stored_cost += other.stored_cost;
        self.recorded += other.recorded;
        self.direct += other.direct;
        for (index, &(preset, totals)) in other.presets.iter().enumerate() {
            match self.presets.get_mut(index) {
                Some((_, sum)) => *sum += totals,
                None => self.presets.push((preset, totals)),
            }
        }
    }

    fn figures(&self) -> Figures {
        let estimate = |totals: &Totals| Estimate {
            cost: totals.if_priced(Dollars(totals.cost)),
            prompt_tokens: totals.usage.prompt(),
        };
        let under = |&(preset, ref totals): &(Preset, Totals)| {
            let (direct, saved) = (self.direct.cost, self.direct.cost - totals.cost);
            let saved_share = (direct > NanoUsd::ZERO).then(|| saved.as_f64() / direct.as_f64());
            PresetEstimate { preset, estimate: estimate(totals), saved: totals.if_priced(Dollars(saved)), saved_share }
        };
        Figures {
            requests: self.requests,
            tokens: self.recorded.usage.into(),
            cost: Dollars(self.stored_cost),
            api_equivalent_cost: estimate(&self.recorded).cost,
            unpriced_requests: self.recorded.unpriced,
            without_us: estimate(&self.direct),
            presets: self.presets.iter().map(under).collect(),
        }
    }
}
