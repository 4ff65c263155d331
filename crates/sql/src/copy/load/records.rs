//! Splits text and CSV data into records and fields, by PostgreSQL's rules.
//!
//! Unlike other CSV readers it tells an empty field from a quoted empty one, which is how COPY spells NULL.

use std::ops::Range;

use bennu_pg::Result;

use crate::copy::format::{Lines, Quoting, bad_format};

/// How lines end. The first line decides for all, so that a stray carriage return is never taken for a new row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LineEnd {
    Lf,
    Cr,
    CrLf,
}

pub(super) enum Field {
    /// These bytes of the input, as they are.
    Plain(Range<usize>),
    /// These bytes of [`Records::rewritten`], with quotes or escapes resolved.
    Rewritten(Range<usize>),
    /// The NULL marker.
    Null,
}

/// A cursor over whole records.
pub(super) struct Records<'a> {
    input: &'a [u8],
    format: &'a Lines,
    /// The bytes at which a run of plain ones stops.
    is_special: [bool; 256],
    at: usize,
    record_start: usize,
    pub line_end: Option<LineEnd>,
    /// The line on which the current record ends, counting from 1.
    pub line: u32,
    /// Whether the end-of-data marker, `\.`, was met.
    pub met_marker: bool,
    pub fields: Vec<Field>,
    pub rewritten: Vec<u8>,
}

impl<'a> Records<'a> {
    pub fn new(input: &'a [u8], format: &'a Lines, line_end: Option<LineEnd>) -> Self {
        let mut is_special = [false; 256];
        for byte in [b'\n', b'\r', format.delimiter, format.quoting.map_or(b'\\', |quoting| quoting.quote)] {
            is_special[usize::from(byte)] = true;
        }
        let (fields, rewritten) = (Vec::new(), Vec::new());
        Self {
            input,
            format,
            is_special,
            at: 0,
            record_start: 0,
            line_end,
            line: 0,
            met_marker: false,
            fields,
            rewritten,
        }
    }

    /// Moves to the next record, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        let rest = &self.input[self.at..];
        self.met_marker = matches!(rest, [b'\\', b'.'] | [b'\\', b'.', b'\n' | b'\r', ..]);
        if rest.is_empty() || self.met_marker {
            return Ok(false);
        }
        self.line += 1;
        self.record_start = self.at;
        self.fields.clear();
        self.rewritten.clear();
        loop {
            let field = self.field()?;
            self.fields.push(field);
            if self.peek() != Some(self.format.delimiter) {
                return self.end_line().map(|()| true);
            }
            self.at += 1;
        }
    }

    /// The current record as it was written, as far as it has been read.
    pub fn raw(&self) -> &'a [u8] {
        let mut raw = &self.input[self.record_start..self.at];
        while let [before @ .., b'\n' | b'\r'] = raw {
            raw = before;
        }
        raw
    }

    fn peek(&self) -> Option<u8> {
        self.input.get(self.at).copied()
    }

    fn skip_plain(&mut self) {
        let rest = &self.input[self.at..];
        self.at += rest.iter().position(|&byte| self.is_special[usize::from(byte)]).unwrap_or(rest.len());
    }

    #[inline]
    fn field(&mut self) -> Result<Field> {
        let start = self.at;
        self.skip_plain();
        match (self.peek(), self.format.quoting) {
            (Some(b'\\'), None) => self.escaped_field(start),
            (Some(byte), Some(quoting)) if byte == quoting.quote => self.quoted_field(start, quoting),
            _ if self.is_null(start) => Ok(Field::Null),
            _ => Ok(Field::Plain(start..self.at)),
        }
    }

    fn is_null(&self, start: usize) -> bool {
        self.input[start..self.at] == *self.format.null.as_bytes()
    }

    fn escaped_field(&mut self, start: usize) -> Result<Field> {
        let first = self.rewritten.len();
        self.rewritten.extend_from_slice(&self.input[start..self.at]);
        while self.peek() == Some(b'\\') {
            self.at += 1;
            self.escape()?;
            self.copy_plain();
        }
        Ok(if self.is_null(start) { Field::Null } else { Field::Rewritten(first..self.rewritten.len()) })
    }

    fn copy_plain(&mut self) {
        let start = self.at;
        self.skip_plain();
        self.rewritten.extend_from_slice(&self.input[start..self.at]);
    }

    /// Reads what follows a backslash. One at the very end of the data stands for nothing.
    fn escape(&mut self) -> Result<()> {
        let Some(first) = self.peek() else { return Ok(()) };
        let byte = if let Some(byte) = self.number(8, 3) {
            byte
        } else {
            self.at += 1;
            match first {
                b'x' => self.number(16, 2).unwrap_or(b'x'),
                b'b' => 0x08,
                b'f' => 0x0c,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                b'v' => 0x0b,
                b'.' => return Err(bad_format("end-of-copy marker corrupt")),
                other => other,
            }
        };
        self.rewritten.push(byte);
        Ok(())
    }

    /// Reads up to `digits_max` digits as one byte.
    fn number(&mut self, radix: u8, digits_max: usize) -> Option<u8> {
        let digit = |&byte: &u8| char::from(byte).to_digit(radix.into()).map(|digit| digit as u8);
        let digits = self.input[self.at..].iter().take(digits_max).map_while(digit);
        let (count, value) =
            digits.fold((0, 0_u8), |(count, value), digit| (count + 1, value.wrapping_mul(radix) | digit));
        self.at += count;
        (count > 0).then_some(value)
    }

    /// Reads a field with quotes in it. They may open and close any number of times.
    fn quoted_field(&mut self, start: usize, quoting: Quoting) -> Result<Field> {
        let first = self.rewritten.len();
        self.rewritten.extend_from_slice(&self.input[start..self.at]);
        while self.peek() == Some(quoting.quote) {
            self.at += 1;
            self.quoted_part(quoting)?;
            self.copy_plain();
        }
        Ok(Field::Rewritten(first..self.rewritten.len()))
    }

    fn quoted_part(&mut self, Quoting { quote, escape }: Quoting) -> Result<()> {
        let line_break = if self.line_end == Some(LineEnd::Cr) { b'\r' } else { b'\n' };
        let mut line_breaks = 0;
        loop {
            let rest = &self.input[self.at..];
            let Some(stop) = memchr::memchr3(quote, escape, line_break, rest) else {
                self.at = self.input.len();
                return Err(bad_format("unterminated CSV quoted field"));
            };
            self.rewritten.extend_from_slice(&rest[..stop]);
            self.at += stop + 1;
            match (rest[stop], self.peek()) {
                (byte, Some(next)) if byte == escape && (next == quote || next == escape) => {
                    self.rewritten.push(next);
                    self.at += 1;
                }
                (byte, _) if byte == quote => {
                    self.line += line_breaks;
                    return Ok(());
                }
                (byte, _) => {
                    line_breaks += u32::from(byte == line_break);
                    self.rewritten.push(byte);
                }
            }
        }
    }

    fn end_line(&mut self) -> Result<()> {
        let (found, length) = match &self.input[self.at..] {
            [] => return Ok(()),
            [b'\r', b'\n', ..] => (LineEnd::CrLf, 2),
            [b'\r', ..] => (LineEnd::Cr, 1),
            _ => (LineEnd::Lf, 1),
        };
        let expected = *self.line_end.get_or_insert(found);
        if found == expected {
            self.at += length;
            return Ok(());
        }
        let is_newline = found == LineEnd::Lf || expected == LineEnd::Cr;
        let (name, escape) = if is_newline { ("newline", "\\n") } else { ("carriage return", "\\r") };
        Err(match self.format.quoting {
            Some(_) => bad_format(format!("unquoted {name} found in data"))
                .with_hint(format!("Use quoted CSV field to represent {name}. All lines must end as the first does.")),
            None => bad_format(format!("literal {name} found in data"))
                .with_hint(format!("Use \"{escape}\" to represent {name}. All lines must end as the first does.")),
        })
    }
}
