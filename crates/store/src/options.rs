//! How a store is tuned. No option changes a result.

use std::sync::Arc;

use crate::{Clock, SystemClock};

#[derive(Clone, Debug)]
pub struct Options {
    pub clock: Arc<dyn Clock>,
    /// The most rows in a block.
    pub block_rows: usize,
    /// The memstores are flushed when together they hold this much. Open transactions share as much for their writes.
    pub memstore_bytes: usize,
    /// The most that one transaction may spill, as stored, so that a runaway one does not fill the disk for all.
    pub transaction_bytes: usize,
    /// The room for decoded columns.
    pub cache_bytes: usize,
    /// Makes each commit wait for a checkpoint, so that tests read blocks where they would read the memstore.
    pub flush_every_commit: bool,
    /// Whether to flush and compact unasked. Tests turn it off to make a run repeatable.
    pub background_work: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            clock: Arc::new(SystemClock),
            // Large enough to amortise a block's overheads in a scan, small enough to decode for one row.
            block_rows: 4096,
            memstore_bytes: 64 << 20,
            // About two billion narrow rows.
            transaction_bytes: usize::try_from(64_u64 << 30).unwrap_or(usize::MAX),
            cache_bytes: 256 << 20,
            flush_every_commit: false,
            background_work: true,
        }
    }
}
