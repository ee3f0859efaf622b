//! Settings after all layers are merged and every value is in range.

use std::collections::BTreeMap;
use std::path::PathBuf;

use globset::GlobSet;
use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{NanoUsd, Tokens, ToolKind};

#[derive(Clone, Debug)]
pub struct Settings {
    /// When false, requests are forwarded and nothing else is done.
    pub enabled: bool,
    pub notify: bool,
    pub mode: Mode,
    pub thresholds: Thresholds,
    pub caps: Caps,
    pub pruning: Pruning,
    /// Whether we may refresh an idle cache with calls of our own.
    pub keep_cache_warm: bool,
    pub commands_enabled: bool,
    pub budgets: Budgets,
    pub chars_per_token_estimate: f64,
    /// `None` when no layer sets it.
    pub report_directory: Option<PathBuf>,
    pub max_reports: usize,
    pub toast_cooldown: SignedDuration,
    /// Where OpenCode 1 takes toasts, on loopback.
    pub opencode_port: Option<u16>,
    /// What the user set, over the built-in table.
    pub providers: BTreeMap<String, ProviderSettings>,
}

impl Settings {
    pub fn upstream_of(&self, provider: &str) -> Option<&str> {
        self.providers.get(provider)?.upstream.as_deref()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    /// Meter and report.
    Observe,
    /// Also announce new findings, and estimate what enforce would save.
    #[default]
    Suggest,
    /// Also cap and prune requests.
    Enforce,
}

/// The upper bound of every setting that counts tokens.
const MOST_TOKENS: u64 = 10_000_000;

/// Where the detectors fire.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Thresholds {
    /// The share of the context window at which pressure is a warning.
    #[schemars(range(min = 0.05, max = 0.99))]
    pub warning_context_ratio: f64,
    /// The share of the context window at which pressure is critical. At least `warningContextRatio`.
    #[schemars(range(min = 0.05, max = 1))]
    pub critical_context_ratio: f64,
    /// The budget for one message that the user types.
    #[schemars(range(min = 1, max = MOST_TOKENS))]
    pub max_prompt_tokens: Tokens,
    /// The budget for the system text, with its instruction files.
    #[schemars(range(min = 1, max = MOST_TOKENS))]
    pub max_system_tokens: Tokens,
    /// The budget for all tool definitions.
    #[schemars(range(min = 1, max = MOST_TOKENS))]
    pub max_tool_schema_tokens: Tokens,
    /// The budget for one response.
    #[schemars(range(min = 1, max = MOST_TOKENS))]
    pub max_assistant_output_tokens: Tokens,
    /// The budget for the prompt's growth from one step to the next.
    #[schemars(range(min = 1, max = MOST_TOKENS))]
    pub max_context_growth_tokens_per_turn: Tokens,
    /// Reasoning shorter than this is never a finding.
    #[schemars(range(min = 1, max = MOST_TOKENS))]
    pub min_reasoning_tokens: Tokens,
    /// The share of a response that reasoning may take.
    #[schemars(range(min = 0.05, max = 1))]
    pub max_reasoning_ratio: f64,
    /// How many identical calls with identical results make a finding.
    #[schemars(range(min = 2, max = 100))]
    pub duplicate_tool_call_threshold: usize,
    /// How many of a session's newest tool calls the detectors look at.
    #[schemars(range(min = 1, max = 100_000))]
    pub max_tool_observations_per_session: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Caps {
    /// In enforce mode, the most that a response may hold. Null leaves the request's own limit.
    #[schemars(range(min = 1, max = MOST_TOKENS))]
    pub max_output_tokens: Option<Tokens>,
    /// The budget for one tool result. Enforce mode cuts a larger one.
    #[schemars(range(min = 1, max = MOST_TOKENS))]
    pub max_tool_output_tokens: Tokens,
    /// The share of a cut result that comes from its start.
    #[schemars(range(min = 0.1, max = 0.9))]
    pub truncation_head_ratio: f64,
    /// If not empty, the only tools whose results are cut.
    #[serde(rename = "enforcementToolAllowlist")]
    pub tool_allowlist: Vec<String>,
    /// Tools whose results are never cut.
    #[serde(rename = "enforcementToolDenylist")]
    pub tool_denylist: Vec<String>,
}

impl Caps {
    /// Whether enforce mode cuts an oversized result of this tool.
    pub fn applies_to(&self, tool: &str, kind: ToolKind) -> bool {
        let names = |list: &[String]| list.iter().any(|name| name == tool);
        let spared = matches!(kind, ToolKind::Read | ToolKind::Skill | ToolKind::Question | ToolKind::SubAgent);
        !names(&self.tool_denylist)
            && if self.tool_allowlist.is_empty() { !spared } else { names(&self.tool_allowlist) }
    }
}

#[derive(Clone, Debug)]
pub struct Pruning {
    /// When false nothing is pruned, not even on request.
    pub enabled: bool,
    /// When false a plan is made only on request, and a standing one is replayed.
    pub automatic: bool,
    pub preset: Preset,
    /// Used only by [`Preset::Custom`]. Its target is below its trigger.
    pub custom: Ladder,
    pub summaries: Summaries,
    pub summary_effort: SummaryEffort,
    pub allow_sub_agents: bool,
    pub protected_tools: Vec<String>,
    /// Matched against paths written with forward slashes, both absolute and relative to the project.
    pub protected_paths: GlobSet,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "camelCase")]
pub enum Preset {
    /// Cut when it pays.
    #[default]
    Auto,
    Light,
    Moderate,
    Max,
    Custom,
}

/// When a named preset cuts, and how deep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Ladder {
    /// The share of the context window at which to prune.
    #[schemars(range(min = 1, max = 99))]
    pub trigger_percent: u8,
    /// The share of the context window to prune down to. Below `triggerPercent`.
    #[schemars(range(min = 1, max = 99))]
    pub target_percent: u8,
    /// How much of the newest tool traffic is kept.
    #[schemars(range(min = 0, max = 200_000))]
    pub recent_tool_tokens: Tokens,
}

impl Ladder {
    pub const LIGHT: Self = Self { trigger_percent: 85, target_percent: 35, recent_tool_tokens: Tokens(40_000) };
    pub const MODERATE: Self = Self { trigger_percent: 75, target_percent: 25, recent_tool_tokens: Tokens(30_000) };
    pub const MAX: Self = Self { trigger_percent: 60, target_percent: 15, recent_tool_tokens: Tokens(12_000) };
}

impl Default for Ladder {
    fn default() -> Self {
        Self::LIGHT
    }
}

impl Pruning {
    /// `None` for [`Preset::Auto`], which goes by price.
    pub fn ladder(&self) -> Option<Ladder> {
        match self.preset {
            Preset::Auto => None,
            Preset::Light => Some(Ladder::LIGHT),
            Preset::Moderate => Some(Ladder::MODERATE),
            Preset::Max => Some(Ladder::MAX),
            Preset::Custom => Some(self.custom),
        }
    }
}

/// When the model is asked to summarise what a deep cut removes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Summaries {
    /// Only when the window demands such a cut.
    #[default]
    Auto,
    Always,
    Never,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SummaryEffort {
    /// The session's own effort, which lets the summary read its cache.
    #[default]
    Inherit,
    Low,
    Medium,
    High,
    Max,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Budgets {
    /// The user's own. They refuse requests whenever the user's layers say enforce, whatever mode a project sets.
    pub user: Budget,
    pub user_enforces: bool,
    /// A project's. They refuse requests when the resulting mode is enforce.
    pub project: Budget,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Budget {
    pub session: Option<NanoUsd>,
    pub day: Option<NanoUsd>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProviderSettings {
    pub upstream: Option<String>,
    pub billing: Option<Billing>,
}

/// How a login is paid for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Billing {
    /// By the token. Only here do we refresh a cache.
    PerToken,
    /// A subscription: dollars are only API-equivalent, and we send nothing of our own.
    FlatRate,
    #[default]
    Unknown,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: true,
            notify: true,
            mode: Mode::default(),
            thresholds: Thresholds::default(),
            caps: Caps::default(),
            pruning: Pruning {
                enabled: true,
                automatic: true,
                preset: Preset::default(),
                custom: Ladder::default(),
                summaries: Summaries::default(),
                summary_effort: SummaryEffort::default(),
                allow_sub_agents: true,
                protected_tools: Vec::new(),
                protected_paths: GlobSet::empty(),
            },
            keep_cache_warm: true,
            commands_enabled: true,
            budgets: Budgets::default(),
            chars_per_token_estimate: 4.0,
            report_directory: None,
            max_reports: 100,
            toast_cooldown: SignedDuration::from_secs(30),
            opencode_port: None,
            providers: BTreeMap::new(),
        }
    }
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            warning_context_ratio: 0.7,
            critical_context_ratio: 0.85,
            max_prompt_tokens: Tokens(4_000),
            max_system_tokens: Tokens(8_000),
            max_tool_schema_tokens: Tokens(5_000),
            max_assistant_output_tokens: Tokens(8_000),
            max_context_growth_tokens_per_turn: Tokens(12_000),
            min_reasoning_tokens: Tokens(4_000),
            max_reasoning_ratio: 0.55,
            duplicate_tool_call_threshold: 2,
            max_tool_observations_per_session: 1_000,
        }
    }
}

impl Default for Caps {
    fn default() -> Self {
        Self {
            max_output_tokens: None,
            max_tool_output_tokens: Tokens(6_000),
            truncation_head_ratio: 0.7,
            tool_allowlist: Vec::new(),
            tool_denylist: Vec::new(),
        }
    }
}
