//! What each isolation level makes of a locked row that another transaction has changed since the snapshot.
//!
//! READ COMMITTED goes on with the newest row. The others fail with 40001.

use bennu_pg::{Error, Result, error};
use bennu_store::{Isolation, LockedRows, RowState};

use crate::error::IntoSql;
use crate::execute::Execution;

/// Above READ COMMITTED, a transaction may not act on a row that has changed since its snapshot.
pub fn require_unchanged(state: RowState, execution: &Execution) -> Result<()> {
    if !state.changed || execution.transaction.isolation() == Isolation::ReadCommitted {
        return Ok(());
    }
    Err(concurrent_change(if state.present { "update" } else { "delete" }))
}

pub fn require_all_unchanged(locked: &LockedRows, execution: &Execution) -> Result<()> {
    (0..locked.len()).try_for_each(|position| require_unchanged(locked.state(position), execution))
}

/// A SERIALIZABLE transaction may have seen that a key was free, so it cannot be told that a later commit took it.
pub fn require_taken_in_snapshot(state: RowState, execution: &Execution) -> Result<()> {
    if state.changed && state.present && execution.transaction.isolation() == Isolation::Serializable {
        return Err(bennu_store::Error::NotSerializable).sql();
    }
    Ok(())
}

pub fn concurrent_change(change: &str) -> Error {
    error!(SerializationFailure, "could not serialize access due to concurrent {change}")
}
