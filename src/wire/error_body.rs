//! Errors of our own, in the shape that each dialect's clients show to the user.

use serde_json::json;

use crate::model::Dialect;

/// Without a dialect it takes OpenAI's shape, which most clients read.
pub fn error_body(dialect: Option<Dialect>, status: u16, message: &str) -> String {
    let (kind, rpc_status) =
        if status < 500 { ("invalid_request_error", "FAILED_PRECONDITION") } else { ("api_error", "UNAVAILABLE") };
    match dialect {
        Some(Dialect::Anthropic) => json!({"type": "error", "error": {"type": kind, "message": message}}),
        Some(Dialect::Responses | Dialect::Chat) | None => {
            json!({"error": {"message": message, "type": kind, "param": null, "code": null}})
        }
        Some(Dialect::Gemini) => json!({"error": {"code": status, "message": message, "status": rpc_status}}),
        Some(Dialect::Bedrock) => json!({"message": message}),
    }
    .to_string()
}
