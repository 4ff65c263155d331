//! What a block knows of a column without reading it.
//!
//! Invariant: a summary may claim a wider range than the column has, and never a narrower one.

use arrow::array::{Array, AsArray};
use arrow::compute::{max_binary_view, min_binary_view};
use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use super::{Result, without_nulls};
use crate::rowkey::successor;
use crate::value::{ColumnReader, Datum};

/// Summaries stay in memory, so long strings are cut to a length that still tells most of them apart.
const STRING_BYTES_MAX: usize = 48;

/// In the order of [`Datum::compare`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub rows: usize,
    pub nulls: usize,
    /// No value is less. NULL if that is not known, or there is no value.
    pub least: Datum,
    /// No value is greater. NULL if that is not known, or there is no value.
    pub greatest: Datum,
}

impl Summary {
    pub fn of(array: &dyn Array) -> Result<Self> {
        let extremes = match array.nulls() {
            Some(nulls) if nulls.null_count() > 0 => extremes(&without_nulls(array, nulls)?)?,
            _ => extremes(array)?,
        };
        let (least, greatest) = extremes.unwrap_or_default();
        Ok(Self { rows: array.len(), nulls: array.null_count(), least, greatest })
    }
}

/// `array` has no NULLs.
fn extremes(array: &dyn Array) -> Result<Option<(Datum, Datum)>> {
    let reader = ColumnReader::new(array)?;
    if let Some(values) = reader.integers() {
        let extremes = values.iter().min().zip(values.iter().max());
        return Ok(extremes.map(|(least, greatest)| (Datum::Int(*least), Datum::Int(*greatest))));
    }
    let strings = match array.data_type() {
        DataType::List(_) => return Ok(None),
        DataType::Utf8View => array.as_string_view().clone().to_binary_view(),
        DataType::BinaryView => array.as_binary_view().clone(),
        _ => {
            let values = || (0..array.len()).map(|row| reader.datum(row));
            return Ok(values().min_by(Datum::compare).zip(values().max_by(Datum::compare)));
        }
    };
    Ok(min_binary_view(&strings).zip(max_binary_view(&strings)).map(|(least, greatest)| {
        let greatest = match greatest.len() > STRING_BYTES_MAX {
            true => successor(&greatest[..STRING_BYTES_MAX]).map_or(Datum::Null, Datum::Bytes),
            false => Datum::Bytes(greatest.into()),
        };
        (Datum::Bytes(least[..least.len().min(STRING_BYTES_MAX)].into()), greatest)
    }))
}
