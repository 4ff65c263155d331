//! Writes rows in the text format or CSV, escaping or quoting whatever could be misread.

use bennu_pg::{ColumnEncoder, Result, Type};

use crate::bind::OutputColumn;
use crate::copy::format::{Header, Lines, Quoting};

pub(super) struct Spelling {
    format: Lines,
    /// The bytes that call for an escape or for quotes.
    is_special: Box<[bool; 256]>,
    /// For each column, whether no value of it can need either, so that none is looked through.
    is_plain: Vec<bool>,
}

impl Spelling {
    pub fn new(format: Lines, columns: &[OutputColumn]) -> Self {
        let mut is_special = Box::new([false; 256]);
        let special = format.quoting.map_or(b"\\\x08\t\x0b\x0c".to_vec(), |quoting| vec![quoting.quote]);
        for byte in special.into_iter().chain([b'\n', b'\r', format.delimiter]) {
            is_special[usize::from(byte)] = true;
        }
        let is_in_numbers = |byte: u8| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte);
        let numbers_are_plain = !format.null.bytes().next().is_some_and(is_in_numbers)
            && !(0..=u8::MAX).any(|byte| is_special[usize::from(byte)] && is_in_numbers(byte));
        let is_number = |ty: &Type| {
            matches!(ty.base(), Type::Int2 | Type::Int4 | Type::Int8 | Type::Float4 | Type::Float8 | Type::Numeric)
        };
        let columns = columns.iter().zip(&format.forced);
        let is_plain = columns.map(|(it, forced)| numbers_are_plain && is_number(&it.ty) && !forced.quote).collect();
        Self { format, is_special, is_plain }
    }

    /// The line that names the columns, if the format has one.
    pub fn header(&self, columns: &[OutputColumn], buffer: &mut Vec<u8>) -> Result<()> {
        if self.format.header != Header::Present {
            return Ok(());
        }
        self.line(buffer, |column, buffer| {
            let start = buffer.len();
            buffer.extend_from_slice(columns[column].name.as_bytes());
            self.protect(buffer, start, false);
            Ok(())
        })
    }

    pub fn row(&self, encoders: &[ColumnEncoder], row: usize, buffer: &mut Vec<u8>) -> Result<()> {
        self.line(buffer, |column, buffer| {
            if encoders[column].is_null(row) {
                buffer.extend_from_slice(self.format.null.as_bytes());
            } else {
                let start = buffer.len();
                encoders[column].write(row, buffer)?;
                if !self.is_plain[column] {
                    self.protect(buffer, start, self.format.forced[column].quote);
                }
            }
            Ok(())
        })
    }

    fn line(&self, buffer: &mut Vec<u8>, mut field: impl FnMut(usize, &mut Vec<u8>) -> Result<()>) -> Result<()> {
        let start = buffer.len();
        for column in 0..self.format.forced.len() {
            if column > 0 {
                buffer.push(self.format.delimiter);
            }
            field(column, buffer)?;
        }
        buffer.push(b'\n');
        self.format.encoding.encode(buffer, start)
    }

    /// Escapes or quotes the value that `buffer` has from `start` on, if it could be misread.
    #[inline]
    fn protect(&self, buffer: &mut Vec<u8>, start: usize, force_quote: bool) {
        let value = &buffer[start..];
        let has_special = value.iter().any(|&byte| self.is_special[usize::from(byte)]);
        match self.format.quoting {
            None if has_special => self.escape(buffer, start),
            None => {}
            Some(quoting) => {
                let is_end_mark = self.format.forced.len() == 1 && value == b"\\.";
                if force_quote || has_special || is_end_mark || value == self.format.null.as_bytes() {
                    quote(buffer, start, quoting);
                }
            }
        }
    }

    fn escape(&self, buffer: &mut Vec<u8>, start: usize) {
        for byte in buffer.split_off(start) {
            match byte {
                0x08..=0x0d => buffer.extend_from_slice(&[b'\\', b"btnvfr"[usize::from(byte - 0x08)]]),
                _ if self.is_special[usize::from(byte)] => buffer.extend_from_slice(&[b'\\', byte]),
                _ => buffer.push(byte),
            }
        }
    }
}

fn quote(buffer: &mut Vec<u8>, start: usize, Quoting { quote, escape }: Quoting) {
    let value = buffer.split_off(start);
    buffer.push(quote);
    for byte in value {
        if byte == quote || byte == escape {
            buffer.push(escape);
        }
        buffer.push(byte);
    }
    buffer.push(quote);
}
