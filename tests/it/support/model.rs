//! A mock model that reacts to what it is sent, streams its reply in the request's dialect, and counts usage by size.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Answer, Received, Upstream};

/// What the model says in one step.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub reasoning: Option<String>,
    pub text: String,
    /// Each tool's name and arguments.
    pub calls: Vec<(&'static str, Value)>,
    /// Reported on top of [`OUTPUT_TOKENS`].
    pub extra_output: usize,
}

pub const OUTPUT_TOKENS: usize = 20;

const SUMMARY: &str =
    "Decisions: none so far. Files and symbols: only logs. Next step: go on until all have been seen.";

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn calls(calls: impl IntoIterator<Item = (&'static str, Value)>) -> Self {
        Self { calls: Vec::from_iter(calls), ..Self::default() }
    }
}

/// `script` answers the requests for a step or a compaction. A title, and any other question, gets two words.
pub fn model(mut script: impl FnMut(&Received) -> Reply + Send + 'static) -> Upstream {
    let (mut serial, mut cache) = (0, HashMap::new());
    Upstream::new(move |request| {
        let path = request.path.split('?').next().unwrap();
        let events = match path.rsplit(['/', ':']).next().unwrap() {
            "messages" => Response::anthropic,
            "responses" => Response::responses,
            "completions" => Response::chat,
            "streamGenerateContent" => Response::gemini,
            _ => return Answer::status(404, "{}"),
        };
        serial += 1;
        let prompt = request.tokens();
        let (reply, cached) = if request.is_step() || request.is_compaction() {
            let before = cache.insert(request.session().to_owned(), prompt);
            (script(request), before.filter(|&before| before <= prompt).unwrap_or(0))
        } else if request.is_the_proxys_own() {
            (Reply::text(SUMMARY), prompt)
        } else {
            (Reply::text("Two words"), 0)
        };
        let (output, is_openrouter) = (OUTPUT_TOKENS + reply.extra_output, path.starts_with("/openrouter/"));
        let response = Response { output, is_openrouter, reply, serial, prompt, cached };
        Answer::ok(String::from_iter(events(&response).iter().map(frame))).header("content-type", "text/event-stream")
    })
}

/// Every string in `value`, a line each, so that a test can search any dialect or export.
pub fn strings(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(strings).collect(),
        Value::Object(members) => members.values().map(strings).collect(),
        _ => String::new(),
    }
}

impl Received {
    /// The size that [`model`] reports for this prompt.
    pub fn tokens(&self) -> usize {
        self.body.len() / 4
    }

    pub fn session(&self) -> &str {
        self.header("x-opencode-session-id").unwrap_or_default()
    }

    pub fn history(&self) -> Vec<Value> {
        let body = self.json();
        ["messages", "input", "contents"].iter().find_map(|key| body[key].as_array()).cloned().unwrap_or_default()
    }

    pub fn last_message(&self) -> String {
        self.history().last().map(strings).unwrap_or_default()
    }

    pub fn is_step(&self) -> bool {
        self.text().contains(r#""tools":[{"#) && !self.is_compaction() && !self.is_the_proxys_own()
    }

    /// Our request for a summary, which repeats the last step with one more message.
    fn is_the_proxys_own(&self) -> bool {
        self.last_message().contains("comes from a proxy, not from the user")
    }

    /// Both lines of OpenCode give the model a template for the compaction's summary.
    pub fn is_compaction(&self) -> bool {
        !self.body.is_empty() && self.last_message().contains("<template>")
    }
}

struct Response {
    reply: Reply,
    serial: usize,
    prompt: usize,
    cached: usize,
    output: usize,
    is_openrouter: bool,
}

impl Response {
    fn anthropic(&self) -> Vec<Value> {
        let usage = json!({"input_tokens": 0, "output_tokens": 0, "cache_read_input_tokens": self.cached,
            "cache_creation_input_tokens": self.prompt - self.cached});
        let mut events = vec![json!({"type": "message_start", "message": {"id": self.id("msg", 0), "type": "message",
            "role": "assistant", "model": "mock", "content": [], "usage": usage}})];
        let thinking = self.reply.reasoning.iter().map(|thinking| {
            let signature = json!({"type": "signature_delta", "signature": self.id("signature", 0)});
            let deltas = vec![json!({"type": "thinking_delta", "thinking": thinking}), signature];
            (json!({"type": "thinking", "thinking": "", "signature": ""}), deltas)
        });
        let text = self
            .text()
            .map(|text| (json!({"type": "text", "text": ""}), vec![json!({"type": "text_delta", "text": text})]));
        let calls = self.calls().map(|(index, name, arguments)| {
            let block = json!({"type": "tool_use", "id": self.id("toolu", index), "name": name, "input": {}});
            (block, vec![json!({"type": "input_json_delta", "partial_json": arguments.to_string()})])
        });
        for (index, (block, deltas)) in thinking.chain(text).chain(calls).enumerate() {
            events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
            events.extend(
                deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
            );
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        let stop = json!({"stop_reason": if self.reply.calls.is_empty() { "end_turn" } else { "tool_use" }});
        events.push(json!({"type": "message_delta", "delta": stop, "usage": {"output_tokens": self.output}}));
        events.push(json!({"type": "message_stop"}));
        events
    }

    fn responses(&self) -> Vec<Value> {
        let mut response = json!({"id": self.id("resp", 0), "object": "response", "created_at": 0, "model": "mock",
            "status": "in_progress", "output": []});
        let mut events = vec![json!({"type": "response.created", "response": response})];
        // Each item, the member that is empty while it opens, and the event that fills it.
        let reasoning = self.reply.reasoning.iter().map(|text| {
            let item = json!({"type": "reasoning", "id": self.id("rs", 0), "encrypted_content": self.id("sealed", 0),
                "summary": [{"type": "summary_text", "text": text}]});
            let delta = json!({"type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": text});
            (item, ("summary", json!([])), delta)
        });
        let text = self.text().map(|text| {
            let item = json!({"type": "message", "id": self.id("msg", 0), "role": "assistant",
                "content": [{"type": "output_text", "text": text, "annotations": []}]});
            (
                item,
                ("content", json!([])),
                json!({"type": "response.output_text.delta", "content_index": 0, "delta": text}),
            )
        });
        let calls = self.calls().map(|(index, name, arguments)| {
            let item = json!({"type": "function_call", "id": self.id("fc", index), "call_id": self.id("call", index),
                "name": name, "arguments": arguments.to_string(), "status": "completed"});
            let delta = json!({"type": "response.function_call_arguments.delta", "delta": arguments.to_string()});
            (item, ("arguments", json!("")), delta)
        });
        for (index, (item, (member, empty), mut delta)) in reasoning.chain(text).chain(calls).enumerate() {
            let mut opened = item.clone();
            opened[member] = empty;
            (delta["output_index"], delta["item_id"]) = (json!(index), item["id"].clone());
            events.push(json!({"type": "response.output_item.added", "output_index": index, "item": opened}));
            events.push(delta);
            events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
            response["output"].as_array_mut().unwrap().push(item);
        }
        response["status"] = json!("completed");
        response["usage"] = json!({"input_tokens": self.prompt, "input_tokens_details": {"cached_tokens": self.cached},
            "output_tokens": self.output, "total_tokens": self.prompt + self.output});
        events.push(json!({"type": "response.completed", "response": response}));
        events
    }

    fn chat(&self) -> Vec<Value> {
        let chunk = |choices: Value, usage: Value| {
            json!({"id": self.id("chat", 0), "object": "chat.completion.chunk", "created": 0, "model": "mock",
                "choices": choices, "usage": usage})
        };
        let calls = self.calls().map(|(index, name, arguments)| {
            json!({"tool_calls": [{"index": index, "id": self.id("call", index), "type": "function",
                "function": {"name": name, "arguments": arguments.to_string()}}]})
        });
        // OpenRouter has its own members for reasoning, which OpenCode sends back only if they are signed.
        let reasoning = &self.reply.reasoning;
        let details = Vec::from_iter(reasoning.iter().map(|text| {
            json!({"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0, "text": text,
                "signature": self.id("signature", 0)})
        }));
        let mut opening = json!({"role": "assistant", "reasoning_content": reasoning});
        if self.is_openrouter {
            opening = json!({"role": "assistant", "reasoning": reasoning, "reasoning_details": details});
        }
        let deltas = [opening, json!({"content": self.text()})].into_iter().chain(calls);
        let mut events = Vec::from_iter(deltas.map(|delta| chunk(json!([{"index": 0, "delta": delta}]), Value::Null)));
        let stop = if self.reply.calls.is_empty() { "stop" } else { "tool_calls" };
        let usage = json!({"prompt_tokens": self.prompt, "prompt_tokens_details": {"cached_tokens": self.cached},
            "completion_tokens": self.output, "total_tokens": self.prompt + self.output});
        events.push(chunk(json!([{"index": 0, "delta": {}, "finish_reason": stop}]), Value::Null));
        events.extend([chunk(json!([]), usage), json!("[DONE]")]);
        events
    }

    fn gemini(&self) -> Vec<Value> {
        let calls = self.calls().map(|(index, name, arguments)| {
            let mut part = json!({"functionCall": {"name": name, "args": arguments}});
            if index == 0 {
                part["thoughtSignature"] = json!(self.id("signature", index));
            }
            part
        });
        let thought = self.reply.reasoning.iter().map(|text| json!({"text": text, "thought": true}));
        let parts = Vec::from_iter(thought.chain(self.text().map(|text| json!({"text": text}))).chain(calls));
        let usage = json!({"promptTokenCount": self.prompt, "cachedContentTokenCount": self.cached,
            "candidatesTokenCount": self.output, "totalTokenCount": self.prompt + self.output});
        let candidate = json!({"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"});
        vec![json!({"candidates": [candidate], "usageMetadata": usage})]
    }

    fn text(&self) -> Option<&str> {
        Some(self.reply.text.as_str()).filter(|text| !text.is_empty())
    }

    fn calls(&self) -> impl Iterator<Item = (usize, &str, &Value)> {
        self.reply.calls.iter().enumerate().map(|(index, (name, arguments))| (index, *name, arguments))
    }

    fn id(&self, prefix: &str, index: usize) -> String {
        format!("{prefix}_{}_{index}", self.serial)
    }
}

fn frame(event: &Value) -> String {
    match (event.as_str(), event["type"].as_str()) {
        (Some(sentinel), _) => format!("data: {sentinel}\n\n"),
        (None, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        (None, None) => format!("data: {event}\n\n"),
    }
}
