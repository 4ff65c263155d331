//! The commit log, and the thread that writes it.
//!
//! The thread takes all the commits that have been staged, writes them as one record, syncs once, publishes the
//! snapshot that includes them, frees their locks, and answers.
//!
//! Invariant: a group is taken from the [`Head`], written and published under the [`Tail`]'s lock, which is taken first.
//! So whoever holds both and finds no group sees every commit that the clock has passed, and is alone in publishing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::staging::Group;
use super::{Durability, Head, Record};
use crate::Result;
use crate::disk::{Note, ObjectId, Objects, Space};
use crate::store::Shared;
use crate::table::Snapshot;

/// How long a deferred commit may stay unsynced.
const DEFERRAL: Duration = Duration::from_millis(100);

pub(crate) struct Log {
    published: ArcSwap<Snapshot>,
    pub(super) head: Mutex<Head>,
    /// Wakes the thread when the head has a group, or closes.
    pub(super) staged: Condvar,
    tail: Mutex<Tail>,
}

/// The end of the log on disk.
pub(crate) struct Tail {
    pub last_record: u64,
    /// Later records hold only deferred commits.
    pub synced_record: u64,
}

/// Holds off commits. Every one that has its time is published, or has failed.
pub(crate) struct Pause<'a> {
    log: &'a Log,
    pub head: MutexGuard<'a, Head>,
    pub tail: MutexGuard<'a, Tail>,
}

impl Log {
    pub fn new(head: Head, tail: Tail) -> Self {
        let published = ArcSwap::from_pointee(head.snapshot.clone());
        Self { published, head: Mutex::new(head), staged: Condvar::new(), tail: Mutex::new(tail) }
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.published.load_full()
    }

    /// The newest snapshot, unless a commit is on its way into the next.
    pub fn try_complete_snapshot(&self) -> Option<Arc<Snapshot>> {
        let (_tail, head) = (self.tail.try_lock()?, self.head.try_lock()?);
        head.group.submissions.is_empty().then(|| self.snapshot())
    }

    pub fn head(&self) -> MutexGuard<'_, Head> {
        self.head.lock()
    }

    pub fn tail(&self) -> MutexGuard<'_, Tail> {
        self.tail.lock()
    }

    /// Refuses further commits, and lets the thread end once it has synced those that are staged.
    pub fn stop(&self) {
        self.head().is_closed = true;
        self.staged.notify_one();
    }

    fn wait_for_group(&self, deadline: Option<Instant>) {
        let is_idle = |head: &mut Head| head.group.submissions.is_empty() && !head.is_closed;
        match deadline {
            Some(deadline) => drop(self.staged.wait_while_until(&mut self.head(), is_idle, deadline)),
            None => self.staged.wait_while(&mut self.head(), is_idle),
        }
    }
}

impl Pause<'_> {
    /// Publishes a changed copy of the newest snapshot.
    pub fn publish(&mut self, change: impl FnOnce(&mut Snapshot)) -> Arc<Snapshot> {
        self.head.snapshot = Snapshot::clone(&self.log.published.load());
        change(&mut self.head.snapshot);
        self.log.published.store(Arc::new(self.head.snapshot.clone()));
        self.log.snapshot()
    }
}

impl Tail {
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
            let mut tail = self.log.tail();
            let (group, snapshot);
            {
                let mut head = self.log.head();
                (group, snapshot, is_closed) = (std::mem::take(&mut head.group), head.snapshot.clone(), head.is_closed);
            }
            let sync = is_closed
                || sync_due.is_some_and(|due| due <= Instant::now())
                || group.submissions.iter().any(|submission| submission.durability == Durability::Synced);
            let outcome = self.write_group(&group, snapshot, sync, &mut tail);
            let owes_sync = outcome.is_ok() && tail.synced_record < tail.last_record;
            sync_due = owes_sync.then(|| sync_due.unwrap_or_else(|| Instant::now() + DEFERRAL));
            MutexGuard::unlock_fair(tail);
            self.answer_group(group, &outcome);
        }
    }

    /// Finishes the commits that are under way, and holds off others. Blocks.
    pub fn pause_commits(&self) -> Pause<'_> {
        let (mut tail, mut head) = (self.log.tail(), self.log.head());
        if !head.group.submissions.is_empty() {
            let group = std::mem::take(&mut head.group);
            let outcome = self.write_group(&group, head.snapshot.clone(), true, &mut tail);
            self.answer_group(group, &outcome);
        }
        Pause { log: &self.log, head, tail }
    }

    /// A snapshot of every commit that has been given its time. Blocks.
    pub fn complete_snapshot(&self) -> Arc<Snapshot> {
        let _pause = self.pause_commits();
        self.log.snapshot()
    }

    /// `snapshot` is the head's, as the group left it.
    fn write_group(&self, group: &Group, snapshot: Snapshot, sync: bool, tail: &mut Tail) -> Result<()> {
        let mut write = || {
            let has_record = !group.submissions.is_empty() || self.counters.any_unlogged();
            let last_record = tail.last_record + u64::from(has_record);
            if has_record {
                let dropped = group.submissions.iter().flat_map(|submission| &submission.dropped_counters);
                let record = Record::encode(&self.counters.take_unlogged(dropped.copied()), &group.encoded_commits)?;
                self.objects.write_document(Space::Log, ObjectId(last_record), &record)?;
            }
            if sync {
                tail.sync(last_record, &self.objects)?;
            }
            Ok(last_record)
        };
        tail.last_record = write().inspect_err(|error| self.objects.refuse_writes(error))?;
        // Without a record, nothing has shown that the head is free of commits that failed.
        if !group.submissions.is_empty() {
            self.log.published.store(Arc::new(snapshot));
        }
        Ok(())
    }

    fn answer_group(&self, group: Group, outcome: &Result<()>) {
        group.submissions.into_iter().for_each(|submission| self.answer(submission, outcome.clone()));
        if group.needs_checkpoint {
            self.upkeep.ask_for_checkpoint();
        }
    }
}
