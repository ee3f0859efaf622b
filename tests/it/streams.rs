//! Recorded responses of real providers pass byte for byte and are metered exactly, however they are split.

use std::fs;
use std::io::Write;

use serde::Deserialize;
use serde_json::{Value, json};
use spanknsave::model::{Dialect, Ending, NanoUsd, Reply, Usage};
use spanknsave::wire::Endpoint;
use spanknsave::wire::response::Meter;

use crate::support::{ANSWER, Answer, Home, Proxy, QUESTION, Upstream, shared};

#[derive(Deserialize)]
struct Recording {
    file: String,
    dialect: Dialect,
    path: String,
    status: u16,
    content_type: String,
    model: String,
    usage: Value,
    #[serde(rename = "cacheWrite1h", default)]
    cache_write_long: u64,
    cost: Option<f64>,
    #[serde(skip)]
    bytes: Vec<u8>,
}

fn recordings() -> Option<Vec<Recording>> {
    let folder = shared("streams")?;
    let mut all: Vec<Recording> = serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    for recording in &mut all {
        recording.bytes = fs::read(folder.join(&recording.file)).unwrap();
    }
    assert_eq!(all.len(), 42);
    Some(all)
}

impl Recording {
    fn read<'a>(&self, encoding: Option<&str>, pieces: impl IntoIterator<Item = &'a [u8]>) -> Reply {
        let mut meter = Meter::new(self.dialect, self.status, encoding).with_text();
        pieces.into_iter().for_each(|piece| meter.push(piece));
        meter.finish()
    }

    fn whole(&self) -> Reply {
        self.read(None, [&self.bytes[..]])
    }

    fn fails(&self) -> bool {
        self.status >= 400 || self.file.contains("error") || self.file.contains("failed")
    }

    fn check(&self, usage: Option<Usage>, reported_cost: Option<NanoUsd>) {
        let mut expected = self.usage.clone();
        if expected.is_object() {
            expected["cacheWriteLong"] = json!(self.cache_write_long);
        }
        assert_eq!(json!(usage), expected, "{}", self.file);
        assert_eq!(reported_cost, self.cost.map(NanoUsd::from_dollars), "{}", self.file);
    }
}

#[test]
fn each_recording_gives_its_model_usage_cost_and_ending() {
    for recording in recordings().unwrap_or_default() {
        let (reply, file) = (recording.whole(), &recording.file);

        recording.check(reply.usage, reply.reported_cost);
        let endpoint = Endpoint::of(recording.path.split('?').next().unwrap()).unwrap();
        assert_eq!(endpoint.dialect, recording.dialect, "{file}");
        if recording.status == 200 {
            assert_eq!(reply.model.or(endpoint.model), Some(recording.model.clone()), "{file}");
        }
        assert_eq!(reply.failure.is_some(), recording.fails(), "{file}");
        assert!(reply.stop.is_some() || recording.fails(), "{file}");
    }
}

#[test]
fn a_reply_is_the_same_wherever_its_bytes_are_split() {
    for recording in recordings().unwrap_or_default() {
        let (whole, bytes) = (recording.whole(), &recording.bytes);

        // Pieces of one byte make every split at once.
        for size in [1, 2, 3, 7, 64, 1460] {
            assert_eq!(recording.read(None, bytes.chunks(size)), whole, "{} in pieces of {size}", recording.file);
        }
        let step = if bytes.len() < 2500 { 1 } else { bytes.len() / 50 };
        for at in (0..bytes.len()).step_by(step) {
            assert_eq!(recording.read(None, [&bytes[..at], &bytes[at..]]), whole, "{} at {at}", recording.file);
        }
    }
}

#[test]
fn a_reply_is_the_same_in_every_content_encoding() {
    for recording in recordings().unwrap_or_default() {
        for encoding in ["gzip", "deflate", "br", "zstd"] {
            let packed = pack(encoding, &recording.bytes);

            for size in [5, packed.len()] {
                let reply = recording.read(Some(encoding), packed.chunks(size));
                assert_eq!(reply, recording.whole(), "{} as {encoding} in pieces of {size}", recording.file);
            }
        }
    }
}

#[test]
fn each_recording_passes_through_the_proxy_byte_for_byte_into_the_ledger() {
    let Some(recordings) = recordings() else { return };
    let (answers, script) = std::sync::mpsc::channel();
    let upstream = Upstream::new(move |_| script.recv().unwrap());
    let proxy = Proxy::start(&Home::with(&json!({"providers": {"any": {"upstream": upstream.url("")}}})));
    let ways = [("identity", usize::MAX), ("identity", 97), ("identity", 1460), ("gzip", 211)];

    for recording in &recordings {
        for (encoding, size) in ways {
            let bytes = pack(encoding, &recording.bytes);
            let answer = if recording.status == 200 && size < bytes.len() {
                let (answer, feed) = Answer::streamed();
                bytes.chunks(size).for_each(|piece| feed.send(piece.to_vec()));
                answer
            } else {
                Answer::status(recording.status, bytes.clone())
            };
            answers
                .send(answer.header("content-type", &recording.content_type).header("content-encoding", encoding))
                .unwrap();

            let response =
                proxy.post(&format!("/any{}", recording.path), json!({"model": recording.model}).to_string()).send();

            assert_eq!((response.status, &response.body[..]), (recording.status, &bytes[..]), "{}", recording.file);
            assert_eq!(response.headers["content-encoding"], encoding);
            assert_eq!(upstream.last().path, recording.path);
        }
    }

    let records = proxy.records();
    assert_eq!(records.len(), recordings.len() * ways.len());
    for (recording, record) in recordings.iter().flat_map(|recording| ways.map(|_| recording)).zip(records) {
        recording.check(record.usage, record.cost.filter(|_| record.cost_is_reported));
        assert_eq!(
            record.ending,
            if recording.fails() { Ending::Failed } else { Ending::Complete },
            "{}",
            recording.file
        );
    }
}

#[test]
fn cjk_text_sent_one_byte_at_a_time_arrives_whole_and_running_totals_count_once() {
    let (answer, feed) = Answer::streamed();
    let upstream = Upstream::answering([answer]);
    let proxy = Proxy::to(&upstream, "anthropic", json!({}));
    let mut stream = proxy.post("/anthropic/messages", QUESTION).open();

    for byte in ANSWER.as_bytes().chunks(1) {
        feed.send(byte);
        assert_eq!(stream.read(1), byte);
    }

    let usage = proxy.records()[0].usage.unwrap();
    assert_eq!((usage.input.0, usage.cache_read.0, usage.output.0), (10, 1000, 5));
}

#[test]
fn a_model_without_a_price_is_recorded_as_unpriced() {
    let upstream =
        Upstream::always(r#"{"usage":{"prompt_tokens":1010,"prompt_tokens_details":{"cached_tokens":1000}}}"#);
    let proxy = Proxy::to(&upstream, "mine", json!({}));

    proxy.post("/mine/chat/completions", r#"{"model":"home-made"}"#).send();

    let record = &proxy.records()[0];
    let usage = record.usage.unwrap();
    assert_eq!((usage.input.0, usage.cache_read.0, record.cost), (10, 1000, None));
}

fn pack(encoding: &str, bytes: &[u8]) -> Vec<u8> {
    let (mut packed, level) = (Vec::new(), flate2::Compression::fast());
    match encoding {
        "gzip" => flate2::write::GzEncoder::new(&mut packed, level).write_all(bytes).unwrap(),
        "deflate" => flate2::write::ZlibEncoder::new(&mut packed, level).write_all(bytes).unwrap(),
        "zstd" => packed = zstd::encode_all(bytes, 1).unwrap(),
        "br" => {
            // Brotli's stored blocks (RFC 7932, section 9.2), which need no encoder. The first bit sets the window.
            for (index, block) in bytes.chunks(1 << 16).enumerate() {
                let header = ((block.len() as u32 - 1) << 3 | 1 << 19) << u32::from(index == 0);
                packed.extend(header.to_le_bytes()[..3].iter().chain(block));
            }
            packed.push(0b11);
        }
        _ => packed.extend(bytes),
    }
    packed
}
