//! Floats, most of which began as decimals: 12.34 is stored as the integer 1234, if dividing gives it back exactly.
//!
//! ```text
//! floats := decimal places (byte), integers
//!         | ff, integers                       each value's bits
//! ```

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float32Array, Float64Array};
use arrow::datatypes::{DataType, Float32Type, Float64Type};

use super::{Result, integers, write_part};
use crate::value::{FormatError, Input, float_array};

const BITS: u8 = 0xff;

/// Past ten places, the digits take nearly as much room as the bits.
const POWERS_OF_TEN: [f64; 11] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10];

pub(super) fn write(array: &dyn Array, out: &mut Vec<u8>) {
    match array.as_primitive_opt::<Float32Type>() {
        Some(array) => {
            write_either(array.values(), |value| value as f32, |value| value.to_bits().cast_signed().into(), out);
        }
        None => {
            let values = array.as_primitive::<Float64Type>().values();
            write_either(values, |value| value, |value| value.to_bits().cast_signed(), out);
        }
    }
}

fn write_either<F: Copy + Into<f64>>(
    values: &[F],
    narrow: impl Fn(f64) -> F,
    bits: impl Fn(F) -> i64,
    out: &mut Vec<u8>,
) {
    let mut digits = Vec::with_capacity(values.len());
    for (places, power) in POWERS_OF_TEN.into_iter().enumerate() {
        digits.clear();
        digits.extend(values.iter().map_while(|value| {
            let scaled = (*value).into() * power;
            let rounded = (scaled + 0.5f64.copysign(scaled)) as i64;
            (bits(narrow(rounded as f64 / power)) == bits(*value)).then_some(rounded)
        }));
        if digits.len() == values.len() {
            out.push(places as u8);
            return integers::write(&digits, out);
        }
    }
    out.push(BITS);
    write_part(values, bits, out);
}

pub(super) fn read(input: &mut &[u8], data_type: &DataType, rows: usize) -> Result<ArrayRef> {
    let form = input.byte()?;
    let values = integers::read(input, rows)?.into_iter();
    Ok(match (form, POWERS_OF_TEN.get(usize::from(form)), data_type) {
        (_, Some(power), _) => float_array(values.map(|digits| digits as f64 / power).collect(), None, data_type),
        (BITS, _, DataType::Float32) => {
            Arc::new(Float32Array::from_iter_values(values.map(|bits| f32::from_bits(bits as u32))))
        }
        (BITS, ..) => Arc::new(Float64Array::from_iter_values(values.map(|bits| f64::from_bits(bits as u64)))),
        _ => return Err(FormatError::Damaged("floats have an unknown encoding")),
    })
}
