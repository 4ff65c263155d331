//! The modifiers that input functions and casts enforce alike: fractions of a second, and Phoenix's unsigned types.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float64Type};

use crate::{Modifier, Result, Type, bail};

const MICROSECOND_DIGITS: u8 = 6;

pub(crate) fn fraction_digits(ty: &Type) -> u8 {
    match ty.modifier() {
        Some(Modifier::Precision(digits)) => digits,
        _ => MICROSECOND_DIGITS,
    }
}

#[inline]
pub(crate) fn check_sign<N: PartialOrd + Default>(value: N, is_unsigned: bool) -> Result<N> {
    if is_unsigned && value < N::default() {
        bail!(NumericValueOutOfRange, "negative value is out of range for an unsigned type");
    }
    Ok(value)
}

/// Checks a whole column of numbers, or of times, which are negative before 1970.
pub(super) fn check_signs(array: ArrayRef, ty: &Type) -> Result<ArrayRef> {
    if ty.modifier() == Some(Modifier::Unsigned) {
        let is_temporal = array.data_type().is_temporal();
        let numbers = if is_temporal { arrow::compute::cast(&array, &DataType::Int64)? } else { array.clone() };
        let floats = arrow::compute::cast(&numbers, &DataType::Float64)?;
        floats
            .as_primitive::<Float64Type>()
            .iter()
            .flatten()
            .try_for_each(|value| check_sign(value, true).map(drop))?;
    }
    Ok(array)
}
