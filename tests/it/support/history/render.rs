//! Writes a history out in each dialect.

use serde_json::{Value, json};
use spanknsave::model::Dialect;

use super::{Entry, History, Step, Tool, Verb, filler};
use crate::support::Host;
use crate::support::opencode::Line;

pub fn body(history: &History) -> Value {
    let mut body = match history.host.dialect() {
        Dialect::Anthropic => anthropic(history),
        Dialect::Responses => responses(history),
        Dialect::Chat => chat(history),
        Dialect::Gemini => gemini(history),
        Dialect::Bedrock => bedrock(history),
    };
    if history.system.is_some() {
        body.as_object_mut().unwrap().retain(|key, _| key != "tools" && key != "toolConfig");
    }
    body
}

fn anthropic(history: &History) -> Value {
    let text = |text: &str| json!({"type": "text", "text": text});
    let file = |kind, media, size| json!({"type": kind, "source": {"type": "base64", "media_type": media, "data": data(size)}});
    let mut messages = Messages::new("content", history.line == Line::One);
    for entry in &history.entries {
        match entry {
            Entry::System(words) if history.host.binds_reasoning() => messages.add("system", [text(words)]),
            Entry::User(words) | Entry::Client(words) => messages.add("user", [text(words)]),
            Entry::System(words) => messages.add("user", [text(&update(words))]),
            Entry::Image(size) => messages.attach(file("image", "image/png", *size)),
            Entry::Pdf(size) => messages.attach(file("document", "application/pdf", *size)),
            Entry::Step(step) => {
                let thought = step.thought.iter().map(|thought| match thought.as_str() {
                    "" if step.number % 2 == 0 => json!({"type": "redacted_thinking", "data": step.seal}),
                    _ => json!({"type": "thinking", "thinking": thought, "signature": step.seal}),
                });
                let id = format!("srvtoolu_{}", step.number);
                let search = [
                    json!({"type": "server_tool_use", "id": id, "name": "web_search", "input": {"query": id}}),
                    json!({"type": "web_search_tool_result", "tool_use_id": id, "content": []}),
                ];
                let said = search.into_iter().filter(|_| step.is_exotic).chain(step.text.as_deref().map(text));
                let uses = calls(history, step)
                    .map(|it| json!({"type": "tool_use", "id": it.id, "name": it.name, "input": it.arguments}));
                messages.add("assistant", thought.chain(said).chain(uses));
                let results = calls(history, step).map(|it| {
                    let content = it.content(text, file("image", "image/png", 400));
                    let result = json!({"type": "tool_result", "tool_use_id": it.id, "content": content});
                    with(result, "is_error", it.tool.failed.then_some(json!(true)))
                });
                messages.add("user", results);
            }
        }
    }
    let mut system: Vec<Value> = system(history).iter().map(|block| text(block)).collect();
    let mut tools = tools(history, "input_schema");
    let mut marked: Vec<&mut Value> = marked_messages(history, &mut messages.all)
        .filter_map(|message| message["content"].as_array_mut()?.last_mut())
        .filter(|block| !block["type"].as_str().unwrap().ends_with("thinking"))
        .collect();
    marked.extend(system.iter_mut().step_by(2).chain(tools.last_mut().filter(|_| history.line == Line::Two)));
    marked.into_iter().for_each(|block| block["cache_control"] = marker(history, "ephemeral"));
    let body = json!({"model": history.host.model(), "system": system, "messages": messages.all, "tools": tools, "stream": true, "max_tokens": 32_000});
    with(body, "thinking", Some(thinking(history)))
}

fn responses(history: &History) -> Value {
    let has_ids = history.line == Line::Two;
    let text = |text: &str| json!({"type": "input_text", "text": text});
    let image = |size| json!({"type": "input_image", "image_url": data_url("image/png", size)});
    let instructions = (has_ids && history.host == Host::Gpt5).then(|| json!(system(history).join("\n")));
    let mut input = Messages::new("content", false);
    if instructions.is_none() {
        input.all.push(json!({"role": "developer", "content": system(history).join("\n")}));
    }
    for entry in &history.entries {
        match entry {
            Entry::User(words) | Entry::Client(words) => input.add("user", [text(words)]),
            Entry::System(words) => input.add("developer", [text(words)]),
            Entry::Image(size) => input.attach(image(*size)),
            Entry::Pdf(size) => {
                input.attach(json!({"type": "input_file", "file_data": data_url("application/pdf", *size)}))
            }
            Entry::Step(step) => {
                let mut items = Vec::from_iter(step.thought.iter().map(|thought| {
                    let summary =
                        Vec::from_iter((!thought.is_empty()).then(|| json!({"type": "summary_text", "text": thought})));
                    json!({"type": "reasoning", "summary": summary, "encrypted_content": step.seal})
                }));
                items.extend(
                    step.is_exotic.then(|| json!({"type": "web_search_call", "action": {"query": step.number}})),
                );
                items.extend(step.text.iter().map(|text| {
                    let phase = if step.tools.is_empty() { "final_answer" } else { "commentary" };
                    json!({"role": "assistant", "phase": phase, "content": [{"type": "output_text", "text": text}]})
                }));
                items.extend(calls(history, step).map(|it| {
                    json!({"type": "function_call", "call_id": it.id, "name": it.name, "arguments": it.arguments.to_string()})
                }));
                // An item's id names the reasoning that it rests on.
                let reasoning = if step.thought.is_some() { step.seal.as_str() } else { "" };
                let id = |index| has_ids.then(|| json!(format!("item_{}_{index}/{reasoning}", step.number)));
                input.all.extend(items.into_iter().enumerate().map(|(index, item)| with(item, "id", id(index))));
                input.all.extend(calls(history, step).map(|it| {
                    json!({"type": "function_call_output", "call_id": it.id, "output": it.content(text, image(400))})
                }));
            }
        }
    }
    let tools = tools(history, "parameters").into_iter().map(|tool| with(tool, "type", Some(json!("function"))));
    let body = json!({"model": history.host.model(), "input": input.all, "store": false, "reasoning": {"effort": "medium"}, "tools": Vec::from_iter(tools), "stream": true});
    with(body, "instructions", instructions)
}

fn chat(history: &History) -> Value {
    let host = history.host;
    let mut messages = vec![json!({"role": "system", "content": system(history).join("\n")})];
    let user = |content: Value| json!({"role": "user", "content": content});
    for entry in &history.entries {
        match entry {
            Entry::User(words) | Entry::Client(words) => messages.push(user(json!(words))),
            Entry::System(words) => messages.push(user(json!(update(words)))),
            Entry::Image(size) => {
                messages.push(user(json!([{"type": "image_url", "image_url": {"url": data_url("image/png", *size)}}])))
            }
            Entry::Pdf(size) => messages
                .push(user(json!([{"type": "file", "file": {"file_data": data_url("application/pdf", *size)}}]))),
            Entry::Step(step) => {
                messages.push(chat_reply(history, step));
                let result = |it: Call| json!({"role": "tool", "tool_call_id": it.id, "content": it.texts.join("\n")});
                messages.extend(calls(history, step).map(result));
            }
        }
    }
    if host.needs_markers() {
        let (system, conversation) = messages.split_first_mut().unwrap();
        for message in marked_messages(history, conversation).chain([system]) {
            match message["content"].as_str().filter(|_| history.line == Line::Two || message["role"] == "system") {
                Some(text) => {
                    message["content"] =
                        json!([{"type": "text", "text": text, "cache_control": marker(history, "ephemeral")}])
                }
                None => message["cache_control"] = marker(history, "ephemeral"),
            }
        }
    }
    let tools = tools(history, "parameters").into_iter().map(|tool| json!({"type": "function", "function": tool}));
    let limit = if matches!(host, Host::OpenAiChat | Host::Xai) { "max_completion_tokens" } else { "max_tokens" };
    json!({"model": host.model(), "messages": messages, "tools": Vec::from_iter(tools), "stream": true, "stream_options": {"include_usage": true}, limit: 32_000})
}

fn chat_reply(history: &History, step: &Step) -> Value {
    let mut uses = Vec::from_iter(calls(history, step).map(|it| {
        json!({"id": it.id, "type": "function", "function": {"name": it.name, "arguments": it.arguments.to_string()}})
    }));
    if let Some(first) = uses.first_mut().filter(|_| history.host == Host::GeminiChat) {
        first["extra_content"] = json!({"google": {"thought_signature": step.seal}});
    }
    let no_text = if history.line == Line::One { json!("") } else { Value::Null };
    let message = json!({"role": "assistant", "content": step.text.as_ref().map_or(no_text, |text| json!(text))});
    let message = with(message, "tool_calls", (!uses.is_empty()).then(|| json!(uses)));
    let message = with(message, "x_novelty", step.is_exotic.then(|| json!([step.number])));
    let thought = step.thought.as_ref();
    match history.host {
        Host::DeepSeek | Host::Kimi => {
            with(message, "reasoning_content", Some(json!(thought.map_or("", String::as_str))))
        }
        Host::Glm | Host::Xai => with(message, "reasoning_content", thought.map(|thought| json!(thought))),
        Host::Groq | Host::Ollama => with(message, "reasoning", thought.map(|thought| json!(thought))),
        Host::OpenRouter | Host::MiniMax => {
            let details = thought.map(|text| json!([{"type": "reasoning.text", "text": text, "signature": step.seal}]));
            with(message, "reasoning_details", details)
        }
        _ => message,
    }
}

fn gemini(history: &History) -> Value {
    let file = |media, size| json!({"inlineData": {"mimeType": media, "data": data(size)}});
    let mut contents = Messages::new("parts", false);
    for entry in &history.entries {
        match entry {
            Entry::User(words) | Entry::Client(words) => contents.add("user", [json!({"text": words})]),
            Entry::System(words) => contents.add("user", [json!({"text": update(words)})]),
            Entry::Image(size) => contents.attach(file("image/png", *size)),
            Entry::Pdf(size) => contents.attach(file("application/pdf", *size)),
            Entry::Step(step) => {
                let id = |it: &Call| (history.line == Line::Two).then(|| json!(it.id));
                let mut parts = Vec::from_iter(step.thought.iter().map(|text| json!({"text": text, "thought": true})));
                parts.extend(step.is_exotic.then(|| json!({"executableCode": {"code": step.number}})));
                parts.extend(step.text.iter().map(|text| json!({"text": text})));
                parts.extend(calls(history, step).enumerate().map(|(index, it)| {
                    let call =
                        json!({"functionCall": with(json!({"name": it.name, "args": it.arguments}), "id", id(&it))});
                    with(call, "thoughtSignature", (index == 0).then(|| json!(step.seal)))
                }));
                contents.add("model", parts);
                let results = calls(history, step).map(|it| {
                    let result =
                        json!({"name": it.name, "response": {"name": it.name, "content": it.texts.join("\n")}});
                    let result = with(result, "parts", it.tool.has_image.then(|| json!([file("image/png", 400)])));
                    json!({"functionResponse": with(result, "id", id(&it))})
                });
                contents.add("user", results);
            }
        }
    }
    json!({
        "generationConfig": {"maxOutputTokens": 32_000, "thinkingConfig": {"thinkingLevel": "high"}},
        "contents": contents.all,
        "systemInstruction": {"parts": [{"text": system(history).join("\n")}]},
        "tools": [{"functionDeclarations": tools(history, "parameters")}],
    })
}

fn bedrock(history: &History) -> Value {
    let text = |text: &str| json!({"text": text});
    let file = |kind: &str, format, size| json!({kind: {"format": format, "source": {"bytes": data(size)}}});
    let mut messages = Messages::new("content", true);
    for entry in &history.entries {
        match entry {
            Entry::User(words) | Entry::Client(words) => messages.add("user", [text(words)]),
            Entry::System(words) => messages.add("user", [text(&update(words))]),
            Entry::Image(size) => messages.attach(file("image", "png", *size)),
            Entry::Pdf(size) => messages.attach(file("document", "pdf", *size)),
            Entry::Step(step) => {
                let thought =
                    |text| json!({"reasoningContent": {"reasoningText": {"text": text, "signature": step.seal}}});
                let mut blocks = Vec::from_iter(step.thought.iter().map(thought));
                blocks.extend(step.is_exotic.then(|| json!({"novelty": {"number": step.number}})));
                blocks.extend(step.text.as_deref().map(text));
                let uses = |it: Call| json!({"toolUse": {"toolUseId": it.id, "name": it.name, "input": it.arguments}});
                messages.add("assistant", blocks.into_iter().chain(calls(history, step).map(uses)));
                let results = calls(history, step).map(|it| {
                    let result = json!({"toolUseId": it.id, "content": it.blocks(text, file("image", "png", 400))});
                    json!({"toolResult": with(result, "status", it.tool.failed.then_some(json!("error")))})
                });
                messages.add("user", results);
            }
        }
    }
    let point = json!({"cachePoint": marker(history, "default")});
    for message in marked_messages(history, &mut messages.all) {
        let blocks = message["content"].as_array_mut().unwrap();
        if blocks.last().unwrap().get("reasoningContent").is_none() {
            blocks.push(point.clone());
        }
    }
    let tools = tools(history, "inputSchema").into_iter().map(|tool| json!({"toolSpec": tool}));
    let tools = tools.chain((history.line == Line::Two).then(|| point.clone()));
    json!({
        "system": [text(&system(history).join("\n")), point],
        "messages": messages.all,
        "inferenceConfig": {"maxTokens": 32_000},
        "additionalModelRequestFields": {"thinking": thinking(history)},
        "toolConfig": {"tools": Vec::from_iter(tools)},
    })
}

/// Messages that hold a list of blocks under `key`.
struct Messages {
    all: Vec<Value>,
    key: &'static str,
    merges_neighbours: bool,
}

impl Messages {
    fn new(key: &'static str, merges_neighbours: bool) -> Self {
        Self { all: Vec::new(), key, merges_neighbours }
    }

    fn add(&mut self, role: &str, blocks: impl IntoIterator<Item = Value>) {
        let blocks = Vec::from_iter(blocks);
        match self.all.last_mut().filter(|last| self.merges_neighbours && last["role"] == role) {
            Some(last) => last[self.key].as_array_mut().unwrap().extend(blocks),
            None if blocks.is_empty() => {}
            None => self.all.push(with(json!({"role": role}), self.key, Some(blocks.into()))),
        }
    }

    /// To the user's message before it.
    fn attach(&mut self, block: Value) {
        self.all.last_mut().unwrap()[self.key].as_array_mut().unwrap().push(block);
    }
}

struct Call<'a> {
    tool: &'a Tool,
    id: String,
    name: &'static str,
    arguments: Value,
    texts: Vec<String>,
}

impl Call<'_> {
    fn blocks(&self, text: impl Fn(&str) -> Value, image: Value) -> Value {
        self.texts.iter().map(|words| text(words)).chain(self.tool.has_image.then_some(image)).collect()
    }

    /// A string where that will do.
    fn content(&self, text: impl Fn(&str) -> Value, image: Value) -> Value {
        if self.texts.len() > 1 || self.tool.has_image { self.blocks(text, image) } else { json!(self.texts[0]) }
    }
}

fn calls<'a>(history: &'a History, step: &'a Step) -> impl Iterator<Item = Call<'a>> {
    step.tools.iter().enumerate().map(move |(index, tool)| {
        let id = match history.host {
            Host::Ollama if history.repeats_ids => String::new(),
            Host::Kimi | Host::Glm | Host::GeminiChat | Host::Gemini if history.repeats_ids => "call_0".into(),
            _ => format!("c{:06}{index:02}", step.number),
        };
        let line = history.line;
        Call { tool, id, name: tool.name(line), arguments: tool.arguments(line), texts: tool.texts(line) }
    })
}

fn system(history: &History) -> Vec<String> {
    let project = &history.project;
    let blocks = [
        format!("You are a coding agent.\n{}", filler("guidance", 60)),
        format!("Instructions from: {project}/AGENTS.md\nKeep it simple.\n"),
        format!("<env>\n  Working directory: {project}\n  Workspace root folder: {project}\n</env>"),
    ];
    match (&history.system, history.line) {
        (Some(system), _) => vec![system.clone()],
        (None, Line::One) => vec![[0, 2, 1].map(|index| blocks[index].as_str()).join("\n")],
        (None, Line::Two) => blocks.into(),
    }
}

fn tools(history: &History, schema_key: &str) -> Vec<Value> {
    let define = |verb: Verb| {
        let (name, argument) = verb.names(history.line);
        json!({"name": name, "description": filler(name, 2), schema_key: {"type": "object", "required": [argument]}})
    };
    Verb::ALL.map(define).into()
}

fn marked_messages<'a>(history: &History, messages: &'a mut [Value]) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    messages.iter_mut().rev().take(if history.line == Line::One { 2 } else { 1 })
}

fn marker(history: &History, kind: &str) -> Value {
    with(json!({"type": kind}), "ttl", history.long_cache.then_some(json!("1h")))
}

fn thinking(history: &History) -> Value {
    let binding = (history.host == Host::BoundClaude).then(|| json!({"prefix_mismatch_behavior": "drop_block"}));
    with(json!({"type": "adaptive"}), "block_binding", binding)
}

fn update(text: &str) -> String {
    format!("<system-update>{text}</system-update>")
}

fn data(size: usize) -> String {
    "iVBO".repeat(size / 4)
}

fn data_url(media_type: &str, size: usize) -> String {
    format!("data:{media_type};base64,{}", data(size))
}

fn with(mut object: Value, key: &str, value: Option<Value>) -> Value {
    object.as_object_mut().unwrap().extend(value.map(|value| (key.to_owned(), value)));
    object
}
