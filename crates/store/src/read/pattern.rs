//! Skip scans: finding the stored keys that match a [`KeyPattern`], with one probe for each stretch of them.

use std::ops::Range;
use std::sync::Arc;

use super::{KeyPattern, Probe};
use crate::layer::{Block, MemoryRow, search_keys};
use crate::rowkey::{KeySpec, Rowkeys, Span};

/// A pattern over rowkeys as they are stored.
#[derive(Clone)]
pub(crate) struct StoredPattern {
    pattern: Arc<dyn KeyPattern>,
    salt_bytes: usize,
}

impl StoredPattern {
    pub fn new(pattern: Arc<dyn KeyPattern>, key: &KeySpec) -> Self {
        Self { pattern, salt_bytes: key.salt_buckets.is_some().into() }
    }

    /// Whether all of a block's keys match or none does, if its first and last key tell.
    pub fn verdict(&self, block: &Block) -> Option<bool> {
        let (matches, stretch) = self.probe(&block.first_key);
        (!stretch.ends_before(&block.last_key)).then_some(matches)
    }

    /// The stretches of matching keys within `ranges`.
    pub fn narrow(&self, keys: &Rowkeys, ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
        let mut matching = Vec::new();
        for Range { mut start, end } in ranges {
            while start < end {
                let (matches, stretch) = self.probe(keys.value(start));
                let next = search_keys(keys, start + 1, |key| !stretch.ends_before(key)).min(end);
                matching.extend(matches.then_some(start..next));
                start = next;
            }
        }
        matching
    }

    /// `rows` are in key order.
    pub fn retain(&self, rows: &mut Vec<MemoryRow>) {
        let mut known: Option<(bool, Span)> = None;
        rows.retain(|row| {
            known.take_if(|(_, stretch)| stretch.ends_before(&row.key));
            known.get_or_insert_with(|| self.probe(&row.key)).0
        });
    }

    /// Whether the key matches, and a span that ends where the answer may change.
    fn probe(&self, key: &[u8]) -> (bool, Span) {
        let (salt, unsalted) = key.split_at(self.salt_bytes);
        let Probe { matches, until } = self.pattern.probe(unsalted);
        let stretch = Span { start: Vec::new(), end: until };
        (matches, if salt.is_empty() { stretch } else { stretch.after_prefix(salt) })
    }
}
