//! The kinds of lock, which of them conflict, and how long to wait for one.

use std::time::Duration;

/// What to do about a lock that another transaction holds. Dropping the waiting future is always safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Forever,
    /// Fail with `Error::LockTimeout` after waiting this long for any one lock.
    AtMost(Duration),
    /// Fail with `Error::LockNotAvailable`.
    Never,
    /// Mark the row [`skipped`](crate::RowState::skipped). For a table, the same as `Never`.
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

impl TableLock {
    pub(super) fn conflicts_with(self, other: Self) -> bool {
        self != other || self == Self::Exclusive
    }
}

/// PostgreSQL's row locks, from the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowLock {
    /// No lock, for rows that another lock covers, as a row's lock covers its entries in a non-unique index.
    Covered,
    /// Waits as `KeyShare` would, but is not kept.
    Passing,
    /// Conflicts only with `Update`.
    KeyShare,
    /// Conflicts with the two below.
    Share,
    /// Enough to put. Conflicts with all but `KeyShare`.
    NoKeyUpdate,
    /// Needed to delete or erase. Conflicts with all.
    Update,
}

impl RowLock {
    pub(crate) fn conflicts_with(self, other: Self) -> bool {
        match (self.min(other), self.max(other)) {
            (Self::Covered, _) => false,
            (Self::Passing | Self::KeyShare, stronger) => stronger == Self::Update,
            (_, stronger) => stronger >= Self::NoKeyUpdate,
        }
    }
}
