//! The reader of OpenCode's sessions. An input is an export, whose messages are those of the database.

#![no_main]

use spanknsave::opencode::history::Transcript;

libfuzzer_sys::fuzz_target!(|export: &[u8]| {
    match Transcript::read(export) {
        Ok(transcript) => assert!(transcript.exchanges().count() <= transcript.entries.len()),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
