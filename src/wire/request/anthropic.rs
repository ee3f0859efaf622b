//! Anthropic Messages requests.

use serde_json::json;

use super::grammar::{FILLER, Grammar, effort_name};
use super::part::{Content, Marker};
use super::{Head, Part, PartKind, Side};
use crate::model::SummaryEffort;
use crate::wire::json::{Malformed, Object, Raw};

pub(super) struct Anthropic;

impl Grammar for Anthropic {
    fn conversation_key(&self) -> &'static str {
        "messages"
    }

    fn read_head(&self, request: &Object<'_>, head: &mut Head) -> Result<(), Malformed> {
        for tool in request.objects("tools")? {
            head.add_tool(&tool, &["name"]);
        }
        head.add_system(&Content::of(request.get("system")));
        head.markers.extend(request.objects("system").unwrap_or_default().iter().filter_map(Marker::of));
        head.closing_marker = Marker::of(request);
        head.set_output_limit(request.get("max_tokens"));
        head.set_effort(["thinking", "output_config", "tool_choice", "speed"].map(|key| request.get(key)));
        read_thinking(request.get("thinking"), head);
        Ok(())
    }

    fn read_message(&self, message: &Object<'_>) -> Result<Vec<Part>, Malformed> {
        let side = Side::of(message)?;
        match message.get("content") {
            Some(text) if text.is_string() => Ok(Part::all_of(side, message, Some(text))),
            _ => Ok(message.objects("content")?.iter().map(|block| read_block(side, block)).collect()),
        }
    }

    fn user_message(&self, text: &str) -> serde_json::Value {
        json!({"role": "user", "content": [{"type": "text", "text": text}]})
    }

    fn filler_reply(&self, last: &Object<'_>, _model: &str) -> Option<serde_json::Value> {
        (last.keyword("role") == b"system").then(|| json!({"role": "assistant", "content": FILLER}))
    }

    fn effort(&self, effort: SummaryEffort) -> Option<(&'static [&'static str], &'static str)> {
        Some((&["output_config", "effort"], effort_name(effort, "max")?))
    }
}

pub(super) fn read_thinking(thinking: Option<Raw<'_>>, head: &mut Head) {
    head.set_thinking_budget(thinking.and_then(|thinking| thinking.get(&["budget_tokens"])));
    head.binds_reasoning = thinking.and_then(|thinking| thinking.get(&["block_binding"])).is_some();
}

fn read_block(side: Side, block: &Object<'_>) -> Part {
    let span = block.raw.span;
    let mut part = match (side, block.keyword("type")) {
        (Side::Assistant, b"thinking") => Part::reasoning(span, block.get("thinking"), block.get("signature")),
        (Side::Assistant, b"redacted_thinking") => Part::reasoning(span, None, block.get("data")),
        (Side::Assistant, b"tool_use") => Part::call(span, block.text("id"), block.text("name"), block.get("input")),
        (Side::User, b"tool_result") => {
            let failed = block.get("is_error").is_some_and(Raw::is_true);
            Part::result(span, block.text("tool_use_id"), failed, &Content::of(block.get("content")))
        }
        _ => Part::text_or_opaque(side, block),
    }
    .marked_as(block);
    part.signed = part.kind == PartKind::Text && block.get("citations").is_some();
    part.site.takes_marker = part.is_markable_content();
    part
}
