//! Walks the punctuation between values. serde_json checks the values themselves, each of them once.

use memchr::memchr_iter;
use serde::de::IgnoredAny;

use super::{MOST_ELEMENTS, Malformed, Member, Object, Raw, Span};

pub struct Cursor<'a> {
    body: &'a [u8],
    pub at: usize,
    /// It is inside a value that has been checked already.
    is_valid: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(body: &'a [u8], at: usize) -> Self {
        Self { body, at, is_valid: false }
    }

    pub(super) fn within(value: Raw<'a>) -> Self {
        Self { body: value.body, at: value.span.start, is_valid: true }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.body.get(self.at..).unwrap_or_default()
    }

    /// Skips white space and shows the next byte.
    pub fn peek(&mut self) -> Option<u8> {
        self.at += self.rest().iter().take_while(|byte| byte.is_ascii_whitespace()).count();
        self.rest().first().copied()
    }

    pub fn expect(&mut self, byte: u8) -> Result<(), Malformed> {
        (self.peek() == Some(byte)).then(|| self.at += 1).ok_or(Malformed)
    }

    /// Moves to the next element of a list of which `seen` have been read, or past its `closing` bracket.
    pub fn has_more(&mut self, seen: usize, closing: u8) -> Result<bool, Malformed> {
        if self.expect(closing).is_ok() {
            return Ok(false);
        }
        if seen > 0 {
            self.expect(b',')?;
        }
        self.peek().filter(|_| seen < MOST_ELEMENTS).map(|_| true).ok_or(Malformed)
    }

    pub fn value(&mut self) -> Result<Raw<'a>, Malformed> {
        self.peek();
        let start = self.at;
        self.at +=
            if self.is_valid { valid_length(self.rest()) } else { checked_length(self.rest()) }.ok_or(Malformed)?;
        Ok(Raw::new(self.body, Span { start, end: self.at }))
    }

    /// Reads a member's key and its colon.
    pub fn key(&mut self) -> Result<Raw<'a>, Malformed> {
        let key = self.value()?;
        self.expect(b':')?;
        key.is_string().then_some(key).ok_or(Malformed)
    }

    pub fn object(&mut self) -> Result<Object<'a>, Malformed> {
        self.expect(b'{')?;
        let (start, mut members) = (self.at - 1, Vec::new());
        while self.has_more(members.len(), b'}')? {
            members.push(Member { key: self.key()?, value: self.value()? });
        }
        Ok(Object { raw: Raw::new(self.body, Span { start, end: self.at }), members })
    }

    /// Reads an object as far as the value of its first member `key`, and gives the members before that.
    pub fn members_before(&mut self, key: &str) -> Result<Object<'a>, Malformed> {
        self.expect(b'{')?;
        let mut members = Vec::new();
        while self.has_more(members.len(), b'}')? {
            let found = self.key()?;
            if found.spelling() == key.as_bytes() {
                return Ok(Object { raw: Raw::default(), members });
            }
            members.push(Member { key: found, value: self.value()? });
        }
        Err(Malformed)
    }
}

/// The length of the value with which `json` opens, if it is one.
fn checked_length(json: &[u8]) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_slice(json).into_iter::<IgnoredAny>();
    values.next()?.ok().map(|_| values.byte_offset())
}

/// The same for a value that is known to be valid. A tool's output lies four levels deep, and checking it again at
/// each level would take longer than all else that we do with a request.
fn valid_length(json: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        match json.get(at)? {
            b'"' => at += 1 + closing_quote(&json[at + 1..])?,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.checked_sub(1)?,
            _ if depth == 0 => return checked_length(json),
            _ => {}
        }
        at += 1;
        if depth == 0 {
            return Some(at);
        }
    }
}

fn closing_quote(text: &[u8]) -> Option<usize> {
    let backslashes_before = |at: usize| text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count();
    memchr_iter(b'"', text).find(|&at| backslashes_before(at).is_multiple_of(2))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::Value;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        const TEXT: &str = r#"["\\\[\]{},:aé\n]{0,6}"#;
        let scalars = prop_oneof![Just(Value::Null), any::<i32>().prop_map(Value::from), TEXT.prop_map(Value::from)];
        scalars.prop_recursive(4, 24, 4, |inner| {
            let members = prop::collection::vec((TEXT, inner.clone()), 0..4).prop_map(Value::from_iter);
            prop_oneof![members, prop::collection::vec(inner, 0..4).prop_map(Value::from)]
        })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_valid_value_ends_where_it_was_written_to_end(value in values(), next in values()) {
            for text in [format!("{value}"), format!("{value:#}")] {
                prop_assert_eq!(valid_length(format!("{text},{next}]").as_bytes()), Some(text.len()));
            }
        }
    }
}
