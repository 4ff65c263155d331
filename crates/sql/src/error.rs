//! The SQLSTATE of each error that arises below the SQL layer.

use std::io::ErrorKind;

use bennu_pg::{Error, Result, SqlState};
use bennu_store::Error as StoreError;
use sqlparser::parser::ParserError;

/// Stands in for `From`, which cannot join the errors of two other crates.
pub trait IntoSql<T> {
    fn sql(self) -> Result<T>;
}

impl<T> IntoSql<T> for Result<T, ParserError> {
    fn sql(self) -> Result<T> {
        self.map_err(crate::syntax::error::from_parser)
    }
}

impl<T> IntoSql<T> for Result<T, StoreError> {
    fn sql(self) -> Result<T> {
        self.map_err(from_store)
    }
}

pub fn from_store(error: StoreError) -> Error {
    let state = match &error {
        StoreError::TableChanged { .. } | StoreError::NotSerializable | StoreError::CounterDropped => {
            SqlState::SerializationFailure
        }
        StoreError::Deadlock => SqlState::DeadlockDetected,
        StoreError::LockNotAvailable { .. } | StoreError::LockTimeout => SqlState::LockNotAvailable,
        StoreError::HistoryGone { .. } => SqlState::SnapshotTooOld,
        StoreError::FutureTime { .. } => SqlState::InvalidParameterValue,
        StoreError::StampOutOfRange => SqlState::DatetimeFieldOverflow,
        StoreError::NullInKey { .. } => SqlState::NotNullViolation,
        StoreError::TooLarge { .. } => SqlState::ProgramLimitExceeded,
        StoreError::TransactionTooLarge { .. } => {
            let error = Error::new(SqlState::ProgramLimitExceeded, error.to_string());
            return error.with_hint("Write in several transactions, or raise --max-transaction.");
        }
        StoreError::SavepointsTooLarge { .. } => {
            let error = Error::new(SqlState::OutOfMemory, error.to_string());
            return error.with_hint("Release the savepoints that are no longer needed.");
        }
        StoreError::Filter(cause) => match cause.downcast_ref::<Error>() {
            Some(ours) => return ours.clone(),
            None => SqlState::InternalError,
        },
        StoreError::FolderInUse { .. } => SqlState::ObjectInUse,
        StoreError::UnknownFormat { .. } => SqlState::ObjectNotInPrerequisiteState,
        StoreError::Corrupt { .. } => SqlState::DataCorrupted,
        StoreError::Io { source, .. } => match source.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => SqlState::DiskFull,
            _ => SqlState::IoError,
        },
        StoreError::Closed => SqlState::AdminShutdown,
        StoreError::NoSuchTable(_) | StoreError::Internal(_) => SqlState::InternalError,
    };
    Error::new(state, error.to_string())
}
