//! What the ledger keeps of a step's prompt and of its tool calls.

use serde::{Deserialize, Serialize};

use super::{EstimatedTokens, ToolKind};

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
