//! Results as text: an aligned table for people, and CSV or JSON for programs.
//!
//! Values are in PostgreSQL's text form. Invariant: no value can break out of its cell, field or string.

use std::io::{self, Write};

use bennu_sql::OutputColumn;
use bennu_sql::pg::{Category, Type};
use unicode_width::UnicodeWidthStr;

/// Widths are measured over this many rows at a time, so that a large result need not be held whole.
const PAGE_ROWS: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum OutputFormat {
    /// Aligned columns, and each statement's command tag
    Table,
    /// A header line and RFC 4180 rows, where NULL is an empty field and the empty string is ""
    Csv,
    /// An array of objects for each result
    Json,
}

pub type Row = Vec<Option<String>>;

/// Writes one result.
pub struct Printer<'a, W> {
    format: OutputFormat,
    columns: &'a [OutputColumn],
    output: W,
    row_count: u64,
    /// A table's rows that are not written yet, and the widths that its columns have reached.
    page: Vec<Row>,
    widths: Vec<usize>,
}

impl<'a, W: Write> Printer<'a, W> {
    pub fn new(format: OutputFormat, columns: &'a [OutputColumn], output: W) -> io::Result<Self> {
        let mut printer = Self { format, columns, output, row_count: 0, page: Vec::new(), widths: Vec::new() };
        let header: Row = columns.iter().map(|column| Some(column.name.clone())).collect();
        match format {
            OutputFormat::Table => printer.page.push(header),
            OutputFormat::Csv => printer.write_csv(&header)?,
            OutputFormat::Json => {}
        }
        Ok(printer)
    }

    pub fn push(&mut self, row: Row) -> io::Result<()> {
        self.row_count += 1;
        match self.format {
            OutputFormat::Table => self.page.push(row),
            OutputFormat::Csv => self.write_csv(&row)?,
            OutputFormat::Json => self.write_json(&row)?,
        }
        if self.page.len() >= PAGE_ROWS { self.write_page() } else { Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<()> {
        match (self.format, self.row_count) {
            (OutputFormat::Table, count) => {
                self.write_page()?;
                writeln!(self.output, "({count} {})\n", if count == 1 { "row" } else { "rows" })?;
            }
            (OutputFormat::Csv, _) => {}
            (OutputFormat::Json, 0) => writeln!(self.output, "[]")?,
            (OutputFormat::Json, _) => writeln!(self.output, "]")?,
        }
        Ok(())
    }

    fn write_page(&mut self) -> io::Result<()> {
        let starts_with_header = self.widths.is_empty();
        let page: Vec<Vec<Vec<String>>> =
            self.page.drain(..).map(|row| row.iter().map(|value| cell_lines(value.as_deref())).collect()).collect();
        self.widths.resize(self.columns.len(), 0);
        for row in &page {
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = cell.iter().map(|line| line.width()).fold(*width, usize::max);
            }
        }

        for (index, row) in page.iter().enumerate() {
            for depth in 0..row.iter().map(Vec::len).max().unwrap_or(0) {
                let cells = row.iter().zip(self.columns).zip(&self.widths).map(|((cell, column), width)| {
                    let text = cell.get(depth).map_or("", String::as_str);
                    let padding = " ".repeat(width - text.width());
                    let is_number = column.ty.category() == Category::Numeric;
                    if is_number { format!(" {padding}{text} ") } else { format!(" {text}{padding} ") }
                });
                writeln!(self.output, "{}", cells.collect::<Vec<_>>().join("|").trim_end())?;
            }
            if index == 0 && starts_with_header {
                let rules: Vec<_> = self.widths.iter().map(|width| "-".repeat(width + 2)).collect();
                writeln!(self.output, "{}", rules.join("+"))?;
            }
        }
        Ok(())
    }

    fn write_csv(&mut self, row: &Row) -> io::Result<()> {
        let fields = row.iter().map(|value| match value.as_deref() {
            None => String::new(),
            // A lone `\.` would end the data for whoever loads it with COPY.
            Some(text) if text.is_empty() || text == "\\." || text.contains([',', '"', '\r', '\n']) => {
                format!("\"{}\"", text.replace('"', "\"\""))
            }
            Some(text) => text.to_owned(),
        });
        writeln!(self.output, "{}", fields.collect::<Vec<_>>().join(","))
    }

    fn write_json(&mut self, row: &Row) -> io::Result<()> {
        let members = self.columns.iter().zip(row).map(|(column, value)| {
            let value = match (value.as_deref(), column.ty.base()) {
                (None, _) => "null".to_owned(),
                (Some(text), Type::Bool) => (text == "t").to_string(),
                (Some(text), Type::Json | Type::Jsonb) => text.to_owned(),
                // NaN and the infinities end in a letter, and JSON has no number for them.
                (Some(text), ty) if is_json_number(ty) && text.ends_with(|last: char| last.is_ascii_digit()) => {
                    text.to_owned()
                }
                (Some(text), _) => json_string(text),
            };
            format!("{}: {value}", json_string(&column.name))
        });
        let lead = if self.row_count == 1 { "[" } else { ",\n " };
        write!(self.output, "{lead}{{{}}}", members.collect::<Vec<_>>().join(", "))
    }
}

fn is_json_number(ty: &Type) -> bool {
    ty.is_integer() || matches!(ty, Type::Float4 | Type::Float8 | Type::Numeric)
}

fn json_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// A value's lines, with control characters spelt out so that stored text cannot steer the terminal.
fn cell_lines(value: Option<&str>) -> Vec<String> {
    let spell_out = |line: &str| {
        let mut shown = String::with_capacity(line.len());
        for character in line.chars() {
            if character.is_control() { shown.extend(character.escape_default()) } else { shown.push(character) }
        }
        shown
    };
    value.unwrap_or_default().split('\n').map(spell_out).collect()
}
