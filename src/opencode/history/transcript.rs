//! A whole session as OpenCode stored it, in one shape for both release lines.

use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::value::RawValue;

use super::Line;
use crate::model::{Ending, NanoUsd, Usage};

#[derive(Clone, Debug)]
pub struct Transcript {
    pub id: String,
    /// The session that started this one as a sub-agent.
    pub parent: Option<String>,
    pub title: Option<String>,
    pub project: Option<PathBuf>,
    pub line: Line,
    pub entries: Vec<Entry>,
    /// What OpenCode 2 counts for the session but in none of its messages, such as writing the title.
    pub unlisted: Option<Spent>,
    /// A fork opens with copies of messages from before this moment, which another session paid for.
    pub created_at: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub enum Entry {
    /// What the user, or OpenCode on the user's side, added.
    Prompt {
        texts: Vec<String>,
        attachments: usize,
    },
    Step(Step),
    Compaction(Compaction),
}

/// One answer of the model, with the results of its calls.
#[derive(Clone, Debug)]
pub struct Step {
    pub exchange: Exchange,
    pub agent: String,
    pub effort: String,
    pub reasoning: Vec<Reasoning>,
    pub texts: Vec<String>,
    pub calls: Vec<ToolCall>,
}

#[derive(Clone, Debug)]
pub struct Compaction {
    pub exchange: Exchange,
    /// Empty if it failed, and so left the history as it was.
    pub summary: String,
    pub is_automatic: bool,
    /// The newest messages stayed beside the summary.
    pub keeps_tail: bool,
}

/// One request to a provider, and how it ended.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub at: Timestamp,
    pub ended_at: Timestamp,
    pub provider: String,
    pub model: String,
    pub ending: Ending,
    pub spent: Spent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spent {
    pub usage: Usage,
    /// By OpenCode's own account, which is zero under a subscription and for a model whose price it does not know.
    pub cost: NanoUsd,
}

#[derive(Clone, Debug)]
pub struct Reasoning {
    pub text: String,
    /// The length of its signature or encrypted form.
    pub sealed: usize,
}

#[derive(Clone, Debug)]
pub struct ToolCall {
    pub id: String,
    pub tool: String,
    pub arguments: Option<Box<RawValue>>,
    pub result: String,
    pub attachments: usize,
    pub failed: bool,
    /// When OpenCode 1's own pruning took the result out of the prompt.
    pub cleared_at: Option<Timestamp>,
}

impl Transcript {
    /// The requests that this session paid for, oldest first.
    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        let all = self.entries.iter().filter_map(|entry| match entry {
            Entry::Prompt { .. } => None,
            Entry::Step(Step { exchange, .. }) | Entry::Compaction(Compaction { exchange, .. }) => Some(exchange),
        });
        all.filter(|exchange| self.paid_for(exchange))
    }

    pub fn paid_for(&self, exchange: &Exchange) -> bool {
        self.created_at.is_none_or(|created| exchange.at >= created)
    }
}

impl Step {
    pub(super) fn new(exchange: Exchange, agent: Option<String>, effort: Option<String>) -> Self {
        let (agent, effort) = (agent.unwrap_or_default(), effort.unwrap_or_default());
        Self { exchange, agent, effort, reasoning: Vec::new(), texts: Vec::new(), calls: Vec::new() }
    }
}

impl Spent {
    /// `None` where OpenCode stored only zeros, as it does when the provider reported nothing.
    pub fn reported(&self) -> Option<Usage> {
        Some(self.usage).filter(|usage| usage.total().0 > 0)
    }
}
