//! JSON values as positions in a body.
//!
//! Nothing is decoded until it is asked for, so a lone surrogate, which no `String` can hold, does no harm.

mod cursor;
mod string;

pub use cursor::Cursor;
pub use string::quoted;

/// The most elements or members that one array or object may have.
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
#[derive(Clone, Copy, Default)]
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
        let mut cursor = Cursor::within(self);
        let mut items = Vec::new();
        cursor.expect(b'[')?;
        while cursor.has_more(items.len(), b']')? {
            items.push(cursor.value()?);
        }
        Ok(items)
    }

    pub fn object(self) -> Result<Object<'a>, Malformed> {
        Cursor::within(self).object()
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

#[derive(Default)]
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
