//! JSON values as positions in a body.
//!
//! Nothing is decoded until it is asked for, so a lone surrogate, which no `String` can hold, does no harm.

use serde::de::IgnoredAny;

use crate::wire::string;
pub use crate::wire::string::quoted;

/// The most elements or members that one array or object of a request may have.
pub const MOST_ELEMENTS: usize = 100_000;

/// The body is not JSON, or not of its dialect's shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the request body is not of the shape that its path implies")]
pub struct Malformed;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    /// The empty span at which to insert.
    pub fn at(offset: usize) -> Self {
        Self { start: offset, end: offset }
    }

    pub fn of(self, body: &[u8]) -> &[u8] {
        body.get(self.start..self.end).unwrap_or_default()
    }

    /// Just before the closing bracket of the array or object that this span covers.
    pub fn inside_end(self) -> Self {
        Self::at(self.end.saturating_sub(1))
    }
}

/// A valid JSON value.
#[derive(Clone, Copy)]
pub struct Raw<'a> {
    body: &'a [u8],
    pub span: Span,
}

impl<'a> Raw<'a> {
    pub fn new(body: &'a [u8], span: Span) -> Self {
        Self { body, span }
    }

    pub fn bytes(self) -> &'a [u8] {
        self.span.of(self.body)
    }

    pub fn is_string(self) -> bool {
        self.bytes().starts_with(b"\"")
    }

    pub fn is_true(self) -> bool {
        self.bytes() == b"true"
    }

    /// A string as it is spelled between its quotes. Good for keywords, which nobody escapes.
    pub fn spelling(self) -> &'a [u8] {
        self.bytes().strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or_default()
    }

    /// A string's text, with a replacement character for what is not Unicode.
    pub fn text(self) -> Option<String> {
        string::decoded(self.bytes())
    }

    pub fn number(self) -> Option<u64> {
        serde_json::from_slice(self.bytes()).ok()
    }

    pub fn items(self) -> Result<Vec<Self>, Malformed> {
        let mut cursor = Cursor::new(self.body, self.span.start);
        let mut items = Vec::new();
        cursor.expect(b'[')?;
        while cursor.has_more(items.len(), b']')? {
            items.push(cursor.value()?);
        }
        Ok(items)
    }

    pub fn object(self) -> Result<Object<'a>, Malformed> {
        Cursor::new(self.body, self.span.start).object()
    }

    /// Follows keys through nested objects.
    pub fn get(self, path: &[&str]) -> Option<Self> {
        path.iter().try_fold(self, |value, key| value.object().ok()?.get(key))
    }
}

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub key: Raw<'a>,
    pub value: Raw<'a>,
}

impl Member<'_> {
    pub fn span(self) -> Span {
        Span { start: self.key.span.start, end: self.value.span.end }
    }
}

pub struct Object<'a> {
    pub raw: Raw<'a>,
    pub members: Vec<Member<'a>>,
}

impl<'a> Object<'a> {
    /// A member that is null counts as absent. Of two with one key the last wins, as in JavaScript.
    pub fn member(&self, key: &str) -> Option<Member<'a>> {
        self.member_or_null(key).filter(|member| member.value.bytes() != b"null")
    }

    pub fn member_or_null(&self, key: &str) -> Option<Member<'a>> {
        self.members.iter().rfind(|member| member.key.spelling() == key.as_bytes()).copied()
    }

    pub fn get(&self, key: &str) -> Option<Raw<'a>> {
        self.member(key).map(|member| member.value)
    }

    pub fn keyword(&self, key: &str) -> &'a [u8] {
        self.get(key).map(Raw::spelling).unwrap_or_default()
    }

    pub fn text(&self, key: &str) -> String {
        self.get(key).and_then(Raw::text).unwrap_or_default()
    }

    /// The objects of an array member; none if it is absent.
    pub fn objects(&self, key: &str) -> Result<Vec<Self>, Malformed> {
        self.get(key).map_or(Ok(Vec::new()), |array| array.items()?.into_iter().map(Raw::object).collect())
    }
}

/// Walks the punctuation between values. serde_json reads the values themselves.
pub struct Cursor<'a> {
    body: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(body: &'a [u8], at: usize) -> Self {
        Self { body, at }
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
        let mut values = serde_json::Deserializer::from_slice(self.rest()).into_iter::<IgnoredAny>();
        values.next().and_then(Result::ok).ok_or(Malformed)?;
        let start = self.at;
        self.at += values.byte_offset();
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
}
