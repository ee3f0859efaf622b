//! The smallest Anthropic exchange, for tests that are not about its content.

pub const QUESTION: &str = r#"{"model":"claude-sonnet-4-6", "max_tokens":100,"stream":true,"messages":[{"role":"user","content":"Hello \ud83d"}]}"#;

macro_rules! first_event {
    () => {
        r#"event: message_start
data: {"type":"message_start","message":{"model":"claude-sonnet-4-6","usage":{"input_tokens":10,"cache_read_input_tokens":1000,"output_tokens":1}}}

"#
    };
}

pub const FIRST_EVENT: &str = first_event!();

/// Bills 10 tokens of input, 1,000 of cache read and 5 of output.
pub const ANSWER: &str = concat!(
    first_event!(),
    r#"event: content_block_delta
data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"你好 🌍"}}

event: message_delta
data: {"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":10,"cache_read_input_tokens":1000,"output_tokens":5}}

event: message_stop
data: {"type":"message_stop"}

"#
);
