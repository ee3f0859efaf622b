//! Every error that we answer ourselves.
//!
//! OpenCode retries or compacts when an error's text holds certain numbers and phrases, whatever its status. So a
//! refusal that it should only show has status 402, and its text has none of them. No text quotes a key or a path.

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};

use super::body::Body;
use super::budget::Balance;
use super::stall::STALL_LIMIT;
use crate::model::Dialect;
use crate::wire::error_body;

const RETRIED_NUMBERS: [&str; 6] = ["429", "500", "502", "503", "504", "524"];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("serves only programs on this machine, not web pages or other hosts; call it as 127.0.0.1 or localhost")]
    Foreign,
    #[error("has nothing at this path; set the provider's baseURL to this address followed by /PROVIDER")]
    NotFound,
    #[error("does not carry WebSocket connections; use HTTP, which OpenCode falls back to by itself")]
    WebSocket,
    #[error(
        "does not know where the provider \"{id}\" is, and will not guess where to send a key; set \
         providers.{id}.upstream in spank-n-save.json to the base URL that OpenCode would call{like}",
        id = quotable(.provider),
        like = .example.map(|url| format!(", such as {url}")).unwrap_or_default(),
    )]
    NoUpstream { provider: String, example: Option<&'static str> },
    #[error(
        "cannot use the upstream of \"{id}\"; set providers.{id}.upstream in spank-n-save.json to an http or https \
         URL without a user name or password",
        id = quotable(.0),
    )]
    BadUpstream(String),
    #[error(
        "finds the upstream of \"{id}\" missing or unreadable in your settings, and will not guess where to send a \
         key; `spanknsave status` says what to mend",
        id = quotable(.0),
    )]
    UpstreamInDoubt(String),
    #[error(
        "is itself the upstream of \"{id}\"; set providers.{id}.upstream in spank-n-save.json to the provider's own \
         base URL",
        id = quotable(.0),
    )]
    Loop(String),
    #[error(
        "cannot carry a request signed with AWS credentials, because the signature covers its host and body; use a \
         Bedrock API key (AWS_BEARER_TOKEN_BEDROCK), or remove this provider's baseURL from opencode.json"
    )]
    Signed,
    #[error("sent nothing: {0}")]
    Budget(Balance),
    #[error(
        "did not get the whole request: the client broke off, or sent nothing for {} seconds; send it again",
        STALL_LIMIT.as_secs()
    )]
    Unfinished,
    #[error("is holding as many request bodies as its memory allows; send the request again")]
    Busy,
    #[error(
        "got no answer from {origin}: {cause}; check the network, HTTPS_PROXY, NODE_EXTRA_CA_CERTS and the provider's \
         upstream in spank-n-save.json"
    )]
    Unreachable { origin: String, cause: String },
}

impl Refusal {
    /// Also logs it, since a client may not show it.
    pub fn response(&self, dialect: Option<Dialect>) -> Response<Body> {
        let message = format!("spanknsave {self}");
        // OpenCode 2 tries a WebSocket in every session, and browsers ask for icons.
        if !matches!(self, Self::WebSocket | Self::NotFound) {
            tracing::warn!("{message}");
        }
        json_response(self.status(), error_body(dialect, self.status().as_u16(), &message))
    }

    fn status(&self) -> StatusCode {
        match self {
            Self::Foreign => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::WebSocket => StatusCode::UPGRADE_REQUIRED,
            Self::NoUpstream { .. }
            | Self::BadUpstream(_)
            | Self::UpstreamInDoubt(_)
            | Self::Loop(_)
            | Self::Signed
            | Self::Budget(_) => StatusCode::PAYMENT_REQUIRED,
            Self::Unfinished => StatusCode::REQUEST_TIMEOUT,
            Self::Busy => StatusCode::SERVICE_UNAVAILABLE,
            Self::Unreachable { .. } => StatusCode::BAD_GATEWAY,
        }
    }
}

pub fn json_response(status: StatusCode, json: String) -> Response<Body> {
    typed_response(status, "application/json", json)
}

pub fn typed_response(status: StatusCode, content_type: &'static str, text: String) -> Response<Body> {
    let mut response = Response::new(Body::rope([text.into()]));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn has_retried_number(text: &str) -> bool {
    RETRIED_NUMBERS.iter().any(|number| text.contains(number))
}

/// A provider's id is the client's text. It is shown only where it looks like an id and cannot set OpenCode off.
fn quotable(id: &str) -> &str {
    let is_plain = id.len() <= 32 && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if is_plain && !has_retried_number(id) { id } else { "PROVIDER" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_has_no_words_on_which_opencode_retries_or_compacts() {
        let phrases =
            ["rate limit", "overloaded", "connection refused", "try again", "too long", "token", "limit", "context"];
        for id in ["mine", "gpu-5000", "rate limit"].map(str::to_owned) {
            let unknown = Refusal::NoUpstream { provider: id.clone(), example: None };
            for refusal in [
                unknown,
                Refusal::UpstreamInDoubt(id.clone()),
                Refusal::BadUpstream(id.clone()),
                Refusal::Loop(id),
                Refusal::Signed,
            ] {
                let text = refusal.to_string();

                assert_eq!(refusal.status(), 402);
                assert!(!RETRIED_NUMBERS.iter().chain(&phrases).any(|words| text.contains(words)), "{text}");
            }
        }
    }
}
