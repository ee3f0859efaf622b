//! A request as a provider sees it: a flat list of blocks. It shares no code with the proxy's reader.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use serde_json::Value;
use spanknsave::model::Dialect;

use crate::support::history::LONE_SURROGATE;

pub struct Prompt {
    pub json: Value,
    /// The tools and the system text, then the conversation.
    pub blocks: Vec<Block>,
    /// Each message's role, as the dialect spells it.
    pub roles: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// `None` for the tools, and for system text outside the messages.
    pub message: Option<usize>,
    pub role: Role,
    pub kind: Kind,
    /// Its words, a call's arguments, or the JSON of anything else.
    pub text: String,
    /// Of a call or a result.
    pub id: String,
    pub tool: String,
    pub failed: bool,
    /// It is, or holds, an image or a document.
    pub has_file: bool,
    pub seal: Option<String>,
    /// The id that OpenAI gave to the item.
    pub item_id: Option<String>,
    /// The lifetime, in seconds, of each cache marker on it.
    pub markers: Vec<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Role {
    #[default]
    System,
    User,
    Assistant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    Text,
    Thought,
    Call,
    Result,
    #[default]
    Other,
}

pub fn hash(value: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(value)
}

impl Block {
    /// Of all but its markers.
    pub fn digest(&self) -> u64 {
        hash((self.role, self.kind, &self.text, &self.id, &self.tool, self.failed, &self.seal, &self.item_id))
    }

    pub fn tokens(&self) -> u64 {
        let words = if self.has_file && self.kind == Kind::Other { 0 } else { self.text.len() as u64 * 10 / 35 };
        words + 5 + if self.has_file { 1_500 } else { 0 }
    }

    fn of(kind: Kind, text: &Value) -> Self {
        Self { kind, text: string(text), ..Self::default() }
    }

    fn call(id: &Value, tool: &Value, arguments: &Value) -> Self {
        Self { id: string(id), tool: string(tool), ..Self::of(Kind::Call, arguments) }
    }

    fn result(id: &Value, content: &Value, failed: bool) -> Self {
        let parts = content_of(content);
        let texts = Vec::from_iter(parts.iter().filter(|part| part.kind == Kind::Text).map(|part| part.text.as_str()));
        let (has_file, markers) = (texts.len() < parts.len(), parts.iter().flat_map(|it| it.markers.clone()).collect());
        Self {
            kind: Kind::Result,
            text: texts.join("\n"),
            id: string(id),
            failed,
            has_file,
            markers,
            ..Self::default()
        }
    }

    fn thought(text: &Value, seal: &Value) -> Self {
        Self::of(Kind::Thought, text).sealed(seal)
    }

    fn other(block: &Value) -> Self {
        let mut block = block.clone();
        block.as_object_mut().unwrap().retain(|key, _| key != "cache_control" && key != "id");
        let other = Self::of(Kind::Other, &block);
        Self { has_file: other.text.contains("iVBO"), ..other }
    }

    fn sealed(self, seal: &Value) -> Self {
        Self { seal: seal.as_str().map(str::to_owned), ..self }
    }

    fn marked(mut self, holder: &Value) -> Self {
        self.markers.extend(holder.get("cache_control").map(lifetime));
        self
    }
}

impl Prompt {
    /// The error is a reason to refuse the request.
    pub fn read(dialect: Dialect, body: &[u8]) -> Result<Self, String> {
        let text = str::from_utf8(body).map_err(|error| error.to_string())?.replace(r"\ud83d", LONE_SURROGATE);
        let json: Value = serde_json::from_str(&text).map_err(|error| format!("the body is not JSON: {error}"))?;
        let tools = if dialect == Dialect::Bedrock { &json["toolConfig"]["tools"] } else { &json["tools"] };
        let system = [&json["system"], &json["instructions"], &json["systemInstruction"]["parts"]];
        let mut blocks = Vec::new();
        for head in [tools].into_iter().chain(system) {
            blocks.extend(blocks_of(head, text_or_other)?);
        }
        let mut roles = Vec::new();
        for (index, message) in messages(&json).iter().enumerate() {
            let read = match dialect {
                Dialect::Anthropic => blocks_of(&message["content"], anthropic)?,
                Dialect::Responses => responses(message),
                Dialect::Chat => chat(message),
                Dialect::Gemini => blocks_of(&message["parts"], gemini)?,
                Dialect::Bedrock => blocks_of(&message["content"], bedrock)?,
            };
            let role = match (message["role"].as_str(), message["type"].as_str()) {
                (Some("system" | "developer"), _) => Role::System,
                (Some("user" | "tool"), _) | (_, Some("function_call_output")) => Role::User,
                _ => Role::Assistant,
            };
            if read.is_empty() {
                return Err(format!("messages.{index}: all messages must have non-empty content"));
            }
            blocks.extend(read.into_iter().map(|block| Block { message: Some(index), role, ..block }));
            roles.push(string(&message["role"]));
        }
        Ok(Self { json, blocks, roles })
    }

    pub fn messages(&self) -> &[Value] {
        messages(&self.json)
    }

    pub fn tokens(&self) -> u64 {
        self.blocks.iter().map(Block::tokens).sum()
    }

    pub fn of_kind(&self, kind: Kind) -> impl DoubleEndedIterator<Item = &Block> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    pub fn shows(&self, text: &str) -> bool {
        self.blocks.iter().any(|block| block.text.contains(text))
    }

    /// Whether a cache that holds `earlier` can serve all of it to this request.
    pub fn extends(&self, earlier: &Self) -> bool {
        self.blocks.iter().map(Block::digest).take(earlier.blocks.len()).eq(earlier.blocks.iter().map(Block::digest))
    }

    /// The first block of the turn in progress.
    pub fn turn_start(&self) -> usize {
        self.blocks.iter().rposition(|block| block.role == Role::User && block.kind == Kind::Text).unwrap_or(0)
    }

    pub fn output_limit(&self) -> Option<u64> {
        let places = [
            "/max_tokens",
            "/max_output_tokens",
            "/max_completion_tokens",
            "/generationConfig/maxOutputTokens",
            "/inferenceConfig/maxTokens",
        ];
        places.into_iter().find_map(|place| self.json.pointer(place)?.as_u64())
    }
}

fn anthropic(block: &Value) -> Block {
    match block["type"].as_str().unwrap_or_default() {
        "thinking" => Block::thought(&block["thinking"], &block["signature"]),
        "redacted_thinking" => Block::thought(&Value::Null, &block["data"]),
        "tool_use" => Block::call(&block["id"], &block["name"], &block["input"]),
        "tool_result" => Block::result(&block["tool_use_id"], &block["content"], block["is_error"] == true),
        _ => text_or_other(block),
    }
}

fn responses(item: &Value) -> Vec<Block> {
    let blocks = match item["type"].as_str().unwrap_or("message") {
        "message" => content_of(&item["content"]),
        "reasoning" => vec![Block::thought(&item["summary"][0]["text"], &item["encrypted_content"])],
        "function_call" => vec![Block::call(&item["call_id"], &item["name"], &item["arguments"])],
        "function_call_output" => vec![Block::result(&item["call_id"], &item["output"], false)],
        _ => vec![Block::other(item)],
    };
    blocks.into_iter().map(|block| Block { item_id: item["id"].as_str().map(str::to_owned), ..block }).collect()
}

fn chat(message: &Value) -> Vec<Block> {
    let mut blocks = Vec::new();
    if message["role"] == "tool" {
        blocks.push(Block::result(&message["tool_call_id"], &message["content"], false));
    } else {
        let visible = ["reasoning_content", "reasoning"].into_iter().filter_map(|key| message.get(key));
        blocks.extend(visible.map(|text| Block::of(Kind::Thought, text)));
        blocks
            .extend(list(&message["reasoning_details"]).iter().map(|it| Block::thought(&it["text"], &it["signature"])));
        blocks.extend(content_of(&message["content"]).into_iter().filter(|block| !block.text.is_empty()));
        blocks.extend(list(&message["tool_calls"]).iter().map(|call| {
            let block = Block::call(&call["id"], &call["function"]["name"], &call["function"]["arguments"]);
            block.sealed(&call["extra_content"]["google"]["thought_signature"]).marked(call)
        }));
    }
    let last = blocks.pop().map(|last| last.marked(message));
    blocks.into_iter().chain(last).collect()
}

fn gemini(part: &Value) -> Block {
    let block = if let Some(call) = part.get("functionCall") {
        Block::call(&call["id"], &call["name"], &call["args"])
    } else if let Some(result) = part.get("functionResponse") {
        let (tool, has_file) = (string(&result["name"]), result.get("parts").is_some());
        Block { tool, has_file, ..Block::result(&result["id"], &result["response"]["content"], false) }
    } else if part["thought"] == true {
        Block::of(Kind::Thought, &part["text"])
    } else {
        text_or_other(part)
    };
    block.sealed(&part["thoughtSignature"])
}

fn bedrock(block: &Value) -> Block {
    if let Some(call) = block.get("toolUse") {
        Block::call(&call["toolUseId"], &call["name"], &call["input"])
    } else if let Some(result) = block.get("toolResult") {
        Block::result(&result["toolUseId"], &result["content"], result["status"] == "error")
    } else if let Some(thought) = block.pointer("/reasoningContent/reasoningText") {
        Block::thought(&thought["text"], &thought["signature"])
    } else {
        text_or_other(block)
    }
}

fn text_or_other(block: &Value) -> Block {
    block.get("text").map_or_else(|| Block::other(block), |text| Block::of(Kind::Text, text))
}

fn content_of(content: &Value) -> Vec<Block> {
    blocks_of(content, text_or_other).unwrap_or_default()
}

fn blocks_of(content: &Value, read: fn(&Value) -> Block) -> Result<Vec<Block>, String> {
    let mut blocks = Vec::from_iter(content.is_string().then(|| Block::of(Kind::Text, content)));
    for block in list(content) {
        match (block.get("cachePoint"), blocks.last_mut()) {
            (None, _) => blocks.push(read(block).marked(block)),
            (Some(point), Some(marked)) if marked.markers.is_empty() => marked.markers.push(lifetime(point)),
            (Some(_), _) => return Err("a cachePoint cannot come first, or follow another".into()),
        }
    }
    Ok(blocks)
}

fn messages(json: &Value) -> &[Value] {
    ["messages", "input", "contents"].into_iter().find_map(|key| json.get(key)).map_or(&[], list)
}

fn lifetime(marker: &Value) -> u64 {
    if marker["ttl"] == "1h" { 3_600 } else { 300 }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
