//! The byte form of a datum: a tag, then what the tag calls for.
//!
//! ```text
//! 00 NULL     01 false    02 true
//! 03 integer  signed varint            04 float    8 bytes, little-endian
//! 05 decimal  16 bytes, little-endian  06 bytes    varint length, the bytes
//! 07 interval three signed varints     08 list     varint length, the elements
//! ```
//!
//! A varint is LEB128, and a signed one is zigzagged first. The form says where it ends without the column's type,
//! so a row is its values one after the other, and the value of a dropped column can still be skipped.

use super::{Datum, FormatError, Interval};

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INT: u8 = 3;
const FLOAT: u8 = 4;
const DECIMAL: u8 = 5;
const BYTES: u8 = 6;
const INTERVAL: u8 = 7;
const LIST: u8 = 8;

/// PostgreSQL's limit on an array's dimensions. It keeps damaged bytes from overflowing the stack.
const NESTING_MAX: usize = 6;

impl Datum {
    /// Appends this value's byte form.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.push(NULL),
            Self::Boolean(value) => out.push(if *value { TRUE } else { FALSE }),
            Self::Int(value) => {
                out.push(INT);
                write_signed(*value, out);
            }
            Self::Float(value) => {
                out.push(FLOAT);
                out.extend_from_slice(&value.to_le_bytes());
            }
            Self::Decimal(value) => {
                out.push(DECIMAL);
                out.extend_from_slice(&value.to_le_bytes());
            }
            Self::Bytes(value) => write_bytes(value, out),
            Self::Interval(value) => {
                out.push(INTERVAL);
                for part in [value.months.into(), value.days.into(), value.nanoseconds] {
                    write_signed(part, out);
                }
            }
            Self::List(elements) => {
                out.push(LIST);
                write_unsigned(elements.len() as u64, out);
                elements.iter().for_each(|element| element.write(out));
            }
        }
    }

    /// Reads the value that starts `input`, and moves `input` past it.
    #[inline]
    pub fn read(input: &mut &[u8]) -> Result<Self, FormatError> {
        read_nested(input, 0)
    }
}

/// Moves `input` past the value that starts it.
#[inline]
pub fn skip(input: &mut &[u8]) -> Result<(), FormatError> {
    if read_bytes(input)?.is_none() {
        Datum::read(input)?;
    }
    Ok(())
}

fn read_nested(input: &mut &[u8], depth: usize) -> Result<Datum, FormatError> {
    Ok(match input.byte()? {
        NULL => Datum::Null,
        FALSE => Datum::Boolean(false),
        TRUE => Datum::Boolean(true),
        INT => Datum::Int(input.signed()?),
        FLOAT => Datum::Float(f64::from_le_bytes(input.array()?)),
        DECIMAL => Datum::Decimal(i128::from_le_bytes(input.array()?)),
        BYTES => Datum::Bytes(input.counted()?.to_vec()),
        INTERVAL => {
            let narrow = |part: i64| part.try_into().map_err(|_| FormatError::Damaged("an interval is too long"));
            let (months, days) = (narrow(input.signed()?)?, narrow(input.signed()?)?);
            Datum::Interval(Interval { months, days, nanoseconds: input.signed()? })
        }
        LIST if depth < NESTING_MAX => {
            Datum::List((0..input.length()?).map(|_| read_nested(input, depth + 1)).collect::<Result<_, _>>()?)
        }
        _ => return Err(FormatError::Damaged("a value has an unknown tag")),
    })
}

#[inline]
pub(super) fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    out.push(BYTES);
    write_unsigned(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

/// Reads the next value without a copy if it is a [`Datum::Bytes`], and otherwise leaves `input` as it is.
#[inline]
pub(super) fn read_bytes<'a>(input: &mut &'a [u8]) -> Result<Option<&'a [u8]>, FormatError> {
    let Some((&BYTES, rest)) = input.split_first() else { return Ok(None) };
    *input = rest;
    input.counted().map(Some)
}

#[inline]
pub(crate) fn write_unsigned(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
pub(crate) fn write_signed(value: i64, out: &mut Vec<u8>) {
    write_unsigned(((value << 1) ^ (value >> 63)) as u64, out);
}

/// Checked reads from the front of stored bytes.
pub(crate) trait Input<'a> {
    fn front(&mut self, count: usize) -> Result<&'a [u8], FormatError>;

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], FormatError> {
        let mut array = [0; N];
        array.copy_from_slice(self.front(N)?);
        Ok(array)
    }

    #[inline]
    fn byte(&mut self) -> Result<u8, FormatError> {
        self.array().map(|[byte]| byte)
    }

    #[inline]
    fn unsigned(&mut self) -> Result<u64, FormatError> {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(FormatError::Damaged("a number does not end"))
    }

    #[inline]
    fn signed(&mut self) -> Result<i64, FormatError> {
        self.unsigned().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    #[inline]
    fn length(&mut self) -> Result<usize, FormatError> {
        self.unsigned()?.try_into().map_err(|_| FormatError::Damaged("a length is too large"))
    }

    /// A length, then that many bytes.
    #[inline]
    fn counted(&mut self) -> Result<&'a [u8], FormatError> {
        let length = self.length()?;
        self.front(length)
    }
}

impl<'a> Input<'a> for &'a [u8] {
    #[inline]
    fn front(&mut self, count: usize) -> Result<&'a [u8], FormatError> {
        match self.split_off(..count) {
            Some(bytes) => Ok(bytes),
            None => Err(FormatError::Damaged("the bytes end too early")),
        }
    }
}
