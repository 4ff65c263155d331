//! Single values: [`Datum`], its way into and out of Arrow arrays, and its byte form.
//!
//! Rows cross the store's API as Arrow arrays. Where one row must stand alone (the log, the memstore, a block's
//! summary) it is its values' byte forms, one after the other.
//!
//! Invariant: array to datum to bytes and back changes no value, not even the sign of a zero.

mod builder;
mod bytes;
mod error;
mod reader;
mod value_type;

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

pub use builder::ColumnBuilder;
pub use bytes::skip;
pub(crate) use bytes::{Input, write_signed, write_unsigned};
pub use error::FormatError;
pub use reader::ColumnReader;
pub use value_type::ValueType;
pub(crate) use value_type::{UUID_BYTES, float_array, integer_array};

/// One value. Its column's [`ValueType`] says what it means: an `Int` may be a count, a day or a microsecond.
///
/// `==` is identity (NaN is itself, and -0 is not 0); [`Datum::compare`] is SQL's order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Datum {
    #[default]
    Null,
    Boolean(bool),
    /// Any integer, date, time or timestamp.
    Int(i64),
    /// Either width; every `f32` is exactly an `f64`.
    Float(f64),
    /// The digits, without the column's scale.
    Decimal(i128),
    /// Text, bytes or a UUID.
    Bytes(Vec<u8>),
    Interval(Interval),
    List(Vec<Datum>),
}

/// A length of time whose months and days follow the calendar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub nanoseconds: i64,
}

impl Interval {
    /// The length by which PostgreSQL compares intervals: a month is 30 days, and a day 24 hours.
    pub fn total_nanoseconds(self) -> i128 {
        const NANOSECONDS_PER_DAY: i128 = 86_400_000_000_000;
        (i128::from(self.months) * 30 + i128::from(self.days)) * NANOSECONDS_PER_DAY + i128::from(self.nanoseconds)
    }
}

impl Datum {
    /// The value at `row`. To read many rows of one array, keep a [`ColumnReader`].
    pub fn at(array: &dyn Array, row: usize) -> Result<Self, FormatError> {
        Ok(ColumnReader::new(array)?.datum(row))
    }

    /// An array that holds this value `rows` times.
    pub fn to_array(&self, data_type: &DataType, rows: usize) -> Result<ArrayRef, FormatError> {
        if self.is_null() {
            return Ok(arrow::array::new_null_array(data_type, rows));
        }
        let mut builder = ColumnBuilder::new(data_type, rows)?;
        (0..rows).try_for_each(|_| builder.append(self))?;
        builder.finish()
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// PostgreSQL's order of two values of one type: -0 equals 0, NaN follows every number, and NULL is last.
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Boolean(left), Self::Boolean(right)) => left.cmp(right),
            (Self::Int(left), Self::Int(right)) => left.cmp(right),
            (Self::Float(left), Self::Float(right)) => compare_floats(*left, *right),
            (Self::Decimal(left), Self::Decimal(right)) => left.cmp(right),
            (Self::Bytes(left), Self::Bytes(right)) => left.cmp(right),
            (Self::Interval(left), Self::Interval(right)) => left.total_nanoseconds().cmp(&right.total_nanoseconds()),
            (Self::List(left), Self::List(right)) => {
                let mut elements = left.iter().zip(right).map(|(left, right)| left.compare(right));
                elements.find(|order| order.is_ne()).unwrap_or(left.len().cmp(&right.len()))
            }
            _ => self.is_null().cmp(&other.is_null()),
        }
    }
}

pub(crate) fn compare_floats(left: f64, right: f64) -> Ordering {
    left.partial_cmp(&right).unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
}

impl PartialEq for Datum {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Boolean(left), Self::Boolean(right)) => left == right,
            (Self::Int(left), Self::Int(right)) => left == right,
            (Self::Float(left), Self::Float(right)) => left.to_bits() == right.to_bits(),
            (Self::Decimal(left), Self::Decimal(right)) => left == right,
            (Self::Bytes(left), Self::Bytes(right)) => left == right,
            (Self::Interval(left), Self::Interval(right)) => left == right,
            (Self::List(left), Self::List(right)) => left == right,
            _ => false,
        }
    }
}

impl Eq for Datum {}
