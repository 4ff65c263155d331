//! What can go wrong in the store, sorted by what the caller does next.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use arrow::error::ArrowError;

use crate::rowkey::ROWKEY_BYTES_MAX;
use crate::value::FormatError;
use crate::{TableId, Timestamp};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Cheap to clone, since one failed sync fails every commit that shared it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    // Retry the statement or the transaction.
    /// DDL on the table committed after the snapshot: bind the statement again on a new one.
    #[error("could not serialize access due to a concurrent change of the table's definition")]
    TableChanged { table: TableId },
    #[error("could not serialize access due to read/write dependencies among transactions")]
    NotSerializable,
    /// Another transaction has dropped the counter, since this one's snapshot.
    #[error("could not serialize access due to a concurrent restart or drop of the sequence")]
    CounterDropped,
    #[error("deadlock detected")]
    Deadlock,
    #[error("could not obtain lock")]
    LockNotAvailable { table: TableId },
    #[error("canceling statement due to lock timeout")]
    LockTimeout,

    // Change the statement.
    #[error("the time {asked} is before {oldest}, the oldest that this table can be read at")]
    HistoryGone { table: TableId, asked: Timestamp, oldest: Timestamp },
    #[error("the time {asked} is in the future: it is now {now}")]
    FutureTime { asked: Timestamp, now: Timestamp },
    /// `position` counts the key's columns from zero.
    #[error("key column {} is NULL", position + 1)]
    NullInKey { position: usize },
    #[error("a cell's timestamp must lie in the years 1 to 9999")]
    StampOutOfRange,
    #[error("{what} of {bytes} bytes exceeds the limit of {limit} bytes")]
    TooLarge { what: &'static str, bytes: usize, limit: usize },
    #[error("a transaction of {bytes} bytes exceeds the limit of {limit} bytes")]
    TransactionTooLarge { bytes: usize, limit: usize },
    #[error("the writes that savepoints keep in memory exceed the limit of {limit} bytes")]
    SavepointsTooLarge { limit: usize },
    /// The error of a caller's own [`RowFilter`](crate::RowFilter), handed back.
    #[error(transparent)]
    Filter(Arc<dyn std::error::Error + Send + Sync>),

    // Call the operator.
    #[error("the data folder {} is in use by another process", .path.display())]
    FolderInUse { path: PathBuf },
    #[error("the data has format {found}, but this version of Bennu reads only format {supported}")]
    UnknownFormat { found: u32, supported: u32 },
    #[error("{what} is damaged: {why}")]
    Corrupt { table: Option<TableId>, what: String, why: String },
    /// After a failed write the store refuses all further writes with the same error, until it is opened again.
    #[error("could not {action}: {source}")]
    Io { action: String, source: Arc<io::Error> },
    #[error("the store is closed")]
    Closed,

    // Mend Bennu.
    #[error("there is no table {0}")]
    NoSuchTable(TableId),
    #[error("internal error in the store: {0}")]
    Internal(String),
}

impl Error {
    pub fn io(action: impl Into<String>, source: io::Error) -> Self {
        Self::Io { action: action.into(), source: Arc::new(source) }
    }

    pub(crate) fn corrupt(what: impl Into<String>, why: impl ToString) -> Self {
        Self::Corrupt { table: None, what: what.into(), why: why.to_string() }
    }
}

/// For work that must not be left half done unnoticed, even by a bug.
pub(crate) fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Error::Internal("a write panicked".into())))
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::Internal(error.to_string())
    }
}

impl From<postcard::Error> for Error {
    fn from(error: postcard::Error) -> Self {
        Self::Internal(error.to_string())
    }
}

impl From<FormatError> for Error {
    fn from(error: FormatError) -> Self {
        match error {
            FormatError::Damaged(why) => Self::corrupt("a stored value", why),
            FormatError::NullInKey { position } => Self::NullInKey { position },
            FormatError::KeyTooLong { bytes } => Self::TooLarge { what: "a rowkey", bytes, limit: ROWKEY_BYTES_MAX },
            FormatError::Unsupported(_) | FormatError::Mismatch => Self::Internal(error.to_string()),
        }
    }
}
