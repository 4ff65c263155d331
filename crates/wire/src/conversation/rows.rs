//! A result on its way out: its description, and its batches as data rows.
//!
//! The next batch is asked for only when the last is written, so a client that stops reading stops its query.

use std::pin::pin;
use std::sync::Arc;

use arrow::array::RecordBatch;
use bennu_sql::pg::{self, ColumnEncoder, Format, Result, bail, error};
use bennu_sql::{OutputColumn, Rows, Tag};
use bytes::BufMut;
use pgwire::messages::data::{
    FORMAT_CODE_BINARY, FORMAT_CODE_TEXT, MESSAGE_TYPE_BYTE_DATA_ROW, MESSAGE_TYPE_BYTE_ROW_DESCRITION,
};

use super::Conversation;
use crate::socket::{Socket, put_sized};

const NULL_LENGTH: i32 = -1;

/// Text or binary, for each parameter or column.
pub enum Formats {
    All(Format),
    Each(Vec<Format>),
}

impl Formats {
    pub const TEXT: Self = Self::All(Format::Text);

    /// Reads the codes that a Bind gives for `count` values: none, one for all, or one for each.
    pub fn from_codes(codes: &[i16], count: usize, values: &str) -> Result<Self> {
        let format = |code: &i16| match *code {
            FORMAT_CODE_TEXT => Ok(Format::Text),
            FORMAT_CODE_BINARY => Ok(Format::Binary),
            _ => Err(error!(InvalidParameterValue, "unsupported format code: {code}")),
        };
        match codes {
            [] => Ok(Self::TEXT),
            [code] => format(code).map(Self::All),
            _ if codes.len() == count => codes.iter().map(format).collect::<Result<_>>().map(Self::Each),
            _ => bail!(ProtocolViolation, "bind message has {} formats for {count} {values}", codes.len()),
        }
    }

    pub fn of(&self, index: usize) -> Format {
        match self {
            Self::All(format) => *format,
            Self::Each(formats) => formats.get(index).copied().unwrap_or(Format::Text),
        }
    }
}

/// The rows of a result that the client has not had yet.
pub struct Unsent {
    pub rows: Rows,
    /// What a row limit left of the last batch.
    remainder: Option<RecordBatch>,
}

impl Unsent {
    pub fn new(rows: Rows) -> Self {
        Self { rows, remainder: None }
    }

    async fn next(&mut self, rows_max: usize) -> Result<Option<RecordBatch>> {
        let batch = match self.remainder.take() {
            None => self.rows.next().await?,
            remainder => remainder,
        };
        Ok(batch.map(|batch| match batch.num_rows().saturating_sub(rows_max) {
            0 => batch,
            left => {
                self.remainder = Some(batch.slice(rows_max, left));
                batch.slice(0, rows_max)
            }
        }))
    }
}

pub fn column_count(count: usize) -> Result<i16> {
    i16::try_from(count).map_err(|_| error!(TooManyColumns, "a row of {count} columns cannot be sent"))
}

pub fn format_code(format: Format) -> i16 {
    match format {
        Format::Text => FORMAT_CODE_TEXT,
        Format::Binary => FORMAT_CODE_BINARY,
    }
}

/// Written in place, since most clients ask for it with every execution.
pub fn describe_rows(socket: &mut Socket, columns: &[OutputColumn], formats: &Formats) -> Result<()> {
    socket.send_with(MESSAGE_TYPE_BYTE_ROW_DESCRITION, |output| {
        output.put_i16(column_count(columns.len())?);
        for (index, OutputColumn { name, ty, origin }) in columns.iter().enumerate() {
            output.extend(name.bytes().take_while(|byte| *byte != 0).chain([0]));
            output.put_u32(origin.map_or(0, |origin| origin.relation));
            output.put_i16(origin.map_or(0, |origin| origin.column));
            output.put_u32(ty.oid());
            output.put_i16(ty.length());
            output.put_i32(ty.typmod());
            output.put_i16(format_code(formats.of(index)));
        }
        Ok(())
    })
}

impl Conversation<'_> {
    /// Sends rows up to the limit, and gives the result's tag if they ran out first.
    pub(super) async fn send_rows(
        &mut self,
        unsent: &mut Unsent,
        formats: &Formats,
        rows_max: Option<usize>,
    ) -> Result<Option<Tag>> {
        let columns = Arc::clone(unsent.rows.columns());
        let rows_max = rows_max.unwrap_or(usize::MAX);
        let mut rows_sent = 0;
        while rows_sent < rows_max {
            let Some(batch) = self.peer.attend(pin!(unsent.next(rows_max - rows_sent))).await? else {
                return Ok(Some(unsent.rows.tag(rows_sent as u64)));
            };
            let mut row = 0;
            while row < batch.num_rows() {
                row += self.fill_socket(&batch, row, &columns, formats)?;
                if self.peer.socket.is_full() {
                    self.peer.flush().await?;
                }
            }
            rows_sent += row;
        }
        Ok(None)
    }

    /// Encodes rows from `first` until the batch ends or the socket's buffer is full, and gives how many.
    fn fill_socket(
        &mut self,
        batch: &RecordBatch,
        first: usize,
        columns: &[OutputColumn],
        formats: &Formats,
    ) -> Result<usize> {
        let session: Arc<dyn pg::Session> = self.connection.session().clone();
        let count = column_count(columns.len())?;
        // Each column's type and form are looked at here, once, and not for each value.
        let encoders = columns.iter().zip(batch.columns()).enumerate();
        let encoders =
            encoders.map(|(index, (column, array))| ColumnEncoder::new(&column.ty, array, formats.of(index), &session));
        let encoders = encoders.collect::<Result<Vec<_>>>()?;

        for row in first..batch.num_rows() {
            self.peer.socket.send_with(MESSAGE_TYPE_BYTE_DATA_ROW, |output| {
                output.put_i16(count);
                for encoder in &encoders {
                    if encoder.is_null(row) {
                        output.put_i32(NULL_LENGTH);
                    } else {
                        put_sized(output, 0, |output| encoder.write(row, output))?;
                    }
                }
                Ok(())
            })?;
            if self.peer.socket.is_full() {
                return Ok(row + 1 - first);
            }
        }
        Ok(batch.num_rows() - first)
    }
}
