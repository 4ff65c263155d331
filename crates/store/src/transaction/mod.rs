//! Transactions.

use std::time::Duration;

use arrow::array::{ArrayRef, RecordBatch, TimestampMicrosecondArray};
use serde::{Deserialize, Serialize};

use crate::{ColumnId, Field, Result, TableId, TableSpec, Timestamp, View};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// The commit returns once it is on disk.
    Synced,
    /// The commit returns at once, and is synced moments later. A crash may lose it, but only whole.
    Deferred,
}

/// What to do about a lock that another transaction holds. Dropping the waiting future is always safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Forever,
    /// Fail with `Error::LockTimeout` after waiting this long for any one lock.
    AtMost(Duration),
    /// Fail with `Error::LockNotAvailable`.
    Never,
    /// Mark the row [`RowState::skipped`]. For a table, the same as `Never`.
    Skip,
}

/// Readers take no lock at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableLock {
    /// Held by writers. Conflicts with the other two.
    Write,
    /// Keeps writers out, but not other holders of `Share`.
    Share,
    /// Held by DDL. Conflicts with all.
    Exclusive,
}

/// PostgreSQL's row locks, from the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowLock {
    /// No lock, for rows that another lock covers, as a row's lock covers its entries in a non-unique index.
    Covered,
    /// Conflicts only with `Update`.
    KeyShare,
    /// Conflicts with the two below.
    Share,
    /// Enough to put. Conflicts with all but `KeyShare`.
    NoKeyUpdate,
    /// Needed to delete or erase. Conflicts with all.
    Update,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowState {
    /// There is a row, and it has not expired.
    pub present: bool,
    /// Another transaction wrote or deleted the row after the snapshot. Above READ COMMITTED, callers refuse to go on.
    pub changed: bool,
    /// The running statement has written or deleted the row.
    pub written_by_statement: bool,
    /// Another transaction holds the row, so it was neither locked nor read.
    pub skipped: bool,
    /// An earlier position of the batch has the same key. Both stand for one row.
    pub repeated: bool,
}

/// The newest state of a batch of locked keys, by position. Writing through it keeps it up to date.
///
/// It does not learn of writes made through another `LockedRows`: lock again after those.
pub struct LockedRows {}

impl LockedRows {
    pub fn len(&self) -> usize {
        todo!()
    }

    pub fn is_empty(&self) -> bool {
        todo!()
    }

    pub fn state(&self, position: usize) -> RowState {
        todo!()
    }

    /// One row for each position, all NULL where none is present. Takes [`Field::Column`] and [`Field::Stamp`].
    pub fn rows(&self, fields: &[Field]) -> Result<RecordBatch> {
        todo!()
    }
}

/// Cells to write. Every array has one value for each position written.
#[derive(Clone, Debug, Default)]
pub struct Put {
    /// The positions to write, in order, so that the last write of a repeated key wins. `None` is all of them.
    pub positions: Option<Vec<usize>>,
    /// Columns outside the key. Those not named get no version.
    pub columns: Vec<(ColumnId, ArrayRef)>,
    /// More columns, written only where the put creates the row.
    pub defaults: Vec<(ColumnId, ArrayRef)>,
    /// NULL, or `None`, asks for an automatic stamp.
    pub stamps: Option<TimestampMicrosecondArray>,
}

/// Versions to erase from a locked row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Erasure {
    pub position: usize,
    pub stamp: Timestamp,
    /// One cell's version, or with `None` every version at the stamp.
    pub column: Option<ColumnId>,
}

/// A point that a transaction can roll back to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Savepoint(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CounterId(pub u64);

/// A sequence's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counter {
    pub value: i64,
    /// Whether `value` has been handed out.
    pub used: bool,
}

/// A cheap shared handle. Dropping the last one rolls the transaction back, unless it has committed.
///
/// After an error, roll back, wholly or to a savepoint: the failed call may have done part of its work.
#[derive(Clone)]
pub struct Transaction {}

impl Transaction {
    pub fn isolation(&self) -> Isolation {
        todo!()
    }

    /// False, and changes nothing, if a statement has already begun at another level.
    pub fn set_isolation(&self, isolation: Isolation) -> bool {
        todo!()
    }

    /// Starts a statement, and gives what it reads: a snapshot, under the writes of earlier statements.
    pub fn begin_statement(&self) -> View {
        todo!()
    }

    /// The statement's snapshot, under all of the transaction's writes so far.
    pub fn view(&self) -> View {
        todo!()
    }

    /// The newest commits whatever the isolation, under all of the transaction's writes so far.
    pub fn latest_view(&self) -> View {
        todo!()
    }

    pub fn savepoint(&self) -> Savepoint {
        todo!()
    }

    /// Undoes the writes and DDL since the savepoint, and frees the locks taken since. The savepoint stays.
    pub fn rollback_to(&self, savepoint: Savepoint) {
        todo!()
    }

    /// Forgets the savepoint and all later ones.
    pub fn release(&self, savepoint: Savepoint) {
        todo!()
    }

    /// Ends the transaction, whatever the outcome. Once polled, it completes even if the future is dropped.
    pub async fn commit(&self, durability: Durability) -> Result<()> {
        todo!()
    }

    /// Ends the transaction now, though other handles may remain.
    pub fn rollback(&self) {
        todo!()
    }

    /// Fails with `Error::TableChanged` if DDL on the table committed after the snapshot, so that the statement was
    /// bound to a stale catalog. The lock is held even then. The calls below take the locks that they need themselves,
    /// but wait for them forever.
    pub async fn lock_table(&self, table: TableId, mode: TableLock, wait: Wait) -> Result<()> {
        todo!()
    }

    /// The caller chooses the id, which no other table may have.
    pub fn create_table(&self, table: TableId, spec: TableSpec) -> Result<()> {
        todo!()
    }

    /// Adds or drops columns, or changes options; the key and the columns' types stay. DDL that changes how a table
    /// must be written (a new index, say) calls this even with an equal spec, so that waiting writers bind again.
    pub async fn alter_table(&self, table: TableId, spec: TableSpec) -> Result<()> {
        todo!()
    }

    /// Swaps in empty storage with any spec, and ends the table's history. Views taken earlier still read the old
    /// rows, which is how to re-key or retype a table.
    pub async fn reset_table(&self, table: TableId, spec: TableSpec) -> Result<()> {
        todo!()
    }

    pub async fn drop_table(&self, table: TableId) -> Result<()> {
        todo!()
    }

    /// Locks rows, present or not, and reads their newest state, this transaction's writes included.
    /// `keys` has one array for each key column.
    pub async fn lock_rows(&self, table: TableId, keys: &[ArrayRef], mode: RowLock, wait: Wait) -> Result<LockedRows> {
        todo!()
    }

    /// Creates rows, or adds versions to their cells.
    pub async fn put(&self, rows: &mut LockedRows, put: Put) -> Result<()> {
        todo!()
    }

    /// Removes rows with all their versions. `None` is every position.
    pub async fn delete(&self, rows: &mut LockedRows, positions: Option<&[usize]>) -> Result<()> {
        todo!()
    }

    /// Removes versions. A row's `_ts` falls back to the newest that is left, and a row with none left is gone.
    pub async fn erase(&self, rows: &mut LockedRows, erasures: &[Erasure]) -> Result<()> {
        todo!()
    }

    pub fn counter(&self, id: CounterId) -> Option<Counter> {
        todo!()
    }

    /// Changes a counter at once, for all transactions, and never rolls back. The change is on disk by the time that
    /// this transaction's commit returns. `update` gives the new state and the caller's result.
    pub fn update_counter<T, E>(
        &self,
        id: CounterId,
        update: impl FnOnce(Option<Counter>) -> Result<(Counter, T), E>,
    ) -> Result<T, E> {
        todo!()
    }

    /// Forgets a counter if the transaction commits.
    pub fn drop_counter(&self, id: CounterId) {
        todo!()
    }
}
