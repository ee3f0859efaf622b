//! The form in which a detector states a finding.

use serde_json::Value;

use crate::model::{
    Code, Dollars, EstimatedTokens, Finding, Level, Mode, NanoUsd, PatchKind, ProposedPatch, SettingChange, Settings,
    Severity,
};

/// What was seen. [`Observation::advise`] makes a finding of it.
pub struct Observation {
    pub code: Code,
    pub subject: Option<String>,
    pub severity: Severity,
    pub confidence: Level,
    pub cause: String,
    /// A JSON object.
    pub evidence: Value,
    pub tokens: Option<EstimatedTokens>,
    pub cost: Option<NanoUsd>,
}

/// What to do about it.
pub struct Advice {
    pub recommendation: String,
    pub kind: PatchKind,
    pub target: &'static str,
    pub summary: String,
    pub change: String,
    pub risk: Level,
}

impl Observation {
    pub fn advise(self, advice: Advice) -> Finding {
        let Advice { recommendation, kind, target, summary, change, risk } = advice;
        let target = target.to_owned();
        Finding {
            severity: self.severity,
            code: self.code,
            subject: self.subject,
            cause: self.cause,
            confidence: self.confidence,
            evidence: if let Value::Object(evidence) = self.evidence { evidence } else { Default::default() },
            estimated_savings_tokens: self.tokens,
            estimated_cost: self.cost.map(Dollars),
            minor: false,
            recommendation,
            proposed_patch: ProposedPatch {
                kind,
                target,
                summary,
                change,
                risk,
                auto_applicable: false,
                setting: None,
            },
            priority_score: 0,
        }
    }
}

impl Finding {
    pub(super) fn fixed_by(mut self, setting: Option<SettingChange>) -> Self {
        self.proposed_patch.setting = setting;
        self
    }

    pub(super) fn auto_applicable_if(mut self, enforced: bool) -> Self {
        self.proposed_patch.auto_applicable = enforced;
        self
    }

    pub(super) fn minor_if(mut self, minor: bool) -> Self {
        self.minor = minor;
        self
    }
}

/// Enforce mode, where it is off and would prune.
pub fn enforce_to_prune(settings: &Settings) -> Option<SettingChange> {
    let would_prune = settings.pruning.enabled && settings.pruning.automatic;
    (settings.mode != Mode::Enforce && would_prune).then_some(SettingChange::Enforce)
}

pub fn percent(share: f64) -> u64 {
    (share * 100.0).round() as u64
}

/// "1 request", "2 requests".
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number as u64), if number == 1 { "" } else { "s" })
}

/// The sum of the amounts that are known, if any is.
pub fn known_sum(amounts: impl IntoIterator<Item = Option<NanoUsd>>) -> Option<NanoUsd> {
    amounts.into_iter().flatten().reduce(|sum, amount| sum + amount)
}
