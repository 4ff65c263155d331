//! `bennu load`: files into tables.
//!
//! ```text
//! file --source--> records --convert, times--> text for each column's type --copy--> COPY .. FROM STDIN (UPSERT)
//!                     '--infer--> types --table--> CREATE TABLE
//! ```
//!
//! Invariant: a file is one transaction, the making of its table included, so a file that fails loads nothing.

mod convert;
mod copy;
mod infer;
mod reading;
mod source;
mod table;
mod times;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use bennu_sql::pg::text::quote_identifier;
use bennu_sql::pg::{Error, Result, error};
use bennu_wire::Client;

use self::reading::Reading;
use crate::files::{self, FileName};
use crate::output::counted_rows;
use crate::target::Target;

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
    let rows = copy::send(client, file, &table, &columns, reading).await?;
    let mut summary = format!("Loaded {} of {} into {table}", counted_rows(rows), path.display());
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
