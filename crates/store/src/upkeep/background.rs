//! The two threads of upkeep, and when each finds that its work is due.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::store::Shared;
use crate::{Error, Result};

/// How often the threads look for work that time alone has made due.
const ROUND: Duration = Duration::from_secs(1);
/// The longest that a commit stays in the log and the memstore, where nothing expires.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(30);
/// Once writing pauses, memstores this large are flushed, since blocks are scanned much faster.
const IDLE_FLUSH_BYTES: usize = 1 << 20;
/// With more runs than this in a table, a flush lets the compaction that is under way finish first.
const RUNS_MAX: usize = 128;

impl Shared {
    /// The flushing thread.
    pub fn flush_when_due(&self) {
        let (mut clean_at, mut bytes_before) = (Instant::now(), 0);
        while self.objects.check_writable().is_ok() {
            self.upkeep.flusher.wait();
            if self.upkeep.is_stopping() {
                return;
            }
            let (is_needed, bytes) = {
                let backlog = &self.log.staged().backlog;
                (backlog.needs_checkpoint(self.options.memstore_bytes), backlog.bytes)
            };
            let is_idle = std::mem::replace(&mut bytes_before, bytes) == bytes && bytes >= IDLE_FLUSH_BYTES;
            let is_wanted = self.upkeep.is_checkpoint_wanted.swap(false, Ordering::Relaxed);
            if is_needed || is_wanted || is_idle || bytes == 0 || clean_at.elapsed() >= CHECKPOINT_INTERVAL {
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
            report("a compaction", self.compact_due());
        }
    }
}

fn report(work: &str, outcome: Result<()>) {
    match outcome {
        Ok(()) | Err(Error::Closed) => {}
        Err(error) => tracing::error!(%error, "{work} failed"),
    }
}

#[derive(Default)]
pub(super) struct Alarm {
    rung: Mutex<bool>,
    bell: Condvar,
}

impl Alarm {
    pub fn ring(&self) {
        *self.rung.lock() = true;
        self.bell.notify_one();
    }

    /// Waits for at most a round, and not at all if the alarm has rung since the last call.
    fn wait(&self) {
        let mut rung = self.rung.lock();
        self.bell.wait_while_for(&mut rung, |rung| !*rung, ROUND);
        *rung = false;
    }
}
