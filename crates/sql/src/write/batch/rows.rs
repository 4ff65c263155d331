//! Rows on their way through a write.
//!
//! A table's row is its columns in table order, then `_ts`. More columns may ride along behind those, such as the
//! values that an UPDATE will assign. A row read from the store is absent exactly when its `_ts` is NULL.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt64Array, make_comparator};
use arrow::compute::{SortOptions, concat, take};
use arrow::datatypes::SchemaRef;
use bennu_pg::{Error, Result};

/// Columns of one length, and where each row came from. Selecting rows keeps the two in step.
#[derive(Clone)]
pub struct Rows {
    pub columns: Vec<ArrayRef>,
    /// Each row's place in the statement's input, which orders RETURNING. For COPY, its line.
    pub numbers: Vec<u64>,
    /// Each row's position among the keys that it was last locked with. Always ascending.
    pub positions: Vec<usize>,
    /// What an error's context says before the row's number, if the number means something to the user.
    pub place: Option<Arc<str>>,
}

impl Rows {
    pub fn new(columns: Vec<ArrayRef>, numbers: Vec<u64>) -> Self {
        Self { columns, positions: (0..numbers.len()).collect(), numbers, place: None }
    }

    pub fn of(batch: RecordBatch) -> Self {
        let (_, columns, count) = batch.into_parts();
        Self::new(columns, (0..count as u64).collect())
    }

    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    /// The same rows with other columns.
    pub fn with(&self, columns: Vec<ArrayRef>) -> Self {
        Self { columns, numbers: self.numbers.clone(), positions: self.positions.clone(), place: self.place.clone() }
    }

    pub fn beside(mut self, riders: &[ArrayRef]) -> Self {
        self.columns.extend_from_slice(riders);
        self
    }

    pub fn pick(&self, columns: &[usize]) -> Vec<ArrayRef> {
        columns.iter().map(|&column| self.columns[column].clone()).collect()
    }

    /// The leading columns, as many as the schema has.
    pub fn batch(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        let columns = self.columns.iter().take(schema.fields().len()).cloned().collect();
        let options = RecordBatchOptions::new().with_row_count(Some(self.len()));
        Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
    }

    pub fn take(&self, chosen: &[usize]) -> Result<Self> {
        Ok(Self {
            columns: take_all(&self.columns, chosen)?,
            numbers: chosen.iter().map(|&row| self.numbers[row]).collect(),
            positions: chosen.iter().map(|&row| self.positions[row]).collect(),
            place: self.place.clone(),
        })
    }

    /// The rows whose indexes pass the test.
    pub fn filter(&self, keep: impl Fn(usize) -> bool) -> Result<Self> {
        let chosen: Vec<usize> = (0..self.len()).filter(|&row| keep(row)).collect();
        if chosen.len() == self.len() { Ok(self.clone()) } else { self.take(&chosen) }
    }

    /// The rows that pass the test, and the rest.
    pub fn partition(&self, test: impl Fn(usize) -> bool) -> Result<(Self, Self)> {
        Ok((self.filter(&test)?, self.filter(|row| !test(row))?))
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        Self {
            columns: self.columns.iter().map(|column| column.slice(range.start, range.len())).collect(),
            numbers: self.numbers[range.clone()].to_vec(),
            positions: self.positions[range].to_vec(),
            place: self.place.clone(),
        }
    }

    /// All the parts as one, unless there are none. They must have the same columns.
    pub fn concat(mut parts: Vec<Self>) -> Result<Option<Self>> {
        let [first, _, ..] = parts.as_slice() else { return Ok(parts.pop()) };
        let column = |at: usize| concat(&parts.iter().map(|part| part.columns[at].as_ref()).collect::<Vec<_>>());
        let columns = (0..first.columns.len()).map(column).collect::<Result<_, _>>()?;
        let numbers = parts.iter().flat_map(|part| part.numbers.iter().copied()).collect();
        Ok(Some(Self { place: first.place.clone(), ..Self::new(columns, numbers) }))
    }

    /// Adds to an error where the row that caused it came from.
    pub fn blame(&self, row: usize, error: Error) -> Error {
        match &self.place {
            Some(place) => error.with_context(format!("{place} {}", self.numbers[row])),
            None => error,
        }
    }
}

pub fn take_all(columns: &[ArrayRef], chosen: &[usize]) -> Result<Vec<ArrayRef>> {
    let first = chosen.first().copied().unwrap_or(0);
    if chosen.iter().copied().eq(first..first + chosen.len()) {
        let part = |it: &ArrayRef| if it.len() == chosen.len() { it.clone() } else { it.slice(first, chosen.len()) };
        return Ok(columns.iter().map(part).collect());
    }
    let indexes = UInt64Array::from_iter_values(chosen.iter().map(|&row| row as u64));
    Ok(columns.iter().map(|column| take(column, &indexes, None)).collect::<Result<_, _>>()?)
}

pub fn has_null(columns: &[ArrayRef], row: usize) -> bool {
    columns.iter().any(|column| column.is_null(row))
}

/// Tells whether a row of `left` and a row of `right` hold the very same values: 1.0 differs from 1.00.
pub fn sameness(left: &[ArrayRef], right: &[ArrayRef]) -> Result<impl Fn(usize, usize) -> bool + use<>> {
    let compare = |(left, right): (&ArrayRef, &ArrayRef)| make_comparator(left, right, SortOptions::default());
    let comparators = left.iter().zip(right).map(compare).collect::<Result<Vec<_>, _>>()?;
    Ok(move |left, right| comparators.iter().all(|compare| compare(left, right).is_eq()))
}
