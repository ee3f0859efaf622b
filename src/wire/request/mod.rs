//! Request bytes to a neutral view of the conversation, and neutral edits back to bytes.

mod anthropic;
mod bedrock;
mod chat;
mod fates;
mod gemini;
mod grammar;
mod head;
mod part;
mod responses;
mod rewrite;
mod scan;
mod side_call;
mod size;
mod splice;

use bstr::ByteSlice;
use bytes::Bytes;
use jiff::SignedDuration;
use memchr::memmem::Finder;

pub use head::Head;
pub use part::{Part, PartKind, Side};
pub use rewrite::{Fate, Replacement, Rewrite};
pub use scan::{Scanner, opening_digest};
pub use side_call::{refresh_body, summary_body};
pub use size::Size;

pub use super::json::Malformed;
use super::json::{Cursor, Raw};
use crate::model::{Anchor, Dialect};

/// One request, as a [`Scanner`] has read it.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub dialect: Dialect,
    pub head: &'a Head,
    /// The conversation, without the system text that opens it.
    pub parts: &'a [Part],
    body: &'a Bytes,
    messages: &'a [scan::Message],
}

impl Request<'_> {
    /// A part's words, or a call's arguments as JSON.
    pub fn text(&self, part: usize) -> String {
        let sites = self.parts.get(part).map_or(&[][..], |part| &part.site.texts);
        let mut texts = sites
            .iter()
            .map(|site| Raw::new(self.body, site.value))
            .map(|value| value.text().unwrap_or_else(|| value.bytes().to_str_lossy().into_owned()));
        let first = texts.next().unwrap_or_default();
        texts.fold(first, |all, text| all + "\n" + &text)
    }

    /// Whether a part is spelled with these bytes somewhere. It decodes nothing.
    pub fn holds(&self, part: usize, needle: &Finder<'_>) -> bool {
        self.parts.get(part).is_some_and(|part| needle.find(part.site.span.of(self.body)).is_some())
    }

    /// The first `parts` parts, if there are so many.
    pub fn anchor(&self, parts: usize) -> Option<Anchor> {
        match parts.checked_sub(1) {
            Some(last) => self.parts.get(last).map(|part| Anchor { parts, digest: part.chain }),
            None => Some(Anchor::default()),
        }
    }

    pub fn whole(&self) -> Anchor {
        self.anchor(self.parts.len()).unwrap_or_default()
    }

    pub fn starts_with(&self, anchor: Anchor) -> bool {
        self.anchor(anchor.parts) == Some(anchor)
    }

    /// The weight of the whole prompt.
    pub fn weight(&self) -> u64 {
        self.head.weight() + self.parts.iter().map(Part::weight).sum::<u64>()
    }

    pub fn history_is_on_server(&self) -> bool {
        self.head.history_on_server || self.parts.iter().any(|part| part.kind == PartKind::Reference)
    }

    /// Whether the client asks, with a marker, for the conversation to be cached.
    pub fn has_markers(&self) -> bool {
        self.last_marker().is_some()
    }

    /// The lifetime that the client asks for, if it names one.
    pub fn cache_lifetime(&self) -> Option<SignedDuration> {
        self.last_marker().and_then(|marker| marker.lifetime).or(self.head.cache_lifetime)
    }

    fn last_marker(&self) -> Option<part::Marker> {
        self.head.closing_marker.or_else(|| self.parts.iter().rev().find_map(|part| part.site.marker))
    }
}

/// The members of a JSON object that are strings or numbers, as text. Anything else gives none.
pub fn scalar_members(json: &str) -> Vec<(String, String)> {
    let members = Cursor::new(json.as_bytes(), 0).object().map(|object| object.members).unwrap_or_default();
    let scalar = |value: Raw<'_>| value.text().or_else(|| value.number().map(|number| number.to_string()));
    members.into_iter().filter_map(|member| Some((member.key.text()?, scalar(member.value)?))).collect()
}

/// The `model` of a body. Clients write it first, and nothing after it is read.
pub fn model_in(body: &[u8]) -> Option<String> {
    let mut cursor = Cursor::new(body, 0);
    cursor.members_before("model").and_then(|_| cursor.value()).ok()?.text()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_top_level_names_the_model() {
        assert_eq!(model_in(br#"{"input": [{"model": "a\ud83d"}], "model": "b", "cut"#).as_deref(), Some("b"));
        assert_eq!(model_in(br#"{"input": [{"model": "a"}]}"#), None);
    }
}
