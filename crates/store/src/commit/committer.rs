//! What is left of a transaction once it has asked to commit: its locks, and a caller who waits.
//!
//! Invariant: however a commit ends, even by being dropped, its locks are free before its caller hears of it.

use std::sync::Arc;

use tokio::sync::oneshot;

use crate::lock::{Locks, TransactionId};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// The commit returns once it is on disk.
    Synced,
    /// The commit returns once it is in the log, which is synced moments later. A crash may lose it, but only whole.
    Deferred,
}

pub(crate) struct Committer {
    pub durability: Durability,
    /// Declared before `answer`, so that it is dropped first.
    locks: HeldLocks,
    answer: oneshot::Sender<Result<()>>,
}

struct HeldLocks(Arc<Locks>, TransactionId);

impl Committer {
    /// Takes over the transaction's locks. The future gives the commit's outcome.
    pub fn new(
        transaction: TransactionId,
        locks: Arc<Locks>,
        durability: Durability,
    ) -> (Self, impl Future<Output = Result<()>> + use<>) {
        let (answer, answered) = oneshot::channel();
        let outcome = async { answered.await.unwrap_or(Err(Error::Closed)) };
        (Self { durability, locks: HeldLocks(locks, transaction), answer }, outcome)
    }

    pub fn answer(self, outcome: Result<()>) {
        drop(self.locks);
        // The caller may have stopped listening.
        let _ = self.answer.send(outcome);
    }
}

impl Drop for HeldLocks {
    fn drop(&mut self) {
        self.0.release(self.1);
    }
}
