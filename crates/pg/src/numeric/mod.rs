//! PostgreSQL's `numeric`: an exact decimal of any size that remembers how many digits to show.
//!
//! Values compare by value alone, so 1.0 equals 1.00. NaN equals itself and is greater than everything.

mod arithmetic;
mod column;
mod encoding;
mod text;
mod transcendental;

use std::cmp::Ordering;

use arrow::datatypes::DECIMAL128_MAX_PRECISION;
use num_bigint::{BigInt, Sign};
use num_traits::{Signed, ToPrimitive, Zero};

pub(crate) use arithmetic::Rounding;
pub(crate) use column::Numerics;
pub(crate) use encoding::SCALE_BYTES;
pub(crate) use text::{parse_decimal, write_decimal};
pub(crate) use transcendental::{check_logarithm, check_power, negative_root};

use crate::{Error, Result, bail, error};

/// PostgreSQL's limits, which also keep the cost of any one operation to a fraction of a second.
pub(crate) const INTEGER_DIGITS_MAX: i64 = 131_072;
pub(crate) const SCALE_MAX: i32 = 16_383;

#[derive(Clone, Debug)]
pub struct Numeric(Value);

#[derive(Clone, Debug)]
enum Value {
    NegativeInfinity,
    /// `unscaled` / 10^`scale`, shown with `scale` digits after the point. The scale is never negative.
    Finite {
        unscaled: BigInt,
        scale: i32,
    },
    Infinity,
    NaN,
}

impl Numeric {
    pub(crate) const NAN: Self = Self(Value::NaN);
    pub(crate) const INFINITY: Self = Self(Value::Infinity);
    pub(crate) const NEGATIVE_INFINITY: Self = Self(Value::NegativeInfinity);

    /// `unscaled` / 10^`scale`.
    pub fn new(unscaled: i128, scale: i32) -> Self {
        Self::finite(i64::try_from(unscaled).map_or_else(|_| unscaled.into(), BigInt::from), scale)
    }

    fn finite(unscaled: BigInt, scale: i32) -> Self {
        Self(Value::Finite { unscaled: shifted(unscaled, scale.min(0).unsigned_abs()), scale: scale.max(0) })
    }

    /// Refuses a value that is too large to store.
    fn checked(self) -> Result<Self> {
        // A decimal digit takes over three bits, so most values are cleared without counting digits.
        match &self.0 {
            Value::Finite { unscaled, .. }
                if unscaled.bits() > 3 * INTEGER_DIGITS_MAX as u64 && self.integer_digits() > INTEGER_DIGITS_MAX =>
            {
                Err(overflow())
            }
            _ => Ok(self),
        }
    }

    fn infinity(sign: Sign) -> Self {
        match sign {
            Sign::Minus => Self::NEGATIVE_INFINITY,
            Sign::NoSign => Self::NAN,
            Sign::Plus => Self::INFINITY,
        }
    }

    fn parts(&self) -> Option<(&BigInt, i32)> {
        match &self.0 {
            Value::Finite { unscaled, scale } => Some((unscaled, *scale)),
            _ => None,
        }
    }

    fn sign(&self) -> Sign {
        match &self.0 {
            Value::NegativeInfinity => Sign::Minus,
            Value::Finite { unscaled, .. } => unscaled.sign(),
            Value::Infinity => Sign::Plus,
            Value::NaN => Sign::NoSign,
        }
    }

    pub fn is_nan(&self) -> bool {
        matches!(self.0, Value::NaN)
    }

    pub fn is_finite(&self) -> bool {
        self.parts().is_some()
    }

    pub(crate) fn is_negative(&self) -> bool {
        self.sign() == Sign::Minus
    }

    pub fn is_zero(&self) -> bool {
        self.parts().is_some_and(|(unscaled, _)| unscaled.is_zero())
    }

    /// Digits shown after the point, if the value is finite.
    pub fn scale(&self) -> Option<i32> {
        self.parts().map(|(_, scale)| scale)
    }

    /// The n for which 10^(n-1) <= |value| < 10^n: 3 for 123.4, and -1 for 0.05. Zero has 0.
    fn integer_digits(&self) -> i64 {
        match self.parts() {
            Some((unscaled, scale)) if !unscaled.is_zero() => digit_count(unscaled) - i64::from(scale),
            _ => 0,
        }
    }

    /// The unscaled value, precision and scale of the narrowest Arrow decimal that shows this value as it is.
    pub(crate) fn as_decimal(&self) -> Option<(i128, u8, i8)> {
        let (unscaled, scale) = self.parts()?;
        let precision = digit_count(unscaled).max(scale.into());
        (precision <= DECIMAL128_MAX_PRECISION.into()).then_some((unscaled.to_i128()?, precision as u8, scale as i8))
    }

    /// The value times 10^`scale`, rounded, if that is finite and fits.
    pub(crate) fn to_unscaled(&self, scale: i32) -> Option<i128> {
        self.round(scale).parts()?.0.to_i128()
    }

    /// The nearest integer of the named type.
    pub(crate) fn to_integer<I: TryFrom<i128>>(&self, type_name: &str) -> Result<I> {
        if !self.is_finite() {
            let what = if self.is_nan() { "NaN" } else { "infinity" };
            bail!(FeatureNotSupported, "cannot convert {what} to {type_name}");
        }
        self.to_unscaled(0).and_then(|value| value.try_into().ok()).ok_or_else(|| Error::out_of_range(type_name))
    }

    /// The nearest float, which may be zero or infinite.
    pub(crate) fn to_f64(&self) -> f64 {
        // Both operands are exact here, so their quotient is correctly rounded.
        if let Some((unscaled, scale @ 0..=22)) = self.parts()
            && unscaled.bits() <= f64::MANTISSA_DIGITS.into()
            && let Some(unscaled) = unscaled.to_i64()
        {
            return unscaled as f64 / 10i128.pow(scale as u32) as f64;
        }
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    /// A float, rounded to the significant digits that its type can be trusted for.
    pub(crate) fn from_f64(value: f64, digits: usize) -> Self {
        format!("{value:.*e}", digits - 1).parse().map_or(Self::NAN, |exact: Self| exact.trim_scale())
    }

    /// Rounds to `numeric(precision, scale)`, or fails if too many digits are left.
    pub(crate) fn fit(&self, precision: u16, scale: i16) -> Result<Self> {
        let rounded = self.round(scale.into());
        let room = i64::from(precision) - i64::from(scale);
        if self.is_nan() || rounded.is_zero() || rounded.is_finite() && rounded.integer_digits() <= room {
            return Ok(rounded);
        }
        Err(field_overflow(precision, scale, self.is_finite()))
    }

    /// The unscaled value in an Arrow decimal, which has no room for NaN.
    pub(crate) fn fit_decimal(&self, precision: u8, scale: i8) -> Result<i128> {
        self.fit(precision.into(), scale.into())?.to_unscaled(scale.into()).ok_or_else(|| {
            Error::unsupported(format_args!("NaN in a numeric({precision},{scale})"))
                .with_hint("A numeric with no precision can hold NaN.")
        })
    }
}

pub(crate) fn overflow() -> Error {
    error!(NumericValueOutOfRange, "value overflows numeric format")
}

pub(crate) fn field_overflow(precision: u16, scale: i16, is_finite: bool) -> Error {
    let limit = match i32::from(precision) - i32::from(scale) {
        _ if !is_finite => "cannot hold an infinite value".to_owned(),
        0 => "must round to an absolute value less than 1".to_owned(),
        room => format!("must round to an absolute value less than 10^{room}"),
    };
    error!(NumericValueOutOfRange, "numeric field overflow")
        .with_detail(format!("A field with precision {precision}, scale {scale} {limit}."))
}

fn power_of_ten(exponent: u32) -> BigInt {
    10u64.checked_pow(exponent).map_or_else(|| BigInt::from(10).pow(exponent), BigInt::from)
}

/// `value` times 10^`places`.
fn shifted(value: BigInt, places: u32) -> BigInt {
    if places == 0 {
        return value;
    }
    let small = value.to_i64().zip(10i64.checked_pow(places)).and_then(|(value, factor)| value.checked_mul(factor));
    small.map_or_else(|| value * power_of_ten(places), BigInt::from)
}

/// Zero has one digit.
fn digit_count(value: &BigInt) -> i64 {
    if let Some(small) = value.magnitude().to_u128() {
        return small.checked_ilog10().map_or(1, |log| i64::from(log) + 1);
    }
    let at_least = ((value.bits() - 1) as f64 * std::f64::consts::LOG10_2) as u32 + 1;
    i64::from(at_least) + i64::from(value.abs() >= power_of_ten(at_least))
}

/// Two finite values at the greater of their scales, and that scale.
fn aligned((left, left_scale): (&BigInt, i32), (right, right_scale): (&BigInt, i32)) -> (BigInt, BigInt, i32) {
    let scale = left_scale.max(right_scale);
    (shifted(left.clone(), scale.abs_diff(left_scale)), shifted(right.clone(), scale.abs_diff(right_scale)), scale)
}

impl Default for Numeric {
    fn default() -> Self {
        0.into()
    }
}

impl From<i64> for Numeric {
    fn from(value: i64) -> Self {
        Self::finite(value.into(), 0)
    }
}

impl Ord for Numeric {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |value: &Self| match value.0 {
            Value::NegativeInfinity => 0,
            Value::Finite { .. } => 1,
            Value::Infinity => 2,
            Value::NaN => 3,
        };
        match self.parts().zip(other.parts()).map(|(left, right)| aligned(left, right)) {
            Some((left, right, _)) => left.cmp(&right),
            None => rank(self).cmp(&rank(other)),
        }
    }
}

impl PartialOrd for Numeric {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Numeric {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Numeric {}
