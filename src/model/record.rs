//! What the ledger keeps of each request: counts and labels, never prompt text.
//!
//! Reports, findings and totals are all derived from these records.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Billing, Dialect, EstimatedTokens, Mode, NanoUsd, Rates, Stop, Tokens, ToolKind, Usage};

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

/// An estimated saving, by lever. Each is net of what the lever cost, so any may be negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Saving {
    /// Oversized tool results cut before their first send.
    pub caps: NanoUsd,
    /// Old traffic removed, less cache rewrites and fetching it back.
    pub pruning: NanoUsd,
    /// Caches that did not expire, less the refreshes.
    pub refreshes: NanoUsd,
    /// OpenCode's compaction requests that were not needed, less our summaries.
    pub compactions: NanoUsd,
}

impl Saving {
    pub fn total(&self) -> NanoUsd {
        self.caps + self.pruning + self.refreshes + self.compactions
    }
}

impl std::ops::AddAssign for Saving {
    fn add_assign(&mut self, other: Self) {
        self.caps += other.caps;
        self.pruning += other.pruning;
        self.refreshes += other.refreshes;
        self.compactions += other.compactions;
    }
}

/// The make-up of one step's prompt. Unless a field says otherwise, estimates are characters divided by
/// `charsPerTokenEstimate`, the measure in which budgets are set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PromptFacts {
    /// What was sent, by source. Scale these so that they add up to the reported prompt.
    pub shares: Vec<(Share, EstimatedTokens)>,
    /// The newest message that the user typed.
    pub user_prompt: EstimatedTokens,
    /// Each tool's definition by name. `None` while they are the same as in the session's previous step.
    pub tools: Option<Vec<(String, EstimatedTokens)>>,
    /// What the plan left out. Calibrated: add it to the reported prompt for the size without us.
    pub left_out: EstimatedTokens,
    /// What could keep this prompt from reading the previous step's cache, most far-reaching first.
    pub breaks: Vec<CacheBreak>,
}

impl PromptFacts {
    /// The whole system text.
    pub fn system(&self) -> EstimatedTokens {
        self.shares.iter().filter(|(share, _)| share.is_system()).map(|(_, tokens)| *tokens).sum()
    }

    pub fn total(&self) -> EstimatedTokens {
        self.shares.iter().map(|(_, tokens)| *tokens).sum()
    }
}

/// A source of tokens in a prompt.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Share {
    /// The system text, less its instruction files and its list of skills.
    System,
    /// An instruction file in the system text, by path.
    Instructions(String),
    /// The list of skills in the system text.
    SkillList,
    /// All tool definitions; [`PromptFacts::tools`] splits them.
    ToolDefinitions,
    /// An instruction file that arrived during the session, by path.
    LoadedInstructions(String),
    User,
    Assistant,
    Reasoning,
    /// By tool name.
    Arguments(String),
    /// By tool name.
    Results(String),
    /// Images, documents and blocks of unknown types.
    Attachments,
    /// Our own notices.
    Notices,
}

impl Share {
    pub fn is_system(&self) -> bool {
        matches!(self, Self::System | Self::Instructions(_) | Self::SkillList)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CacheBreak {
    /// There is no previous step.
    FirstStep,
    /// The pause was longer than the cache's lifetime.
    Expired,
    /// Another model or provider.
    ModelSwitched,
    ToolsChanged,
    SystemChanged,
    /// Thinking, effort or tool choice.
    EffortSwitched,
    /// OpenCode compacted the history.
    Compacted,
    /// The history is shorter than it was: an undo.
    Rewound,
    /// Something other than us changed an earlier message.
    HistoryEdited,
    /// We made a cut, or ended a plan.
    OurEdit,
}

/// One tool call with its result. Estimates are in the measure of [`PromptFacts`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallRecord {
    /// The id under which OpenCode's history has the call. May be empty, and may repeat.
    pub id: String,
    /// Its place in the history: unique among the calls in one prompt.
    pub position: usize,
    pub tool: String,
    pub kind: ToolKind,
    pub arguments: EstimatedTokens,
    /// Before any cap.
    pub result: EstimatedTokens,
    /// The result's size after our cap, if it was cut.
    pub capped_to: Option<EstimatedTokens>,
    pub failed: bool,
    /// The `position` of the first call still in the prompt with the same tool, arguments and result.
    pub repeats: Option<usize>,
    /// It read the archive, or fetched again what we had removed.
    pub fetched_back: bool,
    /// The files that it changed, as numbers that are equal for equal paths within a session.
    pub changed_files: Vec<u32>,
}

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
