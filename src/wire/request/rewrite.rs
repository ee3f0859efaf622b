//! Turns neutral edits into splices.

use std::sync::Arc;

use bytes::Bytes;

use super::part::Marker;
use super::splice::Splices;
use super::{Part, Request, Size, grammar};
use crate::model::Tokens;
use crate::wire::json::{Span, quoted};

/// Anthropic and Bedrock refuse a request with more.
const MOST_MARKERS: usize = 4;

/// What becomes of one part.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Fate {
    #[default]
    Kept,
    Removed,
    Replaced(Arc<Replacement>),
}

#[derive(Debug, PartialEq)]
pub struct Replacement {
    pub text: String,
    pub size: Size,
    /// Encoded once, because it is sent with every later request.
    pub(super) literal: Bytes,
}

impl Fate {
    pub fn replaced(text: String) -> Self {
        let (size, literal) = (Size::of_text(text.as_bytes()), quoted(&text).into());
        Self::Replaced(Arc::new(Replacement { text, size, literal }))
    }

    /// The size with which `part` is sent, if it is.
    pub fn size_of(&self, part: &Part) -> Option<Size> {
        match self {
            Self::Kept => Some(part.size),
            Self::Removed => None,
            Self::Replaced(replacement) => Some(replacement.size),
        }
    }

    pub fn weight_of(&self, part: &Part) -> u64 {
        self.size_of(part).map_or(0, Size::weight)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Rewrite<'a> {
    /// By part. Parts past its end are kept.
    pub fates: &'a [Fate],
    /// Parts after which the prompt should be cached too.
    pub markers: &'a [usize],
    /// Lowers the client's limit, or adds one in the dialects that allow it.
    pub output_limit: Option<Tokens>,
}

impl Rewrite<'_> {
    pub(super) fn fate(&self, part: usize) -> &Fate {
        self.fates.get(part).unwrap_or(&Fate::Kept)
    }
}

impl Request<'_> {
    /// The body with `rewrite` made, or `None` if that changes nothing.
    pub fn rewritten(&self, rewrite: Rewrite<'_>) -> Option<Vec<Bytes>> {
        let mut splices = Splices::default();
        self.splice_fates(rewrite, &mut splices);
        self.splice_markers(rewrite, &mut splices);
        if let Some(limit) = rewrite.output_limit {
            self.splice_output_limit(limit, &mut splices);
        }
        (!splices.is_empty()).then(|| splices.apply(self.body))
    }

    /// How many markers we can keep up, given that one of the client's may go if another does its job.
    pub fn room_for_markers(&self) -> usize {
        if !self.parts.iter().any(Part::takes_marker) {
            return 0;
        }
        let theirs = self.client_markers(Rewrite::default());
        (MOST_MARKERS + usize::from(theirs.len() > 2)).saturating_sub(theirs.len())
    }

    fn splice_markers(&self, rewrite: Rewrite<'_>, splices: &mut Splices) {
        if rewrite.markers.is_empty() {
            return;
        }
        let theirs = self.client_markers(rewrite);
        let Some(last) = theirs.first() else { return };
        let is_free = |at: &&usize| {
            let is_unmarked =
                self.parts.get(**at).is_some_and(|part| part.takes_marker() && part.site.marker.is_none());
            is_unmarked && *rewrite.fate(**at) != Fate::Removed
        };
        let ours: Vec<_> = rewrite.markers.iter().filter(is_free).take(MOST_MARKERS - 1).collect();
        for given_up in theirs.iter().skip(MOST_MARKERS - ours.len()) {
            splices.drop(given_up.span);
        }
        for &at in ours {
            // Longer lifetimes must come first, so ours copies that of the next marker.
            let next = self.parts[at..].iter().find_map(|part| part.site.marker).unwrap_or(*last);
            let value = String::from_utf8_lossy(next.value.of(self.body));
            let (span, text) = grammar::of(self.dialect).marker(self.parts[at].site.span, &value);
            splices.put(span, text);
        }
    }

    /// The client's markers, most useful first: the last of the conversation, the last of the head, then the others.
    fn client_markers(&self, rewrite: Rewrite<'_>) -> Vec<Marker> {
        let sent = self.parts.iter().enumerate().rev().filter(|(at, _)| *rewrite.fate(*at) != Fate::Removed);
        let mut conversation =
            self.head.closing_marker.into_iter().chain(sent.filter_map(|(_, part)| part.site.marker));
        let last = conversation.next();
        last.into_iter().chain(self.head.markers.iter().rev().copied()).chain(conversation).collect()
    }

    fn splice_output_limit(&self, limit: Tokens, splices: &mut Splices) {
        match (self.head.output_limit_site, grammar::of(self.dialect).output_limit_key()) {
            (Some(site), _) => splices.put(site, limit.0.to_string()),
            (None, Some(key)) => {
                let whole = Span { start: 0, end: self.body.trim_ascii_end().len() };
                splices.put(whole.inside_end(), format!(",\"{key}\":{}", limit.0));
            }
            (None, None) => {}
        }
    }
}
