//! Reads a request's body into memory, within the limits on one body and on all of them.

use std::io::ErrorKind;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::Body as _;
use hyper::header::CONTENT_ENCODING;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::body::Body;
use super::refusal::Refusal;
use super::stall::STALL_LIMIT;
use crate::model::Note;
use crate::wire::Packing;

/// A body that is larger than this, as sent or unpacked, goes out as it came.
const MAX_BODY: usize = 64 << 20;

/// For the bodies of all requests whose responses have not begun. Past it, a request waits its turn.
const MAX_HELD: usize = 256 << 20;

pub enum Payload {
    /// `json` is `sent` without its content encoding.
    Readable { sent: Bytes, json: Bytes },
    /// It can only be passed on, for the reason in the note.
    Opaque(Body, Note),
}

impl Payload {
    pub fn json(&self) -> Option<&Bytes> {
        match self {
            Self::Readable { json, .. } => Some(json),
            Self::Opaque(..) => None,
        }
    }

    /// The client's exact bytes.
    pub fn into_body(self) -> Body {
        match self {
            Self::Readable { sent, .. } => Body::rope([sent]),
            Self::Opaque(body, _) => body,
        }
    }
}

/// The memory that request bodies share, in bytes.
pub struct Memory(Arc<Semaphore>);

/// One request's part of the [`Memory`], until it is dropped.
pub struct Share<'a> {
    memory: &'a Memory,
    permits: Vec<OwnedSemaphorePermit>,
}

impl Default for Memory {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX_HELD)))
    }
}

impl Memory {
    pub fn share(&self) -> Share<'_> {
        Share { memory: self, permits: Vec::new() }
    }
}

impl Share<'_> {
    /// Takes what it needs of `body`, and after an error leaves the rest there.
    pub async fn read(&mut self, headers: &HeaderMap, body: &mut Body) -> Result<Payload, Refusal> {
        let Some(sent) = self.buffer(body).await? else {
            return Ok(Payload::Opaque(std::mem::take(body), Note::TooLarge));
        };
        let encoding = headers.get(CONTENT_ENCODING).filter(|name| *name != "identity");
        let Some(encoding) = encoding else { return Ok(Payload::Readable { json: sent.clone(), sent }) };
        let note = match encoding.to_str().ok().and_then(Packing::named).map(|packing| packing.unpack(&sent, MAX_BODY))
        {
            Some(Ok(json)) => {
                // Waiting for room would hold the unpacked bytes outside the limit.
                let room = self.memory.0.clone().try_acquire_many_owned(json.len() as u32);
                self.permits.push(room.map_err(|_| Refusal::Busy)?);
                return Ok(Payload::Readable { sent, json });
            }
            Some(Err(error)) if error.kind() == ErrorKind::FileTooLarge => Note::TooLarge,
            _ => Note::NotUnderstood,
        };
        Ok(Payload::Opaque(Body::rope([sent]), note))
    }

    /// `None` when the body is too large. It is then as it was. One that comes in one piece is not copied.
    async fn buffer(&mut self, body: &mut Body) -> Result<Option<Bytes>, Refusal> {
        let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        if declared > MAX_BODY {
            return Ok(None);
        }
        self.claim(declared).await?;
        let (mut buffer, mut claimed) = (Vec::new(), declared);
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(|_| Refusal::Unfinished)?.into_data() else { continue };
            if buffer.is_empty() && body.size_hint().exact() == Some(0) && data.len() == declared {
                return Ok(Some(data));
            }
            let needed = buffer.len() + data.len();
            if needed > MAX_BODY {
                body.unread(data);
                body.unread(buffer.into());
                return Ok(None);
            }
            if needed > claimed {
                self.claim(needed.next_power_of_two() - claimed).await?;
                claimed = needed.next_power_of_two();
            }
            buffer.reserve_exact(claimed - buffer.len());
            buffer.extend_from_slice(&data);
        }
        Ok(Some(buffer.into()))
    }

    async fn claim(&mut self, bytes: usize) -> Result<(), Refusal> {
        let room = self.memory.0.clone().acquire_many_owned(bytes as u32);
        self.permits.push(timeout(STALL_LIMIT, room).await.ok().and_then(Result::ok).ok_or(Refusal::Busy)?);
        Ok(())
    }
}
