//! Chunks: rows as Arrow arrays, on their way between layers, merges and cursors.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array};
use arrow::compute::{FilterBuilder, concat, interleave};
use arrow::datatypes::{DataType, Int64Type};

use crate::rowkey::Rowkeys;
use crate::{Error, Result, Timestamp};

#[derive(Clone)]
pub(crate) struct Chunk {
    pub rows: usize,
    /// Present only if someone needs the order of the rows.
    pub keys: Option<Rowkeys>,
    pub columns: Vec<ArrayRef>,
}

impl Chunk {
    /// It has no columns either, so it must not be combined with others.
    pub fn empty() -> Self {
        Self { rows: 0, keys: None, columns: Vec::new() }
    }

    pub fn keys(&self) -> Result<&Rowkeys> {
        self.keys.as_ref().ok_or_else(|| Error::Internal("rows were read without their keys".into()))
    }

    pub fn slice(&self, offset: usize, rows: usize) -> Self {
        let columns = self.columns.iter().map(|column| column.slice(offset, rows)).collect();
        Self { rows, keys: self.keys.as_ref().map(|keys| keys.slice(offset, rows)), columns }
    }

    pub fn filter(self, keep: &BooleanArray) -> Result<Self> {
        let predicate = FilterBuilder::new(keep).optimize().build();
        match predicate.count() {
            rows if rows == self.rows => Ok(self),
            rows => Self::combine(&[&self], rows, |arrays| Ok(predicate.filter(arrays[0])?)),
        }
    }

    /// `chunks` must not be empty.
    pub fn concat(chunks: &[Self]) -> Result<Self> {
        if let [only] = chunks {
            return Ok(only.clone());
        }
        let rows = chunks.iter().map(|chunk| chunk.rows).sum();
        Self::combine(&chunks.iter().collect::<Vec<_>>(), rows, |arrays| Ok(concat(arrays)?))
    }

    /// The rows that `picks` name by chunk and position.
    pub fn interleave(chunks: &[&Self], picks: &[(usize, usize)]) -> Result<Self> {
        Self::combine(chunks, picks.len(), |arrays| Ok(interleave(arrays, picks)?))
    }

    /// Makes each array of a new chunk from the same array of every one of `chunks`.
    fn combine(chunks: &[&Self], rows: usize, make: impl Fn(&[&dyn Array]) -> Result<ArrayRef>) -> Result<Self> {
        let keys: Option<Vec<_>> = chunks.iter().map(|chunk| Some(chunk.keys.as_ref()? as &dyn Array)).collect();
        let keys = keys.map(|keys| make(&keys)).transpose()?.map(|keys| keys.as_binary().clone());
        let column = |place: usize| make(&chunks.iter().map(|chunk| &*chunk.columns[place]).collect::<Vec<_>>());
        let columns = (0..chunks.first().map_or(0, |chunk| chunk.columns.len())).map(column);
        Ok(Self { rows, keys, columns: columns.collect::<Result<_>>()? })
    }
}

/// The times in an array of a [`Part`](super::Part) that holds them.
pub(crate) fn times(array: &dyn Array) -> impl Iterator<Item = Timestamp> + Clone + '_ {
    array.as_primitive::<Int64Type>().values().iter().map(|time| Timestamp(*time))
}

pub(crate) fn time_array(times: impl IntoIterator<Item = Timestamp>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(times.into_iter().map(|time| time.0)))
}

/// The position of the first key, from `from` on, that is not `before` the one sought.
pub(crate) fn search_keys(keys: &Rowkeys, from: usize, before: impl Fn(&[u8]) -> bool) -> usize {
    let (mut low, mut high) = (from, keys.len());
    while low < high {
        let middle = low + (high - low) / 2;
        if before(keys.value(middle)) { low = middle + 1 } else { high = middle }
    }
    low
}

/// About the memory that each row takes. Arrow's own measures count all that a slice shares with its parent.
pub(crate) fn row_widths(columns: &[ArrayRef], rows: usize) -> Vec<usize> {
    /// A view, and the widest fixed type.
    const SLOT_BYTES: usize = 16;
    let fixed = columns.iter().map(|column| column.data_type().primitive_width().unwrap_or(SLOT_BYTES)).sum();
    let mut widths = vec![fixed; rows];
    for column in columns {
        let mut add = |lengths: &mut dyn Iterator<Item = usize>| {
            widths.iter_mut().zip(lengths).for_each(|(width, length)| *width += length);
        };
        match column.data_type() {
            DataType::Utf8View => add(&mut column.as_string_view().lengths().map(|length| length as usize)),
            DataType::BinaryView => add(&mut column.as_binary_view().lengths().map(|length| length as usize)),
            DataType::List(_) => {
                let list_bytes = |list: ArrayRef| row_widths(std::slice::from_ref(&list), list.len()).iter().sum();
                add(&mut column.as_list::<i32>().iter().map(|list| list.map_or(0, list_bytes)));
            }
            _ => {}
        }
    }
    widths
}
