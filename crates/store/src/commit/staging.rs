//! Staging: a commit gets its time, its place in the next record, and its rows in the memstores.
//!
//! The committer does this itself, while its rows are still in the processor's cache and the log waits for the disk.
//!
//! Invariant: a commit gets its time under the [`Head`]'s lock, so times, records and memstores have one order.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;
use tokio::sync::oneshot;

use super::{Change, Commit, CounterId, ReadSet, Storage};
use crate::layer::{Reach, Run};
use crate::lock::TransactionId;
use crate::store::Shared;
use crate::table::Snapshot;
use crate::{Error, Result};

/// How long an async thread waits for its turn: long enough for a small commit ahead of it, but not for the disk.
const PATIENCE: Duration = Duration::from_micros(500);
/// What sled keeps for a commit beyond its rows. It makes commits without rows count towards a checkpoint.
const COMMIT_OVERHEAD_BYTES: usize = 64;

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

/// Every commit that has its time, whether or not the log has it yet.
pub(crate) struct Head {
    pub snapshot: Snapshot,
    /// The runs named by commits that no checkpoint covers. Recovery would open them, so they must not be freed.
    pub runs: Vec<Run>,
    /// What those commits added to the memstores and the log.
    pub bytes: usize,
    pub(super) group: Group,
    pub(super) is_closed: bool,
}

/// The staged commits that will share the next record.
#[derive(Default)]
pub(super) struct Group {
    pub encoded_commits: Vec<u8>,
    pub submissions: Vec<Submission>,
    pub needs_checkpoint: bool,
}

impl Head {
    pub fn new(snapshot: Snapshot) -> Self {
        Self { snapshot, runs: Vec::new(), bytes: 0, group: Group::default(), is_closed: false }
    }

    /// Takes in the next commit, whether it is being staged or recovered.
    pub fn advance(&mut self, commit: Commit) -> Result<()> {
        self.runs.extend(commit.runs().cloned());
        self.bytes += COMMIT_OVERHEAD_BYTES + commit.apply(&mut self.snapshot)?;
        Ok(())
    }

    /// Runs that came or went are worth a checkpoint: compaction starts from one, and space is freed by one.
    fn moves_runs(&self, change: &Change) -> bool {
        let has_runs = || self.snapshot.table(change.table).is_ok_and(|table| table.runs().next().is_some());
        !change.runs.is_empty() || change.storage != Storage::Kept && has_runs()
    }
}

impl Shared {
    /// Stages a commit, unless that might take waiting for the disk. It is then given back, for [`Self::stage`].
    pub fn try_stage(&self, submission: Submission) -> Option<Submission> {
        let head = submission.reads.is_none().then(|| self.log.head.try_lock_for(PATIENCE)).flatten();
        let Some(head) = head.filter(|head| self.has_room(head)) else { return Some(submission) };
        self.stage_at(head, submission);
        None
    }

    /// Stages a commit. Blocks.
    pub fn stage(&self, submission: Submission) {
        self.wait_for_room();
        self.stage_at(self.log.head(), submission);
    }

    /// Ends the transaction.
    pub fn answer(&self, submission: Submission, outcome: Result<()>) {
        self.locks.release(submission.transaction);
        // The caller may have stopped listening.
        let _ = submission.answer.send(outcome);
    }

    fn stage_at(&self, mut head: MutexGuard<Head>, mut submission: Submission) {
        if let Err(error) = self.admit(&mut head, &mut submission) {
            drop(head);
            return self.answer(submission, Err(error));
        }
        head.group.submissions.push(submission);
        drop(head);
        self.log.staged.notify_one();
    }

    fn admit(&self, head: &mut Head, submission: &mut Submission) -> Result<()> {
        if head.is_closed {
            return Err(Error::Closed);
        }
        self.objects.check_writable()?;
        if let Some(reads) = submission.reads.take() {
            reads.validate(&head.snapshot, &self.reader(Reach::Disk))?;
        }
        let commit = Commit { time: self.clock.tick(), changes: std::mem::take(&mut submission.changes) };
        let moves_runs = commit.changes.iter().any(|change| head.moves_runs(change));
        // A commit that is staged in part must never reach the log.
        (commit.encode(&mut head.group.encoded_commits).and_then(|()| head.advance(commit)))
            .inspect_err(|error| self.objects.refuse_writes(error))?;
        head.group.needs_checkpoint |= moves_runs || head.bytes >= self.options.memstore_bytes;
        Ok(())
    }
}
