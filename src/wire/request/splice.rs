//! Changes byte ranges of a JSON body and leaves every other byte as it was.

use bytes::{Bytes, BytesMut};

use crate::wire::json::Span;

/// Shorter runs are copied together, because a write of many small buffers costs more than the copy.
const SHARED_FROM: usize = 32 * 1024;

#[derive(Default)]
pub(super) struct Splices(Vec<Splice>);

struct Splice {
    span: Span,
    /// `None` drops a list element or an object member, with its comma.
    with: Option<Bytes>,
}

impl Splices {
    pub fn drop(&mut self, span: Span) {
        self.0.push(Splice { span, with: None });
    }

    pub fn put(&mut self, span: Span, bytes: impl Into<Bytes>) {
        self.0.push(Splice { span, with: Some(bytes.into()) });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The new body, in pieces. A splice inside another has no effect.
    pub fn apply(mut self, body: &Bytes) -> Vec<Bytes> {
        self.0.sort_by_key(|splice| (splice.span.start, splice.span.end > splice.span.start, !splice.span.end));
        let mut output = Output::default();
        let mut done = 0;
        for Splice { span, with } in self.0 {
            if span.start < done || span.end > body.len() {
                continue;
            }
            let kept = body.slice(done..span.start);
            done = span.end;
            if let Some(bytes) = with {
                output.push(kept);
                output.push(bytes);
            } else if let Some(length) = comma_opening(&body[done..]) {
                output.push(kept);
                done += length;
            } else {
                output.push(kept);
                output.drop_closing_comma();
            }
        }
        output.push(body.slice(done..));
        output.finish()
    }
}

/// The length of the comma, and the space before it, with which `bytes` open.
fn comma_opening(bytes: &[u8]) -> Option<usize> {
    bytes.trim_ascii_start().strip_prefix(b",").map(|rest| bytes.len() - rest.len())
}

#[derive(Default)]
struct Output {
    pieces: Vec<Bytes>,
    open: BytesMut,
}

impl Output {
    fn push(&mut self, mut bytes: Bytes) {
        if bytes.len() >= SHARED_FROM {
            // The last byte that is not space stays open, since it may be a comma that has to go.
            let shared = bytes.split_to(bytes.trim_ascii_end().len().saturating_sub(1));
            self.pieces.extend([self.open.split().freeze(), shared]);
        }
        self.open.extend_from_slice(&bytes);
    }

    fn drop_closing_comma(&mut self) {
        if let Some(rest) = self.open.trim_ascii_end().strip_suffix(b",") {
            self.open.truncate(rest.len());
        }
    }

    fn finish(mut self) -> Vec<Bytes> {
        self.pieces.push(self.open.freeze());
        self.pieces.retain(|piece| !piece.is_empty());
        self.pieces
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::wire::json::Raw;

    #[test]
    fn any_choice_of_elements_can_be_dropped_however_the_list_is_spaced() {
        let items = [json!("x".repeat(SHARED_FROM)), json!({"a": [1, 2]}), json!(","), json!(4)];
        for text in [serde_json::to_string(&items).unwrap(), serde_json::to_string_pretty(&items).unwrap()] {
            let body = Bytes::from(text);
            let spans = Raw::new(&body, Span { start: 0, end: body.len() }).items().unwrap();
            for choice in 0..16 {
                let dropped = |index: usize| choice & (1 << index) != 0;
                let mut splices = Splices::default();
                (0..4).filter(|&index| dropped(index)).for_each(|index| splices.drop(spans[index].span));

                let left: Vec<Value> = serde_json::from_slice(&splices.apply(&body).concat()).unwrap();

                let expected: Vec<_> = (0..4).filter(|&index| !dropped(index)).map(|at| items[at].clone()).collect();
                assert_eq!(left, expected);
            }
        }
    }
}
