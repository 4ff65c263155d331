//! Numerics as bytes: the Arrow form of a bare `numeric`, which is stored, and PostgreSQL's binary form.
//!
//! ```text
//!  123.40  =>  41 00 02 | 03 2f 50 | 00 02      0.012340 * 100^2, shown with 2 digits
//! -123.40  =>  2e ff fd | fc d0 af | 00 02
//!       0  =>  30 | 00 00
//! ```
//!
//! A class, the exponent in base 100, the digits in base 100, and the display scale. A digit d is 2d + 1, or 2d if it
//! is the last. Negative values invert the exponent and the digits.
//!
//! Invariant: without the scale, equal values have equal bytes, bytes sort as values do, and none is a prefix of another.

use num_bigint::{BigInt, Sign};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::text::{from_digits, with_digits};
use super::{INTEGER_DIGITS_MAX, Numeric, SCALE_MAX, Value};
use crate::{Result, bail};

pub(crate) const SCALE_BYTES: usize = 2;

const NEGATIVE_INFINITY: u8 = 0x10;
const NEGATIVE: u8 = 0x20;
const ZERO: u8 = 0x30;
const POSITIVE: u8 = 0x40;
const INFINITY: u8 = 0x50;
const NAN: u8 = 0x60;

/// The exponent takes the low half of the class's byte and two more.
const EXPONENT_MASK: u32 = 0x0f_ffff;
const EXPONENT_BIAS: i64 = 0x01_0000;

const WIRE_POSITIVE: u16 = 0x0000;
const WIRE_NEGATIVE: u16 = 0x4000;
const WIRE_NAN: u16 = 0xc000;
const WIRE_INFINITY: u16 = 0xd000;
const WIRE_NEGATIVE_INFINITY: u16 = 0xf000;

/// Regroups decimal digits into groups of `WIDTH` that are aligned at the point, without zero groups at either end.
/// Also returns how many groups lie before the point.
fn groups<const WIDTH: usize>(digits: &[u8], scale: i32) -> (i64, impl ExactSizeIterator<Item = u16>) {
    let integer_digits = digits.len() as i64 - i64::from(scale);
    let padding = (-integer_digits).rem_euclid(WIDTH as i64) as usize;
    let significant = digits.iter().rposition(|&digit| digit != b'0').map_or(0, |last| padding + last + 1);
    let digit = move |index: usize| digits.get(index.wrapping_sub(padding)).map_or(0, |digit| u16::from(digit - b'0'));
    let group = move |start| (start..start + WIDTH).fold(0, |sum, index| sum * 10 + digit(index));
    ((integer_digits + padding as i64) / WIDTH as i64, (0..significant).step_by(WIDTH).map(group))
}

impl Numeric {
    /// The Arrow form of a bare `numeric`.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        bytes
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        match &self.0 {
            Value::NegativeInfinity => out.push(NEGATIVE_INFINITY),
            Value::Infinity => out.push(INFINITY),
            Value::NaN => out.push(NAN),
            Value::Finite { .. } if self.is_zero() => out.push(ZERO),
            Value::Finite { unscaled, scale } => with_digits(unscaled, |digits| {
                let (class, flip) = if self.is_negative() { (NEGATIVE, u32::MAX) } else { (POSITIVE, 0) };
                let (exponent, pairs) = groups::<2>(digits, *scale);
                let [_, high, middle, low] = (((exponent + EXPONENT_BIAS) as u32 ^ flip) & EXPONENT_MASK).to_be_bytes();
                out.extend([class | high, middle, low]);
                let last = pairs.len() - 1;
                out.extend(
                    pairs.enumerate().map(|(index, pair)| (2 * pair as u8 + u8::from(index < last)) ^ flip as u8),
                );
            }),
        }
        out.extend((self.scale().unwrap_or(0) as u16).to_be_bytes());
    }

    /// Reads the Arrow form of a bare `numeric`. `None` if the bytes are not one.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (value, scale) = bytes.split_last_chunk::<SCALE_BYTES>()?;
        let value = Self::from_comparable(value)?;
        Some(value.round(u16::from_be_bytes(*scale).into()))
    }

    /// Reads the Arrow form without its display scale.
    pub(crate) fn from_comparable(bytes: &[u8]) -> Option<Self> {
        match *bytes {
            [NEGATIVE_INFINITY] => Some(Self::NEGATIVE_INFINITY),
            [ZERO] => Some(Self::finite(BigInt::ZERO, 0)),
            [INFINITY] => Some(Self::INFINITY),
            [NAN] => Some(Self::NAN),
            [class, middle, low, ref pairs @ ..] => {
                let (sign, flip) = if class < ZERO { (Sign::Minus, u32::MAX) } else { (Sign::Plus, 0) };
                let exponent =
                    i64::from((u32::from_be_bytes([0, class, middle, low]) ^ flip) & EXPONENT_MASK) - EXPONENT_BIAS;
                let scale = 2 * (pairs.len() as i64 - exponent);
                let unscaled = from_digits(sign, pairs.iter().map(|pair| (pair ^ flip as u8) / 2), 100);
                (-INTEGER_DIGITS_MAX..=i64::from(SCALE_MAX) + 1)
                    .contains(&scale)
                    .then(|| Self::finite(unscaled, scale as i32))
            }
            _ => None,
        }
    }

    /// PostgreSQL's binary form: a count, a weight, a sign, a scale, and digits in base 10,000.
    pub(crate) fn write_wire(&self, out: &mut Vec<u8>) {
        let mut write = |header: [u16; 4], digits: &mut dyn Iterator<Item = u16>| {
            out.extend(header.into_iter().chain(digits).flat_map(u16::to_be_bytes));
        };
        let special = match &self.0 {
            Value::NegativeInfinity => WIRE_NEGATIVE_INFINITY,
            Value::Infinity => WIRE_INFINITY,
            Value::NaN => WIRE_NAN,
            Value::Finite { unscaled, scale } => {
                return with_digits(unscaled, |digits| {
                    let (integer_groups, mut groups) = groups::<4>(digits, *scale);
                    let weight = if groups.len() == 0 { 0 } else { integer_groups - 1 };
                    let sign = if self.is_negative() { WIRE_NEGATIVE } else { WIRE_POSITIVE };
                    write([groups.len() as u16, weight as u16, sign, *scale as u16], &mut groups);
                });
            }
        };
        write([0, 0, special, 0], &mut std::iter::empty());
    }

    pub(crate) fn from_wire(bytes: &[u8]) -> Result<Self> {
        let (words, odd) = bytes.as_chunks::<2>();
        let words: Vec<u16> = words.iter().map(|word| u16::from_be_bytes(*word)).collect();
        let ([count, weight, sign, scale, groups @ ..], []) = (words.as_slice(), odd) else {
            bail!(InvalidBinaryRepresentation, "invalid length in external \"numeric\" value");
        };
        let sign = match *sign {
            WIRE_NAN => return Ok(Self::NAN),
            WIRE_INFINITY => return Ok(Self::INFINITY),
            WIRE_NEGATIVE_INFINITY => return Ok(Self::NEGATIVE_INFINITY),
            WIRE_POSITIVE => Sign::Plus,
            WIRE_NEGATIVE => Sign::Minus,
            _ => bail!(InvalidBinaryRepresentation, "invalid sign in external \"numeric\" value"),
        };
        if groups.len() != usize::from(*count)
            || i32::from(*scale) > SCALE_MAX
            || groups.iter().any(|&group| group > 9999)
        {
            bail!(InvalidBinaryRepresentation, "invalid digits in external \"numeric\" value");
        }
        let pairs = groups.iter().flat_map(|group| [(group / 100) as u8, (group % 100) as u8]);
        let exact_scale = 4 * (i32::from(*count) - 1 - i32::from(*weight as i16));
        Ok(Self::finite(from_digits(sign, pairs, 100), exact_scale).trunc((*scale).into()))
    }
}

impl Serialize for Numeric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.to_bytes())
    }
}

impl<'de> Deserialize<'de> for Numeric {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_bytes(Deserialize::deserialize(deserializer)?)
            .ok_or_else(|| serde::de::Error::custom("not a numeric"))
    }
}
