//! Floating-point arithmetic and functions. A finite input never quietly gives infinity, nor a product zero.

use std::f64::consts::{LN_2, PI};

use arrow::datatypes::ArrowNativeType;
use num_traits::Float;

use super::integer::register_plus;
use crate::Type::{Float4, Float8, Int4};
use crate::numeric::{check_logarithm, check_power, negative_root};

use crate::typing::exactly;
use crate::{Error, Primitive, Result, Routines, Type, bail};

pub(crate) fn checked_float<F: Float>(result: F, may_be_infinite: bool, may_be_zero: bool) -> Result<F> {
    if result.is_infinite() && !may_be_infinite {
        bail!(NumericValueOutOfRange, "value out of range: overflow");
    }
    if result.is_zero() && !may_be_zero {
        bail!(NumericValueOutOfRange, "value out of range: underflow");
    }
    Ok(result)
}

pub(super) fn register(routines: &mut Routines) {
    register_arithmetic::<f32>(routines, Float4);
    register_arithmetic::<f64>(routines, Float8);
    // A real meets any other number as a double.
    for symbol in ["+", "-", "*", "/"] {
        for parameters in [[Float4, Float8], [Float8, Float4]] {
            routines.function(symbol, parameters, Float8).rewrite(move |typing, operands, _| {
                let [left, right] = exactly(operands)?.map(|operand| typing.coerce(operand, &Float8));
                typing.operator(symbol, left?, right?)
            });
        }
    }
    for (name, function) in FUNCTIONS {
        routines.function(name, [Float8], Float8).rows(*function);
    }
    routines.alias("|/", "sqrt");
    routines.alias("||/", "cbrt");
    routines.alias("log", "log10");
    routines.function("pi", [], Float8).rows(|| PI);
    routines.function("power", [Float8, Float8], Float8).rows(power);
    routines.function("atan2", [Float8, Float8], Float8).rows(f64::atan2);
    routines.function("atan2d", [Float8, Float8], Float8).rows(|y: f64, x: f64| y.atan2(x) / 1f64.atan() * 45.0);
    routines.function("width_bucket", [Float8, Float8, Float8, Int4], Int4).rows(width_bucket);
}

fn register_arithmetic<F: Primitive + Float + ArrowNativeType>(routines: &mut Routines, ty: Type) {
    register_operator(routines, "+", &ty, F::add, |_, _| true);
    register_operator(routines, "-", &ty, F::sub, |_, _| true);
    register_operator(routines, "*", &ty, F::mul, |left: F, right: F| left.is_zero() | right.is_zero());
    register_operator(routines, "/", &ty, F::div, |left: F, right: F| left.is_zero() | right.is_infinite());
    routines.function("-", [ty.clone()], ty.clone()).rows(|value: F| -value);
    routines.function("abs", [ty.clone()], ty.clone()).rows(F::abs);
    register_plus(routines, ty);
}

fn register_operator<F: Primitive + Float + ArrowNativeType>(
    routines: &mut Routines,
    symbol: &'static str,
    ty: &Type,
    operator: impl Fn(F, F) -> F + Copy + Send + Sync + 'static,
    may_be_zero: impl Fn(F, F) -> bool + Copy + Send + Sync + 'static,
) {
    let quick = move |left, right| {
        let value = operator(left, right);
        (value, !value.is_finite() | (value.is_zero() & !may_be_zero(left, right)))
    };
    let exact = move |left: F, right: F| {
        if symbol == "/" && right.is_zero() && !left.is_nan() {
            return Err(Error::division_by_zero());
        }
        checked_float(operator(left, right), left.is_infinite() || right.is_infinite(), may_be_zero(left, right))
    };
    routines.function(symbol, [ty.clone(), ty.clone()], ty.clone()).columns(move |call| call.arithmetic(quick, exact));
}

type Function = fn(f64) -> Result<f64>;

const FUNCTIONS: &[(&str, Function)] = &[
    ("ceil", |x| Ok(x.ceil())),
    ("floor", |x| Ok(x.floor())),
    ("round", |x| Ok(x.round_ties_even())),
    ("trunc", |x| Ok(x.trunc())),
    ("sign", |x| Ok(f64::from(i8::from(x > 0.0) - i8::from(x < 0.0)))),
    ("sqrt", |x| if x < 0.0 { Err(negative_root()) } else { Ok(x.sqrt()) }),
    ("cbrt", |x| Ok(x.cbrt())),
    ("exp", |x| checked_float(x.exp(), x.is_infinite(), x.is_infinite())),
    ("ln", |x| check_logarithm(x == 0.0, x < 0.0).map(|()| x.ln())),
    ("log10", |x| check_logarithm(x == 0.0, x < 0.0).map(|()| x.log10())),
    ("degrees", |x| checked_float(x / (PI / 180.0), x.is_infinite(), x == 0.0)),
    ("radians", |x| checked_float(x.to_radians(), x.is_infinite(), x == 0.0)),
    ("sin", |x| finite(x).map(f64::sin)),
    ("cos", |x| finite(x).map(f64::cos)),
    ("tan", |x| finite(x).map(f64::tan)),
    ("cot", |x| finite(x).map(|x| x.tan().recip())),
    ("asin", |x| within_one(x).map(f64::asin)),
    ("acos", |x| within_one(x).map(f64::acos)),
    ("atan", |x| Ok(x.atan())),
    ("sind", |x| finite(x).map(sind)),
    ("cosd", |x| finite(x).map(cosd)),
    ("tand", |x| finite(x).map(|x| sind(x) / cosd(x) + 0.0)),
    ("cotd", |x| finite(x).map(|x| cosd(x) / sind(x) + 0.0)),
    ("asind", |x| within_one(x).map(asind)),
    ("acosd", |x| within_one(x).map(|x| if x > 0.5 { x.acos() / 0.5f64.acos() * 60.0 } else { 90.0 - asind(x) })),
    ("atand", |x| Ok(x.atan() / 1f64.atan() * 45.0)),
    ("sinh", |x| Ok(x.sinh())),
    ("cosh", |x| Ok(x.cosh())),
    ("tanh", |x| Ok(x.tanh())),
    ("asinh", |x| Ok(asinh(x.abs()).copysign(x))),
    ("acosh", |x| if x < 1.0 { out_of_domain() } else { Ok(acosh(x)) }),
    ("atanh", |x| within_one(x).map(f64::atanh)),
];

fn out_of_domain() -> Result<f64> {
    bail!(NumericValueOutOfRange, "input is out of range")
}

fn finite(x: f64) -> Result<f64> {
    if x.is_infinite() { out_of_domain() } else { Ok(x) }
}

fn within_one(x: f64) -> Result<f64> {
    if x.abs() > 1.0 { out_of_domain() } else { Ok(x) }
}

/// Past this, 1 is lost beside a number's square, which may overflow.
const HUGE: f64 = (1 << 28) as f64;

/// Rust's own `asinh` and `acosh` overflow for large arguments, and differ from C's in the last digit.
fn asinh(x: f64) -> f64 {
    match x {
        HUGE.. => x.ln() + LN_2,
        _ if x > 2.0 => (2.0 * x + ((x * x + 1.0).sqrt() + x).recip()).ln(),
        _ => (x + x * x / (1.0 + (1.0 + x * x).sqrt())).ln_1p(),
    }
}

fn acosh(x: f64) -> f64 {
    let excess = x - 1.0;
    match x {
        HUGE.. => x.ln() + LN_2,
        _ if x > 2.0 => (2.0 * x - (x + (x * x - 1.0).sqrt()).recip()).ln(),
        _ => (excess + (2.0 * excess + excess * excess).sqrt()).ln_1p(),
    }
}

/// Like the other functions of degrees, it is scaled to be exact at 0, 30 and 90.
fn sind(degrees: f64) -> f64 {
    let turn = (degrees % 360.0).abs();
    let half_turn = if turn > 180.0 { 360.0 - turn } else { turn };
    let acute = if half_turn > 90.0 { 180.0 - half_turn } else { half_turn };
    let sine = match acute <= 30.0 {
        true => acute.to_radians().sin() / 30f64.to_radians().sin() / 2.0,
        false => 1.0 - (1.0 - (90.0 - acute).to_radians().cos()) / (1.0 - 60f64.to_radians().cos()) / 2.0,
    };
    if (degrees < 0.0) != (turn > 180.0) { -sine } else { sine }
}

fn cosd(degrees: f64) -> f64 {
    sind(90.0 - (degrees % 360.0).abs()) + 0.0
}

fn asind(x: f64) -> f64 {
    let degrees = match x.abs() <= 0.5 {
        true => x.abs().asin() / 0.5f64.asin() * 30.0,
        false => 90.0 - x.abs().acos() / 0.5f64.acos() * 60.0,
    };
    degrees.copysign(x)
}

fn power(base: f64, exponent: f64) -> Result<f64> {
    check_power(base == 0.0 && exponent < 0.0, base < 0.0 && exponent.floor() < exponent)?;
    let has_infinity = base.is_infinite() || exponent.is_infinite();
    checked_float(base.powf(exponent), has_infinity, has_infinity || base == 0.0)
}

fn width_bucket(value: f64, low: f64, high: f64, count: i32) -> Result<i32> {
    check_buckets(
        count,
        value.is_nan() || low.is_nan() || high.is_nan(),
        low.is_finite() && high.is_finite(),
        low == high,
    )?;
    let share = (value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0);
    bucket((share * f64::from(count)).floor().clamp(-1.0, count.into()) as i32)
}

pub(super) fn check_buckets(count: i32, has_nan: bool, is_finite: bool, is_empty: bool) -> Result<()> {
    let problem = match () {
        _ if count <= 0 => "count must be greater than zero",
        _ if has_nan => "operand, lower bound, and upper bound cannot be NaN",
        _ if !is_finite => "lower and upper bounds must be finite",
        _ if is_empty => "lower bound cannot equal upper bound",
        _ => return Ok(()),
    };
    bail!(InvalidArgumentForWidthBucketFunction, "{problem}")
}

/// The number of the bucket that has this many whole ones before it.
pub(super) fn bucket(before: i32) -> Result<i32> {
    before.checked_add(1).ok_or_else(|| Error::out_of_range("integer"))
}
