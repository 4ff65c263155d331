//! Transactions.
//!
//! A transaction reads a snapshot under its own writes. To write a row it locks the key, reads the newest row, and
//! stores the whole new row among its own writes, which nobody else sees until the commit hands them to the log.
//!
//! Invariant: from the moment that a key is locked until the commit is published, no other transaction writes it.

mod allowance;
mod definitions;
mod dynamic;
mod ending;
mod locked_rows;
mod locking;
mod own;
mod sources;
mod spill;
mod writing;

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

pub(crate) use allowance::LargeWriters;
use allowance::Share;
pub use dynamic::DynamicPut;
pub use locked_rows::{LockedRows, RowState};
use own::Moment;
pub(crate) use own::OwnWrites;
pub use writing::{Erasure, Put};

use crate::commit::ReadSet;
use crate::lock::{Owner, TransactionId};
use crate::store::Shared;
use crate::table::Snapshot;
use crate::{Counter, CounterId, Error, Result, Store, TableId, Timestamp, View};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Isolation {
    /// Each statement has a snapshot of its own.
    #[default]
    ReadCommitted,
    /// The first statement's snapshot serves them all.
    RepeatableRead,
    /// Besides, a writer commits only if no commit since its snapshot wrote inside the key spans that it read.
    Serializable,
}

/// A point that a transaction can roll back to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Savepoint(Timestamp);

/// A cheap shared handle. Dropping the last one rolls the transaction back, unless it has committed.
///
/// After an error, roll back, wholly or to a savepoint: the failed call may have done part of its work.
#[derive(Clone)]
pub struct Transaction(Arc<Inner>);

struct Inner {
    store: Store,
    state: Mutex<State>,
}

struct State {
    isolation: Isolation,
    /// Given with the first lock.
    id: Option<TransactionId>,
    has_ended: bool,
    /// The snapshot of the running statement, and the moment at which it judges expiry.
    basis: Option<(Arc<Snapshot>, Timestamp)>,
    reads: Option<Arc<ReadSet>>,
    /// The running statement's writes have later private times than this.
    statement_start: Timestamp,
    used_counters: bool,
    work: Work,
    share: Share,
    /// Oldest first. Each is named by the `through` of its writes.
    savepoints: Vec<Work>,
}

/// All that a savepoint restores.
#[derive(Clone)]
struct Work {
    own: OwnWrites,
    dropped_counters: Vec<CounterId>,
    /// Some of the tables that it has locked against DDL, and found unchanged.
    writable: Vec<TableId>,
}

impl Work {
    const NONE: Self = Self { own: OwnWrites::NONE, dropped_counters: Vec::new(), writable: Vec::new() };
}

impl Transaction {
    pub(crate) fn new(store: Store, isolation: Isolation) -> Self {
        let state = State {
            isolation,
            id: None,
            has_ended: false,
            basis: None,
            reads: None,
            statement_start: OwnWrites::NONE.through,
            used_counters: false,
            work: Work::NONE,
            share: Share::default(),
            savepoints: Vec::new(),
        };
        Self(Arc::new(Inner { store, state: Mutex::new(state) }))
    }

    pub fn isolation(&self) -> Isolation {
        self.state().isolation
    }

    /// False, and changes nothing, if a statement has already begun at another level.
    pub fn set_isolation(&self, isolation: Isolation) -> bool {
        let mut state = self.state();
        if state.basis.is_none() {
            state.isolation = isolation;
        }
        state.isolation == isolation
    }

    /// Starts a statement, and gives what it reads: a snapshot, under the writes of earlier statements.
    pub fn begin_statement(&self) -> View {
        let mut state = self.state();
        if state.isolation == Isolation::ReadCommitted {
            state.basis = None;
        }
        state.statement_start = state.work.own.through;
        let basis = state.basis(self.shared()).clone();
        self.view_of(basis, &state)
    }

    /// The statement's snapshot, under all of the transaction's writes so far.
    pub fn view(&self) -> View {
        let mut state = self.state();
        let basis = state.basis(self.shared()).clone();
        self.view_of(basis, &state)
    }

    /// The newest commits whatever the isolation, under all of the transaction's writes so far.
    pub fn latest_view(&self) -> View {
        let basis = (self.shared().log.snapshot(), self.shared().clock.now());
        self.view_of(basis, &self.state()).untracked()
    }

    pub fn savepoint(&self) -> Savepoint {
        let state = &mut *self.state();
        state.work.own.through = Moment::next().end();
        state.savepoints.push(state.work.clone());
        Savepoint(state.work.own.through)
    }

    /// Undoes the writes and DDL since the savepoint, and frees the locks taken since. The savepoint stays.
    pub fn rollback_to(&self, Savepoint(time): Savepoint) {
        let state = &mut *self.state();
        let Ok(place) = state.savepoints.binary_search_by_key(&time, |saved| saved.own.through) else { return };
        state.savepoints.truncate(place + 1);
        state.work = state.savepoints[place].clone();
        state.work.own.rewind();
        state.is_over_allowance(self.shared());
        if let Some(id) = state.id {
            self.shared().locks.roll_back(id, time);
        }
    }

    /// Forgets the savepoint and all later ones.
    pub fn release(&self, Savepoint(time): Savepoint) {
        let savepoints = &mut self.state().savepoints;
        savepoints.truncate(savepoints.partition_point(|saved| saved.own.through < time));
    }

    pub fn counter(&self, id: CounterId) -> Option<Counter> {
        self.shared().counters.get(id)
    }

    /// Changes a counter at once, for all transactions, and never rolls back. The change is on disk by the time that
    /// this transaction's commit returns. `update` gives the new state and the caller's result, or the caller's error.
    pub fn update_counter<T, E>(
        &self,
        id: CounterId,
        update: impl FnOnce(Option<Counter>) -> Result<(Counter, T), E>,
    ) -> Result<Result<T, E>> {
        self.state().used_counters = true;
        self.shared().counters.update(id, update)
    }

    /// Forgets a counter if the transaction commits.
    pub fn drop_counter(&self, id: CounterId) {
        self.state().work.dropped_counters.push(id);
    }

    fn view_of(&self, (snapshot, time): (Arc<Snapshot>, Timestamp), state: &State) -> View {
        View { store: self.0.store.clone(), snapshot, own: state.work.own.clone(), time, reads: state.reads.clone() }
    }

    fn shared(&self) -> &Shared {
        self.0.store.shared()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    /// The state, for a call that locks or writes.
    fn open_state(&self) -> Result<MutexGuard<'_, State>> {
        Some(self.state())
            .filter(|state| !state.has_ended)
            .ok_or_else(|| Error::Internal("the transaction has ended".into()))
    }
}

impl State {
    /// The clock is read after the snapshot is taken, so it is at least where the snapshot's compactions saw it.
    fn basis(&mut self, shared: &Shared) -> &(Arc<Snapshot>, Timestamp) {
        self.basis.get_or_insert_with(|| {
            if self.isolation == Isolation::Serializable {
                self.reads = Some(shared.validators.begin(&shared.log));
            }
            (
                self.reads.as_ref().map_or_else(|| shared.log.snapshot(), |reads| reads.snapshot.clone()),
                shared.clock.now(),
            )
        })
    }

    fn owner(&mut self) -> Owner {
        let transaction = *self.id.get_or_insert_with(|| TransactionId(Moment::next().end().0));
        Owner { transaction, time: self.work.own.through }
    }
}
