//! Rowkeys: the primary key columns of a row as one byte string.
//!
//! ```text
//! (tenant 'ab', day 7)       =>  61 62 00 01 | 80 00 00 07
//! (tenant 'ab', day 7 DESC)  =>  61 62 00 01 | 7f ff ff f8
//! ```
//!
//! Invariant: two keys compare as bytes exactly as their tuples compare in SQL, and no column's encoding is a prefix
//! of another value's. So values that compare equal are one key, and the keys that start with some values are a
//! [`Span`]. A key cannot be decoded (it forgets a zero's sign and a numeric's scale): key columns are stored as
//! columns too.
//!
//! | Type | Bytes |
//! |---|---|
//! | boolean | 00 or 01 |
//! | integer, date, time, decimal | big-endian, with the sign bit flipped |
//! | float | as a double, the same, all bits flipped if negative; -0 as 0, and one NaN, after infinity |
//! | interval | its length in nanoseconds, as a 16-byte integer |
//! | text, bytes | 00 escaped as 00 ff, then 00 01; char(n) without its trailing spaces |
//! | UUID | as it is |
//! | bare numeric | as bytes, without its two bytes of display scale |
//!
//! A nullable column starts with 01, or is 02 for NULL. A descending column has every bit flipped, which puts NULL
//! first, as PostgreSQL does. A salted key starts with one more byte: XXH3-64 of the rest, modulo the buckets.

mod key_column;
mod owned;
mod span;

use arrow::array::{ArrayRef, LargeBinaryArray};
use arrow::buffer::OffsetBuffer;
use serde::{Deserialize, Serialize};

pub use key_column::{Collation, Direction, KeyColumn};
pub(crate) use owned::Rowkey;
pub use span::{Span, successor};

use crate::value::{ColumnReader, FormatError};

/// Every block keeps two keys in memory, and every lock one, so keys must stay small.
pub const ROWKEY_BYTES_MAX: usize = 64 * 1024;

/// The rowkeys of a batch of rows.
pub type Rowkeys = LargeBinaryArray;

/// How a table's key columns become its rowkeys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeySpec {
    pub columns: Vec<KeyColumn>,
    /// From 1 to 256.
    pub salt_buckets: Option<u16>,
}

impl KeySpec {
    /// The rowkey of each row, salt included. `arrays` are the key's columns, in its order.
    pub fn encode(&self, arrays: &[ArrayRef]) -> Result<Rowkeys, FormatError> {
        let rows = arrays.first().map_or(0, |array| array.len());
        if arrays.len() != self.columns.len() || arrays.iter().any(|array| array.len() != rows) {
            return Err(FormatError::Mismatch);
        }
        let mut readers = Vec::with_capacity(arrays.len());
        for (position, (column, array)) in self.columns.iter().zip(arrays).enumerate() {
            if !column.nullable && array.null_count() > 0 {
                return Err(FormatError::NullInKey { position });
            }
            readers.push((column, ColumnReader::new(array)?));
        }

        let salt_bytes = self.salt_bytes();
        let mut bytes = Vec::with_capacity(rows * (salt_bytes + 12 * arrays.len()));
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        for row in 0..rows {
            let start = bytes.len();
            bytes.resize(start + salt_bytes, 0);
            for (column, reader) in &readers {
                column.append_row(reader, row, &mut bytes)?;
            }
            let unsalted = &bytes[start + salt_bytes..];
            if unsalted.len() > ROWKEY_BYTES_MAX {
                return Err(FormatError::KeyTooLong { bytes: unsalted.len() });
            }
            if let Some(bucket) = self.bucket_of(unsalted) {
                bytes[start] = bucket;
            }
            offsets.push(bytes.len() as i64);
        }
        Ok(Rowkeys::new(OffsetBuffer::new(offsets.into()), bytes.into(), None))
    }

    /// The rowkey whose columns encode to `unsalted`.
    pub fn salted(&self, unsalted: &[u8]) -> Vec<u8> {
        self.bucket_of(unsalted).into_iter().chain(unsalted.iter().copied()).collect()
    }

    /// The part of `rowkey` that sorts as its columns do.
    pub fn unsalted<'a>(&self, rowkey: &'a [u8]) -> &'a [u8] {
        rowkey.get(self.salt_bytes()..).unwrap_or_default()
    }

    /// Every salt byte, in order; none if the table is not salted.
    pub fn buckets(&self) -> impl Iterator<Item = u8> + use<> {
        (0..=u8::MAX).take(self.salt_buckets.unwrap_or(0).into())
    }

    fn salt_bytes(&self) -> usize {
        self.salt_buckets.is_some().into()
    }

    fn bucket_of(&self, unsalted: &[u8]) -> Option<u8> {
        self.salt_buckets.map(|buckets| (xxhash_rust::xxh3::xxh3_64(unsalted) % u64::from(buckets.max(1))) as u8)
    }
}
