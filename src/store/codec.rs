//! How values are laid out in columns.

use std::io;

use jiff::Timestamp;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;
use zstd::bulk::{Compressor, Decompressor};

use crate::model::{NanoUsd, RequestRecord, Saving, Tokens, Totals, Usage};

/// The text that records have in common. It is part of the ledger's format: a changed byte makes stored rows unreadable.
const DICTIONARY: &[u8] = include_bytes!("dictionary.txt");

/// Far above any real record.
const MAX_RECORD_BYTES: usize = 64 << 20;

/// A value stored as JSON text.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        serde_json::to_string(&self.0).map_err(unstorable)?.to_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

/// A moment stored as milliseconds since 1970.
pub struct Millis(pub Timestamp);

impl ToSql for Millis {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        self.0.as_millisecond().to_sql(column)
    }
}

impl FromSql for Millis {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Timestamp::from_millisecond(value.as_i64()?).map(Self).map_err(FromSqlError::other)
    }
}

/// Turns records into compressed JSON.
pub struct Packer(Compressor<'static>);

impl Packer {
    pub fn new() -> io::Result<Self> {
        Compressor::with_dictionary(1, DICTIONARY).map(Self)
    }

    pub fn pack(&mut self, record: &RequestRecord) -> rusqlite::Result<Vec<u8>> {
        self.0.compress(&serde_json::to_vec(record).map_err(unstorable)?).map_err(unstorable)
    }
}

pub struct Unpacker(Decompressor<'static>);

impl Unpacker {
    pub fn new() -> rusqlite::Result<Self> {
        Decompressor::with_dictionary(DICTIONARY).map(Self).map_err(unstorable)
    }

    pub fn unpack(&mut self, packed: &[u8]) -> io::Result<RequestRecord> {
        let stated = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten().unwrap_or_default();
        let json = self.0.decompress(packed, MAX_RECORD_BYTES.min(stated as usize))?;
        Ok(serde_json::from_slice(&json)?)
    }
}

/// [`Totals`] as variable-length integers in a fixed order, because a year of them must be read in a blink.
pub struct Sums(pub Totals);

impl ToSql for Sums {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        let Totals { requests, priced, unpriced, usage, cost, flat_rate_cost, saved, would_save } = self.0;
        let Usage { input, cache_read, cache_write, cache_write_long, output, reasoning } = usage;
        let levers = |saving: Saving| [saving.caps, saving.pruning, saving.refreshes, saving.compactions];
        let row: SumsRow = (
            [requests, priced, unpriced],
            [input, cache_read, cache_write, cache_write_long, output, reasoning],
            [cost, flat_rate_cost],
            [levers(saved), levers(would_save)],
        );
        postcard::to_allocvec(&row).map_err(unstorable)?.to_sql(column)
    }
}

impl FromSql for Sums {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let ([requests, priced, unpriced], tokens, [cost, flat_rate_cost], savings): SumsRow =
            postcard::from_bytes(value.as_blob()?).map_err(FromSqlError::other)?;
        let [input, cache_read, cache_write, cache_write_long, output, reasoning] = tokens;
        let usage = Usage { input, cache_read, cache_write, cache_write_long, output, reasoning };
        let [saved, would_save] =
            savings.map(|[caps, pruning, refreshes, compactions]| Saving { caps, pruning, refreshes, compactions });
        Ok(Self(Totals { requests, priced, unpriced, usage, cost, flat_rate_cost, saved, would_save }))
    }
}

type SumsRow = ([u64; 3], [Tokens; 6], [NanoUsd; 2], [[NanoUsd; 4]; 2]);

fn unstorable(error: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::ToSqlConversionFailure(Box::new(error))
}
