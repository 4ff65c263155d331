//! Bit packing within a frame of reference: each value is `base + step * n`, with `n` in as few bits as all need.
//!
//! ```text
//! packed := base (signed varint), width (byte), [step (varint), the bits (low first), 7 bytes of padding]
//! ```
//!
//! A constant has width 0, and ends there. The step is the greatest common divisor, which takes the zeros off
//! timestamps that are whole seconds. The padding lets every value be read by one 8-byte load.

use super::Result;
use crate::value::{FormatError, Input, write_signed, write_unsigned};

const PADDING_BYTES: usize = 7;

/// A value that starts in the middle of a byte must still end within 8 bytes. Wider ones take all 64 bits.
const UNALIGNED_WIDTH_MAX: u32 = 56;

/// A guess at the bytes of a base, a width, a step and the padding, for choosing among encodings.
const HEADER_BYTES: usize = 12;

#[derive(Clone, Copy)]
pub(super) struct Frame {
    base: i64,
    step: u64,
    pub width: u32,
}

impl Frame {
    pub fn of(values: &[i64]) -> Self {
        let first = values.first().copied().unwrap_or(0);
        let (base, greatest) =
            values.iter().fold((first, first), |(least, greatest), value| (least.min(*value), greatest.max(*value)));
        let range = greatest.abs_diff(base);
        let mut step = range;
        for value in values {
            if step <= 1 {
                break;
            }
            step = greatest_common_divisor(value.abs_diff(base), step);
        }
        let step = step.max(1);
        let width = bit_width(range / step);
        Self { base, step, width: if width > UNALIGNED_WIDTH_MAX { u64::BITS } else { width } }
    }

    /// The bits that the values' range takes before it is divided by the step.
    pub fn range_width(self) -> u32 {
        self.width + bit_width(self.step) - 1
    }

    pub fn size(self, count: usize) -> usize {
        HEADER_BYTES + count * self.width as usize / 8
    }

    pub fn write(self, values: &[i64], out: &mut Vec<u8>) {
        write_signed(self.base, out);
        out.push(self.width as u8);
        if self.width == 0 {
            return;
        }
        write_unsigned(self.step, out);
        let end = out.len() + packed_bytes(values.len(), self.width);
        out.reserve(end + 8 - out.len());
        let (mut pending, mut pending_bits) = (0u128, 0);
        for value in values {
            let offset = value.abs_diff(self.base);
            pending |= u128::from(if self.step == 1 { offset } else { offset / self.step }) << pending_bits;
            pending_bits += self.width;
            if pending_bits >= u64::BITS {
                out.extend_from_slice(&(pending as u64).to_le_bytes());
                pending >>= u64::BITS;
                pending_bits -= u64::BITS;
            }
        }
        out.extend_from_slice(&(pending as u64).to_le_bytes());
        out.resize(end, 0);
    }
}

pub(super) fn read(input: &mut &[u8], count: usize) -> Result<Vec<i64>> {
    let base = input.signed()?;
    let width = u32::from(input.byte()?);
    if width == 0 {
        return Ok(vec![base; count]);
    }
    if width > UNALIGNED_WIDTH_MAX && width != u64::BITS {
        return Err(FormatError::Damaged("packed integers have an unknown width"));
    }
    let step = input.unsigned()?;
    let bytes = input.front(packed_bytes(count, width))?;
    let mask = u64::MAX >> (u64::BITS - width);
    let values = (0..count).map(|index| {
        let bit = index * width as usize;
        let word = bytes[bit / 8..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
        base.wrapping_add_unsigned((word >> (bit % 8) & mask).wrapping_mul(step))
    });
    Ok(values.collect())
}

pub(super) fn bit_width(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

fn packed_bytes(count: usize, width: u32) -> usize {
    (count * width as usize).div_ceil(8) + PADDING_BYTES
}

fn greatest_common_divisor(mut left: u64, mut right: u64) -> u64 {
    while right != 0 {
        (left, right) = (right, left % right);
    }
    left
}
