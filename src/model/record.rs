//! What the ledger keeps of each request: counts and labels, never prompt text.
//!
//! Reports, findings and totals are all derived from these records.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Billing, CallRecord, CutRecord, Dialect, EstimatedTokens, Mode, NanoUsd, PromptFacts, Rates, Saving, Stop, Tokens,
    Usage,
};

/// One request to a provider, the client's or our own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestRecord {
    /// When the request was sent.
    pub at: Timestamp,
    pub duration_ms: u64,
    /// Untrusted text, like every other string here.
    pub session: String,
    /// The session that started this one as a sub-agent.
    pub parent: Option<String>,
    pub project: Option<PathBuf>,
    pub client: Client,
    pub provider: String,
    pub billing: Billing,
    pub dialect: Dialect,
    pub model: String,
    pub kind: RequestKind,
    pub mode: Mode,
    /// The `--mode` of the proxy that served it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode_flag: Option<Mode>,
    /// The same conversation was sent just before, and failed.
    pub retry: bool,
    /// `None` when no response began.
    pub status: Option<u16>,
    pub ending: Ending,
    pub stop: Option<Stop>,
    pub usage: Option<Usage>,
    /// From visible reasoning, where the provider reports no count.
    pub estimated_reasoning: EstimatedTokens,
    /// Measured usage at `rates`, or the provider's own figure. `None` when usage or price is unknown.
    pub cost: Option<NanoUsd>,
    pub cost_is_reported: bool,
    pub rates: Option<Rates>,
    /// The rates of a smaller prompt, when `rates` are those of a long-context tier.
    pub base_rates: Option<Rates>,
    pub context_limit: Option<Tokens>,
    /// What this request would have cost without us, less `cost`. Estimated; `None` when `cost` is.
    pub saved: Option<Saving>,
    /// In suggest mode, what enforce mode would have saved. Estimated.
    pub would_save: Option<Saving>,
    /// Present for the agent's steps whose body we understood.
    pub prompt: Option<PromptFacts>,
    /// The calls whose results this request was the first to carry.
    pub calls: Vec<CallRecord>,
    /// The cuts that this request was the first to carry.
    pub cuts: Vec<CutRecord>,
    pub notes: Vec<Note>,
}

impl RequestRecord {
    /// An abort by the client is no failure.
    pub fn failed(&self) -> bool {
        matches!(self.ending, Ending::Failed | Ending::UpstreamBroke)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Client {
    OpenCode1,
    OpenCode2,
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum RequestKind {
    /// A step of the agent's work.
    Step,
    Title,
    /// OpenCode's own compaction.
    Compaction,
    /// OpenCode's own cache warming.
    KeepAlive,
    /// Our cache refresh.
    Refresh,
    /// Our request for a summary.
    Summary,
    /// A body that we did not understand.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    Complete,
    /// The provider answered with an error, as a status or inside the stream.
    Failed,
    ClientAborted,
    /// The upstream could not be reached, or cut the stream.
    UpstreamBroke,
}

/// Something out of the ordinary about one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Note {
    /// The body was not understood, and went out as it came.
    NotUnderstood,
    /// The body was over the size limit for editing, and went out as it came.
    TooLarge,
    /// The history is kept by the provider, so there was nothing to prune.
    HistoryOnServer,
    /// We lowered or added the output limit.
    OutputCapped,
    /// The provider left out this many reasoning blocks.
    ReasoningDropped(u32),
    /// The provider refused our edit, and the request was sent again in another form.
    EditRefused,
    /// The provider found the prompt too long, and the request was sent again after a deeper cut.
    Overflowed,
    /// A cut could not be stored or archived, so it was not made.
    StorageFailed,
    /// The price is unknown, so cuts were timed by the model family's usual ratios.
    UsualRatios,
    /// OpenCode's compaction request was shortened to fit the window.
    CompactionFitted,
    /// Usage adds up several passes over the prompt, so it overstates the context.
    SeveralPasses,
}
