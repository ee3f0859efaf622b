//! One message of a request, encoded once and sent many times. Every model is spoken to in Anthropic's dialect.

use jiff::Timestamp;
use serde_json::json;

use crate::opencode::history::{Step, ToolCall};
use crate::opencode::prompt::COMPACTED_RESULT_CHARS;
use crate::wire::request::Size;

/// What OpenCode 1's own pruning leaves of a result.
const CLEARED: &str = "[Old tool result content cleared]";

/// Stands for any attachment: their tokens do not follow from their bytes.
const IMAGE: &str = r#"{"type":"image","source":{"type":"base64","media_type":"image/png","data":""}}"#;

#[derive(Debug)]
pub struct Message {
    /// Without the three brackets that close its last block and itself, so that a cache marker can follow.
    open_json: String,
    pub weight: u64,
    /// As OpenCode 1's compaction request has it.
    pub flat: String,
    /// For the results of calls, the number of the step that made them.
    pub results_of: Option<usize>,
}

/// Whether signed or encrypted reasoning is sent back. Only the model that sealed it takes it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seals {
    Kept,
    Dropped,
}

#[derive(Default)]
struct Blocks {
    json: Vec<String>,
    weight: u64,
    flat: String,
}

impl Message {
    /// Like the other constructors, gives `None` if there is nothing to send.
    pub fn user(texts: &[impl AsRef<str>], attachments: usize) -> Option<Self> {
        let mut blocks = Blocks::default();
        blocks.add_texts("User", texts);
        (0..attachments).for_each(|_| blocks.add(IMAGE.into(), Size::of_opaque(IMAGE.as_bytes())));
        blocks.into_message("user", None)
    }

    pub fn assistant(text: &str) -> Option<Self> {
        let mut blocks = Blocks::default();
        blocks.add_texts("Assistant", &[text]);
        blocks.into_message("assistant", None)
    }

    pub fn answer(step: &Step, seals: Seals) -> Option<Self> {
        let mut blocks = Blocks::default();
        for reasoning in &step.reasoning {
            let signature = "A".repeat(if seals == Seals::Kept { reasoning.sealed } else { 0 });
            let size = Size::of_text(reasoning.text.as_bytes()).larger(Size::of_sealed(signature.as_bytes()));
            blocks
                .add(json!({"type": "thinking", "thinking": reasoning.text, "signature": signature}).to_string(), size);
            blocks.note("Assistant reasoning", &reasoning.text);
        }
        blocks.add_texts("Assistant", &step.texts);
        for call in &step.calls {
            let (id, name, input) = (json!(call.id), json!(call.tool), arguments(call));
            blocks.add(
                format!(r#"{{"type":"tool_use","id":{id},"name":{name},"input":{input}}}"#),
                Size::of_json(input.as_bytes()),
            );
            blocks.note("Assistant tool call", &format!("{}({input})", call.tool));
        }
        let is_only_reasoning = blocks.json.len() == step.reasoning.len();
        blocks.into_message("assistant", None).filter(|_| !is_only_reasoning)
    }

    /// The results of the step with this number, as they stood at `now`.
    pub fn results(number: usize, step: &Step, now: Timestamp) -> Option<Self> {
        let mut blocks = Blocks::default();
        for call in &step.calls {
            let is_cleared = call.cleared_at.is_some_and(|at| at <= now);
            let (text, images) = if is_cleared { (CLEARED, 0) } else { (call.result.as_str(), call.attachments) };
            let content = match images {
                0 => json!(text).to_string(),
                _ => format!("[{}{}]", json!({"type": "text", "text": text}), format!(",{IMAGE}").repeat(images)),
            };
            let (id, failed) = (json!(call.id), call.failed);
            let size = Size::of_text(text.as_bytes()) + (0..images).map(|_| Size::of_opaque(IMAGE.as_bytes())).sum();
            blocks.add(
                format!(r#"{{"type":"tool_result","tool_use_id":{id},"is_error":{failed},"content":{content}}}"#),
                size,
            );
            blocks.note("Tool result", &text[..text.floor_char_boundary(COMPACTED_RESULT_CHARS as usize)]);
        }
        blocks.into_message("user", Some(number))
    }

    /// `marker` is empty, or a member for the last block with the comma before it.
    pub fn pieces<'a>(&'a self, marker: &'a str) -> [&'a str; 3] {
        [&self.open_json, marker, "}]}"]
    }
}

impl Blocks {
    fn add(&mut self, json: String, size: Size) {
        self.json.push(json);
        self.weight += size.weight();
    }

    fn add_texts(&mut self, label: &str, texts: &[impl AsRef<str>]) {
        for text in texts.iter().map(AsRef::as_ref).filter(|text| !text.trim().is_empty()) {
            self.add(json!({"type": "text", "text": text}).to_string(), Size::of_text(text.as_bytes()));
            self.note(label, text);
        }
    }

    fn note(&mut self, label: &str, text: &str) {
        self.flat.extend(["[", label, "]: ", text, "\n"]);
    }

    fn into_message(self, role: &str, results_of: Option<usize>) -> Option<Message> {
        let open_json = format!(r#"{{"role":"{role}","content":[{}"#, self.json.join(",").strip_suffix('}')?);
        Some(Message { open_json, weight: self.weight, flat: self.flat, results_of })
    }
}

/// Without the indentation of an export, which was never sent.
fn arguments(call: &ToolCall) -> String {
    let json = call.arguments.as_ref().map(|json| json.get()).filter(|json| json.starts_with('{')).unwrap_or("{}");
    serde_json::from_str::<serde_json::Value>(json).map_or_else(|_| json.to_owned(), |value| value.to_string())
}
