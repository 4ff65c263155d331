//! COPY TO: batches of rows, each written out as one chunk of bytes that knows where its rows end.

mod spelling;
mod table;

use std::sync::Arc;

use arrow::array::RecordBatch;
use bennu_pg::{ColumnEncoder, Result, Session, Type};
use bytes::Bytes;
use futures::TryStreamExt;
use futures::stream::BoxStream;

use self::spelling::Spelling;
pub use self::table::whole_table;
use super::format::{Format, binary};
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
        if let Some(spelling) = &spelling {
            spelling.header(columns, &mut buffer)?;
            ends.extend(Some(buffer.len()).filter(|end| *end > 0));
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
                None => binary::write_row(&encoders, row, &mut self.buffer)?,
            }
            self.ends.push(self.buffer.len());
        }
        self.rows += batch.num_rows() as u64;
        Ok(())
    }
}
