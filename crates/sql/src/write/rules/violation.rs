//! Errors for broken constraints, in PostgreSQL's words and with the fields that drivers read.
//!
//! Invariant: an error shows no value of a column that the role may not read.

use std::borrow::Cow;

use arrow::array::ArrayRef;
use bennu_pg::text::quote_identifier;
use bennu_pg::{ColumnEncoder, Error, Format, error};

use crate::catalog::{Column, Index, IndexTerm, Privilege, Table};
use crate::execute::Execution;
use crate::write::batch::Rows;

/// PostgreSQL shows no more of each value in a failing row.
const VALUE_BYTES_SHOWN: usize = 64;

/// A row that breaks a constraint of its table.
pub struct Violation<'a> {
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
        self.raise(self.with_row(error).with_column(name))
    }

    pub fn check(&self, constraint: &str) -> Error {
        let table = self.table.name();
        let error =
            error!(CheckViolation, "new row for relation \"{table}\" violates check constraint \"{constraint}\"");
        self.raise(self.with_row(error).with_constraint(constraint))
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

    /// As in `Key (a, b)=(1, 2)`, for columns of `owner`.
    pub fn key<'a>(&self, owner: &Table, columns: impl Iterator<Item = &'a Column>, values: &[ArrayRef]) -> String {
        let columns: Vec<_> = columns.collect();
        if !columns.iter().all(|column| self.may_read(owner, column)) {
            return "Key".to_owned();
        }
        let named =
            columns.iter().zip(values).map(|(it, values)| (quote_identifier(&it.label), self.value(it, values)));
        format!("Key {}", equation(named, "="))
    }

    /// The same for an entry of an index, whose columns are `terms`.
    pub fn index_key(&self, index: &Index, terms: &[Column]) -> String {
        if !index.columns_read().filter_map(|id| self.table.column(id)).all(|it| self.may_read(self.table, it)) {
            return "Key".to_owned();
        }
        let named = index.keys.iter().zip(terms).zip(&self.rows.columns).map(|((key, term), values)| {
            let is_column = matches!(key.term, IndexTerm::Column(_));
            (if is_column { quote_identifier(&term.name) } else { Cow::from(&term.name) }, self.value(term, values))
        });
        format!("Key {}", equation(named, "="))
    }

    /// Adds the row to an error, as far as the role may read it.
    pub fn with_row(&self, error: Error) -> Error {
        let columns = self.table.columns.iter().zip(&self.rows.columns).filter(|(column, _)| !column.is_hidden());
        let shown: Vec<_> = columns
            .filter(|(column, _)| self.may_read(self.table, column))
            .map(|(column, values)| {
                (Cow::from(&column.label), abbreviate(&self.value(column, values), VALUE_BYTES_SHOWN))
            })
            .collect();
        let row = match shown.len() {
            0 => return error,
            count if count < self.table.visible_columns().count() => equation(shown.into_iter(), " = "),
            _ => format!("({})", shown.into_iter().map(|(_, value)| value).collect::<Vec<_>>().join(", ")),
        };
        error.with_detail(format!("Failing row contains {row}."))
    }

    fn may_read(&self, owner: &Table, column: &Column) -> bool {
        let (catalog, role) = (self.execution.grants(), self.execution.session.current_role());
        catalog.relation(owner.oid()).is_some_and(|it| catalog.may_on_column(role, &it, column, Privilege::Select))
    }

    fn value(&self, column: &Column, values: &ArrayRef) -> String {
        let encoder = ColumnEncoder::new(&column.ty, values, Format::Text, &self.execution.session.as_pg());
        encoder.and_then(|encoder| encoder.text(self.row)).ok().flatten().unwrap_or_else(|| "null".into())
    }
}

/// As in `(a, b) = (1, 2)`.
fn equation<'a>(named: impl Iterator<Item = (Cow<'a, str>, String)>, equals: &str) -> String {
    let (names, values): (Vec<_>, Vec<_>) = named.unzip();
    format!("({}){equals}({})", names.join(", "), values.join(", "))
}

/// At most `bytes` of the text, and an ellipsis if there was more.
pub fn abbreviate(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.to_owned() } else { format!("{}...", &text[..text.floor_char_boundary(bytes)]) }
}
