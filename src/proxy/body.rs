//! The one body type that leaves us, in either direction.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::body::{Body as HttpBody, Frame, SizeHint};

use super::BoxError;

/// Smaller pieces are copied together, which costs less than a write or a TLS record for each.
const SMALL_PIECE: usize = 4096;

/// Pieces in memory, and then perhaps a stream. Its length is exact unless the stream's is unknown.
#[derive(Default)]
pub struct Body {
    pieces: VecDeque<Bytes>,
    rest: Rest,
}

#[derive(Default)]
enum Rest {
    #[default]
    Nothing,
    Stream(UnsyncBoxBody<Bytes, BoxError>),
    /// An error makes hyper close the connection with whatever it has not yet written, so one pause comes first.
    Broken {
        error: BoxError,
        has_paused: bool,
    },
}

impl Body {
    /// The pieces end to end. Large ones are not copied.
    pub fn rope(pieces: impl IntoIterator<Item = Bytes>) -> Self {
        let (mut joined, mut small) = (VecDeque::new(), BytesMut::new());
        for piece in pieces {
            if piece.len() < SMALL_PIECE {
                small.extend_from_slice(&piece);
            } else {
                joined.extend([small.split().freeze(), piece]);
            }
        }
        joined.push_back(small.freeze());
        joined.retain(|piece| !piece.is_empty());
        Self { pieces: joined, rest: Rest::Nothing }
    }

    pub fn streamed(stream: impl HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static) -> Self {
        Self { pieces: VecDeque::new(), rest: Rest::Stream(stream.map_err(Into::into).boxed_unsync()) }
    }

    /// A body that breaks off with `error`.
    pub fn broken(error: BoxError) -> Self {
        Self { pieces: VecDeque::new(), rest: Rest::Broken { error, has_paused: false } }
    }

    /// Puts bytes that were read from this body back before the rest.
    pub fn unread(&mut self, bytes: Bytes) {
        if !bytes.is_empty() {
            self.pieces.push_front(bytes);
        }
    }

    /// `None` for a stream, which can be sent only once.
    pub fn try_clone(&self) -> Option<Self> {
        matches!(self.rest, Rest::Nothing).then(|| Self { pieces: self.pieces.clone(), rest: Rest::Nothing })
    }
}

impl HttpBody for Body {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if let Some(piece) = self.pieces.pop_front() {
            return Poll::Ready(Some(Ok(Frame::data(piece))));
        }
        let error = match std::mem::take(&mut self.rest) {
            Rest::Nothing => return Poll::Ready(None),
            Rest::Stream(mut stream) => match Pin::new(&mut stream).poll_frame(cx) {
                Poll::Ready(None) => return Poll::Ready(None),
                Poll::Ready(Some(Err(error))) => error,
                frame => {
                    self.rest = Rest::Stream(stream);
                    return frame;
                }
            },
            Rest::Broken { error, has_paused: true } => return Poll::Ready(Some(Err(error))),
            Rest::Broken { error, has_paused: false } => error,
        };
        self.rest = Rest::Broken { error, has_paused: true };
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn is_end_stream(&self) -> bool {
        self.pieces.is_empty()
            && match &self.rest {
                Rest::Nothing => true,
                Rest::Stream(stream) => stream.is_end_stream(),
                Rest::Broken { .. } => false,
            }
    }

    fn size_hint(&self) -> SizeHint {
        let held: u64 = self.pieces.iter().map(|piece| piece.len() as u64).sum();
        let rest = match &self.rest {
            Rest::Nothing => Some(0),
            Rest::Stream(stream) => stream.size_hint().exact(),
            Rest::Broken { .. } => None,
        };
        rest.map_or_else(SizeHint::default, |rest| SizeHint::with_exact(held.saturating_add(rest)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_rope_keeps_its_order_and_knows_its_length() {
        let large = Bytes::from(vec![b'x'; SMALL_PIECE]);
        let pieces = ["a".into(), "".into(), "b".into(), large.clone(), large.clone(), "c".into()];
        let rope = Body::rope(pieces.clone());

        assert_eq!(rope.pieces, [Bytes::from("ab"), large.clone(), large, "c".into()]);
        assert_eq!(rope.size_hint().exact(), Some(pieces.concat().len() as u64));
        assert_eq!(rope.collect().await.unwrap().to_bytes(), pieces.concat());
    }
}
