//! A settings file as types. The schema is generated from them, and files are checked against that schema, so each
//! key's name, meaning, default and range stand here once.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{Globs, ReportDirectory, Upstream};
use crate::model::{
    Billing, Budget, Budgets, CacheLookup, Caps, Ladder, Mode, NanoUsd, Preset, ProviderSettings, Pruning,
    ReasoningBinding, Settings, Summaries, SummaryEffort, Thresholds, Tokens,
};

/// Settings for spanknsave. Comments and trailing commas are allowed.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(title = "spanknsave settings")]
pub struct Document {
    /// When false, requests are forwarded and nothing else is done.
    enabled: bool,
    /// Whether to announce new findings.
    notify: bool,
    /// How far spanknsave goes.
    pub mode: Mode,
    #[serde(flatten)]
    pub thresholds: Thresholds,
    #[serde(flatten)]
    caps: Caps,
    /// Characters per token, for the budgets and the size of the tool cap.
    #[schemars(range(min = 1, max = 12))]
    chars_per_token_estimate: f64,
    /// Where report files go: absolute, or relative to the project.
    report_directory: Option<ReportDirectory>,
    /// How many report files a folder keeps.
    #[schemars(range(min = 1, max = 100_000))]
    max_reports: usize,
    /// The least time between two announcements in a session.
    #[schemars(range(min = 1, max = 86_400_000))]
    toast_cooldown_ms: i64,
    /// The `--port` with which you start OpenCode 1. Announcements are then toasts in its interface.
    #[schemars(range(min = 1, max = 65_535))]
    opencode_port: Option<u16>,
    /// Whether enforce mode may refresh an idle prompt cache with small requests of its own.
    keep_cache_warm: bool,
    pub compaction: Compaction,
    compress: Compress,
    experimental: Experimental,
    commands: Commands,
    pub budgets: Dollars,
    /// By OpenCode's provider id. Adds to the built-in table.
    providers: BTreeMap<String, Provider>,
    /// By `MODEL` or `PROVIDER/MODEL`. Overrides the catalogue.
    pub models: BTreeMap<String, ModelSettings>,
}

/// Pruning, in enforce mode.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Compaction {
    /// When false nothing is pruned. In a Better Compact file, the top-level `enabled` means this.
    enabled: bool,
    /// When false, pruning happens only on request.
    automatic: bool,
    /// When to prune, and how deep.
    preset: Preset,
    /// The values of the preset `custom`.
    pub custom: Ladder,
    /// When the model is asked to summarise what a deep cut removes.
    summaries: Summaries,
    /// The reasoning effort of those summaries.
    summary_effort: SummaryEffort,
    /// Tools whose calls and results are kept.
    protected_tools: Vec<String>,
    /// Globs. Calls on a matching path are kept, with their results.
    protected_paths: Globs,
}

/// Better Compact's switch for pruning.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Compress {
    /// `ask` prunes only on request, and `deny` never.
    permission: Permission,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Permission {
    #[default]
    Allow,
    Ask,
    Deny,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Experimental {
    /// Whether sub-agents' sessions are pruned too.
    allow_sub_agents: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Commands {
    /// Whether to answer our commands inside OpenCode.
    enabled: bool,
}

/// Spending limits in US dollars. In enforce mode, requests past one are refused.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Dollars {
    /// For one session.
    #[schemars(range(min = 0))]
    session_dollars: Option<f64>,
    /// For one day.
    #[schemars(range(min = 0))]
    day_dollars: Option<f64>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Provider {
    /// The base URL that this provider's requests go to.
    upstream: Option<Upstream>,
    /// How this login is paid for, where requests do not show it.
    billing: Option<Billing>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ModelSettings {
    /// The context window. 0 means unknown.
    pub context_limit: Option<Tokens>,
    /// The largest prompt, where that is less than the context window.
    pub input_limit: Option<Tokens>,
    /// The largest response.
    pub output_limit: Option<Tokens>,
    /// How long the provider keeps an unused cache entry. 0 means unknown.
    pub cache_ttl_seconds: Option<u32>,
    /// Where the provider's cache can resume after an edit.
    pub cache_lookup: Option<CacheLookup>,
    /// What an edit does to the reasoning that follows it.
    pub reasoning_binding: Option<ReasoningBinding>,
    pub cost: Cost,
}

/// US dollars per million tokens. A missing cache price is the family's usual share of `input`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Cost {
    /// Uncached input.
    #[schemars(range(min = 0))]
    pub input: Option<f64>,
    /// Output, reasoning included.
    #[schemars(range(min = 0))]
    pub output: Option<f64>,
    /// Input read from the cache.
    #[schemars(range(min = 0))]
    pub cache_read: Option<f64>,
    /// Input written to the cache.
    #[schemars(range(min = 0))]
    pub cache_write: Option<f64>,
    /// Input written to the cache with the long lifetime.
    #[schemars(range(min = 0))]
    pub cache_write_long: Option<f64>,
}

impl Document {
    pub fn settings(&self, budgets: Budgets) -> Settings {
        let provider = |provider: &Provider| ProviderSettings {
            upstream: provider.upstream.as_ref().map(|upstream| upstream.0.clone()),
            billing: provider.billing,
        };
        Settings {
            enabled: self.enabled,
            notify: self.notify,
            opencode_port: self.opencode_port,
            mode: self.mode,
            thresholds: self.thresholds.clone(),
            caps: self.caps.clone(),
            pruning: Pruning {
                enabled: self.compaction.enabled && self.compress.permission != Permission::Deny,
                automatic: self.compaction.automatic && self.compress.permission == Permission::Allow,
                preset: self.compaction.preset,
                custom: self.compaction.custom,
                summaries: self.compaction.summaries,
                summary_effort: self.compaction.summary_effort,
                allow_sub_agents: self.experimental.allow_sub_agents,
                protected_tools: self.compaction.protected_tools.clone(),
                protected_paths: self.compaction.protected_paths.set.clone(),
            },
            keep_cache_warm: self.keep_cache_warm,
            commands_enabled: self.commands.enabled,
            budgets,
            chars_per_token_estimate: self.chars_per_token_estimate,
            report_directory: self.report_directory.as_ref().map(|directory| directory.0.clone()),
            max_reports: self.max_reports,
            toast_cooldown: SignedDuration::from_millis(self.toast_cooldown_ms),
            providers: self.providers.iter().map(|(id, settings)| (id.clone(), provider(settings))).collect(),
        }
    }
}

impl Dollars {
    pub fn budget(&self) -> Budget {
        Budget {
            session: self.session_dollars.map(NanoUsd::from_dollars),
            day: self.day_dollars.map(NanoUsd::from_dollars),
        }
    }
}

impl Default for Document {
    fn default() -> Self {
        let usual = Settings::default();
        Self {
            enabled: usual.enabled,
            notify: usual.notify,
            opencode_port: usual.opencode_port,
            mode: usual.mode,
            thresholds: usual.thresholds,
            caps: usual.caps,
            chars_per_token_estimate: usual.chars_per_token_estimate,
            report_directory: None,
            max_reports: usual.max_reports,
            toast_cooldown_ms: usual.toast_cooldown.as_millis() as i64,
            keep_cache_warm: usual.keep_cache_warm,
            compaction: Compaction::default(),
            compress: Compress::default(),
            experimental: Experimental::default(),
            commands: Commands::default(),
            budgets: Dollars::default(),
            providers: BTreeMap::new(),
            models: BTreeMap::new(),
        }
    }
}

impl Default for Compaction {
    fn default() -> Self {
        let usual = Settings::default().pruning;
        Self {
            enabled: usual.enabled,
            automatic: usual.automatic,
            preset: usual.preset,
            custom: usual.custom,
            summaries: usual.summaries,
            summary_effort: usual.summary_effort,
            protected_tools: usual.protected_tools,
            protected_paths: Globs::default(),
        }
    }
}

impl Default for Experimental {
    fn default() -> Self {
        Self { allow_sub_agents: Settings::default().pruning.allow_sub_agents }
    }
}

impl Default for Commands {
    fn default() -> Self {
        Self { enabled: Settings::default().commands_enabled }
    }
}
