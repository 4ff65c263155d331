//! Errors for broken constraints, in PostgreSQL's words and with the fields that drivers read.

use arrow::array::ArrayRef;
use bennu_pg::{ColumnEncoder, Error, Format, error};

use super::rows::Rows;
use crate::catalog::{Column, Table, quote_identifier};
use crate::execute::Execution;

/// PostgreSQL shows no more of each value in a failing row.
const VALUE_BYTES_SHOWN: usize = 64;

/// A row that breaks a constraint of its table.
pub(super) struct Violation<'a> {
    pub table: &'a Table,
    pub rows: &'a Rows,
    pub row: usize,
    pub execution: &'a Execution,
}

impl Violation<'_> {
    pub fn not_null(&self, column: &Column) -> Error {
        let (name, table) = (&column.label, self.table.name());
        let error = error!(
            NotNullViolation,
            "null value in column \"{name}\" of relation \"{table}\" violates not-null constraint"
        );
        self.raise(error.with_detail(self.failing_row()).with_column(name))
    }

    pub fn check(&self, constraint: &str) -> Error {
        let table = self.table.name();
        let error =
            error!(CheckViolation, "new row for relation \"{table}\" violates check constraint \"{constraint}\"");
        self.raise(error.with_detail(self.failing_row()).with_constraint(constraint))
    }

    /// `key` is from [`Violation::key`].
    pub fn unique(&self, constraint: &str, key: &str) -> Error {
        let error = error!(UniqueViolation, "duplicate key value violates unique constraint \"{constraint}\"");
        self.raise(error.with_detail(format!("{key} already exists.")).with_constraint(constraint))
    }

    /// Adds the table, and where the row came from.
    pub fn raise(&self, error: Error) -> Error {
        let schema = self.execution.catalog.schema_name(self.table.header.schema);
        self.rows.blame(self.row, error.with_schema(schema).with_table(self.table.name()))
    }

    /// As in `Key (a, b)=(1, 2)`.
    pub fn key<'a>(&self, columns: impl IntoIterator<Item = &'a Column>, values: &[ArrayRef]) -> String {
        let part =
            |(column, values): (&Column, _)| (quote_identifier(&column.label).into_owned(), self.value(column, values));
        let (names, values): (Vec<_>, Vec<_>) = columns.into_iter().zip(values).map(part).unzip();
        format!("Key ({})=({})", names.join(", "), values.join(", "))
    }

    pub fn failing_row(&self) -> String {
        let columns = self.table.columns.iter().zip(&self.rows.columns).filter(|(column, _)| !column.is_hidden());
        let values: Vec<_> =
            columns.map(|(column, values)| cut(&self.value(column, values), VALUE_BYTES_SHOWN)).collect();
        format!("Failing row contains ({}).", values.join(", "))
    }

    fn value(&self, column: &Column, values: &ArrayRef) -> String {
        let encoder = ColumnEncoder::new(&column.ty, values, Format::Text, &self.execution.session.as_pg());
        encoder.and_then(|encoder| encoder.text(self.row)).ok().flatten().unwrap_or_else(|| "null".into())
    }
}

/// At most `bytes` of the text, and an ellipsis if there was more.
pub(crate) fn cut(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.to_owned() } else { format!("{}...", &text[..text.floor_char_boundary(bytes)]) }
}
