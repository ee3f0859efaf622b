//! Fits a count of tokens to a session's recorded usage: so many for what is not stored, and so many bytes to a token.

use std::collections::HashMap;

use jiff::Timestamp;

use super::history::History;
use super::opening::HeadBytes;
use super::timeline::Event;
use crate::model::{Settings, Tokens};
use crate::opencode::launch::Line;

/// For a session too short to tell, or without usage: code under most tokenizers, and OpenCode's own text and tools.
const USUAL_BYTES_PER_TOKEN: f64 = 3.2;
const USUAL_HEAD: Tokens = Tokens(9_000);

const BYTES_PER_TOKEN: (f64, f64) = (1.5, 6.0);
/// A first prompt that claims more is not to be believed, and filler is made in memory.
const LARGEST_HEAD: Tokens = Tokens(500_000);

#[derive(Clone)]
pub struct Sizing {
    bytes_per_token: f64,
    /// The system text and tool definitions.
    pub head: Tokens,
    /// The weight of the history at its largest, and at each compaction.
    heaviest: u64,
    compacted: HashMap<Timestamp, u64>,
}

impl Sizing {
    /// Makes the first prompt, and the sum of all prompts, come out as they were recorded.
    pub fn fit(events: &[Event<'_>], line: Line) -> Self {
        let (mut history, mut heaviest, mut compacted, mut prompts) =
            (History::new(line), 0, HashMap::new(), Vec::new());
        for event in events {
            match event {
                Event::Add(message) => history.add(message.clone()),
                Event::Clear(results) => history.replace(results),
                Event::Ask(ask) => {
                    let usage = ask.step.exchange.spent.reported();
                    prompts.extend(usage.map(|usage| (history.weight() as f64, usage.prompt().as_f64())));
                    heaviest = heaviest.max(history.weight());
                }
                Event::Compact(compaction) if compaction.summary.is_empty() => {}
                Event::Compact(compaction) => {
                    compacted.insert(compaction.exchange.at, history.weight());
                    history.compact(&compaction.summary, compaction.keeps_tail);
                }
            }
        }
        let Some(&(first_weight, first_tokens)) = prompts.first() else {
            return Self { bytes_per_token: USUAL_BYTES_PER_TOKEN, head: USUAL_HEAD, heaviest, compacted };
        };
        let bytes: f64 = prompts.iter().map(|(weight, _)| weight - first_weight).sum();
        let tokens: f64 = prompts.iter().map(|(_, tokens)| tokens - first_tokens).sum();
        let fitted =
            (bytes > 0.0 && tokens > 0.0).then(|| (bytes / tokens).clamp(BYTES_PER_TOKEN.0, BYTES_PER_TOKEN.1));
        let bytes_per_token = fitted.unwrap_or(USUAL_BYTES_PER_TOKEN);
        let head = Tokens((first_tokens - first_weight / bytes_per_token) as u64).min(LARGEST_HEAD);
        Self { bytes_per_token, head, heaviest, compacted }
    }

    /// The same text as another model might count it. What was fitted is the recorded model's tokenizer.
    pub fn for_another_model(&self) -> Self {
        let head = self.head.scaled(self.bytes_per_token / USUAL_BYTES_PER_TOKEN);
        Self { bytes_per_token: USUAL_BYTES_PER_TOKEN, head, ..self.clone() }
    }

    pub fn tokens(&self, weight: u64) -> Tokens {
        Tokens((weight as f64 / self.bytes_per_token) as u64)
    }

    pub fn bytes(&self, tokens: Tokens) -> usize {
        tokens.scaled(self.bytes_per_token).0 as usize
    }

    /// Nothing says how the head divides. The tools get their budget, so the system text is over its own only if the
    /// two together are over both.
    pub fn head_bytes(&self, settings: &Settings) -> HeadBytes {
        let all = self.bytes(self.head);
        let budget = settings.thresholds.max_tool_schema_tokens.scaled(settings.chars_per_token_estimate);
        let tools = (budget.0 as usize).min(all / 2);
        HeadBytes { system: all - tools, tools }
    }

    pub fn largest_prompt(&self) -> Tokens {
        self.head + self.tokens(self.heaviest)
    }

    /// The size of the context that was compacted at this moment.
    pub fn compacted_at(&self, at: Timestamp) -> Option<Tokens> {
        self.compacted.get(&at).map(|&weight| self.head + self.tokens(weight))
    }
}
