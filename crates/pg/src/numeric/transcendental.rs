//! Roots, logarithms and powers, computed with guard digits and rounded to the scale that PostgreSQL picks.

use num_integer::Integer;
use num_traits::{ToPrimitive, Zero};

use super::arithmetic::{GROUP_DIGITS, inexact_scale};
use super::{Numeric, Rounding, overflow, shifted};
use crate::{Error, Result, bail, error};

/// Enough that the errors of a few thousand series terms cannot reach the last digit shown.
const GUARD_DIGITS: i32 = 16;
/// Series cost the cube of their digits. This allows every result that PostgreSQL's `exp` can give.
const WORKING_SCALE_MAX: i32 = 4_000;
/// PostgreSQL's limit on the argument of `exp`.
const EXPONENT_MAX: f64 = 6_000.0;
/// An integer power is computed exactly if that needs no more digits than this.
const EXACT_POWER_DIGITS_MAX: f64 = 200_000.0;

impl Numeric {
    pub(crate) fn sqrt(&self) -> Result<Self> {
        if self.is_negative() {
            return Err(negative_root());
        }
        Ok(self.sqrt_to(inexact_scale((self.leading_group().0 + 1) * GROUP_DIGITS / 2 - 1, &[self])))
    }

    /// The root of a value that is not negative, rounded to `scale`.
    pub(crate) fn sqrt_to(&self, scale: i32) -> Self {
        let Some((unscaled, own_scale)) = self.parts() else { return self.clone() };
        let root_scale = (scale + 1).max(own_scale);
        Self::finite(shifted(unscaled.clone(), (2 * root_scale - own_scale) as u32).sqrt(), root_scale).round(scale)
    }

    pub(crate) fn exp(&self) -> Result<Self> {
        if !self.is_finite() {
            return Ok(if self.is_negative() { 0.into() } else { self.clone() });
        }
        self.exp_to(inexact_scale(decimal_exponent(self.to_f64()), &[self]))
    }

    /// Halves the argument until the Taylor series is short, then squares the sum as often.
    fn exp_to(&self, scale: i32) -> Result<Self> {
        let estimate = self.to_f64();
        if estimate.abs() >= EXPONENT_MAX {
            return if estimate < 0.0 { Ok(Self::new(0, scale)) } else { Err(overflow()) };
        }
        let halvings = (estimate.abs() * 100.0).log2().ceil().max(0.0) as u32;
        let working = working_scale(scale + decimal_exponent(estimate).max(0) as i32 + halvings as i32)?;
        let reduced = self.ratio(&Self::from(1 << halvings), working)?;
        let (mut sum, mut term) = (Self::from(1), Self::from(1));
        for index in 1.. {
            term = term.times(&reduced)?.ratio(&index.into(), working)?;
            if term.is_zero() {
                break;
            }
            sum = sum.plus(&term)?;
        }
        (0..halvings).try_fold(sum, |root, _| Ok(root.times(&root)?.round(working))).map(|power| power.round(scale))
    }

    pub(crate) fn ln(&self) -> Result<Self> {
        check_logarithm(self.is_zero(), self.is_negative())?;
        if !self.is_finite() {
            return Ok(self.clone());
        }
        let scale = inexact_scale(self.ln_magnitude()?, &[self]);
        Ok(self.ln_to(working_scale(scale)?)?.round(scale))
    }

    /// Divides by a power of two to come near 1, where ln x = 2 atanh((x - 1) / (x + 1)) converges quickly.
    fn ln_to(&self, scale: i32) -> Result<Self> {
        let twos = (self.log10_estimate() * std::f64::consts::LOG2_10).round() as i64;
        let power = Self::finite(num_bigint::BigInt::from(1) << twos.unsigned_abs(), 0);
        let (above, below) = if twos < 0 { (self.times(&power)?, 1.into()) } else { (self.clone(), power) };
        let near_one = above.minus(&below)?.ratio(&above.plus(&below)?, scale)?.twice_atanh(scale)?;
        match twos {
            0 => Ok(near_one),
            _ => near_one.plus(&Self::from(1).ratio(&3.into(), scale)?.twice_atanh(scale)?.times(&twos.into())?),
        }
    }

    fn twice_atanh(&self, scale: i32) -> Result<Self> {
        let square = self.times(self)?.round(scale);
        let (mut sum, mut power) = (self.clone(), self.clone());
        for odd in (3..).step_by(2) {
            power = power.times(&square)?.trunc(scale);
            if power.is_zero() {
                break;
            }
            sum = sum.plus(&power.ratio(&odd.into(), scale)?)?;
        }
        sum.plus(&sum)
    }

    /// About the power of ten of this value's logarithm.
    fn ln_magnitude(&self) -> Result<i64> {
        if (Self::new(9, 1)..=Self::new(11, 1)).contains(self) {
            let excess = self.minus(&1.into())?;
            return Ok(if excess.is_zero() { 0 } else { excess.integer_digits() - 1 });
        }
        Ok((self.log10_estimate() * std::f64::consts::LN_10).abs().log10() as i64)
    }

    /// The logarithm of the magnitude of a finite value that is not zero, however far beyond a float's range.
    fn log10_estimate(&self) -> f64 {
        let Some((unscaled, scale)) = self.parts() else { return f64::NAN };
        let dropped_bits = unscaled.bits().saturating_sub(u64::BITS.into());
        let leading = (unscaled.magnitude() >> dropped_bits).to_f64().unwrap_or(f64::NAN);
        leading.log10() + dropped_bits as f64 * std::f64::consts::LOG10_2 - f64::from(scale)
    }

    pub(crate) fn log(&self, base: &Self) -> Result<Self> {
        if self.is_nan() || base.is_nan() {
            return Ok(Self::NAN);
        }
        check_logarithm(self.is_zero() || base.is_zero(), self.is_negative() || base.is_negative())?;
        match (self.is_finite(), base.is_finite()) {
            (false, false) => return Ok(Self::NAN),
            (false, true) => return Ok(Self::INFINITY),
            (true, false) => return Ok(0.into()),
            (true, true) => {}
        }
        let (own, bases) = (self.ln_magnitude()?, base.ln_magnitude()?);
        let scale = inexact_scale(own - bases, &[self, base]);
        let working = working_scale(scale + ((own - bases).max(0) - bases.min(0)) as i32)?;
        self.ln_to(working)?.ratio(&base.ln_to(working)?, scale)
    }

    pub(crate) fn power(&self, exponent: &Self) -> Result<Self> {
        let whole_exponent = exponent.trunc(0);
        let is_fraction = exponent.is_finite() && whole_exponent != *exponent;
        check_power(self.is_zero() && exponent.is_negative(), self.is_negative() && is_fraction)?;
        let is_odd = whole_exponent.parts().is_some_and(|(whole, _)| whole.is_odd());
        if !self.is_finite() || !exponent.is_finite() {
            // Only which side of 1 the base is on, and the exponent's sign and parity, matter.
            let base = Self::from([0, 1, 2][(self.abs().cmp(&1.into()) as i32 + 1) as usize]).to_f64();
            let base = if self.is_finite() {
                base.copysign(if self.is_negative() { -1.0 } else { 1.0 })
            } else {
                self.to_f64()
            };
            let base = if self.is_finite() && exponent.is_nan() && *self != 1.into() { f64::NAN } else { base };
            return Ok(Self::from_f64(base.powf(exponent.to_f64()), 1));
        }
        let small_exponent =
            whole_exponent.to_unscaled(0).and_then(|whole| i32::try_from(whole).ok()).filter(|_| !is_fraction);
        let magnitude = if self.is_zero() { 0.0 } else { self.log10_estimate() * exponent.to_f64() };
        let scale = match small_exponent {
            Some(_) => inexact_scale(0, &[self]),
            None => inexact_scale(magnitude as i64, &[self, exponent]),
        };
        if let (Some(whole), Some((unscaled, own_scale))) = (small_exponent, self.parts())
            && (unscaled.bits() as f64).max(own_scale.into()) * f64::from(whole).abs()
                <= EXACT_POWER_DIGITS_MAX * std::f64::consts::LOG2_10
        {
            let power = Self::finite(unscaled.pow(whole.unsigned_abs()), own_scale * whole.saturating_abs());
            return if whole < 0 { Self::from(1).ratio(&power, scale) } else { power.round(scale).checked() };
        }
        if self.parts().is_some_and(|(unscaled, _)| unscaled.is_zero()) || magnitude < -EXPONENT_MAX {
            return Ok(Self::new(0, scale));
        }
        let extra_digits = (magnitude.max(0.0) + exponent.integer_digits().max(0) as f64).min(WORKING_SCALE_MAX.into());
        let power = self.abs().ln_to(working_scale(scale + extra_digits as i32)?)?.times(exponent)?.exp_to(scale)?;
        Ok(if self.is_negative() && is_odd { -&power } else { power })
    }

    fn ratio(&self, divisor: &Self, scale: i32) -> Result<Self> {
        self.quotient(divisor, scale, Rounding::HalfAwayFromZero)
    }
}

/// The power of ten, towards zero, of e to this power.
fn decimal_exponent(exponent: f64) -> i64 {
    (exponent.clamp(-EXPONENT_MAX, EXPONENT_MAX) * std::f64::consts::LOG10_E) as i64
}

fn working_scale(scale: i32) -> Result<i32> {
    Some(scale + GUARD_DIGITS).filter(|&working| working <= WORKING_SCALE_MAX).ok_or_else(overflow)
}

pub(crate) fn negative_root() -> Error {
    error!(InvalidArgumentForPowerFunction, "cannot take square root of a negative number")
}

pub(crate) fn check_logarithm(is_zero: bool, is_negative: bool) -> Result<()> {
    match (is_zero, is_negative) {
        (_, true) => bail!(InvalidArgumentForLogarithm, "cannot take logarithm of a negative number"),
        (true, _) => bail!(InvalidArgumentForLogarithm, "cannot take logarithm of zero"),
        _ => Ok(()),
    }
}

pub(crate) fn check_power(divides_by_zero: bool, is_complex: bool) -> Result<()> {
    if divides_by_zero {
        bail!(InvalidArgumentForPowerFunction, "zero raised to a negative power is undefined");
    }
    if is_complex {
        bail!(
            InvalidArgumentForPowerFunction,
            "a negative number raised to a non-integer power yields a complex result"
        );
    }
    Ok(())
}
