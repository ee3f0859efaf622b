//! A forgiving view of one JSON object.
//!
//! Values stay raw until they are asked for. So long text is only skipped over, and a field with an unexpected type
//! or a lone surrogate spoils nothing beside it.

use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::string;
use crate::model::Tokens;

/// The `model` of a request's body. Clients write it first, and nothing after it is read.
pub fn model_in(body: &[u8]) -> Option<String> {
    let mut model = None;
    // Leaving an object early is an error to the parser, so the answer comes by way of `model`.
    let _ = serde_json::Deserializer::from_slice(body).deserialize_map(ModelFinder(&mut model));
    model
}

/// A null field counts as absent, and an absent or mistyped object as an empty one.
#[derive(Debug, Default)]
pub(super) struct Object<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Object<'a> {
    pub fn parse(json: &'a str) -> Self {
        serde_json::from_str(json).unwrap_or_default()
    }

    /// The objects of an array, or the one object that `json` is.
    pub fn parse_all(json: &'a str) -> Vec<Self> {
        match json.trim_start().as_bytes().first() {
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
                items.into_iter().map(|item| Self::parse(item.get())).collect()
            }
            Some(b'{') => vec![Self::parse(json)],
            _ => Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, key: &str) -> bool {
        self.raw(key).is_some()
    }

    pub fn object(&self, key: &str) -> Self {
        self.raw(key).map(Self::parse).unwrap_or_default()
    }

    pub fn objects(&self, key: &str) -> Vec<Self> {
        self.raw(key).map(Self::parse_all).unwrap_or_default()
    }

    /// A string as it is written, for comparing with a name. Empty when there is none.
    pub fn word(&self, key: &str) -> &'a str {
        self.raw(key).and_then(unquote).unwrap_or_default()
    }

    /// A string, with replacement characters for a lone surrogate.
    pub fn text(&self, key: &str) -> Option<String> {
        string::decoded(self.raw(key)?.as_bytes())
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.raw(key) == Some("true")
    }

    /// A number that is finite and not negative.
    pub fn amount(&self, key: &str) -> Option<f64> {
        self.raw(key)?.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
    }

    pub fn tokens(&self, key: &str) -> Option<Tokens> {
        self.amount(key).map(|amount| Tokens(amount as u64))
    }

    /// A counter for which absent means zero.
    pub fn count(&self, key: &str) -> Tokens {
        self.tokens(key).unwrap_or_default()
    }

    fn raw(&self, key: &str) -> Option<&'a str> {
        self.0.iter().rev().find(|(name, _)| *name == key).map(|(_, value)| *value).filter(|value| *value != "null")
    }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Object(Vec::with_capacity(8)))
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            self.0.push((unquote(key.get()).unwrap_or_default(), value.get()));
        }
        Ok(self)
    }
}

fn unquote(json: &str) -> Option<&str> {
    json.strip_prefix('"')?.strip_suffix('"')
}

struct ModelFinder<'a>(&'a mut Option<String>);

impl<'de> Visitor<'de> for ModelFinder<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<&RawValue>()? {
            if unquote(key.get()) == Some("model") {
                *self.0 = map.next_value()?;
                break;
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_field_spoils_nothing_beside_it() {
        let object = Object::parse(r#"{"\ud83d": 1, "text": "a\ud83d", "minus": -1, "none": null, "n": 7.0}"#);

        assert_eq!(object.tokens("n"), Some(Tokens(7)));
        assert_eq!((object.tokens("minus"), object.tokens("text"), object.has("none")), (None, None, false));
        assert!(object.text("text").unwrap().starts_with("a\u{fffd}"));
    }

    #[test]
    fn only_the_top_level_names_the_model() {
        assert_eq!(model_in(br#"{"input": [{"model": "a\ud83d"}], "model": "b", "cut"#).as_deref(), Some("b"));
        assert_eq!(model_in(br#"{"input": [{"model": "a"}]}"#), None);
    }
}
