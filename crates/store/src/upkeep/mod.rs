//! Upkeep: checkpoints, compaction, recovery, verification and backups.
//!
//! One thread flushes and another compacts, so that a long compaction never holds up a flush. Neither changes what any
//! reader sees, and neither waits for a transaction.
//!
//! Locks are taken in this order: `compacting`, `checkpoint`, the log's `written`, its `staged`.

mod background;
mod backup;
mod checkpoint;
mod compaction;
mod flush;
mod frames;
mod policy;
mod recovery;
mod replacement;
mod rewrite;
mod verify;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;

use background::Alarm;
pub use backup::Backup;
pub(crate) use checkpoint::Checkpoint;
pub(crate) use recovery::recover;
pub(crate) use rewrite::Rewrite;
pub use verify::Verification;

use crate::store::Shared;
use crate::{Result, TableId, UpkeepStatistics};

pub(crate) struct Upkeep {
    /// Held throughout a compaction. Lists the tables that failed one, which are left alone from then on.
    compacting: Mutex<BTreeSet<TableId>>,
    /// The last checkpoint. Held throughout the making of the next.
    checkpoint: Mutex<Checkpoint>,
    flusher: Alarm,
    /// Whether a reader wants a checkpoint that the backlog does not call for.
    is_checkpoint_wanted: AtomicBool,
    compactor: Alarm,
    stopping: AtomicBool,
    flushes: Tally,
    compactions: Tally,
}

/// How often layers were written as a run, and the bytes of those runs.
#[derive(Default)]
struct Tally {
    count: AtomicU64,
    bytes: AtomicU64,
}

impl Tally {
    fn add(&self, bytes: u64) {
        self.count.fetch_add(1, Ordering::Relaxed);
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    fn read(&self) -> [u64; 2] {
        [&self.count, &self.bytes].map(|total| total.load(Ordering::Relaxed))
    }
}

impl Upkeep {
    pub fn new(checkpoint: Checkpoint) -> Self {
        Self {
            compacting: Mutex::default(),
            checkpoint: Mutex::new(checkpoint),
            flusher: Alarm::default(),
            is_checkpoint_wanted: AtomicBool::new(false),
            compactor: Alarm::default(),
            stopping: AtomicBool::new(false),
            flushes: Tally::default(),
            compactions: Tally::default(),
        }
    }

    pub fn ask_for_checkpoint(&self) {
        self.is_checkpoint_wanted.store(true, Ordering::Relaxed);
        self.wake_flusher();
    }

    pub fn wake_flusher(&self) {
        self.flusher.ring();
    }

    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
        self.flusher.ring();
        self.compactor.ring();
    }

    fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }
}

impl Shared {
    pub fn upkeep_statistics(&self) -> UpkeepStatistics {
        let [flushes, flushed_bytes] = self.upkeep.flushes.read();
        let [compactions, compacted_bytes] = self.upkeep.compactions.read();
        UpkeepStatistics {
            unflushed_bytes: self.log.staged().unflushed_bytes() as u64,
            flushes,
            flushed_bytes,
            compactions,
            compacted_bytes,
            is_compacting: self.upkeep.compacting.is_locked(),
            failure: self.objects.check_writable().err(),
        }
    }

    fn collect_garbage(&self) -> Result<()> {
        self.objects.collect_garbage(|| self.upkeep.is_stopping())
    }
}
