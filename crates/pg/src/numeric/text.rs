//! Numerics as text, with short cuts for Arrow decimals that never build a [`Numeric`].

use std::fmt;
use std::str::FromStr;

use num_bigint::{BigInt, BigUint, Sign};
use num_traits::ToPrimitive;

use super::{INTEGER_DIGITS_MAX, Numeric, SCALE_MAX, Value, overflow};
use crate::form::trim;
use crate::{Error, Result};

impl FromStr for Numeric {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = || Error::invalid_text("numeric", text);
        let (sign, unsigned) = split_sign(trim(text));
        if unsigned.eq_ignore_ascii_case("infinity") || unsigned.eq_ignore_ascii_case("inf") {
            return Ok(Self::infinity(sign));
        }
        if trim(text).eq_ignore_ascii_case("nan") {
            return Ok(Self::NAN);
        }
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = || whole.bytes().chain(fraction.bytes());
        if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
            return Err(invalid());
        }
        let exponent: i64 = exponent.parse().map_err(|_| invalid())?;
        let scale = (fraction.len() as i64).saturating_sub(exponent);
        let significant = digits().skip_while(|&digit| digit == b'0').map(|digit| digit - b'0');
        let count = significant.clone().count() as i64;
        if scale > SCALE_MAX.into() || count > 0 && count.saturating_sub(scale) > INTEGER_DIGITS_MAX {
            return Err(overflow());
        }
        let scale = if count == 0 { scale.max(0) } else { scale };
        Ok(Self::finite(from_digits(sign, significant, 10), scale as i32))
    }
}

fn split_sign(text: &str) -> (Sign, &str) {
    match text.strip_prefix('-') {
        Some(unsigned) => (Sign::Minus, unsigned),
        None => (Sign::Plus, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// The integer with these digits, most significant first. Each must be below `radix`.
pub(super) fn from_digits(sign: Sign, digits: impl Iterator<Item = u8> + Clone, radix: u8) -> BigInt {
    let small = digits.clone().try_fold(0u128, |sum, digit| sum.checked_mul(radix.into())?.checked_add(digit.into()));
    let large = || BigUint::from_radix_be(&digits.collect::<Vec<_>>(), radix.into()).unwrap_or_default();
    BigInt::from_biguint(sign, small.map_or_else(large, BigUint::from))
}

/// Hands over the decimal digits of a magnitude, without allocating if they are few.
pub(super) fn with_digits<R>(unscaled: &BigInt, consume: impl FnOnce(&[u8]) -> R) -> R {
    match (unscaled.magnitude().to_u64(), unscaled.magnitude().to_u128()) {
        (Some(small), _) => consume(itoa::Buffer::new().format(small).as_bytes()),
        (_, Some(wide)) => consume(itoa::Buffer::new().format(wide).as_bytes()),
        _ => consume(unscaled.magnitude().to_string().as_bytes()),
    }
}

/// The unscaled value of plain digits that need no rounding. Anything else is left to [`Numeric`].
pub(crate) fn parse_decimal(text: &str, precision: u8, scale: i8) -> Option<i128> {
    let (sign, unsigned) = split_sign(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let padding = (scale as usize).checked_sub(fraction.len())?;
    if whole.is_empty() || whole.len() + scale as usize > precision.into() {
        return None;
    }
    let push = |sum: i128, digit: u8| digit.is_ascii_digit().then(|| sum * 10 + i128::from(digit - b'0'));
    let magnitude = whole.bytes().chain(fraction.bytes()).try_fold(0, push)? * 10i128.pow(padding as u32);
    Some(if sign == Sign::Minus { -magnitude } else { magnitude })
}

pub(crate) fn write_decimal(unscaled: i128, scale: i8, out: &mut Vec<u8>) {
    let (mut buffer, magnitude) = (itoa::Buffer::new(), unscaled.unsigned_abs());
    let digits = match u64::try_from(magnitude) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(magnitude),
    };
    write_digits(unscaled < 0, digits.as_bytes(), scale as usize, out);
}

fn write_digits(is_negative: bool, digits: &[u8], scale: usize, out: &mut Vec<u8>) {
    if is_negative {
        out.push(b'-');
    }
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

impl Numeric {
    pub fn write(&self, out: &mut Vec<u8>) {
        match &self.0 {
            Value::NegativeInfinity => out.extend_from_slice(b"-Infinity"),
            Value::Infinity => out.extend_from_slice(b"Infinity"),
            Value::NaN => out.extend_from_slice(b"NaN"),
            Value::Finite { unscaled, scale } => {
                with_digits(unscaled, |digits| write_digits(self.is_negative(), digits, *scale as usize, out));
            }
        }
    }
}

impl fmt::Display for Numeric {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut text = Vec::new();
        self.write(&mut text);
        formatter.pad(&String::from_utf8_lossy(&text))
    }
}
