//! CSV and TSV.
//!
//! Arrow's reader takes `""` for NULL, counts records as lines, and lets a stray quote swallow the rows after it. So
//! this drives the parser beneath that reader, and checks each field's quotes.

use std::io::BufRead;

use bennu_sql::pg::{Error, Result, error};
use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::{Opened, RECORD_BYTES_MAX, Record, Source, Text, Values, at_field, at_line};
use crate::load::reading::Reading;

pub const HEADER_HINT: &str = "If a title stands above the header, pass --skip 1. If there is no header, name the \
    columns, as in --columns a,b,c.";

pub struct Delimited {
    text: Text,
    parser: Reader,
    delimiter: u8,
    has_quotes: bool,
    null: String,
    /// Empty while the header is read.
    names: Vec<String>,
    /// How many delimiters follow the last name, as where a spreadsheet saves empty columns.
    padding: usize,
    field: Vec<u8>,
    records_read: u64,
    /// Whether the last byte was a carriage return, so that a line feed now begins no further line.
    after_return: bool,
}

struct Field {
    length: usize,
    is_quoted: bool,
    is_last: bool,
}

impl Delimited {
    pub fn open(text: Text, delimiter: u8, reading: &Reading) -> Result<Opened> {
        let mut file = Self {
            text,
            parser: ReaderBuilder::new().delimiter(delimiter).quoting(!reading.no_quotes).build(),
            delimiter,
            has_quotes: !reading.no_quotes,
            null: reading.null.clone().unwrap_or_default(),
            names: reading.columns.clone(),
            padding: 0,
            field: vec![0; 1024],
            records_read: 0,
            after_return: false,
        };
        let header_line = if file.names.is_empty() { Some(file.read_header(reading)?) } else { None };
        Ok(Opened { names: file.names.clone(), values: Values::Written, header_line, source: Box::new(file) })
    }

    fn read_header(&mut self, reading: &Reading) -> Result<u64> {
        let mut header = Record::default();
        if !self.read_any(&mut header)? {
            return Err(error!(BadCopyFileFormat, "the file has no header, and no rows"));
        }
        if let Some(hint) = self.delimiter_hint(&header).filter(|_| reading.delimiter.is_none()) {
            return Err(at_line(
                error!(BadCopyFileFormat, "the header has only one column").with_hint(hint),
                header.line,
            ));
        }
        self.names = header.fields().map(|name| name.unwrap_or(&self.null).trim().to_owned()).collect();
        // One name alone before them is likelier a title.
        if let Some(last @ 1..) = self.names.iter().rposition(|name| !name.is_empty()) {
            self.padding = self.names.drain(last + 1..).len();
        }
        if let Some(place) = self.names.iter().position(String::is_empty) {
            let nameless = error!(BadCopyFileFormat, "column {} of the header has no name", place + 1);
            let hint = format!("{HEADER_HINT} To replace the header, pass both.");
            return Err(at_line(nameless.with_hint(hint), header.line));
        }
        Ok(header.line)
    }

    /// The flag to try, for a record that is one field with a likely delimiter in it.
    fn delimiter_hint(&self, record: &Record) -> Option<String> {
        let only = record.fields().next().flatten().filter(|_| record.fields().len() == 1)?;
        let others = [';', '\t', '|', ','].into_iter().filter(|&other| other != char::from(self.delimiter));
        let likeliest =
            others.filter(|&other| only.contains(other)).max_by_key(|&other| only.matches(other).count())?;
        let likeliest = likeliest.escape_default();
        Some(format!("If fields end at '{likeliest}', pass --delimiter '{likeliest}'."))
    }

    /// Reads the next line that is not blank, however many fields it has.
    fn read_any(&mut self, record: &mut Record) -> Result<bool> {
        while self.skip_line_ends()? {
            record.begin(self.text.line);
            loop {
                let place = record.fields().len();
                let is_last = self.push_field(record).map_err(|error| match self.names.get(place) {
                    Some(name) => at_field(error, record.line, name),
                    None => at_field(error, record.line, &(place + 1).to_string()),
                })?;
                if is_last {
                    break;
                }
            }
            let only = record.fields().next().flatten().filter(|_| record.fields().len() == 1);
            // In a file of one column, a line of spaces is a value.
            if self.names.len() == 1 || !only.is_some_and(|only| only.trim().is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Gives whether there is more.
    fn skip_line_ends(&mut self) -> Result<bool> {
        loop {
            match self.text.reader.fill_buf()?.first() {
                Some(b'\r' | b'\n') => self.consume(1),
                other => return Ok(other.is_some()),
            }
        }
    }

    fn consume(&mut self, length: usize) {
        for &byte in &self.text.reader.buffer()[..length] {
            self.text.line += u64::from(byte == b'\r' || (byte == b'\n' && !self.after_return));
            self.after_return = byte == b'\r';
        }
        self.text.reader.consume(length);
    }

    /// Gives whether the field ends its record.
    fn push_field(&mut self, record: &mut Record) -> Result<bool> {
        let Field { length, is_quoted, is_last } = self.read_field()?;
        let text = self.text.decode(&self.field[..length])?;
        record.push(Some(text).filter(|text| is_quoted || *text != self.null));
        Ok(is_last)
    }

    fn read_field(&mut self) -> Result<Field> {
        let is_quoted = self.has_quotes && self.text.reader.fill_buf()?.first() == Some(&b'"');
        // Of the field as written: how long it is, and its last two bytes.
        let (mut length, mut written_length, mut tail) = (0, 0, [0; 2]);
        let is_last = loop {
            let input = self.text.reader.fill_buf()?;
            let (result, read, wrote) = self.parser.read_field(input, &mut self.field[length..]);
            input[read.saturating_sub(2)..read].iter().for_each(|&byte| tail = [tail[1], byte]);
            self.consume(read);
            (length, written_length) = (length + wrote, written_length + read);
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::OutputFull if length >= RECORD_BYTES_MAX && is_quoted => return Err(stray_quote()),
                ReadFieldResult::OutputFull if length >= RECORD_BYTES_MAX => {
                    return Err(error!(ProgramLimitExceeded, "a field is longer than {RECORD_BYTES_MAX} bytes"));
                }
                ReadFieldResult::OutputFull => self.field.resize(length * 2, 0),
                ReadFieldResult::Field { record_end } => {
                    // Unless the file ended, the last byte read was the field's end and no part of it.
                    if read > 0 {
                        (written_length, tail[1]) = (written_length - 1, tail[0]);
                    }
                    break record_end;
                }
                ReadFieldResult::End => break true,
            }
        };
        let inner_quotes = || self.field[..length].iter().filter(|&&byte| byte == b'"').count();
        if is_quoted && (written_length != length + inner_quotes() + 2 || tail[1] != b'"') {
            return Err(stray_quote());
        }
        Ok(Field { length, is_quoted, is_last })
    }
}

impl Source for Delimited {
    fn read(&mut self, record: &mut Record) -> Result<bool> {
        if !self.read_any(record)? {
            return Ok(false);
        }
        self.records_read += 1;
        let (found, expected) = (record.fields().len(), self.names.len());
        let is_padded = found > expected
            && found <= expected + self.padding
            && record.fields().skip(expected).all(|field| field.is_none_or(str::is_empty));
        if found == expected || is_padded {
            record.truncate(expected);
            return Ok(true);
        }
        let fields = if expected == 1 { "field" } else { "fields" };
        let mut error = error!(BadCopyFileFormat, "expected {expected} {fields}, but the line has {found}");
        error.hint = self.delimiter_hint(record).or_else(|| (self.records_read == 1).then(|| HEADER_HINT.to_owned()));
        Err(match self.names.get(found) {
            Some(missing) => at_field(error, record.line, missing),
            None => at_line(error, record.line),
        })
    }
}

fn stray_quote() -> Error {
    error!(BadCopyFileFormat, "a field begins with a quote, and does not end with one")
        .with_hint("Write a quote within quotes twice. If quotes mean nothing in this file, pass --no-quotes.")
}
