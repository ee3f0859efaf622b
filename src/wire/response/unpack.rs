//! Undoes a response's `Content-Encoding` on a copy, piece by piece.

use std::io::{self, Write};

use brotli_decompressor::DecompressorWriter;
use flate2::write::{MultiGzDecoder, ZlibDecoder};

/// One piece from the network may unpack to this much. Past it, the rest of the response is not read.
const MAX_PIECE: usize = 32 << 20;

/// Likewise for the whole response, which bounds the time that a bomb can take.
const MAX_TOTAL: usize = 256 << 20;

pub enum Unpacker {
    Plain,
    Packed(Box<dyn Decoder>),
    /// An unknown encoding, damaged data or a limit.
    Unreadable,
}

impl Unpacker {
    pub fn new(content_encoding: Option<&str>) -> Self {
        let sink = Sink::default();
        match content_encoding.unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            "" | "identity" => Self::Plain,
            "gzip" | "x-gzip" => Self::Packed(Box::new(MultiGzDecoder::new(sink))),
            "deflate" => Self::Packed(Box::new(ZlibDecoder::new(sink))),
            "br" => Self::Packed(Box::new(DecompressorWriter::new(sink, 32 << 10))),
            "zstd" => {
                zstd::stream::write::Decoder::new(sink).map_or(Self::Unreadable, |zstd| Self::Packed(Box::new(zstd)))
            }
            _ => Self::Unreadable,
        }
    }

    /// Gives `read` all that can be unpacked so far.
    pub fn push(&mut self, bytes: &[u8], read: impl FnOnce(&[u8])) {
        match self {
            Self::Plain => read(bytes),
            Self::Packed(decoder) => {
                let outcome = decoder.write_all(bytes).and_then(|()| decoder.flush());
                read(&std::mem::take(&mut decoder.sink().piece));
                if outcome.is_err() {
                    *self = Self::Unreadable;
                }
            }
            Self::Unreadable => {}
        }
    }
}

/// A decompressor that writes to a [`Sink`].
pub trait Decoder: Write + Send {
    fn sink(&mut self) -> &mut Sink;
}

macro_rules! decoders {
    ($($decoder:ty),*) => {$(
        impl Decoder for $decoder {
            fn sink(&mut self) -> &mut Sink {
                self.get_mut()
            }
        }
    )*};
}

decoders!(
    MultiGzDecoder<Sink>,
    ZlibDecoder<Sink>,
    DecompressorWriter<Sink>,
    zstd::stream::write::Decoder<'static, Sink>
);

#[derive(Default)]
pub struct Sink {
    piece: Vec<u8>,
    total: usize,
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.total += bytes.len();
        if self.total > MAX_TOTAL || self.piece.len() + bytes.len() > MAX_PIECE {
            self.total = MAX_TOTAL;
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.piece.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
