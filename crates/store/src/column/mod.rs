//! One column of a block, as bytes; and what lets a reader avoid those bytes: summaries and Bloom filters.
//!
//! ```text
//! column  := compression( count of NULLs, [validity], values that are not NULL )
//! ```
//!
//! Every type is reduced to sequences of integers (`integers`) and plain bytes, each of which takes the smallest
//! of a few light encodings. A general compressor then sees what is left.
//!
//! Invariant: decoding gives back exactly what was encoded, and whatever bytes it is given it returns an error or a
//! valid array. Noticing a changed value is the job of the checksum around the column.

mod bloom;
mod compression;
mod floats;
mod integers;
mod packing;
mod strings;
mod summary;

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Decimal128Array, IntervalMonthDayNanoArray, ListArray, UInt32Array,
    new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::{filter, take};
use arrow::datatypes::{DataType, Decimal128Type, FieldRef, IntervalMonthDayNano, IntervalMonthDayNanoType};

pub(crate) use bloom::ByHash;
pub use bloom::{BloomFilter, KeyHash};
pub use compression::Compression;
pub use summary::Summary;

use crate::value::{ColumnReader, FormatError, Input, ValueType, integer_array, write_unsigned};

type Result<T> = std::result::Result<T, FormatError>;

/// The stored form of `array`. It holds neither the type nor the row count: [`decode`] is told both.
pub fn encode(array: &dyn Array, compression: Compression) -> Result<Vec<u8>> {
    let mut light = Vec::new();
    write_column(array, &mut light)?;
    let has_strings = matches!(array.data_type(), DataType::Utf8View | DataType::BinaryView | DataType::List(_));
    Ok(compression.compress(&light, has_strings))
}

pub fn decode(bytes: &[u8], data_type: &DataType, rows: usize) -> Result<ArrayRef> {
    let light = compression::decompress(bytes)?;
    let mut input = light.as_ref();
    let array = read_column(&mut input, data_type, rows)?;
    if !input.is_empty() {
        return Err(FormatError::Damaged("a column has bytes left over"));
    }
    Ok(array)
}

fn write_column(array: &dyn Array, out: &mut Vec<u8>) -> Result<()> {
    write_unsigned(array.null_count() as u64, out);
    match array.nulls() {
        _ if array.null_count() == array.len() => Ok(()),
        Some(nulls) if nulls.null_count() > 0 => {
            write_booleans(nulls.inner(), out);
            write_values(&without_nulls(array, nulls)?, out)
        }
        _ => write_values(array, out),
    }
}

fn without_nulls(array: &dyn Array, nulls: &NullBuffer) -> Result<ArrayRef> {
    filter(array, &BooleanArray::new(nulls.inner().clone(), None))
        .map_err(|_| FormatError::Unsupported(array.data_type().clone()))
}

fn read_column(input: &mut &[u8], data_type: &DataType, rows: usize) -> Result<ArrayRef> {
    const WRONG_COUNT: FormatError = FormatError::Damaged("a column's count of NULLs is wrong");
    let null_count = input.length()?;
    if null_count == rows {
        return Ok(new_null_array(data_type, rows));
    }
    if null_count == 0 {
        return read_values(input, data_type, rows);
    }
    let nulls = NullBuffer::new(read_booleans(input, rows)?);
    if nulls.null_count() != null_count {
        return Err(WRONG_COUNT);
    }
    let values = read_values(input, data_type, rows - null_count)?;
    let mut positions = vec![0; rows];
    nulls.valid_indices().zip(0..).for_each(|(row, position)| positions[row] = position);
    take(&values, &UInt32Array::new(positions.into(), Some(nulls)), None).map_err(|_| WRONG_COUNT)
}

/// `array` has rows, and none is NULL.
fn write_values(array: &dyn Array, out: &mut Vec<u8>) -> Result<()> {
    let reader = ColumnReader::new(array)?;
    match ValueType::try_from(array.data_type())? {
        ValueType::Boolean => write_booleans(array.as_boolean().values(), out),
        ValueType::Float32 | ValueType::Float64 => floats::write(array, out),
        ValueType::Text | ValueType::Binary | ValueType::Uuid => {
            strings::write(&(0..array.len()).filter_map(|row| reader.bytes(row)).collect::<Vec<_>>(), out);
        }
        ValueType::Decimal { .. } => {
            // The high half is what sign extension leaves unexplained: all zero for up to 18 digits.
            let values = array.as_primitive::<Decimal128Type>().values();
            write_part(values, |value| value as i64, out);
            write_part(values, |value| (value.wrapping_sub((value as i64).into()) >> 64) as i64, out);
        }
        ValueType::Interval => {
            let values = array.as_primitive::<IntervalMonthDayNanoType>().values();
            write_part(values, |value| value.months.into(), out);
            write_part(values, |value| value.days.into(), out);
            write_part(values, |value| value.nanoseconds, out);
        }
        ValueType::List(_) => write_lists(array.as_list(), out)?,
        _ => integers::write(&reader.integers().ok_or(FormatError::Mismatch)?, out),
    }
    Ok(())
}

fn read_values(input: &mut &[u8], data_type: &DataType, rows: usize) -> Result<ArrayRef> {
    if let DataType::List(field) = data_type {
        return read_lists(input, field, rows);
    }
    Ok(match ValueType::try_from(data_type)? {
        ValueType::Boolean => Arc::new(BooleanArray::new(read_booleans(input, rows)?, None)),
        ValueType::Float32 | ValueType::Float64 => floats::read(input, data_type, rows)?,
        ValueType::Text | ValueType::Binary | ValueType::Uuid => strings::read(input, data_type, rows)?,
        ValueType::Decimal { .. } => {
            let (low, high) = (integers::read(input, rows)?, integers::read(input, rows)?);
            let values = low.iter().zip(high).map(|(low, high)| (i128::from(high) << 64).wrapping_add((*low).into()));
            Arc::new(Decimal128Array::new(values.collect(), None).with_data_type(data_type.clone()))
        }
        ValueType::Interval => {
            let (months, days) = (integers::read(input, rows)?, integers::read(input, rows)?);
            let parts = months.into_iter().zip(days).zip(integers::read(input, rows)?);
            let values =
                parts.map(|((months, days), time)| IntervalMonthDayNano::new(months as i32, days as i32, time));
            Arc::new(IntervalMonthDayNanoArray::new(values.collect(), None))
        }
        _ => integer_array(integers::read(input, rows)?, None, data_type)?,
    })
}

fn write_part<T: Copy>(values: &[T], part: impl Fn(T) -> i64, out: &mut Vec<u8>) {
    integers::write(&values.iter().map(|value| part(*value)).collect::<Vec<_>>(), out);
}

fn write_booleans(values: &BooleanBuffer, out: &mut Vec<u8>) {
    integers::write(&values.iter().map(i64::from).collect::<Vec<_>>(), out);
}

fn read_booleans(input: &mut &[u8], rows: usize) -> Result<BooleanBuffer> {
    let values = integers::read(input, rows)?;
    Ok(BooleanBuffer::collect_bool(rows, |row| values[row] != 0))
}

fn write_lists(lists: &ListArray, out: &mut Vec<u8>) -> Result<()> {
    let offsets = lists.offsets();
    let (first, last) = (offsets[0] as usize, offsets[lists.len()] as usize);
    write_lengths(offsets.lengths(), out);
    write_column(&lists.values().slice(first, last - first), out)
}

fn read_lists(input: &mut &[u8], field: &FieldRef, rows: usize) -> Result<ArrayRef> {
    const MALFORMED: FormatError = FormatError::Damaged("a column of arrays is malformed");
    let offsets = read_offsets(input, rows)?;
    let offsets = offsets.iter().map(|offset| i32::try_from(*offset).map_err(|_| MALFORMED));
    let offsets = OffsetBuffer::new(offsets.collect::<Result<Vec<_>>>()?.into());
    let elements = read_column(input, field.data_type(), offsets[rows] as usize)?;
    Ok(Arc::new(ListArray::try_new(field.clone(), offsets, elements, None).map_err(|_| MALFORMED)?))
}

/// Writes the lengths, then their sum: a damaged length must not be believed, as memory is allocated by it.
fn write_lengths(lengths: impl Iterator<Item = usize>, out: &mut Vec<u8>) {
    let lengths: Vec<i64> = lengths.map(|length| length as i64).collect();
    integers::write(&lengths, out);
    write_unsigned(lengths.iter().sum::<i64>() as u64, out);
}

/// Reads what [`write_lengths`] wrote, as `count + 1` offsets from zero.
fn read_offsets(input: &mut &[u8], count: usize) -> Result<OffsetBuffer<i64>> {
    const WRONG_LENGTH: FormatError = FormatError::Damaged("a column's lengths do not add up");
    let mut offsets = Vec::with_capacity(count + 1);
    let mut end = 0i64;
    offsets.push(end);
    for length in integers::read(input, count)? {
        end = end.checked_add(length).filter(|_| length >= 0).ok_or(WRONG_LENGTH)?;
        offsets.push(end);
    }
    if input.unsigned()? != end as u64 {
        return Err(WRONG_LENGTH);
    }
    Ok(OffsetBuffer::new(offsets.into()))
}
