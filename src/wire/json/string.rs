//! JSON string literals to text and back.

use std::fmt;

use bstr::ByteSlice;
use serde::Deserializer;
use serde::de::Visitor;

/// With replacement characters for a lone surrogate, which no `String` can hold. `None` for any other kind of value.
pub fn decoded(literal: &[u8]) -> Option<String> {
    serde_json::Deserializer::from_slice(literal).deserialize_bytes(Lossy).ok()
}

pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

struct Lossy;

impl Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(bytes.to_str_lossy().into_owned())
    }
}
