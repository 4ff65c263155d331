//! The two ends of each group of rows whose keys start alike: all that DISTINCT, `min`, `max` and "the newest row of
//! each" need.
//!
//! Invariant: a row is left out only if rows with its prefix are handed on from both sides of it.

use arrow::array::{Array, BooleanBufferBuilder};

use crate::layer::{BlockRows, search_keys};
use crate::rowkey::{KeySpec, Rowkeys};

/// The leading columns of a key, with its salt byte.
#[derive(Clone, Copy)]
pub(super) struct Prefix<'a> {
    pub key: &'a KeySpec,
    pub columns: usize,
}

impl Prefix<'_> {
    pub fn of(self, rowkey: &[u8]) -> &[u8] {
        let salt_bytes = self.key.salt_buckets.is_some().into();
        let columns = self.key.columns.iter().take(self.columns);
        &rowkey[..columns.fold(salt_bytes, |length, column| length + column.encoded_length(&rowkey[length..]))]
    }

    /// Deselects all but the first and the last selected row of each prefix. `keys` are those of the whole block.
    pub fn keep_ends(self, rows: &mut BlockRows, keys: &Rowkeys) {
        let keys = keys.slice(rows.range.start, rows.range.len());
        let is_selected = |row: &usize| rows.keep.as_ref().is_none_or(|keep| keep.value(*row));
        let (mut ends, mut from) = (BooleanBufferBuilder::new(keys.len()), 0);
        ends.append_n(keys.len(), false);
        while let Some(first) = (from..keys.len()).find(is_selected) {
            let prefix = self.of(keys.value(first));
            from = search_keys(&keys, first + 1, |key| key.starts_with(prefix));
            ends.set_bit(first, true);
            ends.set_bit((first..from).rfind(is_selected).unwrap_or(first), true);
        }
        rows.keep = Some(ends.finish());
    }
}
