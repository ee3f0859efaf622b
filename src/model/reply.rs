//! What a response tells us, in any dialect.

use serde::{Deserialize, Serialize};

use super::{Ending, NanoUsd, Tokens, Usage};

/// How a request ended.
#[derive(Debug)]
pub struct Outcome {
    pub reply: Reply,
    pub ending: Ending,
    /// `None` when no response began.
    pub status: Option<u16>,
}

impl Outcome {
    pub fn new(status: Option<u16>, reply: Reply, ending: Ending) -> Self {
        let ending = match ending {
            _ if reply.failure.is_some() => Ending::Failed,
            // Gemini has no last event, and a client that has the whole answer need not wait for one.
            Ending::ClientAborted if reply.stop.is_some() && reply.usage.is_some() => Ending::Complete,
            ending => ending,
        };
        Self { reply, ending, status }
    }

    pub fn unanswered(ending: Ending) -> Self {
        Self { reply: Reply::default(), ending, status: None }
    }

    /// Whether the provider took the request, and so has cached its prompt.
    pub fn was_taken(&self) -> bool {
        self.status.is_some_and(|status| status < 300) && self.ending != Ending::Failed
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    /// The first model that the body names.
    pub model: Option<String>,
    /// `None` when the body reports none, which is not the same as zero.
    pub usage: Option<Usage>,
    /// The parts of `usage` that another model served, such as an advisor. They are priced at that model.
    pub other_models: Vec<(String, Usage)>,
    /// `usage` adds up several passes over the prompt (server tools, compaction), so it overstates the context.
    pub several_passes: bool,
    pub reported_cost: Option<NanoUsd>,
    pub stop: Option<Stop>,
    /// Reasoning blocks that the provider left out because what came before them had changed.
    pub dropped_reasoning: u32,
    /// Characters of visible reasoning, for an estimate where `usage.reasoning` is not reported.
    pub reasoning_chars: u64,
    pub failure: Option<Failure>,
    /// The answer's text. Collected only for calls of our own.
    pub text: String,
}

/// Why the model stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stop {
    /// A final answer: the session is now idle.
    EndOfTurn,
    ToolCalls,
    OutputLimit,
    Other,
}

/// An error from the provider, as a status or inside a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The prompt does not fit, with the sizes if the message gives them.
    Overflow {
        prompt: Option<Tokens>,
        limit: Option<Tokens>,
    },
    /// Signed or encrypted reasoning was refused: it is bound to another prefix, or lacks an item that it needs.
    Reasoning,
    /// Any other refusal of the body (400 or 422).
    InvalidRequest,
    Other,
}
