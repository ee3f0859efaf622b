//! What providers refuse in the shape of a request.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use spanknsave::model::Dialect;

use super::{Block, Kind, Prompt, Role};
use crate::support::Host;

pub fn check(host: Host, prompt: &Prompt) -> Result<()> {
    let conversation = &prompt.blocks[prompt.blocks.iter().take_while(|block| block.role == Role::System).count()..];
    ensure!(conversation.first().is_some_and(|first| first.role == Role::User), "the user must speak first");
    ensure!(conversation.last().is_some_and(|last| last.role != Role::Assistant), "the assistant must not speak last");
    ensure!(prompt.of_kind(Kind::Text).all(|text| !text.text.trim().is_empty()), "text blocks must be non-empty");
    pairs(host, conversation)?;
    markers(host, prompt)?;
    output_limit(host, prompt)?;
    match host.dialect() {
        Dialect::Anthropic => claude(prompt),
        Dialect::Responses => unique_ids(prompt).and_then(|()| responses(conversation)),
        Dialect::Chat => chat(host, prompt),
        Dialect::Gemini => gemini(prompt),
        Dialect::Bedrock => bedrock(prompt),
    }
}

/// Each reply's calls are answered at once, in order, before anything else on the user's side.
fn pairs(host: Host, conversation: &[Block]) -> Result<()> {
    let has_items = host.dialect() == Dialect::Responses;
    let mut open: Vec<&Block> = Vec::new();
    for (at, block) in conversation.iter().enumerate() {
        if block.kind == Kind::Result {
            ensure!(!open.is_empty(), "no tool call found for the result {:?}", block.id);
            let call = open.remove(0);
            ensure!(call.id == block.id, "no tool output found for the call {:?}", call.id);
            ensure!(block.tool.is_empty() || block.tool == call.tool, "{} is answered by {}", call.tool, block.tool);
            ensure!(!block.failed || !(block.text.is_empty() || block.has_file), "an error must be non-empty text");
            let is_next = block.message == call.message.map(|message| message + 1);
            ensure!(is_next || has_items || host.dialect() == Dialect::Chat, "{:?} is answered too late", call.id);
        } else if let Some(call) = open.first() {
            let is_same_reply = block.role == Role::Assistant
                && if has_items { conversation[at - 1].role == Role::Assistant } else { block.message == call.message };
            ensure!(is_same_reply, "tool call result does not follow tool call {:?}", call.id);
        }
        open.extend((block.kind == Kind::Call).then_some(block));
    }
    ensure!(open.is_empty(), "no tool output found for the last call");
    Ok(())
}

fn markers(host: Host, prompt: &Prompt) -> Result<()> {
    let lifetimes = Vec::from_iter(prompt.blocks.iter().flat_map(|block| &block.markers));
    ensure!(lifetimes.len() <= if host.needs_markers() { 4 } else { 0 }, "{} cache markers", lifetimes.len());
    ensure!(lifetimes.is_sorted_by(|a, b| a >= b), "a 1h marker must not follow a 5m one");
    ensure!(prompt.of_kind(Kind::Thought).all(|block| block.markers.is_empty()), "a cache marker on thinking");
    Ok(())
}

fn output_limit(host: Host, prompt: &Prompt) -> Result<()> {
    let (json, limit) = (&prompt.json, prompt.output_limit());
    let thinking = json.get("thinking").unwrap_or(&json["additionalModelRequestFields"]["thinking"]);
    let budget = thinking["budget_tokens"].as_u64();
    ensure!(budget.zip(limit).is_none_or(|(budget, limit)| limit > budget), "the limit must exceed the budget");
    match host.dialect() {
        Dialect::Anthropic => {
            ensure!(limit.is_some(), "max_tokens is required");
            ensure!(limit != Some(0) || json["stream"] != true, "max_tokens 0 cannot be streamed");
        }
        Dialect::Responses => ensure!(limit.is_none_or(|limit| limit >= 16), "max_output_tokens is below 16"),
        Dialect::Chat => {
            let is_newer = matches!(host, Host::OpenAiChat | Host::Xai);
            let refused = if is_newer { "max_tokens" } else { "max_completion_tokens" };
            ensure!(json.get(refused).is_none(), "unsupported parameter: {refused}");
        }
        Dialect::Gemini | Dialect::Bedrock => {}
    }
    Ok(())
}

fn unique_ids(prompt: &Prompt) -> Result<()> {
    let mut ids = HashSet::new();
    ensure!(prompt.of_kind(Kind::Call).all(|call| ids.insert(&call.id)), "the ids of calls must be unique");
    Ok(())
}

fn claude(prompt: &Prompt) -> Result<()> {
    unique_ids(prompt)?;
    for (at, _) in prompt.roles.iter().enumerate().filter(|(_, role)| *role == "system") {
        let follows_a_user = at > 0 && prompt.roles[at - 1] == "user";
        ensure!(
            follows_a_user && prompt.roles.get(at + 1).is_none_or(|next| next == "assistant"),
            "a stray system message"
        );
    }
    Ok(())
}

fn responses(conversation: &[Block]) -> Result<()> {
    let seals: HashSet<&str> = conversation.iter().filter_map(|block| block.seal.as_deref()).collect();
    for (at, block) in conversation.iter().enumerate() {
        let needs = block.item_id.as_ref().and_then(|id| id.split_once('/')).map_or("", |(_, seal)| seal);
        ensure!(needs.is_empty() || seals.contains(needs), "item provided without its required 'reasoning' item");
        if block.kind == Kind::Thought {
            let led_to = block.item_id.as_ref().map(|id| id.replacen("_0/", "_1/", 1));
            let is_followed = conversation.get(at + 1).is_some_and(|next| {
                next.role == Role::Assistant && next.kind != Kind::Thought && next.item_id == led_to
            });
            ensure!(is_followed, "reasoning provided without its required following item");
        }
    }
    Ok(())
}

fn chat(host: Host, prompt: &Prompt) -> Result<()> {
    for call in prompt.of_kind(Kind::Call) {
        ensure!(serde_json::from_str::<serde::de::IgnoredAny>(&call.text).is_ok(), "arguments must be JSON");
    }
    for (at, message) in prompt.messages().iter().enumerate() {
        let calls = message["tool_calls"].as_array();
        ensure!(calls.is_none_or(|calls| !calls.is_empty()), "tool_calls must not be empty");
        ensure!(message["role"] != "tool" || !message["content"].is_null(), "a tool message needs content");
        if message["role"] == "assistant" {
            let (has_words, has_reasoning) =
                (message["content"].as_str() != Some(""), message["reasoning_content"].is_string());
            ensure!(calls.is_some() || (has_words && !message["content"].is_null()), "neither content nor calls");
            ensure!(host != Host::DeepSeek || has_reasoning, "reasoning_content must be passed back to the API");
            ensure!(
                host != Host::Kimi || has_reasoning || calls.is_none(),
                "reasoning_content is missing at index {at}"
            );
            ensure!(host != Host::Groq || !has_reasoning, "reasoning_content is unsupported");
        }
    }
    match host {
        Host::Mistral => ensure!(!prompt.roles.windows(2).any(|pair| pair == ["tool", "user"]), "user after tool"),
        Host::GeminiChat => thought_signatures(prompt)?,
        Host::OpenRouter => unique_ids(prompt)?,
        _ => {}
    }
    Ok(())
}

fn gemini(prompt: &Prompt) -> Result<()> {
    for call in prompt.of_kind(Kind::Call) {
        ensure!(prompt.roles[call.message.unwrap() - 1] == "user", "a call turn must follow a user or response turn");
    }
    thought_signatures(prompt)
}

fn thought_signatures(prompt: &Prompt) -> Result<()> {
    let mut steps = HashSet::new();
    let calls = prompt.blocks[prompt.turn_start()..].iter().filter(|block| block.kind == Kind::Call);
    let mut first_calls = calls.filter(|call| steps.insert(call.message));
    ensure!(first_calls.all(|call| call.seal.is_some()), "a function call is missing its thought_signature");
    Ok(())
}

fn bedrock(prompt: &Prompt) -> Result<()> {
    ensure!(prompt.roles.windows(2).all(|pair| pair[0] != pair[1]), "roles must alternate");
    ensure!(
        prompt.json.get("toolConfig").is_some() || prompt.of_kind(Kind::Call).count() == 0,
        "toolConfig is missing"
    );
    claude(prompt)
}
