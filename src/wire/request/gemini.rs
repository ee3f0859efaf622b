//! Gemini `generateContent` requests.

use serde_json::json;

use super::grammar::{Grammar, effort_name};
use super::part::Content;
use super::{Head, Part, PartKind, Side};
use crate::model::SummaryEffort;
use crate::wire::json::{Malformed, Object, Raw};

pub(super) struct Gemini;

impl Grammar for Gemini {
    fn conversation_key(&self) -> &'static str {
        "contents"
    }

    fn read_head(&self, request: &Object<'_>, head: &mut Head) -> Result<(), Malformed> {
        for group in request.objects("tools")? {
            for tool in group.objects("functionDeclarations")? {
                head.add_tool(&tool, &["name"]);
            }
        }
        head.add_system(&Content::of(request.get("systemInstruction").and_then(|system| system.get(&["parts"]))));
        let setting = |path| request.get("generationConfig")?.get(path);
        head.set_output_limit(setting(&["maxOutputTokens"]));
        head.set_thinking_budget(setting(&["thinkingConfig", "thinkingBudget"]));
        head.set_effort([setting(&["thinkingConfig"]), request.get("toolConfig")]);
        head.history_on_server = request.get("cachedContent").is_some();
        Ok(())
    }

    fn read_message(&self, message: &Object<'_>) -> Result<Vec<Part>, Malformed> {
        let side = if message.keyword("role") == b"model" { Side::Assistant } else { Side::User };
        let mut parts: Vec<Part> = Vec::new();
        let mut has_call = false;
        for block in message.objects("parts")? {
            let mut part = read_part(side, &block)?;
            let is_call = matches!(part.kind, PartKind::Call { .. });
            // Of parallel calls only the first one's signature is checked.
            part.signed = block.get("thoughtSignature").is_some() && !(is_call && has_call);
            has_call |= is_call;
            parts.push(part);
        }
        Ok(parts)
    }

    fn user_message(&self, text: &str) -> serde_json::Value {
        json!({"role": "user", "parts": [{"text": text}]})
    }

    fn effort(&self, effort: SummaryEffort) -> Option<(&'static [&'static str], &'static str)> {
        Some((&["generationConfig", "thinkingConfig", "thinkingLevel"], effort_name(effort, "high")?))
    }
}

fn read_part(side: Side, block: &Object<'_>) -> Result<Part, Malformed> {
    let span = block.raw.span;
    Ok(match (side, block.get("functionCall"), block.get("functionResponse")) {
        (Side::Assistant, Some(call), _) => {
            let call = call.object()?;
            Part::call(span, call.text("id"), call.text("name"), call.get("args"))
        }
        (Side::User, _, Some(result)) => read_result(block, &result.object()?)?,
        (Side::Assistant, ..) if block.get("thought").is_some_and(Raw::is_true) => {
            Part::reasoning(span, block.get("text"), block.get("thoughtSignature"))
        }
        _ => Part::text_or_opaque(side, block),
    })
}

/// The response is any object. We can archive and reword only one that is a single text beside the tool's name.
fn read_result(block: &Object<'_>, result: &Object<'_>) -> Result<Part, Malformed> {
    let response = result.get("response").ok_or(Malformed)?.object()?;
    let payload: Vec<_> = response.members.iter().filter(|member| member.key.spelling() != b"name").collect();
    let mut content = match payload[..] {
        [only] if only.value.is_string() => Content::of(Some(only.value)),
        _ => Content::default().with_other(response.raw),
    };
    for attachment in result.get("parts").map_or(Ok(Vec::new()), Raw::items)? {
        content = content.with_other(attachment);
    }
    Ok(Part::result(block.raw.span, result.text("id"), response.get("error").is_some(), &content))
}
