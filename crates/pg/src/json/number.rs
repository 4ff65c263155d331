//! JSON numbers, exactly: jsonb keeps every digit and the written scale, and compares by value.

use std::iter::repeat_n;

use crate::Result;
use crate::numeric::{INTEGER_DIGITS_MAX, SCALE_MAX, overflow};

/// The value `0.digits × 10^point`, where the digits have no leading zero.
pub(super) struct Number<'a> {
    negative: bool,
    /// The digits that were written before and after the point.
    digits: [&'a str; 2],
    point: i64,
}

impl<'a> Number<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent = i64::from(exponent.parse::<i32>().map_err(|_| overflow())?);
        let unsigned = mantissa.trim_start_matches(['-', '0']);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let significant = if whole.is_empty() { fraction.trim_start_matches('0') } else { fraction };
        let point = whole.len() as i64 - (fraction.len() - significant.len()) as i64 + exponent;
        let number = Self { negative: text.starts_with('-'), digits: [whole, significant], point };
        if point > INTEGER_DIGITS_MAX || number.length() - point > SCALE_MAX.into() {
            Err(overflow())
        } else {
            Ok(number)
        }
    }

    fn length(&self) -> i64 {
        (self.digits[0].len() + self.digits[1].len()) as i64
    }

    fn digits(&self) -> impl DoubleEndedIterator<Item = u8> {
        self.digits[0].bytes().chain(self.digits[1].bytes())
    }

    /// Writes the number with no exponent.
    pub fn write(&self, out: &mut String) {
        let is_zero = self.length() == 0;
        if self.negative && !is_zero {
            out.push('-');
        }
        let mut digits = self.digits().map(char::from);
        if self.point <= 0 || is_zero {
            out.push('0');
        } else {
            out.extend(digits.by_ref().chain(std::iter::repeat('0')).take(self.point as usize));
        }
        if self.length() > self.point {
            out.push('.');
            out.extend(repeat_n('0', (-self.point).max(0) as usize).chain(digits));
        }
    }

    /// Appends prefix-free bytes that order as the values do.
    pub fn write_key(&self, out: &mut Vec<u8>) {
        if self.length() == 0 {
            return out.push(1);
        }
        let (sign, flip) = if self.negative { (0, 0xff) } else { (2, 0) };
        let trailing_zeros = self.digits().rev().take_while(|digit| *digit == b'0').count();
        let digits = self.digits().take(self.length() as usize - trailing_zeros);
        let magnitude = ((self.point + i64::from(SCALE_MAX)) as u32).to_be_bytes().into_iter().chain(digits).chain([0]);
        out.push(sign);
        out.extend(magnitude.map(|byte| byte ^ flip));
    }
}
