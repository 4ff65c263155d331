//! Exact arithmetic, with PostgreSQL's rules for the scale of each result.

use std::ops::Neg;

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{Signed, ToPrimitive, Zero};

use super::{INTEGER_DIGITS_MAX, Numeric, SCALE_MAX, aligned, digit_count, power_of_ten, shifted};
use crate::{Error, Result};

/// An inexact result has at least this many significant digits, so that it is no worse than a float.
pub(super) const SIGNIFICANT_DIGITS_MIN: i64 = 16;
/// The most digits after the point that an inexact result is given.
pub(super) const INEXACT_SCALE_MAX: i64 = 1000;
/// PostgreSQL holds four decimal digits in each of its own, which shows in the scales that it picks.
pub(super) const GROUP_DIGITS: i64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    HalfAwayFromZero,
    TowardsZero,
    Down,
    Up,
}

impl Rounding {
    pub(crate) fn divide<I: Integer + Signed + Clone>(self, dividend: &I, divisor: &I) -> I {
        let (quotient, remainder) = dividend.div_rem(divisor);
        let direction = remainder.signum() * divisor.signum();
        let steps_away = match self {
            Self::HalfAwayFromZero => remainder.abs() >= divisor.abs() - remainder.abs(),
            Self::TowardsZero => false,
            Self::Down => direction.is_negative(),
            Self::Up => direction.is_positive(),
        };
        if steps_away { quotient + direction } else { quotient }
    }
}

impl Numeric {
    /// The unscaled value and scale, if a machine word holds it. Most values are such, and `BigInt` is slow for them.
    fn small(&self) -> Option<(i128, i32)> {
        let (unscaled, scale) = self.parts()?;
        Some((unscaled.to_i64()?.into(), scale))
    }

    pub(crate) fn plus(&self, other: &Self) -> Result<Self> {
        if let Some(((left, left_scale), (right, right_scale))) = self.small().zip(other.small())
            && let scale = left_scale.max(right_scale)
            && let Some((left, right)) =
                shifted_small(left, scale - left_scale).zip(shifted_small(right, scale - right_scale))
        {
            return Ok(Self::new(left + right, scale));
        }
        match (self.parts(), other.parts()) {
            (Some(left), Some(right)) => {
                let (left, right, scale) = aligned(left, right);
                Self::finite(left + right, scale).checked()
            }
            (Some(_), None) => Ok(other.clone()),
            (None, None) if self != other => Ok(Self::NAN),
            (None, _) => Ok(self.clone()),
        }
    }

    pub(crate) fn minus(&self, other: &Self) -> Result<Self> {
        self.plus(&-other)
    }

    pub fn times(&self, other: &Self) -> Result<Self> {
        let Some(((left, left_scale), (right, right_scale))) = self.parts().zip(other.parts()) else {
            return Ok(Self::infinity(self.sign() * other.sign()));
        };
        let product = Self::finite(left * right, left_scale + right_scale);
        if left_scale + right_scale > SCALE_MAX { product.round(SCALE_MAX) } else { product }.checked()
    }

    pub(crate) fn divided_by(&self, divisor: &Self) -> Result<Self> {
        self.quotient(divisor, self.quotient_scale(divisor), Rounding::HalfAwayFromZero)
    }

    pub(crate) fn quotient(&self, divisor: &Self, scale: i32, rounding: Rounding) -> Result<Self> {
        if let Some(((dividend, dividend_scale), (divisor, divisor_scale))) = self.small().zip(divisor.small())
            && divisor != 0
            && let Some(dividend) = shifted_small(dividend, scale + divisor_scale - dividend_scale)
        {
            return Ok(Self::new(rounding.divide(&dividend, &divisor), scale));
        }
        match (self.parts(), divisor.parts()) {
            _ if self.is_nan() || divisor.is_nan() => Ok(Self::NAN),
            _ if divisor.is_zero() => Err(Error::division_by_zero()),
            (Some((dividend, dividend_scale)), Some((divisor, divisor_scale))) => {
                let places = scale + divisor_scale - dividend_scale;
                let dividend = shifted(dividend.clone(), places.max(0).unsigned_abs());
                let divisor = shifted(divisor.clone(), places.min(0).unsigned_abs());
                Self::finite(rounding.divide(&dividend, &divisor), scale).checked()
            }
            (Some(_), None) => Ok(0.into()),
            (None, Some(_)) => Ok(Self::infinity(self.sign() * divisor.sign())),
            (None, None) => Ok(Self::NAN),
        }
    }

    pub(crate) fn quotient_scale(&self, divisor: &Self) -> i32 {
        let ((dividend_weight, dividend_group), (divisor_weight, divisor_group)) =
            (self.leading_group(), divisor.leading_group());
        let weight = dividend_weight - divisor_weight - i64::from(dividend_group <= divisor_group);
        inexact_scale(weight * GROUP_DIGITS, &[self, divisor])
    }

    /// The position and value of the first digit in base 10,000.
    pub(super) fn leading_group(&self) -> (i64, u32) {
        let Some((unscaled, scale)) = self.parts().filter(|(unscaled, _)| !unscaled.is_zero()) else { return (0, 0) };
        let weight = (self.integer_digits() - 1).div_euclid(GROUP_DIGITS);
        let group = match weight * GROUP_DIGITS + i64::from(scale) {
            below @ 0..19 if let Some(small) = unscaled.to_i64() => (small / 10i64.pow(below as u32)).into(),
            below @ 0.. => unscaled / power_of_ten(below as u32),
            missing => shifted(unscaled.clone(), missing.unsigned_abs() as u32),
        };
        (weight, group.magnitude().to_u32().unwrap_or(0))
    }

    /// Has the sign of the dividend.
    pub fn remainder(&self, divisor: &Self) -> Result<Self> {
        match (self.parts(), divisor.parts()) {
            _ if self.is_nan() || divisor.is_nan() => Ok(Self::NAN),
            _ if divisor.is_zero() => Err(Error::division_by_zero()),
            (Some(dividend), Some(divisor)) => {
                let (dividend, divisor, scale) = aligned(dividend, divisor);
                Ok(Self::finite(dividend % divisor, scale))
            }
            (Some(_), None) => Ok(self.clone()),
            (None, _) => Ok(Self::NAN),
        }
    }

    pub(crate) fn gcd(&self, other: &Self) -> Self {
        self.parts().zip(other.parts()).map_or(Self::NAN, |(left, right)| {
            let (left, right, scale) = aligned(left, right);
            Self::finite(left.gcd(&right), scale)
        })
    }

    pub(crate) fn lcm(&self, other: &Self) -> Result<Self> {
        self.parts().zip(other.parts()).map_or(Ok(Self::NAN), |(left, right)| {
            let (left, right, scale) = aligned(left, right);
            Self::finite(left.lcm(&right), scale).checked()
        })
    }

    pub fn abs(&self) -> Self {
        if self.is_negative() { -self } else { self.clone() }
    }

    /// To `scale` digits after the point, halves away from zero. A negative scale rounds to tens, hundreds and so on.
    pub fn round(&self, scale: i32) -> Self {
        self.rescale(scale, Rounding::HalfAwayFromZero)
    }

    pub(crate) fn trunc(&self, scale: i32) -> Self {
        self.rescale(scale, Rounding::TowardsZero)
    }

    pub(crate) fn rescale(&self, scale: i32, rounding: Rounding) -> Self {
        let Some((unscaled, present)) = self.parts() else { return self.clone() };
        let scale = scale.clamp(-(INTEGER_DIGITS_MAX as i32) - 1, SCALE_MAX);
        let places = scale.abs_diff(present);
        if scale >= present {
            return Self::finite(shifted(unscaled.clone(), places), scale);
        }
        if let Some((small, divisor)) = unscaled.to_i64().filter(|_| scale >= 0).zip(10i64.checked_pow(places)) {
            return Self::finite(rounding.divide(&small, &divisor).into(), scale);
        }
        // Dividing by more than this changes nothing but the cost.
        let places = places.min(digit_count(unscaled) as u32 + 1);
        match rounding.divide(unscaled, &power_of_ten(places)) {
            zero if zero.is_zero() => Self::finite(zero, scale.max(0)),
            rounded => Self::finite(rounded, scale),
        }
    }

    /// The same value without zeros at the end of its fraction.
    pub(crate) fn trim_scale(&self) -> Self {
        let Some((unscaled, scale)) = self.parts() else { return self.clone() };
        if unscaled.is_zero() {
            return Self::finite(BigInt::ZERO, 0);
        }
        let zeros = unscaled.to_string().bytes().rev().take_while(|&digit| digit == b'0').count();
        self.trunc((scale - zeros as i32).max(0))
    }
}

/// `value` times 10^`places`, unless that is a fraction or leaves no room to add another.
fn shifted_small(value: i128, places: i32) -> Option<i128> {
    value.checked_mul(10i128.checked_pow(places.try_into().ok()?)?).filter(|shifted| shifted.unsigned_abs() < 1 << 126)
}

/// The scale of an inexact result that has about `integer_digits` before the point.
pub(super) fn inexact_scale(integer_digits: i64, operands: &[&Numeric]) -> i32 {
    let shown = operands.iter().filter_map(|operand| operand.scale()).max().unwrap_or(0);
    (SIGNIFICANT_DIGITS_MIN - integer_digits).max(shown.into()).clamp(0, INEXACT_SCALE_MAX) as i32
}

impl Neg for &Numeric {
    type Output = Numeric;

    fn neg(self) -> Numeric {
        self.parts()
            .map_or_else(|| Numeric::infinity(-self.sign()), |(unscaled, scale)| Numeric::finite(-unscaled, scale))
    }
}
