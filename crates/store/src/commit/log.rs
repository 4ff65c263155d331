//! The commit log, and the thread that writes it.
//!
//! The thread takes all the transactions that are waiting, gives each its time, writes them as one record, syncs once,
//! publishes a snapshot that includes them, frees their locks, and answers.
//!
//! Invariant: the [`Tail`] is locked from the moment that a commit gets its time until it is published. So whoever holds
//! that lock sees every commit that the clock has passed, and is alone in publishing snapshots.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;

use super::{Change, Commit, CounterId, ReadSet, Record, Storage};
use crate::disk::{Note, ObjectId, Objects, Space};
use crate::layer::{Reach, Run};
use crate::lock::TransactionId;
use crate::store::Shared;
use crate::table::Snapshot;
use crate::{Error, Result};

/// How long a deferred commit may stay unsynced.
const DEFERRAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// The commit returns once it is on disk.
    Synced,
    /// The commit returns at once, and is synced moments later. A crash may lose it, but only whole.
    Deferred,
}

/// A transaction that asks to commit. Its runs are already synced.
pub(crate) struct Submission {
    pub transaction: TransactionId,
    pub durability: Durability,
    pub changes: Vec<Change>,
    pub dropped_counters: Vec<CounterId>,
    pub reads: Option<Arc<ReadSet>>,
    pub answer: oneshot::Sender<Result<()>>,
}

pub(crate) struct Log {
    published: ArcSwap<Snapshot>,
    tail: Mutex<Tail>,
    /// `None` stops the thread.
    queue: Sender<Option<Submission>>,
}

/// The end of the log.
#[derive(Default)]
pub(crate) struct Tail {
    pub last_record: u64,
    /// Later records hold only deferred commits.
    pub synced_record: u64,
    /// The runs named by records that no checkpoint covers. Recovery would open them, so they must not be freed.
    pub runs: Vec<Run>,
    /// What those records added to the memstores, and their own length.
    pub bytes: usize,
}

impl Log {
    pub fn new(snapshot: Snapshot, tail: Tail) -> (Self, Receiver<Option<Submission>>) {
        let (queue, receiver) = mpsc::channel();
        (Self { published: ArcSwap::from_pointee(snapshot), tail: Mutex::new(tail), queue }, receiver)
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.published.load_full()
    }

    /// A snapshot of every commit that has been given its time.
    pub fn settled_snapshot(&self) -> Arc<Snapshot> {
        let _tail = self.tail();
        self.snapshot()
    }

    /// The newest snapshot, unless a commit is on its way into the next.
    pub fn try_settled_snapshot(&self) -> Option<Arc<Snapshot>> {
        self.tail.try_lock().map(|_tail| self.snapshot())
    }

    /// Waits for the commits that are under way, and holds off others.
    pub fn tail(&self) -> MutexGuard<'_, Tail> {
        self.tail.lock()
    }

    /// Publishes a changed copy of the newest snapshot.
    pub fn publish<T>(&self, _held: &mut Tail, change: impl FnOnce(&mut Snapshot) -> T) -> T {
        let mut next = Snapshot::clone(&self.published.load());
        let result = change(&mut next);
        self.published.store(Arc::new(next));
        result
    }

    pub fn stop(&self) {
        // This fails only if the thread has already gone.
        let _ = self.queue.send(None);
    }
}

impl Shared {
    pub fn submit(&self, submission: Submission) {
        if let Err(mpsc::SendError(Some(refused))) = self.log.queue.send(Some(submission)) {
            self.answer(refused, Err(Error::Closed));
        }
    }

    /// Ends the transaction.
    pub fn answer(&self, submission: Submission, outcome: Result<()>) {
        self.locks.release(submission.transaction);
        // The caller may have stopped listening.
        let _ = submission.answer.send(outcome);
    }

    /// The log's thread.
    pub fn write_log(&self, queue: &Receiver<Option<Submission>>) {
        let mut sync_due: Option<Instant> = None;
        let mut stopping = false;
        while !stopping {
            let first = match sync_due {
                Some(due) => queue.recv_timeout(due.saturating_duration_since(Instant::now())),
                None => queue.recv().map_err(RecvTimeoutError::from),
            };
            self.wait_for_room();
            let mut group = Vec::new();
            for message in first.into_iter().chain(queue.try_iter()) {
                stopping |= message.is_none();
                group.extend(message);
            }
            let sync = stopping
                || sync_due.is_some_and(|due| due <= Instant::now())
                || group.iter().any(|submission| submission.durability == Durability::Synced);
            sync_due = if sync { None } else { sync_due.or(Some(Instant::now() + DEFERRAL)) };
            self.commit_group(group, sync);
        }
    }

    fn commit_group(&self, group: Vec<Submission>, sync: bool) {
        let mut tail = self.log.tail();
        let (mut commits, mut accepted) = (Vec::with_capacity(group.len()), Vec::with_capacity(group.len()));
        for mut submission in group {
            let reads = submission.reads.take();
            match reads
                .map_or(Ok(()), |reads| reads.validate(&self.log.snapshot(), &commits, &self.reader(Reach::Disk)))
            {
                Ok(()) => {
                    commits.push(Commit { time: self.clock.tick(), changes: std::mem::take(&mut submission.changes) });
                    accepted.push(submission);
                }
                Err(error) => self.answer(submission, Err(error)),
            }
        }
        // Runs that came or went are worth a checkpoint: compaction starts from one, and space is freed by one.
        let moves_runs = commits.iter().flat_map(|commit| &commit.changes).any(|change| {
            let had_runs = || self.log.snapshot().table(change.table).is_ok_and(|table| table.runs().next().is_some());
            !change.runs.is_empty() || change.storage != Storage::Kept && had_runs()
        });
        let dropped = accepted.iter().flat_map(|submission| submission.dropped_counters.iter().copied());
        let outcome = if commits.is_empty() && !self.counters.any_unlogged() {
            let record = tail.last_record;
            if sync { tail.sync(record, &self.objects) } else { Ok(()) }
        } else {
            self.append(Record { commits, counters: self.counters.take_unlogged(dropped) }, sync, &mut tail)
        };
        if moves_runs || tail.bytes >= self.options.memstore_bytes {
            self.upkeep.ask_for_checkpoint();
        }
        MutexGuard::unlock_fair(tail);
        if let Err(error) = &outcome {
            self.objects.refuse_writes(error);
        }
        accepted.into_iter().for_each(|submission| self.answer(submission, outcome.clone()));
    }

    fn append(&self, record: Record, sync: bool, tail: &mut Tail) -> Result<()> {
        let bytes = postcard::to_stdvec(&record)?;
        self.objects.write_document(Space::Log, ObjectId(tail.last_record + 1), &bytes)?;
        if sync {
            tail.sync(tail.last_record + 1, &self.objects)?;
        }
        let mut next = Snapshot::clone(&self.log.published.load());
        tail.advance(record.commits, &mut next)?;
        self.log.published.store(Arc::new(next));
        Ok(())
    }
}

impl Tail {
    /// What sled keeps for a record beyond its contents. It makes records without rows count towards a checkpoint.
    const RECORD_BYTES: usize = 64;

    /// Syncs the log, which ends with `record`, and only then notes that it does. So the note is never ahead.
    pub fn sync(&mut self, record: u64, objects: &Objects) -> Result<()> {
        objects.sync(Space::Log)?;
        self.synced_record = record;
        objects.write_number(Note::Synced, record)
    }

    /// Takes in the commits of the next record.
    pub fn advance(&mut self, commits: Vec<Commit>, snapshot: &mut Snapshot) -> Result<()> {
        self.last_record += 1;
        self.bytes += Self::RECORD_BYTES;
        for commit in commits {
            self.runs.extend(commit.runs().cloned());
            self.bytes += commit.apply(snapshot)?;
        }
        Ok(())
    }
}
