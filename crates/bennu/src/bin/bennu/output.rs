//! Results as text: an aligned table for people, and CSV or JSON for programs.
//!
//! Values are in PostgreSQL's text form. Invariant: no value can break out of its cell, field or string.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{Array, AsArray};
use bennu_sql::OutputColumn;
use bennu_sql::pg::{self, Category, ColumnEncoder, DetachedSession, Format, Result, Type, bail};
use unicode_width::UnicodeWidthStr;

/// Widths are measured over this many rows at a time, so that a large result need not be held whole.
const PAGE_ROWS: usize = 10_000;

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
    /// A table's rows that are not written yet, and the widths that its columns have reached.
    page: Vec<Row>,
    widths: Vec<usize>,
}

impl<'a, W: Write> Printer<'a, W> {
    pub fn new(format: OutputFormat, columns: &'a [OutputColumn], output: W) -> Result<Self> {
        let mut printer = Self { format, columns, output, row_count: 0, page: Vec::new(), widths: Vec::new() };
        let header: Row = columns.iter().map(|column| Some(column.name.clone())).collect();
        match format {
            OutputFormat::Table => printer.page.push(header),
            OutputFormat::Csv | OutputFormat::Tsv => printer.write_csv(&header)?,
            OutputFormat::Json | OutputFormat::Jsonl => {
                let repeats = |index: &usize| header[..*index].contains(&header[*index]);
                if let Some(index) = (0..header.len()).find(repeats) {
                    bail!(
                        DuplicateColumn,
                        "JSON cannot hold two columns named \"{}\": rename one with AS",
                        columns[index].name
                    );
                }
            }
        }
        Ok(printer)
    }

    pub fn push(&mut self, row: Row) -> Result<()> {
        self.row_count += 1;
        match self.format {
            OutputFormat::Table => self.page.push(row),
            OutputFormat::Csv | OutputFormat::Tsv => self.write_csv(&row)?,
            OutputFormat::Json | OutputFormat::Jsonl => self.write_json(&row)?,
        }
        if self.page.len() >= PAGE_ROWS { self.write_page() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<()> {
        match (self.format, self.row_count) {
            (OutputFormat::Table, count) => {
                self.write_page()?;
                writeln!(self.output, "({count} {})\n", if count == 1 { "row" } else { "rows" })?;
            }
            (OutputFormat::Csv | OutputFormat::Tsv | OutputFormat::Jsonl, _) => {}
            (OutputFormat::Json, 0) => writeln!(self.output, "[]")?,
            (OutputFormat::Json, _) => writeln!(self.output, "]")?,
        }
        Ok(())
    }

    fn write_page(&mut self) -> Result<()> {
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

    fn write_csv(&mut self, row: &Row) -> Result<()> {
        let delimiter = if self.format == OutputFormat::Tsv { '\t' } else { ',' };
        let fields = row.iter().map(|value| match value.as_deref() {
            None => String::new(),
            // A lone `\.` would end the data for whoever loads it with COPY.
            Some(text) if text.is_empty() || text == "\\." || text.contains([delimiter, '"', '\r', '\n']) => {
                format!("\"{}\"", text.replace('"', "\"\""))
            }
            Some(text) => text.to_owned(),
        });
        Ok(writeln!(self.output, "{}", fields.collect::<Vec<_>>().join(&delimiter.to_string()))?)
    }

    fn write_json(&mut self, row: &Row) -> Result<()> {
        let members = self.columns.iter().zip(row).map(|(column, value)| {
            Ok(format!("{}: {}", json_string(&column.name), json(value.as_deref(), &column.ty)?))
        });
        let members = members.collect::<Result<Vec<_>>>()?.join(", ");
        match (self.format, self.row_count) {
            (OutputFormat::Jsonl, _) => writeln!(self.output, "{{{members}}}")?,
            (_, 1) => write!(self.output, "[{{{members}}}")?,
            _ => write!(self.output, ",\n {{{members}}}")?,
        }
        Ok(())
    }
}

fn json(value: Option<&str>, ty: &Type) -> Result<String> {
    let Some(text) = value else { return Ok("null".to_owned()) };
    Ok(match ty.base() {
        Type::Bool => (text == "t").to_string(),
        // In JSON a line break can only be white space.
        Type::Json | Type::Jsonb => text.replace(['\r', '\n'], " "),
        Type::Array(element) => {
            let session: Arc<dyn pg::Session> = Arc::new(DetachedSession::default());
            let items = Type::Text.array().read_text(text, &session)?.to_array()?.as_list::<i32>().value(0);
            let encoder = ColumnEncoder::new(&Type::Text, &items, Format::Text, &session)?;
            let items = (0..items.len()).map(|index| json(encoder.text(index)?.as_deref(), element));
            format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(", "))
        }
        // NaN and the infinities end in a letter, and JSON has no number for them.
        ty if is_json_number(ty) && text.ends_with(|last: char| last.is_ascii_digit()) => text.to_owned(),
        _ => json_string(text),
    })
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
