//! The usage decoders: a reply is the same however its bytes are split or packed.
//!
//! An input is a byte for the dialect, one for the status, one for the size of the pieces, and a body.

#![no_main]

use aws_smithy_eventstream::frame::write_message_to;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use bytes::Bytes;
use spanknsave::model::Dialect;
use spanknsave::wire::Packing;
use spanknsave::wire::response::Meter;

const DIALECTS: [Dialect; 5] =
    [Dialect::Anthropic, Dialect::Responses, Dialect::Chat, Dialect::Gemini, Dialect::Bedrock];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [dialect, status, size, body @ ..] = input else { return };
    let dialect = DIALECTS[usize::from(*dialect) % DIALECTS.len()];
    let status = [200, 400, 413, 429][usize::from(status % 4)];
    let read = |bytes: &[u8], piece: usize, encoding: Option<&str>| {
        let mut meter = Meter::new(dialect, status, encoding).with_text();
        bytes.chunks(piece).for_each(|piece| meter.push(piece));
        meter.finish()
    };
    let piece = usize::from(*size) + 1;

    let whole = read(body, usize::MAX, None);
    assert_eq!(read(body, piece, None), whole);
    if let Some(encoding) = ["gzip", "zstd", "deflate", "br"].get(usize::from(*size)).copied() {
        read(body, piece, Some(encoding));
        if let Some(Ok(packed)) = Packing::named(encoding).map(|it| it.pack(&[Bytes::copy_from_slice(body)])) {
            assert_eq!(read(&packed, piece, Some(encoding)), whole);
        }
    }
    if dialect == Dialect::Bedrock {
        let frames = frames(body);
        assert_eq!(read(&frames, piece, None), read(&frames, usize::MAX, None));
    }
});

/// A frame for each line. No search would hit on their checksums.
fn frames(body: &[u8]) -> Vec<u8> {
    let header = |name, value: &'static str| Header::new(name, HeaderValue::String(value.into()));
    let mut frames = Vec::new();
    for line in body.split(|&byte| byte == b'\n') {
        let headers = vec![header(":message-type", "event"), header(":event-type", "metadata")];
        write_message_to(&Message::new_from_parts(headers, line.to_vec()), &mut frames).unwrap();
    }
    frames
}
