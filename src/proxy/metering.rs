//! Watches a response on its way to the client, and reports once how it ended.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::Response;
use hyper::body::{Body as HttpBody, Frame, SizeHint};
use hyper::header::CONTENT_ENCODING;

use super::BoxError;
use super::body::Body;
use super::refusal::Refusal;
use crate::model::{Dialect, Ending, Outcome};
use crate::wire::response::Meter;

/// [`peek`] reads no further than this.
const MAX_PEEK: usize = 16 << 20;

/// Make it before the request is sent: dropping it at any point reports that the client went away.
pub struct Metering {
    dialect: Dialect,
    response: Option<(u16, Meter)>,
    report: Option<Box<dyn FnOnce(Outcome) + Send>>,
}

impl Metering {
    /// `report` is called once, before the client can see the response's last event or its end.
    pub fn new(dialect: Dialect, report: impl FnOnce(Outcome) + Send + 'static) -> Self {
        Self { dialect, response: None, report: Some(Box::new(report)) }
    }

    /// What the client gets for the result of sending its request.
    pub fn relay(mut self, sent: Result<Response<Body>, Refusal>) -> Response<Body> {
        match sent {
            Ok(response) => {
                self.response = Some((response.status().as_u16(), meter(self.dialect, &response)));
                if is_exhausted(response.body()) {
                    self.end(Ending::Complete);
                }
                response.map(|body| Body::streamed(Metered { body, metering: self }))
            }
            Err(refusal) => {
                self.end(Ending::UpstreamBroke);
                refusal.response(Some(self.dialect))
            }
        }
    }

    fn end(&mut self, ending: Ending) {
        let Some(report) = self.report.take() else { return };
        let (status, reply) = self.response.take().map(|(status, meter)| (status, meter.finish())).unzip();
        report(Outcome::new(status, reply.unwrap_or_default(), ending));
    }
}

impl Drop for Metering {
    fn drop(&mut self) {
        self.end(Ending::ClientAborted);
    }
}

/// Reads a whole response with its text: that of a call of our own, or an error that a retry might mend. The bytes
/// are put back, so the response can still be relayed.
pub async fn peek(dialect: Dialect, response: &mut Response<Body>) -> Outcome {
    let mut meter = meter(dialect, response).with_text();
    let mut read = BytesMut::new();
    let ending = loop {
        match response.body_mut().frame().await {
            None => break Ending::Complete,
            Some(Ok(frame)) => read.extend_from_slice(&frame.into_data().unwrap_or_default()),
            Some(Err(error)) => {
                *response.body_mut() = Body::broken(error);
                break Ending::UpstreamBroke;
            }
        }
        if read.len() > MAX_PEEK {
            break Ending::UpstreamBroke;
        }
    };
    meter.push(&read);
    response.body_mut().unread(read.freeze());
    Outcome::new(Some(response.status().as_u16()), meter.finish(), ending)
}

fn meter(dialect: Dialect, response: &Response<Body>) -> Meter {
    let encoding = response.headers().get(CONTENT_ENCODING).and_then(|value| value.to_str().ok());
    Meter::new(dialect, response.status().as_u16(), encoding)
}

/// A client that was told the length sees the end with the last byte.
fn is_exhausted(body: &Body) -> bool {
    body.is_end_stream() || body.size_hint().exact() == Some(0)
}

struct Metered {
    body: Body,
    metering: Metering,
}

impl HttpBody for Metered {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Self { body, metering } = self.get_mut();
        let frame = ready!(Pin::new(&mut *body).poll_frame(cx));
        match (&frame, &mut metering.response) {
            (Some(Ok(frame)), Some((_, meter))) => {
                meter.push(frame.data_ref().map_or(&[], |data| data));
                if meter.is_over() || is_exhausted(body) {
                    metering.end(Ending::Complete);
                }
            }
            (Some(Ok(_)), None) => {}
            (Some(Err(_)), _) => metering.end(Ending::UpstreamBroke),
            (None, _) => metering.end(Ending::Complete),
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
