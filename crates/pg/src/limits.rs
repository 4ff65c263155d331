//! Limits on what a function may make: one value, one array, one column of a batch.
//!
//! Invariant: a function that can multiply its input asks here as its result grows, so it fails with 54000 and does
//! not take all memory.

use arrow::array::GenericByteViewBuilder;
use arrow::datatypes::ByteViewType;

use crate::{Result, bail, error};

/// The longest value that a function may make. It is a quarter of PostgreSQL's, as a batch holds many values at once.
const VALUE_BYTES_MAX: usize = 256 << 20;

/// Refuses a result of this size.
pub(crate) fn check_size(bytes: usize) -> Result<()> {
    if bytes > VALUE_BYTES_MAX {
        bail!(ProgramLimitExceeded, "requested length too large: a value may have {} MB", VALUE_BYTES_MAX >> 20);
    }
    Ok(())
}

/// Appends to a result, within [`check_size`].
pub(crate) fn append(out: &mut String, piece: &str) -> Result<()> {
    check_size(out.len() + piece.len())?;
    out.push_str(piece);
    Ok(())
}

/// The pieces with a separator between them, within [`check_size`].
pub(crate) fn join(pieces: impl IntoIterator<Item = impl AsRef<str>>, separator: &str) -> Result<String> {
    let mut out = String::new();
    for (index, piece) in pieces.into_iter().enumerate() {
        append(&mut out, if index == 0 { "" } else { separator })?;
        append(&mut out, piece.as_ref())?;
    }
    Ok(out)
}

/// The most elements that a function may put in an array or a set. So many strings' views take 256 MB.
const ELEMENTS_MAX: usize = 1 << 24;

/// Refuses an array or a set of this many elements.
pub(crate) fn check_length(elements: usize) -> Result<()> {
    if elements > ELEMENTS_MAX {
        bail!(ProgramLimitExceeded, "array size exceeds the maximum allowed ({ELEMENTS_MAX})");
    }
    Ok(())
}

/// Collects an array's elements, within [`check_length`].
pub(crate) fn collect_bounded<T>(elements: impl Iterator<Item = T>) -> Result<Vec<T>> {
    let elements: Vec<T> = elements.take(ELEMENTS_MAX + 1).collect();
    check_length(elements.len()).map(|()| elements)
}

/// The most text or bytes in one column of one batch, so that a function cannot take all memory by being given many rows.
const COLUMN_BYTES_MAX: usize = 1 << 30;
/// A batch of values up to this size stays far below that, so they need no check.
const SMALL_VALUE_BYTES: usize = 4096;

/// Appends to a column, within [`COLUMN_BYTES_MAX`].
pub(crate) fn append_bounded<T: ByteViewType>(
    builder: &mut GenericByteViewBuilder<T>,
    value: &T::Native,
) -> Result<()> {
    let size = AsRef::<[u8]>::as_ref(value).len();
    if size > SMALL_VALUE_BYTES && builder.allocated_size() + size > COLUMN_BYTES_MAX {
        return Err(error!(
            ProgramLimitExceeded,
            "the values of one column in one batch of rows exceed {} MB",
            COLUMN_BYTES_MAX >> 20
        ));
    }
    Ok(builder.try_append_value(value)?)
}
