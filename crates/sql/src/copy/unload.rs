//! COPY TO: batches of rows, each written out as one chunk of bytes that knows where its rows end.

use std::sync::Arc;

use arrow::array::RecordBatch;
use bennu_pg::{ColumnEncoder, Result, Session, Type, error};
use bytes::Bytes;
use futures::TryStreamExt;
use futures::stream::BoxStream;

use super::binary;
use super::options::{Format, Header, Lines, Quoting};
use crate::bind::OutputColumn;

/// Whole rows of COPY data. A header or a trailer counts as a row.
#[derive(Debug)]
pub struct Chunk {
    bytes: Bytes,
    ends: Vec<usize>,
}

impl Chunk {
    /// Bytes that are sent as one message.
    pub fn whole(bytes: Vec<u8>) -> Self {
        Self { ends: vec![bytes.len()], bytes: bytes.into() }
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The rows, each of which the protocol sends as one message.
    pub fn messages(&self) -> impl Iterator<Item = Bytes> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts.zip(&self.ends).map(|(start, &end)| self.bytes.slice(start..end))
    }
}

/// A running COPY TO STDOUT.
pub struct Unloader {
    /// `None` after the last row.
    batches: Option<BoxStream<'static, Result<RecordBatch>>>,
    types: Vec<Type>,
    session: Arc<dyn Session>,
    /// `None` is the binary format.
    spelling: Option<Spelling>,
    /// What the next chunk begins with.
    buffer: Vec<u8>,
    ends: Vec<usize>,
    rows: u64,
}

impl Unloader {
    pub(super) fn new(
        batches: BoxStream<'static, Result<RecordBatch>>,
        format: Format,
        columns: &[OutputColumn],
        session: Arc<dyn Session>,
    ) -> Result<Self> {
        let (mut buffer, mut ends) = (Vec::new(), Vec::new());
        let spelling = match format {
            // As in PostgreSQL, the header shares the first row's message, and some readers count on that.
            Format::Binary => {
                buffer = binary::header();
                None
            }
            Format::Lines(format) => Some(Spelling::new(format, columns)),
        };
        if let Some(spelling) = spelling.as_ref().filter(|spelling| spelling.format.header == Header::Present) {
            spelling.line(&mut buffer, |column, buffer| {
                let start = buffer.len();
                buffer.extend_from_slice(columns[column].name.as_bytes());
                spelling.protect(buffer, start, false);
                Ok(())
            })?;
            ends.push(buffer.len());
        }
        let types = columns.iter().map(|column| column.ty.clone()).collect();
        Ok(Self { batches: Some(batches), types, session, spelling, buffer, ends, rows: 0 })
    }

    pub fn is_binary(&self) -> bool {
        self.spelling.is_none()
    }

    pub fn column_count(&self) -> usize {
        self.types.len()
    }

    /// The number of rows given so far.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub async fn next(&mut self) -> Result<Option<Chunk>> {
        while let Some(batches) = &mut self.batches {
            match batches.try_next().await? {
                Some(batch) => self.encode(&batch)?,
                None => {
                    self.batches = None;
                    if self.is_binary() {
                        self.buffer.extend_from_slice(&binary::TRAILER);
                        self.ends.push(self.buffer.len());
                    }
                }
            }
            if !self.ends.is_empty() {
                let next = Vec::with_capacity(self.buffer.len() + self.buffer.len() / 8);
                let bytes = std::mem::replace(&mut self.buffer, next).into();
                return Ok(Some(Chunk { bytes, ends: std::mem::take(&mut self.ends) }));
            }
        }
        Ok(None)
    }

    fn encode(&mut self, batch: &RecordBatch) -> Result<()> {
        let form = if self.is_binary() { bennu_pg::Format::Binary } else { bennu_pg::Format::Text };
        let encoder = |(ty, column)| ColumnEncoder::new(ty, column, form, &self.session);
        let encoders = self.types.iter().zip(batch.columns()).map(encoder).collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            match &self.spelling {
                Some(spelling) => spelling.row(&encoders, row, &mut self.buffer)?,
                None => binary_row(&encoders, row, &mut self.buffer)?,
            }
            self.ends.push(self.buffer.len());
        }
        self.rows += batch.num_rows() as u64;
        Ok(())
    }
}

fn binary_row(encoders: &[ColumnEncoder], row: usize, buffer: &mut Vec<u8>) -> Result<()> {
    let too_large = |_| error!(ProgramLimitExceeded, "a row is too large for COPY's binary format");
    buffer.extend_from_slice(&i16::try_from(encoders.len()).map_err(too_large)?.to_be_bytes());
    for encoder in encoders {
        buffer.extend_from_slice(&binary::NULL);
        if !encoder.is_null(row) {
            let start = buffer.len();
            encoder.write(row, buffer)?;
            let length = i32::try_from(buffer.len() - start).map_err(too_large)?;
            buffer[start - binary::NULL.len()..start].copy_from_slice(&length.to_be_bytes());
        }
    }
    Ok(())
}

/// Writes values in the text format or CSV.
struct Spelling {
    format: Lines,
    /// The bytes that call for an escape or for quotes.
    is_special: Box<[bool; 256]>,
    /// For each column, whether no value of it can need either, so that none is looked through.
    is_plain: Vec<bool>,
}

impl Spelling {
    fn new(format: Lines, columns: &[OutputColumn]) -> Self {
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

    fn row(&self, encoders: &[ColumnEncoder], row: usize, buffer: &mut Vec<u8>) -> Result<()> {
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
