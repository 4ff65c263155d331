//! The commit clock: the wall clock, made never to run backwards.
//!
//! Invariant: a commit's time is greater than every reading before it, across restarts too. Commit times are in the
//! log. Mere readings are covered by a *lease*: a bound, a little ahead of the clock, that is noted on disk before any
//! reading passes the last one, and below which the clock never restarts.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use parking_lot::Mutex;

use crate::disk::{Note, Objects};
use crate::{Clock, Result, Timestamp};

/// About what a restart takes, so that the clock seldom comes back ahead of the wall. It costs 20 small writes a second.
const LEASE_MICROS: i64 = 50_000;

pub(crate) struct CommitClock {
    wall: Arc<dyn Clock>,
    objects: Arc<Objects>,
    last: AtomicI64,
    lease: AtomicI64,
    renewing: Mutex<()>,
}

impl CommitClock {
    pub fn open(wall: Arc<dyn Clock>, objects: Arc<Objects>, last_commit: Timestamp) -> Result<Self> {
        let lease = objects.read_number(Note::Clock)?.map_or(i64::MIN, u64::cast_signed);
        let last = AtomicI64::new(lease.max(last_commit.0));
        Ok(Self { wall, objects, last, lease: AtomicI64::new(lease), renewing: Mutex::new(()) })
    }

    pub fn now(&self) -> Timestamp {
        let wall = self.wall.now().0;
        self.covered(self.last.fetch_max(wall, SeqCst).max(wall))
    }

    /// A time that no earlier call has given.
    pub fn tick(&self) -> Timestamp {
        let wall = self.wall.now().0;
        let advance = |last: i64| wall.max(last.saturating_add(1));
        let (Ok(last) | Err(last)) = self.last.fetch_update(SeqCst, SeqCst, |last| Some(advance(last)));
        self.covered(advance(last))
    }

    /// Gives back the rest of the lease, so that a clean restart does not move the clock.
    pub fn close(&self) -> Result<()> {
        let _renewing = self.renewing.lock();
        self.note(self.last.load(SeqCst))
    }

    fn covered(&self, time: i64) -> Timestamp {
        if time > self.lease.load(SeqCst) {
            let _renewing = self.renewing.lock();
            if time > self.lease.load(SeqCst) {
                // If this fails the store takes no more commits, and reading should go on.
                let _ = self.note(time.saturating_add(LEASE_MICROS));
            }
        }
        Timestamp(time)
    }

    fn note(&self, lease: i64) -> Result<()> {
        let written = self.objects.write_number(Note::Clock, lease.cast_unsigned());
        self.lease.store(lease, SeqCst);
        written
    }
}
