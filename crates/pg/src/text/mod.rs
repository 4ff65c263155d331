//! Functions and operators of text and bytea.

use crate::{Result, bail};

/// The longest value that a function may make. It is a quarter of PostgreSQL's, as a batch holds many values at once.
const VALUE_BYTES_MAX: usize = 256 << 20;

/// Refuses a result of this size. Functions that can multiply their input ask before they allocate.
pub(crate) fn check_size(bytes: usize) -> Result<()> {
    if bytes > VALUE_BYTES_MAX {
        bail!(ProgramLimitExceeded, "requested length too large: a value may have {} MB", VALUE_BYTES_MAX >> 20);
    }
    Ok(())
}

pub(crate) fn register(_: &mut crate::Routines) {}
