//! OpenAI Responses requests.

use serde_json::json;

use super::grammar::{Grammar, effort_name};
use super::part::Content;
use super::{Head, Part, PartKind, Side};
use crate::model::SummaryEffort;
use crate::wire::json::{Malformed, Object, Raw};

pub(super) struct Responses;

impl Grammar for Responses {
    fn conversation_key(&self) -> &'static str {
        "input"
    }

    fn read_head(&self, request: &Object<'_>, head: &mut Head) -> Result<(), Malformed> {
        for tool in request.objects("tools")? {
            head.add_tool(&tool, &["name"]);
        }
        head.add_system(&Content::of(request.get("instructions")));
        head.set_output_limit(request.get("max_output_tokens"));
        head.set_effort(["reasoning", "text", "parallel_tool_calls"].map(|key| request.get(key)));
        head.history_on_server = ["previous_response_id", "conversation"].iter().any(|key| request.get(key).is_some());
        let ttl = request.get("prompt_cache_options").and_then(|options| options.get(&["ttl"]));
        head.cache_lifetime = ttl.and_then(Raw::text).and_then(|ttl| ttl.parse().ok());
        Ok(())
    }

    fn read_message(&self, item: &Object<'_>) -> Result<Vec<Part>, Malformed> {
        let span = item.raw.span;
        let part = match item.keyword("type") {
            b"message" | b"" if item.get("role").is_some() => match Side::of(item)? {
                Side::Assistant => Part::text(Side::Assistant, span, &Content::of(item.get("content"))),
                side => return Ok(Part::all_of(side, item, item.get("content"))),
            },
            b"reasoning" => Part::reasoning(span, item.get("summary"), item.get("encrypted_content")),
            b"function_call" => Part::call(span, item.text("call_id"), item.text("name"), item.get("arguments")),
            b"function_call_output" => {
                Part::result(span, item.text("call_id"), false, &Content::of(item.get("output")))
            }
            b"item_reference" | b"" => Part { kind: PartKind::Reference, ..Part::opaque(Side::Assistant, item) },
            kind if kind.ends_with(b"_output") || kind.ends_with(b"_response") || kind.ends_with(b"_trigger") => {
                Part::opaque(Side::User, item)
            }
            _ => Part::opaque(Side::Assistant, item),
        };
        Ok(vec![part.with_server_id(item)])
    }

    fn user_message(&self, text: &str) -> serde_json::Value {
        json!({"role": "user", "content": [{"type": "input_text", "text": text}]})
    }

    fn effort(&self, effort: SummaryEffort) -> Option<(&'static [&'static str], &'static str)> {
        Some((&["reasoning", "effort"], effort_name(effort, "xhigh")?))
    }

    fn output_limit_key(&self) -> Option<&'static str> {
        Some("max_output_tokens")
    }
}
