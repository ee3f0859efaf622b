//! A forgiving view of one object of a response: a field of an unexpected type spoils nothing beside it.

use crate::model::Tokens;
use crate::wire::json::{Cursor, Object, Raw};

/// A null field counts as absent, and an absent or mistyped object as an empty one.
#[derive(Default)]
pub struct Fields<'a>(Object<'a>);

impl<'a> Fields<'a> {
    pub fn parse(json: &'a [u8]) -> Self {
        Self(Cursor::new(json, 0).object().unwrap_or_default())
    }

    /// The objects of an array, or the one object that `json` is.
    pub fn parse_all(json: &'a [u8]) -> Vec<Self> {
        Cursor::new(json, 0).value().map(Self::all_of).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.members.is_empty()
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.get(key).is_some()
    }

    pub fn object(&self, key: &str) -> Self {
        self.0.get(key).map(Self::of).unwrap_or_default()
    }

    pub fn objects(&self, key: &str) -> Vec<Self> {
        self.0.get(key).map(Self::all_of).unwrap_or_default()
    }

    /// A string as it is written, for comparing with a name. Empty when there is none.
    pub fn word(&self, key: &str) -> &'a str {
        str::from_utf8(self.0.keyword(key)).unwrap_or_default()
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.0.get(key)?.text()
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(Raw::is_true)
    }

    /// A number that is finite and not negative.
    pub fn amount(&self, key: &str) -> Option<f64> {
        let digits = str::from_utf8(self.0.get(key)?.bytes()).ok()?;
        digits.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
    }

    pub fn tokens(&self, key: &str) -> Option<Tokens> {
        self.amount(key).map(|amount| Tokens(amount as u64))
    }

    /// A counter for which absent means zero.
    pub fn count(&self, key: &str) -> Tokens {
        self.tokens(key).unwrap_or_default()
    }

    fn of(value: Raw<'a>) -> Self {
        Self(value.object().unwrap_or_default())
    }

    fn all_of(value: Raw<'a>) -> Vec<Self> {
        match value.items() {
            Ok(items) => items.into_iter().map(Self::of).collect(),
            Err(_) => value.object().into_iter().map(Self).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_field_spoils_nothing_beside_it() {
        let fields = Fields::parse(br#"{"\ud83d": 1, "text": "a\ud83d", "minus": -1, "none": null, "n": 7.0}"#);

        assert_eq!(fields.tokens("n"), Some(Tokens(7)));
        assert_eq!((fields.tokens("minus"), fields.tokens("text"), fields.has("none")), (None, None, false));
        assert!(fields.text("text").unwrap().starts_with("a\u{fffd}"));
    }
}
