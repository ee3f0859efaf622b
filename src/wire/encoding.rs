//! The `Content-Encoding` of request bodies.

use std::io::{self, Read, Write};

use bytes::Bytes;
use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;

/// The compressions that OpenCode can put on a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Gzip,
    Zstd,
}

impl Packing {
    pub fn named(content_encoding: &str) -> Option<Self> {
        match content_encoding.trim().to_ascii_lowercase().as_str() {
            "gzip" | "x-gzip" => Some(Self::Gzip),
            "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Fails with [`io::ErrorKind::FileTooLarge`] as soon as the result passes `limit` bytes.
    pub fn unpack(self, body: &[u8], limit: usize) -> io::Result<Bytes> {
        let decoder: Box<dyn Read> = match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(body)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(body)?),
        };
        let mut unpacked = Vec::new();
        if decoder.take(limit as u64 + 1).read_to_end(&mut unpacked)? > limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(unpacked.into())
    }

    /// Packs at the fastest level, since a request is waiting.
    pub fn pack(self, pieces: &[Bytes]) -> io::Result<Bytes> {
        let write = |encoder: &mut dyn Write| pieces.iter().try_for_each(|piece| encoder.write_all(piece));
        let packed = match self {
            Self::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
                write(&mut encoder)?;
                encoder.finish()?
            }
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(Vec::new(), 1)?;
                // Some decoders refuse a frame that does not state its size.
                encoder.set_pledged_src_size(Some(pieces.iter().map(|piece| piece.len() as u64).sum()))?;
                write(&mut encoder)?;
                encoder.finish()?
            }
        };
        Ok(packed.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packed_body_unpacks_whole_or_not_at_all() {
        for packing in [Packing::Gzip, Packing::Zstd] {
            let packed = packing.pack(&["one ".into(), "two".into()]).unwrap();

            assert_eq!(packing.unpack(&packed, 7).unwrap(), "one two");
            assert_eq!(packing.unpack(&packed, 6).unwrap_err().kind(), io::ErrorKind::FileTooLarge);
            assert!(packing.unpack(&packed[..packed.len() - 2], 7).is_err());
        }
    }
}
