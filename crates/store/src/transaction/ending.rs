//! How a transaction ends.

use super::allowance::Share;
use super::own::Moment;
use super::spill::Spill;
use super::{Inner, OwnWrites, State, Transaction, Work};
use crate::commit::{Committer, Submission};
use crate::disk::Space;
use crate::store::Shared;
use crate::{Durability, Result, Store, TableId};

/// A table's writes go to a run, and not through the log and the memstore, if they would fill this share of the latter.
const LOGGED_SHARE_MAX: usize = 8;
/// About a thousand rows, which keep an async thread for half a millisecond.
const STAGED_IN_PLACE_BYTES_MAX: usize = 256 << 10;

impl Transaction {
    /// Ends the transaction, whatever the outcome. Once polled, it completes even if the future is dropped.
    pub async fn commit(&self, durability: Durability) -> Result<()> {
        let store = &self.0.store;
        let outcome = {
            let mut state = self.open_state()?;
            let Work { own, dropped_counters, .. } = &state.work;
            if own.tables().next().is_none() && dropped_counters.is_empty() && !state.used_counters {
                state.abandon(self.shared());
                return Ok(());
            }
            let (committer, outcome) =
                Committer::new(state.owner().transaction, self.shared().locks.clone(), durability);
            state.id = None;
            let (reads, share) = (state.reads.take(), std::mem::take(&mut state.share));
            let Work { own, dropped_counters, .. } = state.end();
            let reads = reads.filter(|_| own.tables().next().is_some());
            submit(own, share, Submission { committer, changes: Vec::new(), dropped_counters, reads }, store);
            outcome
        };
        outcome.await?;
        if self.shared().options.flush_every_commit { store.checkpoint().await } else { Ok(()) }
    }

    /// Ends the transaction now, though other handles may remain.
    pub fn rollback(&self) {
        self.state().abandon(self.shared());
    }
}

impl State {
    fn end(&mut self) -> Work {
        self.has_ended = true;
        self.share = Share::default();
        self.savepoints.clear();
        std::mem::replace(&mut self.work, Work::NONE)
    }

    fn abandon(&mut self, shared: &Shared) {
        if let Some(id) = self.id.take() {
            shared.locks.release(id);
        }
        self.reads = None;
        self.end();
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.state.get_mut().abandon(self.store.shared());
    }
}

/// Stages a small commit in place, and leaves one that may wait to a thread that can, with its share of memory.
fn submit(own: OwnWrites, share: Share, submission: Submission, store: &Store) {
    let is_small = own.tables().all(|(id, table)| table.runs.is_empty() && !is_large(&own, id, store.shared()))
        && own.tables().map(|(_, table)| table.memstore.bytes()).sum::<usize>() <= STAGED_IN_PLACE_BYTES_MAX;
    if !is_small {
        drop(store.blocking(move |shared| {
            match write_runs(own, shared) {
                Ok(own) => shared.stage(Submission { changes: own.changes(), ..submission }),
                Err(error) => submission.committer.answer(Err(error)),
            }
            drop(share);
            Ok(())
        }));
    } else if let Some(submission) = store.shared().try_stage(Submission { changes: own.changes(), ..submission }) {
        drop(store.blocking(move |shared| {
            shared.stage(submission);
            drop(share);
            Ok(())
        }));
    }
}

fn is_large(own: &OwnWrites, id: TableId, shared: &Shared) -> bool {
    own.table(id).is_some_and(|table| table.memstore.bytes() > shared.options.memstore_bytes / LOGGED_SHARE_MAX)
}

/// Spills what is too large for the log, and syncs the runs, since the log's record will only name them.
fn write_runs(mut own: OwnWrites, shared: &Shared) -> Result<OwnWrites> {
    let large: Vec<_> = own.tables().map(|(id, _)| id).filter(|id| is_large(&own, *id, shared)).collect();
    for id in large {
        let spill = Spill::of_memstore(&own, id, &shared.log.snapshot())?;
        let run = spill.write(shared)?;
        spill.install(run, own.change(id, Moment::next()));
    }
    own.check_spilled(shared.options.transaction_bytes)?;
    if own.tables().any(|(_, table)| !table.runs.is_empty()) {
        shared.objects.sync(Space::Blocks)?;
    }
    Ok(own)
}
