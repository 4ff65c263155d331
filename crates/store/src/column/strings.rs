//! Text, bytes and UUIDs. Values that repeat are stored, checked and held in memory once.
//!
//! ```text
//! strings := 00 plain
//!          | 01 count of distinct values, plain, integers      a dictionary, and each row's place in it
//! plain   := integers, their sum, the bytes                    the lengths, then the values
//! ```

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryViewArray, FixedSizeBinaryArray, Int64Array, LargeBinaryArray, LargeStringArray, StringViewArray,
};
use arrow::buffer::Buffer;
use arrow::compute::take;
use arrow::datatypes::DataType;
use xxhash_rust::xxh3::xxh3_64;

use super::{Result, integers, read_offsets, write_lengths};
use crate::value::{FormatError, Input, UUID_BYTES, write_unsigned};

const PLAIN: u8 = 0;
const DICTIONARY: u8 = 1;
const MALFORMED: FormatError = FormatError::Damaged("a column of strings is malformed");

pub(super) fn write(values: &[&[u8]], out: &mut Vec<u8>) {
    match dictionary(values) {
        Some((distinct, codes)) => {
            out.push(DICTIONARY);
            write_unsigned(distinct.len() as u64, out);
            write_plain(&distinct, out);
            integers::write(&codes, out);
        }
        None => {
            out.push(PLAIN);
            write_plain(values, out);
        }
    }
}

pub(super) fn read(input: &mut &[u8], data_type: &DataType, rows: usize) -> Result<ArrayRef> {
    match input.byte()? {
        PLAIN => read_plain(input, data_type, rows),
        DICTIONARY => {
            let count = input.length()?;
            if count > rows {
                return Err(MALFORMED);
            }
            let distinct = read_plain(input, data_type, count)?;
            let codes = integers::read(input, rows)?;
            if !codes.iter().fold(true, |valid, code| valid & (code.cast_unsigned() < count as u64)) {
                return Err(MALFORMED);
            }
            take(&distinct, &Int64Array::from(codes), None).map_err(|_| MALFORMED)
        }
        _ => Err(MALFORMED),
    }
}

/// The distinct values in order of appearance and each row's place among them, if at most half are distinct.
fn dictionary<'a>(values: &[&'a [u8]]) -> Option<(Vec<&'a [u8]>, Vec<i64>)> {
    const VACANT: u32 = u32::MAX;
    let distinct_max = values.len() / 2;
    // Open addressing, never more than half full.
    let mut slots = vec![VACANT; values.len().next_power_of_two()];
    let mask = slots.len() - 1;
    let (mut distinct, mut codes) = (Vec::new(), Vec::with_capacity(values.len()));
    for run in values.chunk_by(|left, right| left == right) {
        let mut slot = xxh3_64(run[0]) as usize & mask;
        while distinct.get(slots[slot] as usize).is_some_and(|known| *known != run[0]) {
            slot = (slot + 1) & mask;
        }
        if slots[slot] == VACANT {
            if distinct.len() == distinct_max {
                return None;
            }
            slots[slot] = distinct.len() as u32;
            distinct.push(run[0]);
        }
        codes.resize(codes.len() + run.len(), slots[slot].into());
    }
    Some((distinct, codes))
}

fn write_plain(values: &[&[u8]], out: &mut Vec<u8>) {
    write_lengths(values.iter().map(|value| value.len()), out);
    values.iter().for_each(|value| out.extend_from_slice(value));
}

fn read_plain(input: &mut &[u8], data_type: &DataType, count: usize) -> Result<ArrayRef> {
    let offsets = read_offsets(input, count)?;
    let bytes = Buffer::from(input.front(offsets[count] as usize)?);
    // By way of an array with offsets, whose text is checked in one sweep and whose views then share its bytes.
    Ok(match data_type {
        DataType::Utf8View => {
            Arc::new(StringViewArray::from(&LargeStringArray::try_new(offsets, bytes, None).map_err(|_| MALFORMED)?))
        }
        DataType::BinaryView => {
            Arc::new(BinaryViewArray::from(&LargeBinaryArray::try_new(offsets, bytes, None).map_err(|_| MALFORMED)?))
        }
        _ if bytes.len() == count * UUID_BYTES as usize => {
            Arc::new(FixedSizeBinaryArray::try_new(UUID_BYTES, bytes, None).map_err(|_| MALFORMED)?)
        }
        _ => return Err(MALFORMED),
    })
}
