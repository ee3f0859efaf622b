//! Tells providers' errors apart by their wording.

use std::sync::LazyLock;

use regex::Regex;

use super::fields::Fields;
use crate::model::{Failure, Tokens};

const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "prompt too long",
    "context_length_exceeded",
    "exceeds the context window",
    "maximum context length",
    "exceeded max context length",
    "exceed context limit",
    "exceeds the maximum number of tokens",
    ") exceeds the maximum",
    "input tokens exceeded",
    "input is too long",
    "maximum prompt length",
    "reduce the length of the messages",
    "exceeds the limit of",
    "exceeded model token limit",
    "context window exceeds limit",
    "exceeds the available context size",
];

const REASONING: &[&str] = &[
    "bound to a different conversation",
    "invalid `signature`",
    "invalid signature in thinking",
    "`redacted_thinking`",
    "invalid_encrypted_content",
    "without its required following item",
    "without its required 'reasoning' item",
    "thought signature",
    "thought_signature",
    "must be passed back to the api",
    "reasoning_content is missing",
];

static PROMPT_SIZE: LazyLock<Regex> = LazyLock::new(|| {
    size_after(r"too long: |token count \(|token count of |resulted in |request contains |requested:? |context limit: ")
});

/// Where the size that was "requested" includes the output limit, the prompt's own share follows it.
static MESSAGES_SIZE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\d[\d,]*) in (?:the|your) (?:messages|prompt)"));

static LIMIT: LazyLock<Regex> =
    LazyLock::new(|| size_after(r"> |length is |tokens allowed \(?|the limit of |token limit: "));

/// The failure of a response with an error status. `body` need not be JSON.
pub fn of_status(status: u16, body: &[u8]) -> Failure {
    let objects = Fields::parse_all(body);
    let error = objects.first().filter(|error| !error.is_empty());
    let wording = error.map_or_else(|| String::from_utf8_lossy(body).to_lowercase(), wording);
    match status {
        413 => overflow(&wording),
        // A rate limit or a quota can be worded like an overflow.
        401..=403 | 429 => Failure::Other,
        400 | 422 => by_wording(&wording).unwrap_or(Failure::InvalidRequest),
        _ => by_wording(&wording).unwrap_or(Failure::Other),
    }
}

/// The failure of an error inside a stream.
pub fn of_event(event: &Fields<'_>) -> Failure {
    let wording = wording(event);
    if wording.contains("rate_limit") {
        return Failure::Other;
    }
    by_wording(&wording).unwrap_or(Failure::Other)
}

/// The fields that describe an error, in lower case. Other fields may quote the prompt.
fn wording(body: &Fields<'_>) -> String {
    let error = body.object("error");
    // OpenRouter keeps its upstream's error in `metadata.raw`.
    let holders = [body, &error, &error.object("metadata")];
    let keys = ["message", "Message", "detail", "error", "code", "type", "raw"];
    let texts: Vec<_> = holders.iter().flat_map(|holder| keys.map(|key| holder.text(key))).flatten().collect();
    texts.join("\n").to_lowercase()
}

fn by_wording(wording: &str) -> Option<Failure> {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| wording.contains(phrase));
    if says(OVERFLOW) { Some(overflow(wording)) } else { says(REASONING).then_some(Failure::Reasoning) }
}

fn overflow(wording: &str) -> Failure {
    let size = |regex: &Regex| regex.captures(wording)?.get(1)?.as_str().replace(',', "").parse().ok().map(Tokens);
    Failure::Overflow { prompt: size(&MESSAGES_SIZE).or_else(|| size(&PROMPT_SIZE)), limit: size(&LIMIT) }
}

fn size_after(openings: &str) -> Regex {
    pattern(&format!(r"(?:{openings})(?:about )?(\d[\d,]*)"))
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns in this file are valid")
}
