//! Upkeep: checkpoints, compaction, recovery, verification and backups.
//!
//! One thread flushes and another compacts, so that a long compaction never holds up a flush. Neither changes what any
//! reader sees, and neither waits for a transaction.
//!
//! Locks are taken in this order: `compacting`, `checkpoint`, the log's tail, its head.

mod backup;
mod checkpoint;
mod compaction;
mod manifest;
mod policy;
mod recovery;
mod rewrite;
mod verify;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

pub use backup::Backup;
pub(crate) use manifest::Checkpoint;
pub(crate) use recovery::recover;
pub(crate) use rewrite::Rewrite;
pub use verify::Verification;

use crate::commit::Head;
use crate::store::Shared;
use crate::{Error, Result, TableId, UpkeepStatistics};

/// How often the threads look for work that time alone has made due.
const ROUND: Duration = Duration::from_secs(1);
/// The longest that a commit stays in the log and the memstore, where nothing expires.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(30);
/// Once writing pauses, memstores this large are flushed, since blocks are scanned much faster.
const IDLE_FLUSH_BYTES: usize = 1 << 20;
/// With more runs than this in a table, a flush lets the compaction that is under way finish first.
const RUNS_MAX: usize = 128;
const STALL_PAUSE: Duration = Duration::from_millis(1);

pub(crate) struct Upkeep {
    /// Held throughout a compaction. Lists the tables that failed one, which are left alone from then on.
    compacting: Mutex<BTreeSet<TableId>>,
    /// The last checkpoint. Held throughout the making of the next.
    checkpoint: Mutex<Checkpoint>,
    flusher: Alarm,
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
            compactor: Alarm::default(),
            stopping: AtomicBool::new(false),
            flushes: Tally::default(),
            compactions: Tally::default(),
        }
    }

    pub fn ask_for_checkpoint(&self) {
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
    /// The flushing thread.
    pub fn flush_when_due(&self) {
        let (mut clean_at, mut bytes_before) = (Instant::now(), 0);
        while self.objects.check_writable().is_ok() {
            let asked = self.upkeep.flusher.wait();
            if self.upkeep.is_stopping() {
                return;
            }
            let bytes = self.log.head().bytes;
            let is_idle = std::mem::replace(&mut bytes_before, bytes) == bytes && bytes >= IDLE_FLUSH_BYTES;
            if asked || is_idle || bytes == 0 || clean_at.elapsed() >= CHECKPOINT_INTERVAL {
                if self.log.snapshot().tables.values().any(|table| table.sealed.len() > RUNS_MAX) {
                    drop(self.upkeep.compacting.lock());
                }
                report("a checkpoint", self.checkpoint());
                clean_at = Instant::now();
            }
        }
    }

    /// The compacting thread.
    pub fn compact_when_due(&self) {
        while self.objects.check_writable().is_ok() {
            self.upkeep.compactor.wait();
            if self.upkeep.is_stopping() {
                return;
            }
            report("a compaction", self.settle());
        }
    }

    /// False while the memstores are twice as full as they should be, and a flush will mend that.
    pub fn has_room(&self, head: &Head) -> bool {
        head.bytes / 2 <= self.options.memstore_bytes
            || !self.options.background_work
            || self.objects.check_writable().is_err()
            || self.upkeep.is_stopping()
    }

    pub fn wait_for_room(&self) {
        while !self.has_room(&self.log.head()) {
            std::thread::sleep(STALL_PAUSE);
        }
    }

    pub fn upkeep_statistics(&self) -> UpkeepStatistics {
        let [flushes, flushed_bytes] = self.upkeep.flushes.read();
        let [compactions, compacted_bytes] = self.upkeep.compactions.read();
        UpkeepStatistics {
            unflushed_bytes: self.log.head().bytes as u64,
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

fn report(work: &str, outcome: Result<()>) {
    match outcome {
        Ok(()) | Err(Error::Closed) => {}
        Err(error) => tracing::error!(%error, "{work} failed"),
    }
}

#[derive(Default)]
struct Alarm {
    rung: Mutex<bool>,
    bell: Condvar,
}

impl Alarm {
    fn ring(&self) {
        *self.rung.lock() = true;
        self.bell.notify_one();
    }

    /// Waits for at most a round. True if the alarm has rung since the last call.
    fn wait(&self) -> bool {
        let mut rung = self.rung.lock();
        self.bell.wait_while_for(&mut rung, |rung| !*rung, ROUND);
        std::mem::take(&mut *rung)
    }
}
