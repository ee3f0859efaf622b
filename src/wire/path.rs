//! What a request's path says: its dialect, and sometimes its model.

use percent_encoding::percent_decode_str;

use crate::model::Dialect;

/// A path at which a model generates an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub dialect: Dialect,
    /// Gemini, Bedrock and Vertex name the model here and not in the body.
    pub model: Option<String>,
}

impl Endpoint {
    /// `None` for model lists, token counts and the like. `path` has no query.
    pub fn of(path: &str) -> Option<Self> {
        let (before, last) = path.trim_end_matches('/').rsplit_once('/')?;
        let last = percent_decode_str(last).decode_utf8_lossy();
        let (dialect, model) = match last.rsplit_once(':').unwrap_or(("", &last)) {
            ("", "messages") => (Dialect::Anthropic, None),
            ("", "responses") => (Dialect::Responses, None),
            ("", "completions") if before.ends_with("/chat") => (Dialect::Chat, None),
            ("", "converse" | "converse-stream") => {
                let (_, model) = before.split_once("/model/")?;
                (Dialect::Bedrock, Some(percent_decode_str(model).decode_utf8_lossy().into_owned()))
            }
            (model, "generateContent" | "streamGenerateContent") => (Dialect::Gemini, Some(model.to_owned())),
            // Vertex serves other vendors' formats, and token counts, under the same verbs.
            (model, "rawPredict" | "streamRawPredict") if model.starts_with("claude") => {
                (Dialect::Anthropic, Some(model.to_owned()))
            }
            _ => return None,
        };
        Some(Self { dialect, model })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ending_gives_the_dialect_and_the_model() {
        for (path, dialect, model) in [
            ("/v1/messages", Dialect::Anthropic, None),
            ("/backend-api/codex/responses/", Dialect::Responses, None),
            ("/openai/deployments/d/chat/completions", Dialect::Chat, None),
            ("/models/gemini-3-pro:streamGenerateContent", Dialect::Gemini, Some("gemini-3-pro")),
            ("/publishers/google/models/gemini-4%3AgenerateContent", Dialect::Gemini, Some("gemini-4")),
            ("/model/us.amazon.nova-v1%3A0/converse-stream", Dialect::Bedrock, Some("us.amazon.nova-v1:0")),
            ("/model/arn:aws:bedrock:r:1:profile/p/converse", Dialect::Bedrock, Some("arn:aws:bedrock:r:1:profile/p")),
            ("/claude-opus-4-5@20251101:streamRawPredict", Dialect::Anthropic, Some("claude-opus-4-5@20251101")),
        ] {
            assert_eq!(Endpoint::of(path), Some(Endpoint { dialect, model: model.map(str::to_owned) }), "{path}");
        }
    }

    #[test]
    fn a_path_that_generates_nothing_has_no_dialect() {
        for path in [
            "",
            "/models",
            "/v1/messages/count_tokens",
            "/v1/messages/batches",
            "/v1/responses/input_tokens",
            "/v1/completions",
            "/models/gemini-3-pro:countTokens",
            "/models/count-tokens:rawPredict",
            "/models/mistral-large:streamRawPredict",
            "/model/m/invoke",
        ] {
            assert_eq!(Endpoint::of(path), None, "{path}");
        }
    }
}
