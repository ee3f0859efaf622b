//! Chat Completions requests, as OpenAI and the compatible hosts take them.

use serde_json::json;

use super::grammar::{FILLER, Grammar, effort_name};
use super::part::{Content, Marker};
use super::{Head, Part, PartKind, Side};
use crate::model::SummaryEffort;
use crate::wire::json::{Malformed, Object};

pub(super) struct Chat;

impl Grammar for Chat {
    fn conversation_key(&self) -> &'static str {
        "messages"
    }

    fn read_head(&self, request: &Object<'_>, head: &mut Head) -> Result<(), Malformed> {
        for tool in request.objects("tools")? {
            head.add_tool(&tool, &["function", "name"]);
        }
        head.closing_marker = Marker::of(request);
        head.set_output_limit(request.get("max_completion_tokens").or_else(|| request.get("max_tokens")));
        head.set_effort(["reasoning_effort", "reasoning", "thinking", "tool_choice"].map(|key| request.get(key)));
        let budget = |key, member| request.get(key)?.get(&[member]);
        head.set_thinking_budget(budget("reasoning", "max_tokens").or_else(|| budget("thinking", "budget_tokens")));
        Ok(())
    }

    fn read_message(&self, message: &Object<'_>) -> Result<Vec<Part>, Malformed> {
        let mut parts = if message.keyword("role") == b"tool" {
            let content = Content::of(message.get("content"));
            vec![Part::result(message.raw.span, message.text("tool_call_id"), false, &content)]
        } else {
            match Side::of(message)? {
                Side::Assistant => read_assistant(message)?,
                side => Part::all_of(side, message, message.get("content")),
            }
        };
        // OpenRouter also takes a marker on the message itself.
        let last = parts.pop().map(|part| part.marked_as(message));
        parts.extend(last);
        Ok(parts)
    }

    fn user_message(&self, text: &str) -> serde_json::Value {
        json!({"role": "user", "content": text})
    }

    /// For Mistral's models, whose names end alike: Devstral, Codestral, Magistral.
    fn filler_reply(&self, last: &Object<'_>, model: &str) -> Option<serde_json::Value> {
        let is_needed = last.keyword("role") == b"tool" && model.to_ascii_lowercase().contains("stral");
        is_needed.then(|| json!({"role": "assistant", "content": FILLER}))
    }

    fn effort(&self, effort: SummaryEffort) -> Option<(&'static [&'static str], &'static str)> {
        Some((&["reasoning_effort"], effort_name(effort, "high")?))
    }

    fn output_limit_key(&self) -> Option<&'static str> {
        Some("max_completion_tokens")
    }
}

fn read_assistant(message: &Object<'_>) -> Result<Vec<Part>, Malformed> {
    let mut parts = Vec::new();
    for member in message.members.iter().filter(|member| member.value.bytes() != b"null") {
        let (span, value) = (member.span(), Some(member.value));
        match member.key.spelling() {
            // DeepSeek and Kimi refuse a message that has lost it.
            b"reasoning_content" => {
                parts.push(Part { kind: PartKind::Reasoning { required: true }, ..Part::reasoning(span, value, None) });
            }
            b"reasoning" | b"reasoning_text" => parts.push(Part::reasoning(span, value, None)),
            b"reasoning_details" => parts.push(Part::reasoning(span, value, value)),
            b"reasoning_opaque" => parts.push(Part::reasoning(span, None, value)),
            _ => {}
        }
    }
    if let Some(content) = message.member("content").filter(|content| content.value.bytes() != b"\"\"") {
        parts.push(Part::text(Side::Assistant, content.span(), &Content::of(Some(content.value))));
    }
    for (index, call) in message.objects("tool_calls")?.iter().enumerate() {
        let Some(function) = call.get("function").and_then(|function| function.object().ok()) else {
            parts.push(Part::opaque(Side::Assistant, call));
            continue;
        };
        let mut part = Part::call(call.raw.span, call.text("id"), function.text("name"), function.get("arguments"));
        // Gemini signs a step's first call, here or, through OpenRouter, by its id in `reasoning_details`.
        part.signed = index == 0 && (call.get("extra_content").is_some() || message.get("reasoning_details").is_some());
        parts.push(part.marked_as(call));
    }
    Ok(parts)
}
