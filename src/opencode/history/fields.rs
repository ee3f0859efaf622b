//! The pieces of JSON that both release lines store alike.

use std::collections::HashMap;
use std::fmt;

use jiff::Timestamp;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{Exchange, Spent};
use crate::model::{Ending, NanoUsd, Tokens, Usage};

/// What OpenCode sends as the result of a call that never ended.
pub const UNFINISHED_RESULT: &str = "Tool execution aborted";

/// A JavaScript string, which may have been cut in the middle of a character.
#[derive(Default)]
pub struct Text(pub String);

/// Milliseconds since 1970.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Moment(pub Timestamp);

#[derive(Deserialize)]
pub struct Times {
    created: Moment,
    completed: Option<Moment>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Counts {
    total: Count,
    input: Count,
    output: Count,
    reasoning: Count,
    cache: CacheCounts,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct CacheCounts {
    read: Count,
    write: Count,
}

/// OpenCode derives some counts by subtraction, so with an odd provider they can be negative or null.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(from = "Option<f64>")]
struct Count(Tokens);

impl Times {
    pub fn exchange(&self, provider: String, model: String, ending: Ending, spent: Spent) -> Exchange {
        let Moment(at) = self.created;
        Exchange { at, ended_at: self.completed.map_or(at, |Moment(end)| end), provider, model, ending, spent }
    }
}

impl Counts {
    pub fn spent(self, dollars: Option<f64>) -> Spent {
        let Self {
            total: Count(total),
            input: Count(input),
            output: Count(output),
            reasoning: Count(reasoning),
            cache,
        } = self;
        let usage = Usage {
            input,
            cache_read: cache.read.0,
            cache_write: cache.write.0,
            output,
            reasoning,
            ..Usage::default()
        };
        // Early releases count reasoning in the output too. Only the total tells.
        let output = if total == usage.total() { output } else { output + reasoning };
        Spent { usage: Usage { output, ..usage }, cost: NanoUsd::from_dollars(dollars.unwrap_or(0.0).max(0.0)) }
    }
}

pub fn parse<'a, T: Deserialize<'a>>(json: &'a RawValue) -> serde_json::Result<T> {
    serde_json::from_str(json.get())
}

/// An object's `type`. Reading it first lets a type that we do not know have fields of any shape.
pub fn type_of(object: &RawValue) -> serde_json::Result<String> {
    #[derive(Deserialize)]
    struct Typed {
        r#type: String,
    }
    parse(object).map(|typed: Typed| typed.r#type)
}

/// Each provider has its own name and place for sealed reasoning. It is the longest string that is kept for it.
pub fn longest_string(json: &RawValue, depth: u8) -> usize {
    if json.get().starts_with('"') {
        return json.get().len();
    }
    let members: HashMap<String, &RawValue> = if depth > 0 { parse(json).unwrap_or_default() } else { HashMap::new() };
    members.into_values().map(|member| longest_string(member, depth - 1)).max().unwrap_or(0)
}

impl From<Option<f64>> for Count {
    fn from(count: Option<f64>) -> Self {
        Self(Tokens(count.unwrap_or(0.0) as u64))
    }
}

impl TryFrom<f64> for Moment {
    type Error = jiff::Error;
    fn try_from(milliseconds: f64) -> Result<Self, jiff::Error> {
        Timestamp::from_millisecond(milliseconds as i64).map(Self)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Lossy;
        impl Visitor<'_> for Lossy {
            type Value = Text;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }
            fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Text, E> {
                Ok(Text(String::from_utf8_lossy(bytes).into_owned()))
            }
        }
        deserializer.deserialize_bytes(Lossy)
    }
}
