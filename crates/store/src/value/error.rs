//! What can go wrong between values and their stored forms.

use arrow::datatypes::DataType;

use crate::rowkey::ROWKEY_BYTES_MAX;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    /// Stored bytes are not what was written.
    #[error("{0}")]
    Damaged(&'static str),
    #[error("values of the Arrow type {0} cannot be stored")]
    Unsupported(DataType),
    /// The caller passed a value that its column's type cannot hold.
    #[error("a value does not fit its column's type")]
    Mismatch,
    /// `position` counts the key's columns from zero.
    #[error("key column {} is NULL", position + 1)]
    NullInKey { position: usize },
    #[error("a rowkey of {bytes} bytes is over the limit of {ROWKEY_BYTES_MAX}")]
    KeyTooLong { bytes: usize },
}
