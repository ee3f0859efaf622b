//! What a detector found, and the smallest fix for it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Dollars, EstimatedTokens, Preset, Tokens};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub severity: Severity,
    pub code: Code,
    /// What tells this finding from others with its code, such as a tool's name or the cause of a cache miss.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    pub cause: String,
    pub confidence: Level,
    pub evidence: Map<String, Value>,
    /// The size of the excess. Findings may speak of the same tokens, so these do not add up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimated_savings_tokens: Option<EstimatedTokens>,
    /// What the excess has cost so far. No token is priced in two findings, so these add up. Absent when unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimated_cost: Option<Dollars>,
    /// Over its budget, but worth little or explained by another finding.
    pub minor: bool,
    pub recommendation: String,
    pub proposed_patch: ProposedPatch,
    pub priority_score: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

/// Of confidence, or of risk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Level {
    Low,
    Medium,
    High,
}

/// In alphabetical order, which breaks ties in the ranking.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[value(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    AnswerCutByCap,
    CacheMiss,
    ContextPressure,
    DuplicateToolCalls,
    ExcessiveAssistantOutput,
    FailingCallLoop,
    HighReasoningShare,
    LongContextTier,
    NotCaching,
    OversizedSystemContext,
    OversizedToolOutput,
    OversizedUserPrompt,
    PruningRereads,
    RapidContextGrowth,
    ReasoningDropped,
    RetryWaste,
    ToolSchemaBloat,
    UnusedTools,
}

/// Advice. We never apply it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProposedPatch {
    pub kind: PatchKind,
    pub target: String,
    pub summary: String,
    pub change: String,
    pub risk: Level,
    /// Enforce mode is on, and acts on this.
    pub auto_applicable: bool,
    /// Present where the fix is a setting, for which `spanknsave patch` prints a diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setting: Option<SettingChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum PatchKind {
    Compaction,
    Configuration,
    Prompt,
    Tooling,
    Workflow,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SettingChange {
    /// Our `mode`, set to `enforce`.
    Enforce,
    KeepCacheWarm,
    MaxOutputTokens(Tokens),
    Preset(Preset),
    /// In OpenCode's config: these tools, each with the size of its definition.
    DisableTools(Vec<(String, EstimatedTokens)>),
}
