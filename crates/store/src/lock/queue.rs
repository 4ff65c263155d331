//! Who holds what, who waits for what, and the graph that follows from the two.
//!
//! A request waits for the holders that it conflicts with, and behind the earlier requests that it conflicts with, so
//! that none starves. If only that courtesy closes a cycle, it is waived. Any other cycle is a deadlock, and fails the
//! one request that closes it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::sync::Notify;

use super::holder::Holder;
use super::{Owner, RowLock, TableLock, TransactionId};
use crate::TableId;
use crate::column::KeyHash;

#[derive(Clone, Copy)]
pub(super) struct Request {
    pub owner: Owner,
    pub table: TableId,
    pub target: Target,
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    Table(TableLock),
    Row(KeyHash, RowLock, Probed),
}

/// What a look into the other transactions' claims found for one key.
#[derive(Clone, Copy)]
pub(crate) struct Probed {
    pub claims_version: u64,
    /// The transaction whose claim conflicts with the request.
    pub claimant: Option<TransactionId>,
}

#[derive(Default)]
pub(super) struct TableLocks {
    pub holders: Vec<Holder>,
    /// Changes whenever a claim comes or goes.
    pub claims_version: u64,
}

pub(super) struct Waiter {
    pub request: Request,
    pub bell: Arc<Notify>,
    /// Whether it lets earlier waiters go first.
    pub courteous: bool,
}

#[derive(Default)]
pub(super) struct Queue {
    pub tables: BTreeMap<TableId, TableLocks>,
    /// In the order of their arrival.
    pub waiters: Vec<Waiter>,
}

impl Target {
    fn conflicts_with(self, other: Self) -> bool {
        match (self, other) {
            (Self::Table(mode), Self::Table(other)) => mode.conflicts_with(other),
            (Self::Row(key, mode, _), Self::Row(other_key, other, _)) => key == other_key && mode.conflicts_with(other),
            _ => false,
        }
    }

    fn is_blocked_by(self, holder: &Holder) -> bool {
        match self {
            Self::Table(mode) => holder.modes().any(|held| held.conflicts_with(mode)),
            Self::Row(key, mode, probed) => {
                probed.claimant == Some(holder.transaction) || holder.row(key).conflicts_with(mode)
            }
        }
    }

    fn is_held_by(self, holder: &Holder) -> bool {
        match self {
            Self::Table(mode) => holder.modes().any(|held| held == mode || held == TableLock::Exclusive),
            Self::Row(key, mode, _) => holder.row(key) >= mode,
        }
    }
}

impl TableLocks {
    pub fn holder(&mut self, transaction: TransactionId) -> &mut Holder {
        let place = self.holders.iter().position(|holder| holder.transaction == transaction).unwrap_or_else(|| {
            self.holders.push(Holder::new(transaction));
            self.holders.len() - 1
        });
        &mut self.holders[place]
    }
}

impl Queue {
    pub fn holders(&self, table: TableId) -> &[Holder] {
        self.tables.get(&table).map_or(&[], |locks| &locks.holders)
    }

    pub fn claims_version(&self, table: TableId) -> u64 {
        self.tables.get(&table).map_or(0, |locks| locks.claims_version)
    }

    pub fn is_stale(&self, request: &Request) -> bool {
        matches!(request.target, Target::Row(.., probed) if probed.claims_version != self.claims_version(request.table))
    }

    /// Whether the request must wait, given the waiters that it lets go first.
    pub fn is_blocked(&self, request: &Request, ahead: &[Waiter]) -> bool {
        let is_own = |holder: &&Holder| holder.transaction == request.owner.transaction;
        self.blockers(request, ahead).next().is_some()
            && !self.holders(request.table).iter().find(is_own).is_some_and(|own| request.target.is_held_by(own))
    }

    fn blockers(&self, request: &Request, ahead: &[Waiter]) -> impl Iterator<Item = TransactionId> {
        let holders =
            self.holders(request.table).iter().filter(|holder| holder.transaction != request.owner.transaction);
        let waiting = ahead.iter().map(|waiter| &waiter.request).filter(|earlier| {
            earlier.table == request.table
                && earlier.owner.transaction != request.owner.transaction
                && earlier.target.conflicts_with(request.target)
        });
        let holding = holders.filter(|holder| request.target.is_blocked_by(holder)).map(|holder| holder.transaction);
        holding.chain(waiting.map(|earlier| earlier.owner.transaction))
    }

    /// The waiters that the one at `place` lets go first.
    pub fn ahead_of(&self, place: usize) -> &[Waiter] {
        &self.waiters[..if self.waiters[place].courteous { place } else { 0 }]
    }

    pub fn grant(&mut self, Request { owner, table, target }: Request) {
        let holder = self.tables.entry(table).or_default().holder(owner.transaction);
        match target {
            Target::Table(mode) => holder.take_table(owner, mode),
            Target::Row(key, mode, _) => holder.take_row(owner, key, mode),
        }
    }

    /// Wakes the waiters that have something to do.
    pub fn wake(&self) {
        for (place, waiter) in self.waiters.iter().enumerate() {
            if self.is_stale(&waiter.request) || !self.is_blocked(&waiter.request, self.ahead_of(place)) {
                waiter.bell.notify_one();
            }
        }
    }

    /// Whether a waiting transaction waits for itself, in a way that no change of order can help.
    pub fn is_deadlocked(&mut self, transaction: TransactionId) -> bool {
        if self.waits_for_itself(transaction, false) {
            return true;
        }
        if self.waits_for_itself(transaction, true) {
            self.waiters.iter_mut().for_each(|waiter| waiter.courteous = false);
            self.wake();
        }
        false
    }

    fn waits_for_itself(&self, start: TransactionId, with_courtesy: bool) -> bool {
        let (mut reached, mut unexplored) = (BTreeSet::new(), vec![start]);
        while let Some(transaction) = unexplored.pop() {
            for (place, Waiter { request, .. }) in self.waiters.iter().enumerate() {
                if request.owner.transaction == transaction && !self.is_stale(request) {
                    let ahead = if with_courtesy { self.ahead_of(place) } else { &[] };
                    unexplored.extend(self.blockers(request, ahead).filter(|blocker| reached.insert(*blocker)));
                }
            }
        }
        reached.contains(&start)
    }
}
