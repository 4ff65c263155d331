//! Turns one segment of COPY data into Arrow arrays. It is pure, so any thread can do it.

use std::sync::Arc;

use arrow::array::ArrayRef;
use bennu_pg::{ColumnBuilder, Error, Result, Session, Type, utf8};

use super::records::{Field, LineEnd, Records};
use super::segments::Segment;
use crate::copy::format::binary::Frames;
use crate::copy::format::{Format, Header, Lines, bad_format};
use crate::write::abbreviate;

/// PostgreSQL shows no more of a line or a value in an error's context.
const CONTEXT_BYTES_SHOWN: usize = 100;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) struct Decoder {
    pub format: Format,
    pub names: Vec<String>,
    pub types: Vec<Type>,
    pub session: Arc<dyn Session>,
}

/// Lines count from the start of the segment. In the binary format a row counts as a line.
#[derive(Default)]
pub(super) struct Decoded {
    pub columns: Vec<ArrayRef>,
    /// The line on which each row ends.
    pub lines: Vec<u64>,
    pub line_count: u64,
    /// Whether the segment holds the mark that ends the data.
    pub is_last: bool,
}

pub(super) struct Fault {
    pub error: Error,
    pub line: u64,
    /// What the error's context says after the line's number.
    pub place: String,
}

impl Decoder {
    /// How the lines end, going by the first. `None` leaves it to each segment.
    pub fn line_end(&self, first: &Segment) -> Option<LineEnd> {
        let Format::Lines(format) = &self.format else { return None };
        let mut records = Records::new(&first.bytes, format, None);
        records.advance().ok().and(records.line_end)
    }

    pub fn decode(&self, segment: &Segment, line_end: Option<LineEnd>) -> Result<Decoded, Fault> {
        // A guess, which only saves the builders some growing.
        let rows = segment.bytes.len() / (8 * self.types.len().max(1));
        let mut builders: Vec<_> = self.types.iter().map(|ty| ColumnBuilder::new(ty, &self.session, rows)).collect();
        let mut decoded = match &self.format {
            Format::Binary => self.binary(segment, &mut builders)?,
            Format::Lines(format) => self.lines(segment, format, line_end, &mut builders)?,
        };
        let columns = builders.into_iter().map(|mut builder| builder.finish()).collect::<Result<_>>();
        decoded.columns = columns.map_err(|error| Fault { error, line: decoded.line_count, place: String::new() })?;
        Ok(decoded)
    }

    fn lines(
        &self,
        segment: &Segment,
        format: &Lines,
        line_end: Option<LineEnd>,
        builders: &mut [ColumnBuilder],
    ) -> Result<Decoded, Fault> {
        let bytes = segment.bytes.strip_prefix(BYTE_ORDER_MARK).filter(|_| segment.is_first).unwrap_or(&segment.bytes);
        let text = format.encoding.decode(bytes).map_err(|(at, error)| {
            let line_break = if line_end == Some(LineEnd::Cr) { b'\r' } else { b'\n' };
            Fault {
                error,
                line: 1 + memchr::memchr_iter(line_break, &bytes[..at]).count() as u64,
                place: String::new(),
            }
        })?;
        let mut records = Records::new(text.as_bytes(), format, line_end);
        let in_line = |error, records: &Records| {
            let place = format!(": \"{}\"", abbreviate(&String::from_utf8_lossy(records.raw()), CONTEXT_BYTES_SHOWN));
            Fault { error, line: records.line.into(), place }
        };
        if segment.is_first && format.header != Header::Absent {
            self.header(&mut records, &text, format).map_err(|error| in_line(error, &records))?;
        }

        let mut lines = Vec::new();
        while records.advance().map_err(|error| in_line(error, &records))? {
            if records.fields.len() != builders.len() && !(builders.is_empty() && records.raw().is_empty()) {
                return Err(in_line(self.wrong_field_count(&records, format), &records));
            }
            for (column, (field, builder)) in records.fields.iter().zip(builders.iter_mut()).enumerate() {
                let value = match field {
                    Field::Plain(range) => &text[range.clone()],
                    Field::Null if format.forced[column].not_null => &format.null,
                    Field::Null => {
                        builder.append_null();
                        continue;
                    }
                    Field::Rewritten(range) => {
                        match utf8(&records.rewritten[range.clone()]).map_err(|error| in_line(error, &records))? {
                            value if format.forced[column].null && value == format.null => {
                                builder.append_null();
                                continue;
                            }
                            value => value,
                        }
                    }
                };
                builder.append_text(value).map_err(|error| {
                    let is_name =
                        segment.is_first && records.line == 1 && value.eq_ignore_ascii_case(&self.names[column]);
                    let error = with_value_hint(error, value, is_name, format);
                    let place =
                        format!(", column {}: \"{}\"", self.names[column], abbreviate(value, CONTEXT_BYTES_SHOWN));
                    Fault { error, line: records.line.into(), place }
                })?;
            }
            lines.push(records.line.into());
        }
        Ok(Decoded { columns: Vec::new(), lines, line_count: records.line.into(), is_last: records.met_marker })
    }

    fn header(&self, records: &mut Records, text: &str, format: &Lines) -> Result<()> {
        if !records.advance()? || format.header != Header::Match {
            return Ok(());
        }
        let (found, expected) = (records.fields.len(), self.names.len());
        if found != expected {
            let error = bad_format(format!("wrong number of fields in header line: got {found}, expected {expected}"));
            return Err(with_line_hint(error, records, format));
        }
        for (number, (field, name)) in (1..).zip(records.fields.iter().zip(&self.names)) {
            let found = match field {
                Field::Plain(range) => format!("\"{}\"", &text[range.clone()]),
                Field::Rewritten(range) => format!("\"{}\"", utf8(&records.rewritten[range.clone()])?),
                Field::Null => format!("null value (\"{}\")", format.null),
            };
            if found != format!("\"{name}\"") {
                let mismatch =
                    format!("column name mismatch in header line field {number}: got {found}, expected \"{name}\"");
                return Err(bad_format(mismatch));
            }
        }
        Ok(())
    }

    fn wrong_field_count(&self, records: &Records, format: &Lines) -> Error {
        let Some(missing) = self.names.get(records.fields.len()) else {
            return bad_format("extra data after last expected column");
        };
        with_line_hint(bad_format(format!("missing data for column \"{missing}\"")), records, format)
    }

    fn binary(&self, segment: &Segment, builders: &mut [ColumnBuilder]) -> Result<Decoded, Fault> {
        let (mut frames, mut decoded) = (Frames::new(&segment.bytes), Decoded::default());
        let fault = |error, line| Fault { error, line, place: String::new() };
        if segment.is_first {
            frames.header().map_err(|error| fault(error, 1))?;
        }
        while !frames.rest.is_empty() {
            let line = decoded.line_count + 1;
            if decoded.is_last {
                return Err(fault(after_the_end(), line));
            }
            decoded.is_last = !frames.row(builders.len()).map_err(|error| fault(error, line))?;
            if decoded.is_last {
                continue;
            }
            for (builder, name) in builders.iter_mut().zip(&self.names) {
                let appended = frames.field().and_then(|field| match field {
                    Some(bytes) => builder.append_binary(bytes),
                    None => {
                        builder.append_null();
                        Ok(())
                    }
                });
                appended.map_err(|error| Fault { error, line, place: format!(", column {name}") })?;
            }
            decoded.lines.push(line);
            decoded.line_count = line;
        }
        Ok(decoded)
    }
}

pub(super) fn after_the_end() -> Error {
    bad_format("received copy data after EOF marker")
}

/// Names a likely cause of a line with too few fields.
fn with_line_hint(error: Error, records: &Records, format: &Lines) -> Error {
    let other_delimiter = records.raw().iter().find(|&&byte| byte != format.delimiter && b",;|\t".contains(&byte));
    match (records.fields.len(), other_delimiter) {
        (1, Some(byte)) => {
            error.with_hint(format!("If fields end at \"{}\", give it as the DELIMITER.", byte.escape_ascii()))
        }
        _ if records.raw().trim_ascii().is_empty() => error.with_hint("The line is empty."),
        _ => error,
    }
}

/// Names a likely cause of a value that its type cannot read.
fn with_value_hint(error: Error, value: &str, is_column_name: bool, format: &Lines) -> Error {
    let looks_missing = ["", "na", "n/a", "null", "none", "\\n"].iter().any(|word| value.eq_ignore_ascii_case(word));
    match value {
        _ if is_column_name => error.with_hint("If the first line names the columns, give the HEADER option."),
        _ if value == format.null && format.quoting.is_some() => {
            error.with_hint("A quoted value is not NULL, unless FORCE_NULL names its column.")
        }
        _ if looks_missing => error.with_hint(format!("If \"{value}\" means no value, give it as the NULL option.")),
        _ => error,
    }
}
