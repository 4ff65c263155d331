//! The commit log, and the thread that writes it.
//!
//! The thread takes all the commits that have been staged, writes them as one record, syncs once, publishes the
//! snapshot that includes them, frees their locks, and answers.
//!
//! Invariant: a group is taken, written and published under the lock of [`Written`], which comes before that of
//! [`Staged`]. So whoever holds both and finds no group sees every commit that the clock has passed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::staging::Group;
use super::{Durability, Record, Staged};
use crate::Result;
use crate::disk::{Note, ObjectId, Objects, Space};
use crate::error::without_panic;
use crate::store::Shared;
use crate::table::Snapshot;

/// How long a deferred commit may stay unsynced.
const DEFERRAL: Duration = Duration::from_millis(100);

pub(crate) struct Log {
    published: ArcSwap<Snapshot>,
    pub(super) staged: Mutex<Staged>,
    /// Wakes the thread when a commit is staged, or the log closes.
    pub(super) has_group: Condvar,
    written: Mutex<Written>,
}

/// How far the log on disk reaches.
pub(crate) struct Written {
    pub last_record: u64,
    /// Later records hold only deferred commits.
    pub synced_record: u64,
}

/// Holds off commits. Every one that has its time is published, or has failed.
pub(crate) struct Pause<'a> {
    log: &'a Log,
    staged: MutexGuard<'a, Staged>,
    written: MutexGuard<'a, Written>,
}

impl Log {
    pub fn new(staged: Staged, written: Written) -> Self {
        let published = ArcSwap::from_pointee(staged.snapshot.clone());
        Self { published, staged: Mutex::new(staged), has_group: Condvar::new(), written: Mutex::new(written) }
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.published.load_full()
    }

    /// The newest snapshot, unless a commit is on its way into the next.
    pub fn try_complete_snapshot(&self) -> Option<Arc<Snapshot>> {
        let (_written, staged) = (self.written.try_lock()?, self.staged.try_lock()?);
        staged.group.committers.is_empty().then(|| self.snapshot())
    }

    pub fn staged(&self) -> MutexGuard<'_, Staged> {
        self.staged.lock()
    }

    pub fn written(&self) -> MutexGuard<'_, Written> {
        self.written.lock()
    }

    /// Makes a change that no reader can tell, in the published snapshot and in the next. Blocks.
    pub fn amend(&self, change: impl Fn(&mut Snapshot)) {
        let _written = self.written();
        change(&mut self.staged().snapshot);
        let mut published = Snapshot::clone(&self.published.load());
        change(&mut published);
        self.published.store(Arc::new(published));
    }

    /// Refuses further commits, and lets the thread end once it has synced those that are staged.
    pub fn stop(&self) {
        self.staged().is_closed = true;
        self.has_group.notify_one();
    }

    fn wait_for_group(&self, deadline: Option<Instant>) {
        let is_idle = |staged: &mut Staged| staged.group.committers.is_empty() && !staged.is_closed;
        match deadline {
            Some(deadline) => drop(self.has_group.wait_while_until(&mut self.staged(), is_idle, deadline)),
            None => self.has_group.wait_while(&mut self.staged(), is_idle),
        }
    }
}

impl Staged {
    /// The group, and the snapshot that it leads to.
    fn take_group(&mut self) -> (Group, Snapshot) {
        (std::mem::take(&mut self.group), self.snapshot.clone())
    }
}

impl Pause<'_> {
    pub fn last_record(&self) -> u64 {
        self.written.last_record
    }

    /// Seals every memstore, and gives the snapshot that a checkpoint is to flush. No commit may have failed.
    pub fn seal(&mut self) -> Snapshot {
        let staged = &mut *self.staged;
        staged.snapshot.seal();
        staged.flushing = std::mem::take(&mut staged.backlog);
        self.log.published.store(Arc::new(staged.snapshot.clone()));
        staged.snapshot.clone()
    }
}

impl Written {
    /// Syncs the log, which ends with `record`, and only then notes that it does. So the note is never ahead.
    pub fn sync(&mut self, record: u64, objects: &Objects) -> Result<()> {
        objects.sync(Space::Log)?;
        self.synced_record = record;
        objects.write_number(Note::Synced, record)
    }
}

impl Shared {
    /// The log's thread.
    pub fn write_log(&self) {
        let (mut sync_due, mut is_closed) = (None, false);
        while !is_closed {
            self.log.wait_for_group(sync_due);
            let (mut written, mut staged) = (self.log.written(), self.log.staged());
            let (group, snapshot) = staged.take_group();
            is_closed = staged.is_closed;
            drop(staged);
            let sync = is_closed
                || sync_due.is_some_and(|due| due <= Instant::now())
                || group.committers.iter().any(|committer| committer.durability == Durability::Synced);
            let outcome = self.write_group(&group, snapshot, sync, &mut written);
            let owes_sync = outcome.is_ok() && written.synced_record < written.last_record;
            sync_due = owes_sync.then(|| sync_due.unwrap_or_else(|| Instant::now() + DEFERRAL));
            MutexGuard::unlock_fair(written);
            group.answer(&outcome);
        }
    }

    /// Finishes the commits that are under way, and holds off others. Blocks.
    pub fn pause_commits(&self) -> Pause<'_> {
        let (mut written, mut staged) = (self.log.written(), self.log.staged());
        self.finish_group(staged.take_group(), &mut written);
        Pause { log: &self.log, staged, written }
    }

    /// A snapshot of every commit that has been given its time. Blocks.
    pub fn complete_snapshot(&self) -> Arc<Snapshot> {
        let mut written = self.log.written();
        let group = self.log.staged().take_group();
        self.finish_group(group, &mut written);
        self.log.snapshot()
    }

    /// Does the thread's work for it. That thread would not know of a sync that is owed, so none is left owing.
    fn finish_group(&self, (group, snapshot): (Group, Snapshot), written: &mut Written) {
        if !group.committers.is_empty() {
            let outcome = self.write_group(&group, snapshot, true, written);
            group.answer(&outcome);
        }
    }

    fn write_group(&self, group: &Group, snapshot: Snapshot, sync: bool, written: &mut Written) -> Result<()> {
        let write = || {
            let has_record = !group.committers.is_empty() || self.counters.any_unlogged();
            let last_record = written.last_record + u64::from(has_record);
            if has_record {
                let counters = self.counters.take_unlogged(&group.dropped_counters);
                let record = Record::encode(&counters, &group.encoded_commits)?;
                self.objects.write_document(Space::Log, ObjectId(last_record), &record)?;
            }
            if sync {
                written.sync(last_record, &self.objects)?;
            }
            Ok(last_record)
        };
        written.last_record = without_panic(write).inspect_err(|error| self.objects.refuse_writes(error))?;
        // Without a record, nothing has shown that the snapshot is free of commits that failed.
        if !group.committers.is_empty() {
            self.log.published.store(Arc::new(snapshot));
        }
        Ok(())
    }
}
