//! A file of any format, as named columns and records of text.
//!
//! Invariant: a field keeps all that the file says of it. Only `convert`, which knows the column, judges a value.

mod delimited;
mod int96;
mod json_lines;
mod parquet;
mod text;

use std::ops::Range;
use std::path::Path;

use bennu_sql::pg::{Error, Result, Type};

use self::delimited::Delimited;
pub use self::delimited::HEADER_HINT;
use self::json_lines::JsonLines;
use self::parquet::Parquet;
use self::text::Text;
use super::reading::Reading;
use crate::files::{self, FileFormat, FileName};

/// No larger value could be stored, and a quote that is never closed must not take all the memory.
pub const RECORD_BYTES_MAX: usize = 256 << 20;

pub trait Source {
    /// Reads the next record, which has a field for each column, and gives whether there was one.
    fn read(&mut self, record: &mut Record) -> Result<bool>;
}

pub struct Opened {
    pub names: Vec<String>,
    pub values: Values,
    /// The line that gave the names, if one did.
    pub header_line: Option<u64>,
    pub source: Box<dyn Source>,
}

/// What a file's fields hold.
pub enum Values {
    /// Whatever someone wrote.
    Written,
    Json,
    /// PostgreSQL's text forms of these types.
    Typed(Vec<Type>),
}

#[derive(Default)]
pub struct Record {
    /// The line on which it starts, or in Parquet its row, from 1.
    pub line: u64,
    text: String,
    fields: Vec<Option<Range<usize>>>,
}

impl Record {
    pub fn begin(&mut self, line: u64) {
        self.line = line;
        self.text.clear();
        self.fields.clear();
    }

    pub fn push(&mut self, field: Option<&str>) {
        let start = self.text.len();
        self.text.push_str(field.unwrap_or_default());
        self.fields.push(field.map(|_| start..self.text.len()));
    }

    fn truncate(&mut self, field_count: usize) {
        self.fields.truncate(field_count);
    }

    pub fn fields(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        self.fields.iter().map(|range| range.clone().map(|range| &self.text[range]))
    }
}

/// `doing` labels the progress bar.
pub fn open(path: &Path, name: &FileName, reading: &Reading, doing: &str) -> Result<Opened> {
    reading.refuse_flags_foreign_to(name.format)?;
    let text = |doing| Text::open(path, name, reading, doing);
    match name.format {
        FileFormat::Csv => Delimited::open(text(doing)?, reading.delimiter.unwrap_or(b','), reading),
        FileFormat::Tsv => Delimited::open(text(doing)?, reading.delimiter.unwrap_or(b'\t'), reading),
        FileFormat::Jsonl => JsonLines::open(text("Reading")?, text(doing)?),
        FileFormat::Parquet => Parquet::open(files::open(path)?, format!("{doing} {}", path.display())),
    }
}

pub fn at_line(error: Error, line: u64) -> Error {
    error.with_context(format!("line {line}"))
}

pub fn at_field(error: Error, line: u64, column: &str) -> Error {
    error.with_context(format!("line {line}, column {column}"))
}
