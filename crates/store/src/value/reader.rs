//! Reads the values of an Arrow array one at a time, having looked at its type once.

use arrow::array::{Array, AsArray, BinaryViewArray, FixedSizeBinaryArray, StringViewArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, Time64MicrosecondType, TimeUnit,
    TimestampMicrosecondType, UInt32Type,
};

use super::bytes::write_bytes;
use super::{Datum, FormatError, Interval, UUID_BYTES};

/// A view of an array as datums. Its methods panic on a row past the end, as Arrow's do.
pub struct ColumnReader<'a> {
    nulls: Option<&'a NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Boolean(&'a BooleanBuffer),
    Int16(&'a [i16]),
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    UInt32(&'a [u32]),
    Float32(&'a [f32]),
    Float64(&'a [f64]),
    Decimal(&'a [i128]),
    Interval(&'a [IntervalMonthDayNano]),
    Text(&'a StringViewArray),
    Binary(&'a BinaryViewArray),
    Uuid(&'a FixedSizeBinaryArray),
    List { offsets: &'a [i32], elements: Box<ColumnReader<'a>> },
}

impl<'a> ColumnReader<'a> {
    pub fn new(array: &'a dyn Array) -> Result<Self, FormatError> {
        let values = match array.data_type() {
            DataType::Boolean => Values::Boolean(array.as_boolean().values()),
            DataType::Int16 => Values::Int16(array.as_primitive::<Int16Type>().values()),
            DataType::Int32 => Values::Int32(array.as_primitive::<Int32Type>().values()),
            DataType::Date32 => Values::Int32(array.as_primitive::<Date32Type>().values()),
            DataType::Int64 => Values::Int64(array.as_primitive::<Int64Type>().values()),
            DataType::Time64(TimeUnit::Microsecond) => {
                Values::Int64(array.as_primitive::<Time64MicrosecondType>().values())
            }
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                Values::Int64(array.as_primitive::<TimestampMicrosecondType>().values())
            }
            DataType::UInt32 => Values::UInt32(array.as_primitive::<UInt32Type>().values()),
            DataType::Float32 => Values::Float32(array.as_primitive::<Float32Type>().values()),
            DataType::Float64 => Values::Float64(array.as_primitive::<Float64Type>().values()),
            DataType::Decimal128(..) => Values::Decimal(array.as_primitive::<Decimal128Type>().values()),
            DataType::Interval(IntervalUnit::MonthDayNano) => {
                Values::Interval(array.as_primitive::<IntervalMonthDayNanoType>().values())
            }
            DataType::Utf8View => Values::Text(array.as_string_view()),
            DataType::BinaryView => Values::Binary(array.as_binary_view()),
            DataType::FixedSizeBinary(UUID_BYTES) => Values::Uuid(array.as_fixed_size_binary()),
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                Values::List { offsets: list.value_offsets(), elements: Box::new(Self::new(list.values())?) }
            }
            other => return Err(FormatError::Unsupported(other.clone())),
        };
        Ok(Self { nulls: array.nulls(), values })
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }

    #[inline]
    pub fn datum(&self, row: usize) -> Datum {
        if self.is_null(row) {
            return Datum::Null;
        }
        match &self.values {
            Values::Boolean(values) => Datum::Boolean(values.value(row)),
            Values::Int16(values) => Datum::Int(values[row].into()),
            Values::Int32(values) => Datum::Int(values[row].into()),
            Values::Int64(values) => Datum::Int(values[row]),
            Values::UInt32(values) => Datum::Int(values[row].into()),
            Values::Float32(values) => Datum::Float(values[row].into()),
            Values::Float64(values) => Datum::Float(values[row]),
            Values::Decimal(values) => Datum::Decimal(values[row]),
            Values::Interval(values) => {
                let IntervalMonthDayNano { months, days, nanoseconds } = values[row];
                Datum::Interval(Interval { months, days, nanoseconds })
            }
            Values::Text(values) => Datum::Bytes(values.value(row).into()),
            Values::Binary(values) => Datum::Bytes(values.value(row).into()),
            Values::Uuid(values) => Datum::Bytes(values.value(row).into()),
            Values::List { offsets, elements } => {
                Datum::List((offsets[row]..offsets[row + 1]).map(|element| elements.datum(element as usize)).collect())
            }
        }
    }

    /// The value, without a copy, if it is a [`Datum::Bytes`].
    #[inline]
    pub fn bytes(&self, row: usize) -> Option<&'a [u8]> {
        match &self.values {
            _ if self.is_null(row) => None,
            Values::Text(values) => Some(values.value(row).as_bytes()),
            Values::Binary(values) => Some(values.value(row)),
            Values::Uuid(values) => Some(values.value(row)),
            _ => None,
        }
    }

    /// Appends the value's byte form, as [`Datum::write`] would.
    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        match self.bytes(row) {
            Some(bytes) => write_bytes(bytes, out),
            None => self.datum(row).write(out),
        }
    }

    /// Every slot of an array of [`Datum::Int`]s; those of NULLs hold anything.
    pub(crate) fn integers(&self) -> Option<std::borrow::Cow<'a, [i64]>> {
        fn widen<T: Copy + Into<i64>>(values: &[T]) -> Vec<i64> {
            values.iter().map(|value| (*value).into()).collect()
        }
        match self.values {
            Values::Int16(values) => Some(widen(values).into()),
            Values::Int32(values) => Some(widen(values).into()),
            Values::UInt32(values) => Some(widen(values).into()),
            Values::Int64(values) => Some(values.into()),
            _ => None,
        }
    }
}
