//! A provider that answers at once. It reports cache use by the request's length alone, so that it costs the same on
//! every route: a request that has grown reads the previous one from the cache, and one that has shrunk reads nothing.

use std::collections::HashMap;
use std::io::{BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::client::{content_length, header, read_head};

pub static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// In a paced stream.
pub const EVENTS: usize = 1_000;

/// By session, for requests that came through the proxy.
static CACHED: LazyLock<Mutex<HashMap<String, usize>>> = LazyLock::new(Mutex::default);

pub fn start() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for socket in listener.incoming().map(Result::unwrap) {
            socket.set_nodelay(true).unwrap();
            std::thread::spawn(|| serve(BufReader::new(socket)));
        }
    });
    address
}

fn serve(mut socket: BufReader<TcpStream>) -> Option<()> {
    let mut buffer = vec![0; 8 << 20];
    loop {
        let head = read_head(&mut socket)?;
        let length = content_length(&head);
        socket.read_exact(&mut buffer[..length]).ok()?;
        if header(&head, "x-paced").is_some() {
            return pace(socket.get_mut());
        }
        let request_line = head.lines().next()?;
        let key = format!("{request_line} {}", header(&head, "x-opencode-session-id")?);
        let prompt = length * 2 / 7;
        let read = CACHED.lock().unwrap().insert(key, prompt).filter(|&cached| cached <= prompt).unwrap_or(0);
        let (kind, answer) = answer(request_line, prompt, read);
        let response =
            format!("HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {}\r\n\r\n{answer}", answer.len());
        socket.get_mut().write_all(response.as_bytes()).ok()?;
    }
}

/// A content type and a body that asks for a tool, in the dialect of the path.
fn answer(path: &str, prompt: usize, read: usize) -> (&'static str, String) {
    let events = if path.contains("/messages") {
        let usage =
            json!({"input_tokens": 0, "cache_read_input_tokens": read, "cache_creation_input_tokens": prompt - read});
        vec![
            json!({"type": "message_start", "message": {"usage": usage}}),
            json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 50}}),
            json!({"type": "message_stop"}),
        ]
    } else if path.contains("/responses") {
        let usage =
            json!({"input_tokens": prompt, "input_tokens_details": {"cached_tokens": read}, "output_tokens": 50});
        vec![json!({"type": "response.completed", "response": {"output": [{"type": "function_call"}], "usage": usage}})]
    } else if path.contains("/completions") {
        let usage =
            json!({"prompt_tokens": prompt, "prompt_tokens_details": {"cached_tokens": read}, "completion_tokens": 50});
        vec![json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}], "usage": usage})]
    } else if path.contains("generatecontent") {
        let usage = json!({"promptTokenCount": prompt, "cachedContentTokenCount": read, "candidatesTokenCount": 50});
        let content = json!({"parts": [{"functionCall": {"name": "read"}}]});
        vec![json!({"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage})]
    } else {
        let usage = json!({"inputTokens": 0, "cacheReadInputTokens": read, "cacheWriteInputTokens": prompt - read, "outputTokens": 50});
        return ("application/json", json!({"stopReason": "tool_use", "usage": usage}).to_string());
    };
    ("text/event-stream", events.iter().map(|event| format!("data: {event}\n\n")).collect())
}

fn pace(socket: &mut TcpStream) -> Option<()> {
    socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n").ok()?;
    for _ in 0..EVENTS {
        std::thread::sleep(Duration::from_millis(1));
        let delta = r#"{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"sent at"#;
        socket.write_all(format!("data: {delta} {}\"}}}}\n\n", EPOCH.elapsed().as_nanos()).as_bytes()).ok()?;
    }
    Some(())
}
