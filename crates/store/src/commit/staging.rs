//! Staging: a commit gets its time, its place in the next record, and its rows in the memstores.
//!
//! The committer does this itself, while its rows are still in the processor's cache and the log waits for the disk.
//!
//! Invariant: a commit gets its time under the lock of [`Staged`], so times, records and memstores have one order.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;

use super::{Change, Commit, Committer, CounterId, ReadSet, Storage};
use crate::error::without_panic;
use crate::layer::{Reach, Run};
use crate::store::Shared;
use crate::table::Snapshot;
use crate::{Error, Result};

/// How long an async thread waits for its turn: long enough for a small commit ahead of it, but not for the disk.
const PATIENCE: Duration = Duration::from_micros(500);
/// How often a commit that waits for a flush looks again.
const STALL_PAUSE: Duration = Duration::from_millis(1);
/// What sled keeps for a commit beyond its rows. It makes commits without rows count towards a checkpoint.
const COMMIT_OVERHEAD_BYTES: usize = 64;

/// A transaction that asks to commit. Its runs are already synced.
pub(crate) struct Submission {
    pub committer: Committer,
    pub changes: Vec<Change>,
    pub dropped_counters: Vec<CounterId>,
    pub reads: Option<Arc<ReadSet>>,
}

/// Every commit that has its time, whether or not the log has it yet.
pub(crate) struct Staged {
    pub snapshot: Snapshot,
    /// The commits since the last checkpoint began.
    pub backlog: Backlog,
    /// Those that the checkpoint under way will cover.
    pub flushing: Backlog,
    pub(super) group: Group,
    pub(super) is_closed: bool,
}

/// Some commits that no checkpoint covers.
#[derive(Default)]
pub(crate) struct Backlog {
    /// The runs that they name. Recovery would open those, so they must not be freed.
    pub runs: Vec<Run>,
    /// What they added to the memstores and the log.
    pub bytes: usize,
    moves_runs: bool,
}

/// The staged commits that will share the next record.
#[derive(Default)]
pub(super) struct Group {
    pub encoded_commits: Vec<u8>,
    pub committers: Vec<Committer>,
    pub dropped_counters: Vec<CounterId>,
}

impl Staged {
    pub fn new(snapshot: Snapshot) -> Self {
        let (backlog, flushing, group) = Default::default();
        Self { snapshot, backlog, flushing, group, is_closed: false }
    }

    /// Takes in the next commit, whether it is being staged or recovered.
    pub fn advance(&mut self, commit: Commit) -> Result<()> {
        self.backlog.moves_runs |= commit.changes.iter().any(|change| self.moves_runs(change));
        self.backlog.runs.extend(commit.runs().cloned());
        self.backlog.bytes += COMMIT_OVERHEAD_BYTES + commit.apply(&mut self.snapshot)?;
        Ok(())
    }

    pub fn unflushed_bytes(&self) -> usize {
        self.backlog.bytes + self.flushing.bytes
    }

    fn moves_runs(&self, change: &Change) -> bool {
        let has_runs = || self.snapshot.table(change.table).is_ok_and(|table| table.runs().next().is_some());
        !change.runs.is_empty() || change.storage != Storage::Kept && has_runs()
    }
}

impl Group {
    pub fn answer(self, outcome: &Result<()>) {
        self.committers.into_iter().for_each(|committer| committer.answer(outcome.clone()));
    }
}

impl Backlog {
    /// Runs that came or went are worth one too: compaction starts from a checkpoint, and space is freed by one.
    pub fn needs_checkpoint(&self, memstore_bytes: usize) -> bool {
        self.moves_runs || self.bytes >= memstore_bytes
    }
}

impl Shared {
    /// Stages a commit, unless that might take waiting for the disk. It is then given back, for [`Self::stage`].
    pub fn try_stage(&self, submission: Submission) -> Option<Submission> {
        let staged = submission.reads.is_none().then(|| self.log.staged.try_lock_for(PATIENCE)).flatten();
        let Some(staged) = staged.filter(|staged| self.has_room(staged)) else { return Some(submission) };
        self.stage_at(staged, submission);
        None
    }

    /// Stages a commit. Blocks.
    pub fn stage(&self, submission: Submission) {
        while !self.has_room(&self.log.staged()) {
            std::thread::sleep(STALL_PAUSE);
        }
        self.stage_at(self.log.staged(), submission);
    }

    /// False while the memstores are twice as full as they should be, and a flush will mend that.
    fn has_room(&self, staged: &Staged) -> bool {
        staged.unflushed_bytes() / 2 <= self.options.memstore_bytes
            || !self.options.background_work
            || self.objects.check_writable().is_err()
            || staged.is_closed
    }

    fn stage_at(&self, mut staged: MutexGuard<Staged>, submission: Submission) {
        let Submission { committer, changes, dropped_counters, reads } = submission;
        if let Err(error) = self.admit(&mut staged, changes, reads) {
            drop(staged);
            if matches!(error, Error::NotSerializable) {
                // A retry would fail again for as long as its snapshot lacked the commit that won.
                self.complete_snapshot();
            }
            return committer.answer(Err(error));
        }
        staged.group.committers.push(committer);
        staged.group.dropped_counters.extend(dropped_counters);
        let needs_checkpoint = staged.backlog.needs_checkpoint(self.options.memstore_bytes);
        drop(staged);
        self.log.has_group.notify_one();
        if needs_checkpoint {
            self.upkeep.wake_flusher();
        }
    }

    fn admit(&self, staged: &mut Staged, changes: Vec<Change>, reads: Option<Arc<ReadSet>>) -> Result<()> {
        if staged.is_closed {
            return Err(Error::Closed);
        }
        self.objects.check_writable()?;
        if let Some(reads) = reads {
            reads.validate(&staged.snapshot, &self.reader(Reach::Disk))?;
        }
        let commit = Commit { time: self.clock.tick(), changes };
        // A commit that is staged in part must never reach the log.
        without_panic(|| commit.encode(&mut staged.group.encoded_commits).and_then(|()| staged.advance(commit)))
            .inspect_err(|error| self.objects.refuse_writes(error))
    }
}
