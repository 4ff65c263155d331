//! Casts among integers, floats, numerics, booleans and OIDs. None wraps around or truncates: they round, or fail.

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};

use super::modifier;
use crate::form::{Float, parse_float};
use crate::math::checked_float;
use crate::numeric::{Rounding, field_overflow};
use crate::{Call, Error, Modifier, Numeric, Result, Type};

pub(super) fn convert(call: &Call) -> Result<ArrayRef> {
    use Type::*;
    let (array, from, to) = (&call.arguments()[0], &call.argument_types()[0], call.result_type());
    let converted = match (from.base(), to.base()) {
        (Int2, Oid | Reg(_)) => call.map(|value: i16| i32::from(value).cast_unsigned()),
        (Int4, Oid | Reg(_)) | (Oid | Reg(_), Int4) => call.map(|bits: u32| bits),
        (_, Numeric) => to_numeric(call),
        (Numeric, Float8) if let Some(floats) = small_decimals_to_floats(array) => Ok(floats),
        (Numeric, Float8) => call.map(|value: crate::Numeric| match value.to_f64() {
            float if float.is_normal() || value.is_zero() => Ok(float),
            _ => parse_float(&value.to_string()),
        }),
        (Numeric, Float4) => call.map(|value: crate::Numeric| parse_float::<f32>(&value.to_string())),
        (Numeric, Int2) => call.map(|value: crate::Numeric| value.to_integer::<i16>("smallint")),
        (Numeric, Int4) => call.map(|value: crate::Numeric| value.to_integer::<i32>("integer")),
        (Numeric, _) => call.map(|value: crate::Numeric| value.to_integer::<i64>("bigint")),
        (Float8, Float4) => call.map(|value: f64| checked_float(value as f32, value.is_infinite(), value == 0.0)),
        (Float4 | Float8, Int2 | Int4 | Int8) => {
            let floats = arrow::compute::cast(array, &DataType::Float64)?;
            checked_cast(&floats.as_primitive::<Float64Type>().unary::<_, Float64Type>(f64::round_ties_even), to)
        }
        _ => checked_cast(array, to),
    };
    modifier::check_signs(converted?, to)
}

/// Decimals whose digits and divisor are both exact as floats, so that one division rounds correctly.
fn small_decimals_to_floats(array: &ArrayRef) -> Option<ArrayRef> {
    const EXACT_POWER_MAX: i8 = 22;
    let decimals = array.as_primitive_opt::<Decimal128Type>().filter(|decimals| decimals.scale() <= EXACT_POWER_MAX)?;
    let divisor = 10i128.pow(decimals.scale() as u32) as f64;
    let are_small = decimals.values().iter().all(|value| value.unsigned_abs() < 1 << f64::MANTISSA_DIGITS);
    are_small.then(|| std::sync::Arc::new(decimals.unary::<_, Float64Type>(|value| value as i64 as f64 / divisor)) as _)
}

/// Arrow's own cast, for a value that must fit.
fn checked_cast(array: &dyn arrow::array::Array, to: &Type) -> Result<ArrayRef> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(array, &to.arrow_type(), &options).map_err(|_| match to {
        Type::Oid | Type::Reg(_) => Error::out_of_range("OID"),
        _ => Error::out_of_range(to.plain()),
    })
}

fn to_numeric(call: &Call) -> Result<ArrayRef> {
    let (array, from, to) = (&call.arguments()[0], &call.argument_types()[0], call.result_type());
    if let (Some(from), Some(to)) = (from.digits(), to.decimal()) {
        return rescale(array, from, to);
    }
    match from.base() {
        Type::Int2 => fit(call, |value: i16| i64::from(value).into()),
        Type::Int4 => fit(call, |value: i32| i64::from(value).into()),
        Type::Int8 => fit(call, |value: i64| value.into()),
        Type::Float4 => fit(call, from_float::<f32>),
        Type::Float8 => fit(call, from_float::<f64>),
        _ => fit(call, |value: Numeric| value),
    }
}

fn from_float<F: Float>(value: F) -> Numeric {
    Numeric::from_f64(value.into(), F::DIGITS as usize)
}

fn fit<From: for<'a> crate::Argument<Value<'a> = From>>(call: &Call, exact: fn(From) -> Numeric) -> Result<ArrayRef> {
    match (call.result_type().decimal(), call.result_type().modifier()) {
        (Some((precision, scale)), _) => call.map(|value: From| exact(value).fit_decimal(precision, scale)),
        (None, Some(Modifier::Digits { precision, scale })) => {
            call.map(|value: From| exact(value).fit(precision, scale))
        }
        _ => call.map(|value: From| exact(value)),
    }
}

/// From integers or decimals to decimals, given the precision and scale of each.
fn rescale(array: &ArrayRef, (from_precision, from_scale): (u8, i8), (precision, scale): (u8, i8)) -> Result<ArrayRef> {
    let unscaled = match array.as_primitive_opt::<Decimal128Type>() {
        Some(decimals) => decimals.clone(),
        None => arrow::compute::cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().unary(i128::from),
    };
    let (factor, limit) = (10i128.pow(scale.abs_diff(from_scale).into()), 10u128.pow(precision.into()));
    let always_fits = scale >= from_scale && precision as i8 - scale >= from_precision as i8 - from_scale;
    let rescaled = match factor {
        1 if always_fits => unscaled,
        _ if always_fits => unscaled.unary(|value| value.wrapping_mul(factor)),
        _ => unscaled.try_unary(|value| {
            let rescaled = match scale >= from_scale {
                true => value.checked_mul(factor),
                false => Some(Rounding::HalfAwayFromZero.divide(&value, &factor)),
            };
            let fitting = rescaled.filter(|value| value.unsigned_abs() < limit);
            fitting.ok_or_else(|| field_overflow(precision.into(), scale.into(), true))
        })?,
    };
    Ok(std::sync::Arc::new(rescaled.with_data_type(DataType::Decimal128(precision, scale))))
}
