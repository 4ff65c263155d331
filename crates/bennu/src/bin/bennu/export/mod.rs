//! `bennu export`: a query's result into a file, which `bennu load` reads back as the same rows.

mod parquet;

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use bennu_sql::pg::{Result, bail, error};
use bennu_sql::{ESTIMATE_LABEL, OutputColumn};
use bennu_wire::Client;
use flate2::Compression;
use flate2::write::GzEncoder;

use self::parquet::ParquetWriter;
use crate::files::{self, FileFormat, FileName};
use crate::output::progress::{self, Extent};
use crate::output::report::{self, Origin};
use crate::output::{OutputFormat, Printer, Row, counted_rows};
use crate::target::Target;

/// Write a query's result to a CSV, TSV, JSON Lines or Parquet file
///
/// The format is that of the file's extension, and .gz after it compresses a text file. The file appears, or replaces
/// an older one, only once it is whole.
#[derive(clap::Args)]
#[command(after_help = "Example: bennu export -c 'SELECT * FROM flights' flights.csv.gz")]
pub struct Arguments {
    /// The query
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    command: String,

    /// The file to write
    #[arg(value_name = "FILE")]
    file: PathBuf,

    /// [default: by the file's extension]
    #[arg(long, value_enum)]
    format: Option<FileFormat>,

    /// In CSV and TSV, put an apostrophe before text that a spreadsheet would run as a formula
    #[arg(long)]
    for_spreadsheet: bool,

    #[command(flatten)]
    target: Target,
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let name = FileName::new(&arguments.file, arguments.format)?;
    arguments.target.require_data()?;
    let work = async |client: &mut Client| {
        let columns = client.describe(&arguments.command).await?;
        if columns.is_empty() {
            bail!(InvalidParameterValue, "the statement gives no columns to export");
        }
        let mut export = Export { client, arguments: &arguments, columns: &columns, formulas: 0, guards: false };
        let rows = files::write_whole(&arguments.file, 0o666, async |file| export.write(file, &name).await).await?;
        if export.formulas > 0 && !arguments.for_spreadsheet {
            let warning = error!(Warning, "a spreadsheet would run {} of the values as formulas", export.formulas);
            report::print("WARNING", &warning.with_hint("If the file is meant for one, pass --for-spreadsheet."), None);
        }
        Ok(writeln!(io::stdout(), "Exported {} to {}", counted_rows(rows), arguments.file.display())?)
    };
    let Err(error) = arguments.target.with_client(work).await else { return Ok(ExitCode::SUCCESS) };
    report::print("ERROR", &error, Some(Origin { file: None, first_line: 1, sql: &arguments.command }));
    Ok(ExitCode::FAILURE)
}

struct Export<'a> {
    client: &'a mut Client,
    arguments: &'a Arguments,
    columns: &'a [OutputColumn],
    /// Whether the format is one that spreadsheets open.
    guards: bool,
    /// How many values would be taken for formulas there.
    formulas: u64,
}

impl Export<'_> {
    async fn write(&mut self, file: &File, name: &FileName) -> Result<u64> {
        let format = match name.format {
            FileFormat::Csv => OutputFormat::Csv,
            FileFormat::Tsv => OutputFormat::Tsv,
            FileFormat::Jsonl => OutputFormat::Jsonl,
            FileFormat::Parquet => {
                let mut writer = ParquetWriter::new(file, self.columns)?;
                let rows = self.for_each_row(|row| writer.push(&row)).await?;
                return writer.finish().map(|()| rows);
            }
        };
        self.guards = format != OutputFormat::Jsonl;
        if !name.is_gzipped {
            return self.print(format, file).await;
        }
        let mut zipper = GzEncoder::new(file, Compression::default());
        let rows = self.print(format, &mut zipper).await?;
        zipper.finish()?;
        Ok(rows)
    }

    async fn print(&mut self, format: OutputFormat, output: impl Write) -> Result<u64> {
        let (mut output, mut columns) = (BufWriter::new(output), self.columns.to_vec());
        columns.iter_mut().for_each(|column| self.guard(&mut column.name));
        let mut printer = Printer::new(format, &columns, &mut output)?;
        let rows = self.for_each_row(|row| printer.push(row)).await?;
        printer.finish()?;
        output.flush()?;
        Ok(rows)
    }

    async fn for_each_row(&mut self, mut take: impl FnMut(Row) -> Result<()>) -> Result<u64> {
        let is_watched = io::stderr().is_terminal();
        let estimate = if is_watched { self.estimate().await? } else { None };
        let doing = format!("Writing {}", self.arguments.file.display());
        let bar = progress::bar(doing, Extent::Rows(estimate));
        self.client.start(&self.arguments.command)?;
        while let Some(mut row) = self.client.row().await? {
            for (value, _) in row.iter_mut().zip(self.columns).filter(|(_, column)| column.ty.is_string()) {
                value.iter_mut().for_each(|text| self.guard(text));
            }
            take(row)?;
            bar.inc(1);
            if estimate.is_some_and(|estimate| bar.position() - 1 == estimate) {
                bar.set_style(Extent::Rows(None).style());
            }
        }
        Ok(bar.position())
    }

    /// About how many rows the query will give, if the planner can say.
    async fn estimate(&mut self) -> Result<Option<u64>> {
        match self.client.ask(&format!("EXPLAIN (VERBOSE) {}", self.arguments.command)).await {
            Ok(last_line) => Ok(last_line.and_then(|line| line.strip_prefix(ESTIMATE_LABEL)?.parse().ok())),
            // It has no plan, or it is wrong, and running it says best how.
            Err(_) => self.client.finish().await.map(|_| None),
        }
    }

    fn guard(&mut self, text: &mut String) {
        if self.guards && text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
            self.formulas += 1;
            if self.arguments.for_spreadsheet {
                text.insert(0, '\'');
            }
        }
    }
}
