//! What the commands print: results, as a table for people or as CSV or JSON for programs; errors; and progress.
//!
//! Values are in PostgreSQL's text form. Invariant: no value can break out of its cell, field or string.

mod csv;
mod json;
pub mod progress;
pub mod report;
mod table;

use std::io::Write;

use bennu_sql::OutputColumn;
use bennu_sql::pg::Result;

use self::table::Table;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum OutputFormat {
    /// Aligned columns, and each statement's command tag
    Table,
    /// A header line and RFC 4180 rows, where NULL is an empty field and the empty string is ""
    Csv,
    /// As csv, with tabs between the fields
    Tsv,
    /// An array of objects for each result
    Json,
    /// An object on each line
    Jsonl,
}

pub type Row = Vec<Option<String>>;

/// Writes one result.
pub struct Printer<'a, W> {
    format: OutputFormat,
    columns: &'a [OutputColumn],
    output: W,
    row_count: u64,
    table: Table<'a>,
}

impl<'a, W: Write> Printer<'a, W> {
    pub fn new(format: OutputFormat, columns: &'a [OutputColumn], output: W) -> Result<Self> {
        let mut printer = Self { format, columns, output, row_count: 0, table: Table::new(columns) };
        match format {
            OutputFormat::Json | OutputFormat::Jsonl => json::require_distinct_names(columns)?,
            _ => printer.write(columns.iter().map(|column| Some(column.name.clone())).collect())?,
        }
        Ok(printer)
    }

    pub fn push(&mut self, row: Row) -> Result<()> {
        self.write(row)?;
        self.row_count += 1;
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        match self.format {
            OutputFormat::Table => {
                self.table.write_page(&mut self.output)?;
                writeln!(self.output, "({})\n", counted_rows(self.row_count))?;
            }
            OutputFormat::Json => writeln!(self.output, "{}", if self.row_count == 0 { "[]" } else { "]" })?,
            OutputFormat::Csv | OutputFormat::Tsv | OutputFormat::Jsonl => {}
        }
        Ok(())
    }

    fn write(&mut self, row: Row) -> Result<()> {
        Ok(match self.format {
            OutputFormat::Table => self.table.push(&row, &mut self.output),
            OutputFormat::Csv => writeln!(self.output, "{}", csv::line(&row, ',')),
            OutputFormat::Tsv => writeln!(self.output, "{}", csv::line(&row, '\t')),
            OutputFormat::Jsonl => writeln!(self.output, "{}", json::object(&row, self.columns)?),
            OutputFormat::Json => {
                let before = if self.row_count == 0 { "[" } else { ",\n " };
                write!(self.output, "{before}{}", json::object(&row, self.columns)?)
            }
        }?)
    }
}

pub fn counted_rows(rows: u64) -> String {
    format!("{rows} {}", if rows == 1 { "row" } else { "rows" })
}
