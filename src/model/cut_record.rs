//! What the ledger keeps of a cut.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EstimatedTokens, NanoUsd};

/// The facts of one cut. Its estimates are calibrated against reported usage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CutRecord {
    pub at: Timestamp,
    pub reason: CutReason,
    /// The prompt's size.
    pub before: EstimatedTokens,
    pub after: EstimatedTokens,
    /// What each stage removed, before notices are added.
    pub stages: Vec<(Stage, EstimatedTokens)>,
    /// Cached tokens that had to be written again.
    pub rewritten: EstimatedTokens,
    /// What that rewrite cost over reading them. `None` when the price is unknown.
    pub price: Option<NanoUsd>,
    /// What each later request saves.
    pub saves_per_request: Option<NanoUsd>,
    /// The [`CallRecord::position`] of each call whose result left the prompt.
    pub removed_calls: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum CutReason {
    /// A new tool result was over the cap.
    Cap,
    /// Carrying the old traffic had cost as much as the rewrite.
    CarryingCost,
    /// There was no cache to lose.
    ColdCache,
    PriceTier,
    /// The prompt neared the window, or a preset's trigger.
    Window,
    /// The provider refused the request.
    Refusal,
    /// The user asked for it.
    Requested,
}

impl CutReason {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Cap => "a tool result was over the cap",
            Self::CarryingCost => "old traffic had cost as much as a rewrite",
            Self::ColdCache => "there was no cache to lose",
            Self::PriceTier => "a long-context price tier was near",
            Self::Window => "the window was filling",
            Self::Refusal => "the provider refused the request",
            Self::Requested => "you asked for it",
        }
    }
}

/// The rungs of the pruning ladder, gentlest first, after the cap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Cap,
    Skills,
    SupersedeReads,
    PurgeErrorInputs,
    ToolsOld,
    Reasoning,
    ToolsRemaining,
    AssistantRuns,
    PrefixSummary,
    /// Protected content, shortened because the request could not fit otherwise.
    LastResort,
}

impl Stage {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Cap => "oversized results",
            Self::Skills => "older skills",
            Self::SupersedeReads => "superseded reads",
            Self::PurgeErrorInputs => "failed calls",
            Self::ToolsOld => "old tool traffic",
            Self::Reasoning => "reasoning",
            Self::ToolsRemaining => "remaining tool traffic",
            Self::AssistantRuns => "assistant runs",
            Self::PrefixSummary => "old logs, folded",
            Self::LastResort => "protected content that could not fit",
        }
    }
}
