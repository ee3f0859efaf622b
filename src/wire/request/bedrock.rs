//! Bedrock Converse requests.

use serde_json::json;

use super::anthropic::read_thinking;
use super::grammar::{FILLER, Grammar, effort_name};
use super::part::{Content, Marker};
use super::{Head, Part, Side};
use crate::model::SummaryEffort;
use crate::wire::json::{Malformed, Object, Span};

pub(super) struct Bedrock;

impl Grammar for Bedrock {
    fn conversation_key(&self) -> &'static str {
        "messages"
    }

    fn read_head(&self, request: &Object<'_>, head: &mut Head) -> Result<(), Malformed> {
        let tool_config = request.get("toolConfig").map(|config| config.object()).transpose()?;
        for tool in tool_config.as_ref().map_or(Ok(Vec::new()), |config| config.objects("tools"))? {
            match cache_point(&tool) {
                Some(marker) => head.markers.push(marker),
                None => head.add_tool(&tool, &["toolSpec", "name"]),
            }
        }
        head.add_system(&Content::of(request.get("system")));
        head.markers.extend(request.objects("system")?.iter().filter_map(cache_point));
        head.set_output_limit(request.get("inferenceConfig").and_then(|config| config.get(&["maxTokens"])));
        let extra = request.get("additionalModelRequestFields");
        head.set_effort([extra, tool_config.and_then(|config| config.get("toolChoice"))]);
        read_thinking(extra.and_then(|fields| fields.get(&["thinking"])), head);
        Ok(())
    }

    fn read_message(&self, message: &Object<'_>) -> Result<Vec<Part>, Malformed> {
        let side = Side::of(message)?;
        let mut parts: Vec<Part> = Vec::new();
        for block in message.objects("content")? {
            match (cache_point(&block), parts.last_mut()) {
                (Some(marker), Some(marked)) => marked.site.marker = Some(marker),
                _ => parts.push(read_block(side, &block)?),
            }
        }
        Ok(parts)
    }

    fn user_message(&self, text: &str) -> serde_json::Value {
        json!({"role": "user", "content": [{"text": text}]})
    }

    fn filler_reply(&self, _last: &Object<'_>, _model: &str) -> Option<serde_json::Value> {
        Some(json!({"role": "assistant", "content": [{"text": FILLER}]}))
    }

    fn roles_must_alternate(&self) -> bool {
        true
    }

    fn effort(&self, effort: SummaryEffort) -> Option<(&'static [&'static str], &'static str)> {
        Some((&["additionalModelRequestFields", "output_config", "effort"], effort_name(effort, "max")?))
    }

    fn marker(&self, span: Span, value: &str) -> (Span, String) {
        (Span::at(span.end), format!(",{{\"cachePoint\":{value}}}"))
    }
}

/// Here a marker is a block of its own, after the one that it marks.
fn cache_point(block: &Object<'_>) -> Option<Marker> {
    block.get("cachePoint").map(|value| Marker::new(block.raw.span, value))
}

fn read_block(side: Side, block: &Object<'_>) -> Result<Part, Malformed> {
    let span = block.raw.span;
    let mut part = match (side, block.get("toolUse"), block.get("toolResult"), block.get("reasoningContent")) {
        (Side::Assistant, Some(call), ..) => {
            let call = call.object()?;
            Part::call(span, call.text("toolUseId"), call.text("name"), call.get("input"))
        }
        (Side::User, _, Some(result), _) => {
            let result = result.object()?;
            let failed = result.keyword("status") == b"error";
            Part::result(span, result.text("toolUseId"), failed, &Content::of(result.get("content")))
        }
        (Side::Assistant, .., Some(reasoning)) => {
            let sealed = reasoning.get(&["reasoningText", "signature"]).or_else(|| reasoning.get(&["redactedContent"]));
            Part::reasoning(span, reasoning.get(&["reasoningText", "text"]), sealed)
        }
        _ => Part::text_or_opaque(side, block),
    };
    part.site.takes_marker = part.is_markable_content();
    Ok(part)
}
