//! Finds one provider in a catalogue by searching for its key. Parsing all that comes before it would hold up the
//! first request for a tenth of a second.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Listing, shapes};

/// How much is in memory at a time.
const WINDOW: u64 = 128 << 10;

#[derive(Clone, Copy)]
pub enum Spelling {
    Plain,
    /// The catalogue is the text of a JSON string.
    InAString,
}

/// A model may have a provider's name, but has no list of models, and so is passed over.
pub fn listing(mut catalogue: impl Read + Seek, spelling: Spelling, provider: &str) -> Option<Listing> {
    let key = format!("{}:", Value::from(provider));
    let key = match spelling {
        Spelling::Plain => key,
        Spelling::InAString => key.replace('\\', r"\\").replace('"', r#"\""#),
    };
    let (key, mut at) = (Finder::new(&key), 0);
    loop {
        at = end_of_next(&mut catalogue, &key, at)?;
        catalogue.seek(SeekFrom::Start(at)).ok()?;
        let entry = match spelling {
            Spelling::Plain => first_value(&mut catalogue),
            Spelling::InAString => first_value(Unquoted(BufReader::new(&mut catalogue))),
        };
        if let Some(listing) = shapes::listing(entry?.get()) {
            return Some(listing);
        }
    }
}

fn end_of_next(catalogue: &mut (impl Read + Seek), key: &Finder<'_>, mut from: u64) -> Option<u64> {
    let (mut window, overlap) = (Vec::new(), key.needle().len() as u64);
    loop {
        window.clear();
        catalogue.seek(SeekFrom::Start(from)).ok()?;
        let read = catalogue.take(WINDOW + overlap).read_to_end(&mut window).ok()?;
        match key.find(&window) {
            Some(at) => return Some(from + at as u64 + overlap),
            None if read as u64 > WINDOW => from += WINDOW,
            None => return None,
        }
    }
}

fn first_value(json: impl Read) -> Option<Box<RawValue>> {
    Box::deserialize(&mut serde_json::Deserializer::from_reader(BufReader::new(json))).ok()
}

/// Undoes `JSON.stringify` on a text that is itself JSON, where only quotes, backslashes and space need escapes.
struct Unquoted<R>(R);

impl<R: BufRead> Read for Unquoted<R> {
    fn read(&mut self, plain: &mut [u8]) -> io::Result<usize> {
        let mut quoted = (&mut self.0).bytes();
        for (filled, slot) in plain.iter_mut().enumerate() {
            *slot = match quoted.next().transpose()? {
                None => return Ok(filled),
                Some(b'\\') => match quoted.next().transpose()? {
                    Some(b'n' | b'r' | b't') | None => b' ',
                    Some(escaped) => escaped,
                },
                Some(byte) => byte,
            };
        }
        Ok(plain.len())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_provider_is_found_past_a_model_of_its_name_and_across_the_edge_of_a_window() {
        for padding in WINDOW as usize - 40..WINDOW as usize {
            let catalogue = json!({
                "other": {"models": {"acme": {}}, "name": format!(r#""acme":{}"#, "x".repeat(padding - 8))},
                "acme": {"api": "https://acme.example", "models": {}},
            });
            let plain = catalogue.to_string();
            for (spelling, text) in [(Spelling::InAString, json!(plain).to_string()), (Spelling::Plain, plain)] {
                let find = |provider| listing(io::Cursor::new(&text), spelling, provider);

                assert_eq!(find("acme").unwrap().base_url.as_deref(), Some("https://acme.example"));
                assert!(find("cme").is_none());
            }
        }
    }
}
