//! `bennu load`: files into tables.
//!
//! ```text
//! file --source--> records of text --convert--> COPY .. FROM STDIN (UPSERT)
//! ```
//!
//! Invariant: a file is one transaction, the making of its table included, so a file that fails loads nothing.

mod convert;
mod delimited;
mod infer;
mod json_lines;
mod parquet;
mod source;
mod table;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use bennu_sql::pg::text::quote_identifier;
use bennu_sql::pg::{Error, Result, SqlState, bail, error};
use bennu_wire::Client;
use encoding_rs::Encoding;

use self::source::{Opened, Record, at_field};
use self::table::Column;
use crate::files::{self, FileFormat, FileName};
use crate::target::Target;

/// Rows are sent in pieces of about this size.
const CHUNK_BYTES: usize = 256 << 10;

/// Upsert the rows of CSV, TSV, JSON Lines or Parquet files
///
/// A file's header names its columns, in any order, letter case or spacing. Each file is loaded whole or not at all,
/// and the first that fails ends the run. Text files may be gzipped.
#[derive(clap::Args)]
#[command(after_help = "Example: bennu load --create --key carrier,flight,time_hour --null NA flights.csv")]
pub struct Arguments {
    /// The files, loaded in this order
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// The table to load into [default: the file's name]
    #[arg(long, value_name = "NAME")]
    table: Option<String>,

    /// Make the table if it is missing, with the file's columns and types that fit all their values
    #[arg(long)]
    create: bool,

    /// The new table's primary key, as in host,time or 'host,time desc'. Of rows with one key, the last is kept
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', requires = "create")]
    key: Vec<String>,

    #[command(flatten)]
    target: Target,

    #[command(flatten, next_help_heading = "How the files are written")]
    reading: Reading,
}

#[derive(clap::Args)]
pub struct Reading {
    /// [default: by the file's extension]
    #[arg(long, value_enum)]
    format: Option<FileFormat>,

    /// The character between fields, as in ';' or '\t'
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<u8>,

    /// What stands for NULL, as in NA [default: an empty field]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Option<String>,

    /// The columns of a file that has no header
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    columns: Vec<String>,

    /// Lines to pass over at the start, such as a title above the header
    #[arg(long, value_name = "LINES", default_value_t = 0)]
    skip: u64,

    /// Take quotes as ordinary characters
    #[arg(long)]
    no_quotes: bool,

    /// How dates are written where not as 2024-12-31, in strftime's notation, as in '%d/%m/%Y %H:%M'
    #[arg(long, value_name = "FORMAT")]
    date_format: Option<String>,

    /// As in windows-1252, shift_jis or utf-16le [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
}

impl Reading {
    fn refuse_flags_foreign_to(&self, format: FileFormat) -> Result<()> {
        let is_delimited = matches!(format, FileFormat::Csv | FileFormat::Tsv);
        let is_text = format != FileFormat::Parquet;
        let flags = [
            ("--delimiter", self.delimiter.is_some(), is_delimited),
            ("--null", self.null.is_some(), is_delimited),
            ("--columns", !self.columns.is_empty(), is_delimited),
            ("--no-quotes", self.no_quotes, is_delimited),
            ("--skip", self.skip > 0, is_text),
            ("--encoding", self.encoding.is_some(), is_text),
        ];
        match flags.iter().find(|(_, is_given, applies)| *is_given && !applies) {
            Some((flag, ..)) => bail!(InvalidParameterValue, "{flag} means nothing for a file of this format"),
            None => Ok(()),
        }
    }
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"\\t" | b"tab" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("expected one ASCII character, other than a quote or a line break"),
    }
}

fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes()).ok_or("expected a name such as windows-1252 or utf-16le")
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    // A mistyped name is found before anything is loaded.
    let named = |path: &PathBuf| files::open(path).and_then(|_| FileName::new(path, arguments.reading.format));
    let names = arguments.files.iter().map(named).collect::<Result<Vec<_>>>()?;
    if !arguments.create {
        arguments.target.require_data().map_err(|error| error.with_hint(CREATE_HINT))?;
    }
    let work = async |client: &mut Client| {
        for (path, name) in arguments.files.iter().zip(&names) {
            let summary = load(client, path, name, &arguments).await.map_err(|error| in_file(error, path))?;
            writeln!(io::stdout(), "{summary}")?;
        }
        Ok(ExitCode::SUCCESS)
    };
    arguments.target.with_client(work).await
}

const CREATE_HINT: &str = "To make the table from the file, pass --create and --key.";

fn in_file(mut error: Error, path: &Path) -> Error {
    let place = error.context.take().map(|place| format!(", {place}")).unwrap_or_default();
    error.with_context(format!("{}{place}; nothing of the file was loaded", path.display()))
}

/// Gives what to tell the user.
async fn load(client: &mut Client, path: &Path, name: &FileName, arguments: &Arguments) -> Result<String> {
    let reading = &arguments.reading;
    let table = match &arguments.table {
        Some(given) => table::quoted_name(given),
        None => quote_identifier(&table::plain_name(&name.stem)).into_owned(),
    };
    let (columns, creation) = match table::describe(client, &table).await? {
        Some(columns) => (columns, None),
        None if arguments.create => {
            let mut survey = source::open(path, name, reading, "Reading")?;
            let types = infer::types(&mut survey, reading.date_format.as_deref())?;
            let columns = table::new_columns(&survey, types)?;
            let creation = table::create_statement(&table, &columns, &arguments.key)?;
            (columns, Some(creation))
        }
        None => {
            let missing = error!(UndefinedTable, "there is no table {table}");
            return Err(missing.with_hint(format!("{CREATE_HINT} To name another, pass --table.")));
        }
    };
    let file = source::open(path, name, reading, "Loading")?;
    let columns = table::matched(&file, &table, &columns)?;

    client.ask(&format!("BEGIN; {}", creation.as_deref().unwrap_or_default())).await?;
    let rows = copy(client, file, &table, &columns, reading.date_format.as_deref()).await?;
    let mut summary = format!("Loaded {} of {} into {table}", files::counted(rows), path.display());
    if let Some(creation) = creation {
        let kept = client.ask(&format!("SELECT count(*) FROM {table}")).await?.and_then(|count| count.parse().ok());
        summary = format!("{creation};\n{summary}");
        if let replaced @ 1.. = rows.saturating_sub(kept.unwrap_or(rows)) {
            summary += &format!("; {replaced} of them were replaced by later rows with the same key");
        }
    }
    client.ask("COMMIT").await?;
    Ok(summary)
}

async fn copy(
    client: &mut Client,
    mut file: Opened,
    table: &str,
    columns: &[Column],
    dates: Option<&str>,
) -> Result<u64> {
    let names: Vec<_> = columns.iter().map(|column| quote_identifier(&column.name)).collect();
    let statement = format!("COPY {table} ({}) FROM STDIN (UPSERT)", names.join(", "));
    client.begin_copy(&statement).await?;
    let (mut record, mut chunk, mut lines) = (Record::default(), Vec::new(), LineNumbers::default());
    while file.source.read(&mut record)? {
        lines.push(record.line);
        for (index, (field, column)) in record.fields().zip(columns).enumerate() {
            let text = field.map(|field| convert::convert(field, &file.values, &column.ty, dates)).transpose();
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
