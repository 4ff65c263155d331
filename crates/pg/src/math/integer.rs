//! Integer arithmetic and bit operators.

use std::ops::{BitAnd, BitOr, BitXor};

use arrow::array::{ArrayRef, Datum};
use arrow::compute::kernels::numeric;
use arrow::datatypes::ArrowNativeType;
use arrow::error::ArrowError;
use num_integer::Integer;
use num_traits::ops::overflowing::{OverflowingAdd, OverflowingMul, OverflowingSub};
use num_traits::{PrimInt, WrappingShl, WrappingShr};

use crate::Type::{Int2, Int4, Int8};
use crate::typing::exactly;
use crate::{Error, Primitive, Result, Routines, Type, Typed};

type ArrowKernel = fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, ArrowError>;

pub(super) fn register(routines: &mut Routines) {
    register_type::<i16>(routines, Int2);
    register_type::<i32>(routines, Int4);
    register_type::<i64>(routines, Int8);
    // A smallint is shifted as an integer and then cut short, as in C.
    routines.function("<<", [Int2, Int4], Int2).rows(|value: i16, by: i32| shift_left(i32::from(value), by) as i16);
    routines.function(">>", [Int2, Int4], Int2).rows(|value: i16, by: i32| shift_right(i32::from(value), by) as i16);
    routines.function("<<", [Int4, Int4], Int4).rows(shift_left::<i32>);
    routines.function(">>", [Int4, Int4], Int4).rows(shift_right::<i32>);
    routines.function("<<", [Int8, Int4], Int8).rows(shift_left::<i64>);
    routines.function(">>", [Int8, Int4], Int8).rows(shift_right::<i64>);
    register_divisors::<i32>(routines, Int4);
    register_divisors::<i64>(routines, Int8);
}

fn register_type<I>(routines: &mut Routines, ty: Type)
where
    I: Primitive + ArrowNativeType + PrimInt + OverflowingAdd + OverflowingSub + OverflowingMul,
{
    let (one, two, name) = ([ty.clone()], [ty.clone(), ty.clone()], ty.entry().sql_name);
    register_checked(routines, "+", &ty, |left: I, right| left.overflowing_add(&right));
    register_checked(routines, "-", &ty, |left: I, right| left.overflowing_sub(&right));
    register_checked(routines, "*", &ty, |left: I, right| left.overflowing_mul(&right));
    for (symbol, kernel) in [("/", numeric::div as ArrowKernel), ("%", numeric::rem)] {
        routines.function(symbol, two.clone(), ty.clone()).columns(move |call| {
            kernel(call.datum(0).as_ref(), call.datum(1).as_ref()).map_err(|error| match error {
                ArrowError::ArithmeticOverflow(_) => Error::out_of_range(name),
                _ => error.into(),
            })
        });
    }
    let negate = move |value: I| I::zero().checked_sub(&value).ok_or_else(|| Error::out_of_range(name));
    routines.function("-", one.clone(), ty.clone()).rows(negate);
    routines
        .function("abs", one.clone(), ty.clone())
        .rows(move |value: I| if value < I::zero() { negate(value) } else { Ok(value) });
    routines.function("~", one, ty.clone()).rows(|value: I| !value);
    routines.function("&", two.clone(), ty.clone()).rows(<I as BitAnd>::bitand);
    routines.function("|", two.clone(), ty.clone()).rows(<I as BitOr>::bitor);
    routines.function("#", two, ty.clone()).rows(<I as BitXor>::bitxor);
    register_plus(routines, ty);
}

fn register_checked<I: Primitive + ArrowNativeType>(
    routines: &mut Routines,
    symbol: &'static str,
    ty: &Type,
    overflowing: impl Fn(I, I) -> (I, bool) + Copy + Send + Sync + 'static,
) {
    routines.function(symbol, [ty.clone(), ty.clone()], ty.clone()).columns(move |call| {
        call.arithmetic(overflowing, |left, right| match overflowing(left, right) {
            (value, false) => Ok(value),
            (_, true) => Err(Error::out_of_range(call.result_type())),
        })
    });
}

/// The prefix `+`, which changes nothing.
pub(super) fn register_plus(routines: &mut Routines, ty: Type) {
    routines
        .function("+", [ty.clone()], ty)
        .rewrite(|_, operands, _| exactly(operands).map(|[Typed { expr, ty }]| Typed::new(expr, ty.computed())));
}

fn shift_left<I: WrappingShl>(value: I, by: i32) -> I {
    value.wrapping_shl(by.cast_unsigned())
}

fn shift_right<I: WrappingShr>(value: I, by: i32) -> I {
    value.wrapping_shr(by.cast_unsigned())
}

fn register_divisors<I: Primitive + Into<i128> + TryFrom<i128>>(routines: &mut Routines, ty: Type) {
    let name = ty.entry().sql_name;
    for (function, compute) in [("gcd", i128::gcd as fn(&i128, &i128) -> i128), ("lcm", i128::lcm)] {
        routines.function(function, [ty.clone(), ty.clone()], ty.clone()).rows(move |left: I, right: I| {
            I::try_from(compute(&left.into(), &right.into())).map_err(|_| Error::out_of_range(name))
        });
    }
}
