//! What has been read of one response so far, with the rules that several dialects share.

use super::failure;
use super::fields::Fields;
use crate::model::{NanoUsd, Reply, Stop, Tokens, Usage};

/// A longer name is no model's, and would only swell the ledger.
const MAX_MODEL_NAME: usize = 512;

#[derive(Default)]
pub struct Tally {
    pub reply: Reply,
    pub keeps_text: bool,
    /// Gemini, Responses and some Chat hosts report an ordinary stop after tool calls.
    pub called_tools: bool,
    pub over: bool,
}

impl Tally {
    pub fn model(&mut self, holder: &Fields<'_>, key: &str) {
        if self.reply.model.is_none() {
            self.reply.model = holder.text(key).filter(|name| (1..=MAX_MODEL_NAME).contains(&name.len()));
        }
    }

    pub fn text(&mut self, holder: &Fields<'_>, key: &str) {
        if self.keeps_text {
            self.reply.text.extend(holder.text(key));
        }
    }

    pub fn reasoning(&mut self, holder: &Fields<'_>, key: &str) {
        self.reply.reasoning_chars += holder.text(key).map_or(0, |text| text.chars().count() as u64);
    }

    /// Counts the reasoning that `input_transformations` lists as dropped after an edit. The list may be repeated.
    pub fn transformations(&mut self, holder: &Fields<'_>) {
        let is_dropped = |change: &&Fields<'_>| match change.word("type") {
            "thinking_dropped" => change.word("reason") == "prefix_binding_mismatch",
            "reasoning" => change.word("action") == "removed" && change.word("reason") == "prefix_mismatch",
            _ => false,
        };
        let dropped = holder.objects("input_transformations").iter().filter(is_dropped).count();
        self.reply.dropped_reasoning = self.reply.dropped_reasoning.max(dropped.try_into().unwrap_or(u32::MAX));
    }

    /// Gateways add their own figure to any dialect: inside `usage`, or for Copilot beside it.
    pub fn cost(&mut self, event: &Fields<'_>, usage: &Fields<'_>) {
        // With the user's own key, OpenRouter's `cost` is only its fee.
        let own_key = usage.is_true("is_byok").then(|| usage.object("cost_details").amount("upstream_inference_cost"));
        let dollars = (usage.amount("cost").map(|cost| cost + own_key.flatten().unwrap_or_default()))
            .or_else(|| usage.object("cost").amount("total_cost"))
            .or_else(|| usage.amount("cost_in_usd_ticks").map(|ticks| ticks / 1e10))
            .or_else(|| event.object("copilot_usage").amount("total_nano_aiu").map(|units| units / 1e11));
        self.reply.reported_cost = dollars.map(NanoUsd::from_dollars).or(self.reply.reported_cost);
    }

    /// Notes an error inside a stream. The first is the cause, and later ones echo it.
    pub fn fail(&mut self, event: &Fields<'_>) {
        self.reply.failure.get_or_insert_with(|| failure::of_event(event));
    }

    pub fn finish(mut self) -> Reply {
        if self.called_tools && self.reply.stop == Some(Stop::EndOfTurn) {
            self.reply.stop = Some(Stop::ToolCalls);
        }
        self.reply
    }
}

/// The prompt's side of the usage in OpenAI's two dialects, whose `prompt` includes cache reads and writes.
pub fn split_prompt(prompt: Tokens, cache_read: Tokens, details: &Fields<'_>) -> Usage {
    let cache_write = details.count("cache_write_tokens");
    // OpenRouter can report the same Gemini tokens as read and as written.
    let cached = if cache_read + cache_write > prompt { cache_read.max(cache_write) } else { cache_read + cache_write };
    let cache_write_long = details.object("cache_write_tokens_details").count("ttl_12h_tokens");
    Usage { input: prompt - cached, cache_read, cache_write, cache_write_long, ..Usage::default() }
}
