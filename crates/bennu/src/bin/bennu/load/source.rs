//! A file of any format, as named columns and records of text.

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;

use bennu_sql::pg::{Error, Result, Type, bail, error};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::Reading;
use super::delimited::Delimited;
use super::json_lines::JsonLines;
use super::parquet::Parquet;
use crate::files::{self, Extent, FileFormat, FileName};

/// No larger value could be stored, and a quote that is never closed must not take all the memory.
pub const RECORD_BYTES_MAX: usize = 256 << 20;
const BUFFER_BYTES: usize = 256 << 10;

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

/// A file's bytes, unzipped and turned into UTF-8, from the first line that is not skipped.
pub struct Text {
    pub reader: BufReader<Box<dyn Read>>,
    /// The line of the next byte.
    pub line: u64,
    is_converted: bool,
}

impl Text {
    fn open(path: &Path, name: &FileName, reading: &Reading, doing: &str) -> Result<Self> {
        let file = files::open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            bail!(UndefinedFile, "cannot read {}: it is not a plain file", path.display());
        }
        let bar = files::progress(format!("{doing} {}", path.display()), Extent::Bytes(Some(metadata.len())));
        let file = bar.wrap_read(file);
        let bytes: Box<dyn Read> = if name.is_gzipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(reading.encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, Box::new(decoder.build(bytes)) as Box<dyn Read>);
        let mut line = 1;
        while line <= reading.skip && reader.skip_until(b'\n')? > 0 {
            line += 1;
        }
        Ok(Self { reader, line, is_converted: reading.encoding.is_some() })
    }

    /// Some of this file's bytes as a string.
    pub fn decode<'a>(&self, bytes: &'a [u8]) -> Result<&'a str> {
        let text = bennu_sql::pg::utf8(bytes).map_err(with_encoding_hint)?;
        // The converter stands this character in for bytes that mean nothing.
        if self.is_converted && text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(with_encoding_hint(error!(CharacterNotInRepertoire, "the text is not in the encoding given")));
        }
        Ok(text)
    }
}

fn with_encoding_hint(error: Error) -> Error {
    error.with_hint("Name the file's encoding, as in --encoding windows-1252 or --encoding utf-16le.")
}

pub fn at_line(error: Error, line: u64) -> Error {
    error.with_context(format!("line {line}"))
}

pub fn at_field(error: Error, line: u64, column: &str) -> Error {
    error.with_context(format!("line {line}, column {column}"))
}
