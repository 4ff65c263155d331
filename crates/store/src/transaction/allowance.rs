//! How much of its writes a transaction may keep in memory.
//!
//! Large writers divide one memstore's worth among them. None can make another spill, so one that falls idle keeps what
//! it had: the first holds at most the whole, the second a half, and five hundred together less than seven times it.

use std::sync::Arc;

/// A transaction that holds less is not counted among them: its run would cost more than it saved.
const LARGE_BYTES_MIN: usize = 64 << 10;

/// Counts the transactions that hold a [`Share`].
#[derive(Default)]
pub(crate) struct LargeWriters(Arc<()>);

/// A transaction's place among the large writers, once it is one.
#[derive(Default)]
pub(super) struct Share(Option<Arc<()>>);

impl Share {
    pub fn is_exceeded_by(&mut self, held_bytes: usize, whole_bytes: usize, writers: &LargeWriters) -> bool {
        held_bytes > LARGE_BYTES_MIN.min(whole_bytes) && {
            let sharers = Arc::strong_count(self.0.get_or_insert_with(|| writers.0.clone())) - 1;
            held_bytes > whole_bytes / sharers
        }
    }
}
