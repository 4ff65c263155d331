//! Rows as aligned columns, a page at a time. A column may widen from one page to the next, but never narrows.

use std::io::{self, Write};

use bennu_sql::OutputColumn;
use bennu_sql::pg::Category;
use unicode_width::UnicodeWidthStr;

use super::Row;

/// Widths are measured over this many rows at a time, so that a large result need not be held whole.
const PAGE_ROWS: usize = 10_000;

/// The lines of one value.
type Cell = Vec<String>;

pub struct Table<'a> {
    columns: &'a [OutputColumn],
    /// The rows that are not written yet.
    page: Vec<Vec<Cell>>,
    widths: Vec<usize>,
}

impl<'a> Table<'a> {
    pub fn new(columns: &'a [OutputColumn]) -> Self {
        Self { columns, page: Vec::new(), widths: Vec::new() }
    }

    /// The first row is the header.
    pub fn push(&mut self, row: &Row, output: &mut impl Write) -> io::Result<()> {
        self.page.push(row.iter().map(|value| cell(value.as_deref())).collect());
        if self.page.len() >= PAGE_ROWS { self.write_page(output) } else { Ok(()) }
    }

    pub fn write_page(&mut self, output: &mut impl Write) -> io::Result<()> {
        let (page, starts_with_header) = (std::mem::take(&mut self.page), self.widths.is_empty());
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
                writeln!(output, "{}", cells.collect::<Vec<_>>().join("|").trim_end())?;
            }
            if index == 0 && starts_with_header {
                let rules: Vec<_> = self.widths.iter().map(|width| "-".repeat(width + 2)).collect();
                writeln!(output, "{}", rules.join("+"))?;
            }
        }
        Ok(())
    }
}

/// A value's lines, with control characters spelt out so that stored text cannot steer the terminal.
fn cell(value: Option<&str>) -> Cell {
    let spell_out = |line: &str| {
        let mut shown = String::with_capacity(line.len());
        for character in line.chars() {
            if character.is_control() { shown.extend(character.escape_default()) } else { shown.push(character) }
        }
        shown
    };
    value.unwrap_or_default().split('\n').map(spell_out).collect()
}
