//! Reads what `opencode export` and `opencode session export` write, gzipped or not.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::fields::{Counts, Text, parse, type_of};
use super::{Line, ReadError, Transcript, one, two};

/// In bytes, once unpacked.
pub(super) const LARGEST: u64 = 512 << 20;

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

#[derive(Deserialize)]
struct Export<'a> {
    info: Info,
    #[serde(borrow)]
    messages: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Info {
    id: String,
    #[serde(rename = "parentID")]
    parent: Option<String>,
    title: Option<Text>,
    /// OpenCode 1's place for it.
    directory: Option<PathBuf>,
    location: Option<Location>,
    tokens: Option<Counts>,
    cost: Option<f64>,
}

#[derive(Deserialize)]
struct Location {
    directory: Option<PathBuf>,
}

#[derive(Deserialize)]
struct MessageWithParts<'a> {
    #[serde(borrow)]
    info: &'a RawValue,
    parts: Vec<&'a RawValue>,
}

impl Transcript {
    pub fn open(export: &Path) -> Result<Self, ReadError> {
        Self::read(BufReader::new(File::open(export)?))
    }

    pub fn read(mut export: impl BufRead) -> Result<Self, ReadError> {
        let is_packed = export.fill_buf()?.starts_with(GZIP_MAGIC);
        let unpacked: &mut dyn Read = if is_packed { &mut MultiGzDecoder::new(export) } else { &mut export };
        let mut bytes = Vec::new();
        if unpacked.take(LARGEST + 1).read_to_end(&mut bytes)? as u64 > LARGEST {
            return Err(ReadError::TooLarge);
        }
        let json = str::from_utf8(&bytes).map_err(|_| ReadError::NotUtf8)?;
        Self::of(serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(ReadError::NotAnExport)?)
    }

    fn of(Export { info, messages }: Export<'_>) -> Result<Self, ReadError> {
        let line = if messages.first().is_some_and(|first| type_of(first).is_ok()) { Line::Two } else { Line::One };
        let mut reader = one::Reader::default();
        for (number, message) in (1..).zip(messages) {
            let read = match line {
                Line::One => parse(message).and_then(|it: MessageWithParts| reader.read(it.info, &it.parts)),
                Line::Two => {
                    type_of(message).and_then(|kind| two::entry(&kind, message)).map(|it| reader.entries.extend(it))
                }
            };
            read.map_err(|cause| ReadError::Message { number, cause })?;
        }
        let mut transcript = Self {
            id: info.id,
            parent: info.parent,
            title: info.title.map(|title| title.0),
            project: info.directory.or(info.location.and_then(|location| location.directory)),
            line,
            entries: reader.entries,
            unlisted: None,
            created_at: None,
        };
        let total = info.tokens.filter(|_| line == Line::Two).map(|tokens| tokens.spent(info.cost));
        transcript.unlisted = total.and_then(|total| two::unlisted(&transcript, total));
        Ok(transcript)
    }
}
