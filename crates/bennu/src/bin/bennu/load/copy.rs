//! A file's records into a table, by COPY.
//!
//! Invariant: an error names the file's line, whether it was found here or by the server.

use bennu_sql::pg::text::quote_identifier;
use bennu_sql::pg::{Error, Result, SqlState};
use bennu_wire::Client;

use super::convert::convert;
use super::reading::Reading;
use super::source::{Opened, Record, Values, at_field};
use super::table::{self, Column};

/// Rows are sent in pieces of about this size.
const CHUNK_BYTES: usize = 256 << 10;

/// Gives the number of rows.
pub async fn send(
    client: &mut Client,
    mut file: Opened,
    table: &str,
    columns: &[Column],
    reading: &Reading,
) -> Result<u64> {
    let names: Vec<_> = columns.iter().map(|column| quote_identifier(&column.name)).collect();
    let statement = format!("COPY {table} ({}) FROM STDIN (UPSERT)", names.join(", "));
    // Spreadsheets save an empty row as a line of delimiters. Where a column needs a value, it can be nothing else.
    let skips_empty_rows = matches!(file.values, Values::Written)
        && reading.null.is_none()
        && table::needs_a_value(client, table, columns).await?;
    client.begin_copy(&statement).await?;
    let (mut record, mut chunk, mut lines) = (Record::default(), Vec::new(), LineNumbers::default());
    while file.source.read(&mut record)? {
        if skips_empty_rows && record.fields().all(|field| field.is_none()) {
            continue;
        }
        lines.push(record.line);
        for (index, (field, column)) in record.fields().zip(columns).enumerate() {
            let text = field.map(|field| convert(field, &file.values, &column.ty, reading)).transpose();
            let text = text.map_err(|error| at_field(error, record.line, &file.names[index]))?.flatten();
            put_field(text.as_deref(), &mut chunk);
            chunk.push(if index + 1 < columns.len() { b'\t' } else { b'\n' });
        }
        if chunk.len() >= CHUNK_BYTES {
            client.copy(std::mem::take(&mut chunk)).await.map_err(|error| lines.translate(error))?;
        }
    }
    let finished = async {
        client.copy(chunk).await?;
        client.end_copy().await
    };
    finished.await.map(|()| lines.rows).map_err(|error| lines.translate(error))
}

/// Writes a value in COPY's text format.
fn put_field(text: Option<&str>, output: &mut Vec<u8>) {
    let Some(text) = text else { return output.extend_from_slice(b"\\N") };
    for byte in text.bytes() {
        match byte {
            b'\\' => output.extend_from_slice(b"\\\\"),
            b'\t' => output.extend_from_slice(b"\\t"),
            b'\n' => output.extend_from_slice(b"\\n"),
            b'\r' => output.extend_from_slice(b"\\r"),
            _ => output.push(byte),
        }
    }
}

/// The file's line for each row sent, so that the server's complaint about a row can name the line.
#[derive(Default)]
struct LineNumbers {
    rows: u64,
    /// From each of these rows on, lines are this far ahead of rows.
    shifts: Vec<(u64, u64)>,
}

impl LineNumbers {
    fn push(&mut self, line: u64) {
        self.rows += 1;
        if self.shifts.last().is_none_or(|(_, shift)| self.rows + shift != line) {
            self.shifts.push((self.rows, line - self.rows));
        }
    }

    fn translate(&self, mut error: Error) -> Error {
        let context = error.context.take().unwrap_or_default();
        let Some((_, place)) = context.split_once(", line ") else { return error };
        let (row, rest) = place.split_at(place.bytes().take_while(u8::is_ascii_digit).count());
        let row: u64 = row.parse().unwrap_or_default();
        let shift = self.shifts.iter().rfind(|(first, _)| *first <= row).map_or(0, |(_, shift)| *shift);
        if error.state == SqlState::InvalidTextRepresentation {
            // The server's own hint would speak of COPY's options.
            error.hint = Some("If the value stands for NULL, pass it to --null.".to_owned());
        }
        error.with_context(format!("line {}{rest}", row + shift))
    }
}
