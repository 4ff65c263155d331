//! Locks on tables and rows, which only writers take.
//!
//! A row's lock is named by the hash of its key, so taking one allocates nothing; two keys with one hash would merely
//! wait for each other. A transaction too large for memory trades its row locks for *claims*: the runs that it has
//! spilled, into which other writers of the table must look.
//!
//! Invariant: whoever holds a row or a claim also holds a lock on its table.

mod holder;
mod modes;
mod queue;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

pub(crate) use holder::Claim;
pub use modes::{RowLock, TableLock, Wait};
pub(crate) use queue::Probed;
use queue::{Queue, Request, Target, Waiter};

use crate::column::KeyHash;
use crate::{Error, Result, TableId, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TransactionId(pub i64);

/// A transaction, and how far its private time has come.
#[derive(Clone, Copy)]
pub(crate) struct Owner {
    pub transaction: TransactionId,
    pub time: Timestamp,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Granted,
    Skipped,
    /// The table's claims have changed since they were probed.
    Stale,
}

#[derive(Default)]
pub(crate) struct Locks(Mutex<Queue>);

impl Locks {
    pub async fn lock_table(&self, owner: Owner, table: TableId, mode: TableLock, wait: Wait) -> Result<()> {
        let wait = if wait == Wait::Skip { Wait::Never } else { wait };
        self.acquire(Request { owner, table, target: Target::Table(mode) }, wait).await.map(drop)
    }

    /// Locks all the rows, or none if another transaction has one of them or any claim.
    pub fn try_lock_rows(&self, owner: Owner, table: TableId, keys: &[KeyHash], mode: RowLock) -> bool {
        let mut queue = self.0.lock();
        let mut others =
            queue.holders(table).iter().filter(|holder| holder.transaction != owner.transaction).peekable();
        if others.peek().is_some() {
            let unclaimed = Probed { claims_version: queue.claims_version(table), claimant: None };
            let request = |key: &KeyHash| Request { owner, table, target: Target::Row(*key, mode, unclaimed) };
            if others.any(|holder| holder.claims().len() > 0)
                || keys.iter().any(|key| queue.is_blocked(&request(key), &queue.waiters))
            {
                return false;
            }
        }
        let holder = queue.tables.entry(table).or_default().holder(owner.transaction);
        keys.iter().for_each(|key| holder.take_row(owner, *key, mode));
        true
    }

    /// The other transactions' claims on a table, and the version of that list.
    pub fn claims_against(&self, owner: Owner, table: TableId) -> (Vec<Claim>, u64) {
        let queue = self.0.lock();
        let others = queue.holders(table).iter().filter(|holder| holder.transaction != owner.transaction);
        (others.flat_map(|holder| holder.claims().cloned()).collect(), queue.claims_version(table))
    }

    pub async fn lock_row(
        &self,
        owner: Owner,
        table: TableId,
        (key, probed): (KeyHash, Probed),
        mode: RowLock,
        wait: Wait,
    ) -> Result<Outcome> {
        self.acquire(Request { owner, table, target: Target::Row(key, mode, probed) }, wait).await
    }

    /// Trades row locks for a claim. Those older than `since` stay, as a savepoint may yet bring their rows back.
    pub fn claim(
        &self,
        owner: Owner,
        table: TableId,
        claim: Claim,
        since: Timestamp,
        claimed: impl Fn(KeyHash) -> RowLock,
    ) {
        let mut queue = self.0.lock();
        let locks = queue.tables.entry(table).or_default();
        locks.claims_version += 1;
        locks.holder(owner.transaction).claim(owner, claim, since, claimed);
        queue.wake();
    }

    /// Frees what the transaction has taken from `since` on.
    pub fn roll_back(&self, transaction: TransactionId, since: Timestamp) {
        // Large sets of locks are dropped after the mutex is.
        let mut emptied = Vec::new();
        let mut queue = self.0.lock();
        queue.tables.retain(|_, locks| {
            if let Some(place) = locks.holders.iter().position(|holder| holder.transaction == transaction) {
                locks.claims_version += u64::from(locks.holders[place].claims().len() > 0);
                if since == Timestamp::MIN || !locks.holders[place].roll_back(since) {
                    emptied.push(locks.holders.swap_remove(place));
                }
            }
            !locks.holders.is_empty()
        });
        queue.wake();
    }

    pub fn release(&self, transaction: TransactionId) {
        self.roll_back(transaction, Timestamp::MIN);
    }

    async fn acquire(&self, request: Request, wait: Wait) -> Result<Outcome> {
        let place = {
            let mut queue = self.0.lock();
            let would_queue = matches!(wait, Wait::Forever | Wait::AtMost(_));
            if queue.is_stale(&request) {
                return Ok(Outcome::Stale);
            }
            if !queue.is_blocked(&request, if would_queue { &queue.waiters } else { &[] }) {
                queue.grant(request);
                return Ok(Outcome::Granted);
            }
            match wait {
                Wait::Never => return Err(Error::LockNotAvailable { table: request.table }),
                Wait::Skip => return Ok(Outcome::Skipped),
                Wait::Forever | Wait::AtMost(_) => Place::join(self, &mut queue, request)?,
            }
        };
        match wait {
            Wait::AtMost(patience) => {
                tokio::time::timeout(patience, place.wait()).await.unwrap_or(Err(Error::LockTimeout))
            }
            _ => place.wait().await,
        }
    }
}

/// A place among the waiters, given up when dropped.
struct Place<'a> {
    locks: &'a Locks,
    request: Request,
    bell: Arc<Notify>,
}

impl<'a> Place<'a> {
    fn join(locks: &'a Locks, queue: &mut Queue, request: Request) -> Result<Self> {
        let bell = Arc::new(Notify::new());
        queue.waiters.push(Waiter { request, bell: bell.clone(), courteous: true });
        if queue.is_deadlocked(request.owner.transaction) {
            queue.waiters.pop();
            return Err(Error::Deadlock);
        }
        Ok(Self { locks, request, bell })
    }

    /// Only a transaction that starts to wait can close a cycle, so there is no need to look for one again.
    async fn wait(self) -> Result<Outcome> {
        loop {
            self.bell.notified().await;
            let mut queue = self.locks.0.lock();
            let Some(place) = self.find(&queue) else { return Err(Error::Internal("a waiter lost its place".into())) };
            if queue.is_stale(&self.request) {
                return Ok(Outcome::Stale);
            }
            if !queue.is_blocked(&self.request, queue.ahead_of(place)) {
                queue.grant(self.request);
                return Ok(Outcome::Granted);
            }
        }
    }

    fn find(&self, queue: &Queue) -> Option<usize> {
        queue.waiters.iter().position(|waiter| Arc::ptr_eq(&waiter.bell, &self.bell))
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut queue = self.locks.0.lock();
        if let Some(place) = self.find(&queue) {
            queue.waiters.remove(place);
            queue.wake();
        }
    }
}
