//! A provider's answers and errors in each dialect.

use serde_json::{Value, json};
use spanknsave::model::Dialect;

use super::Bill;

/// `text` is a final answer. Without it the model has called a tool.
pub fn answer(dialect: Dialect, text: Option<&str>, bill: Bill, dropped: usize) -> Value {
    let Bill { fresh, read, written, output, .. } = bill;
    let (prompt, long) = (bill.prompt(), if bill.is_long_lived { written } else { 0 });
    let stop = |answer, call| if text.is_some() { answer } else { call };
    let details = json!({"cached_tokens": read, "cache_write_tokens": written});
    match dialect {
        Dialect::Anthropic => json!({
            "type": "message",
            "content": [{"type": "text", "text": text}],
            "stop_reason": stop("end_turn", "tool_use"),
            "input_transformations": vec![json!({"type": "thinking_dropped", "reason": "prefix_binding_mismatch"}); dropped],
            "usage": {
                "input_tokens": fresh, "cache_read_input_tokens": read, "cache_creation_input_tokens": written,
                "cache_creation": {"ephemeral_1h_input_tokens": long}, "output_tokens": output,
            },
        }),
        Dialect::Responses => json!({
            "status": "completed",
            "output": [{"type": stop("message", "function_call"), "call_id": "c", "content": [{"text": text}]}],
            "input_transformations": vec![json!({"type": "reasoning", "action": "removed", "reason": "prefix_mismatch"}); dropped],
            "usage": {"input_tokens": prompt, "input_tokens_details": details, "output_tokens": output},
        }),
        Dialect::Chat => json!({
            "choices": [{"message": {"content": text}, "finish_reason": stop("stop", "tool_calls")}],
            "usage": {"prompt_tokens": prompt, "prompt_tokens_details": details, "completion_tokens": output},
        }),
        Dialect::Gemini => json!({
            "candidates": [{
                "content": {"parts": [text.map_or(json!({"functionCall": {"name": "read"}}), |text| json!({"text": text}))]},
                "finishReason": "STOP",
            }],
            "usageMetadata": {"promptTokenCount": prompt, "cachedContentTokenCount": read, "candidatesTokenCount": output},
        }),
        Dialect::Bedrock => json!({
            "output": {"message": {"content": [{"text": text}]}},
            "stopReason": stop("end_turn", "tool_use"),
            "usage": {
                "inputTokens": fresh, "cacheReadInputTokens": read, "cacheWriteInputTokens": written,
                "cacheDetails": [{"ttl": "1h", "inputTokens": long}], "outputTokens": output,
            },
        }),
    }
}

pub fn error(dialect: Dialect, message: &str) -> Value {
    match dialect {
        Dialect::Bedrock => json!({"message": message}),
        _ => json!({"type": "error", "error": {"type": "invalid_request_error", "message": message}}),
    }
}

pub fn overflow(dialect: Dialect, prompt: u64, window: u64) -> String {
    match dialect {
        Dialect::Anthropic => format!("prompt is too long: {prompt} tokens > {window} maximum"),
        Dialect::Responses => "Your input exceeds the context window of this model.".into(),
        Dialect::Chat => format!("This model's maximum context length is {window} tokens."),
        Dialect::Gemini => {
            format!("The input token count ({prompt}) exceeds the maximum number of tokens allowed ({window}).")
        }
        Dialect::Bedrock => "Input is too long for requested model.".into(),
    }
}
