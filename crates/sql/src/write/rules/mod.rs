//! What a table demands of every write: its constraints, generated columns, indexes and foreign keys, bound once.
//!
//! Invariant: a row is *sound* if it meets NOT NULL and CHECK, and every stored row is. So a write that cannot make a
//! sound row unsound need not read it.

mod definitions;
mod violation;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{Int64Type, TimestampMicrosecondType};
use bennu_pg::{Error, Result, error};

pub use self::definitions::{RowScope, default_syntax, default_value, row_scope};
pub use self::violation::{Violation, abbreviate};
use super::batch::{Expressions, Rows};
use super::foreign_key::Link;
use super::index::IndexWriter;
use super::storage::Storage;
use crate::bind::Binder;
use crate::catalog::{ColumnDefault, Table};
use crate::execute::Execution;

pub(super) struct Rules {
    pub storage: Arc<Storage>,
    pub indexes: Vec<IndexWriter>,
    /// The foreign keys from this table, and those to it.
    pub parents: Vec<Arc<Link>>,
    pub children: Vec<Arc<Link>>,
    pub views: Vec<ViewCondition>,
    required: Vec<usize>,
    check_names: Vec<String>,
    checks: Expressions,
    generated: Vec<usize>,
    generated_cells: Vec<usize>,
    generators: Expressions,
    row_timestamp: Option<usize>,
}

/// The WHERE of a view, which rows that are written through it must meet.
pub(super) struct ViewCondition {
    pub name: String,
    pub condition: Expressions,
}

impl ViewCondition {
    pub fn check(&self, table: &Table, rows: &Rows, execution: &Execution) -> Result<()> {
        let verdicts = self.condition.evaluate(rows, execution)?;
        let first_unmet = |verdicts: &ArrayRef| verdicts.as_boolean().iter().position(|met| met != Some(true));
        let Some(row) = verdicts.iter().filter_map(first_unmet).min() else { return Ok(()) };
        let error = error!(WithCheckOptionViolation, "new row violates check option for view \"{}\"", self.name);
        Err(Violation { table, rows, row, execution }.with_row(error))
    }
}

impl Rules {
    pub fn bind(binder: &mut Binder, table: &Arc<Table>) -> Result<Self> {
        let catalog = binder.catalog.clone();
        let storage = Arc::new(Storage::new(table.clone())?);
        let row = RowScope::new(table)?;

        // PostgreSQL tests them in the order of their names.
        let mut checks: Vec<_> = table.checks().collect();
        checks.sort_by_key(|(constraint, _)| &constraint.name);
        let conditions = checks.iter().map(|(_, check)| row.condition(binder, check)).collect::<Result<Vec<_>>>()?;

        let (mut generated, mut generators) = (Vec::new(), Vec::new());
        for (position, column) in table.columns.iter().enumerate() {
            if let Some(ColumnDefault::Generated(expression)) = &column.default {
                generated.push(position);
                generators.push(row.value(binder, expression, &column.ty)?);
            }
        }
        let link = |child, constraint, key| Link::new(child, constraint, key, &catalog).map(Arc::new);
        let indexes = table.indexes.iter().map(|index| IndexWriter::bind(binder, &storage, &row, index));
        let children = catalog.references_to(table.oid());
        Ok(Self {
            indexes: indexes.collect::<Result<_>>()?,
            parents: table.foreign_keys().map(|(it, key)| link(table, it, key)).collect::<Result<_>>()?,
            children: children.map(|(child, it, key)| link(child, it, key)).collect::<Result<_>>()?,
            views: Vec::new(),
            required: (0..table.columns.len()).filter(|&column| !table.columns[column].nullable).collect(),
            check_names: checks.iter().map(|(constraint, _)| constraint.name.clone()).collect(),
            checks: Expressions::new(&row.schema, conditions)?,
            generated_cells: storage.outside_key(generated.iter().copied()),
            generated,
            generators: Expressions::new(&row.schema, generators)?,
            row_timestamp: table.row_timestamp().and_then(|column| table.position(column.id)),
            storage,
        })
    }

    pub fn table(&self) -> &Arc<Table> {
        &self.storage.table
    }

    /// Whether a change to a row can call for work in other tables.
    pub fn reaches_other_tables(&self) -> bool {
        !(self.indexes.is_empty() && self.parents.is_empty() && self.children.is_empty())
    }

    /// Whether any of these cells, written into any sound row, would leave it sound.
    pub fn keeps_sound(&self, rows: &Rows) -> bool {
        self.check_names.is_empty()
            && self.views.is_empty()
            && self.generated.is_empty()
            && self.required.iter().all(|&column| rows.columns[column].null_count() == 0)
    }

    /// Whether assigning these values to any sound row would leave it sound, under its key, with an automatic stamp.
    pub fn keeps_sound_unread(&self, assigned: &[usize], values: &[ArrayRef]) -> bool {
        let is_harmless = |(column, values): (&usize, &ArrayRef)| {
            !self.storage.key.contains(column) && (values.null_count() == 0 || self.table().columns[*column].nullable)
        };
        self.check_names.is_empty()
            && self.views.is_empty()
            && self.generated.is_empty()
            && self.row_timestamp.is_none()
            && assigned.iter().zip(values).all(is_harmless)
    }

    /// Tests NOT NULL and CHECK, and reports the first row that fails.
    pub fn check(&self, rows: &Rows, execution: &Execution) -> Result<()> {
        let null = self.first_null(rows, &self.required);
        let verdicts = self.checks.evaluate(rows, execution)?;
        let first_false = |(check, verdicts): (usize, &ArrayRef)| {
            Some((verdicts.as_boolean().iter().position(|verdict| verdict == Some(false))?, check))
        };
        let violation = |row| Violation { table: self.table(), rows, row, execution };
        match (null, verdicts.iter().enumerate().filter_map(first_false).min()) {
            (null, Some((row, check))) if null.is_none_or(|(null_row, _)| row < null_row) => {
                Err(violation(row).check(&self.check_names[check]))
            }
            (Some((row, column)), _) => Err(violation(row).not_null(&self.table().columns[column])),
            _ => self.views.iter().try_for_each(|view| view.check(self.table(), rows, execution)),
        }
    }

    /// Tests what must hold before rows can even be looked up.
    pub fn check_key(&self, rows: &Rows, execution: &Execution) -> Result<()> {
        match self.first_null(rows, &self.storage.key) {
            Some((row, column)) => {
                Err(Violation { table: self.table(), rows, row, execution }.not_null(&self.table().columns[column]))
            }
            None => Ok(()),
        }
    }

    /// The first row with a NULL that one of these columns forbids, and that column.
    fn first_null(&self, rows: &Rows, columns: &[usize]) -> Option<(usize, usize)> {
        let first = |&column: &usize| {
            let nulls = rows.columns[column].nulls().filter(|nulls| nulls.null_count() > 0)?;
            Some((nulls.iter().position(|is_valid| !is_valid)?, column))
        };
        columns.iter().filter(|&&column| !self.table().columns[column].nullable).filter_map(first).min()
    }

    pub fn duplicate_key(&self, rows: &Rows, row: usize, execution: &Execution) -> Error {
        let table = self.table();
        let violation = Violation { table, rows, row, execution };
        let key = violation.key(table, table.key_columns().map(|(_, column)| column), &rows.pick(&self.storage.key));
        violation.unique(table.primary_key().map_or(table.name(), |constraint| &constraint.name), &key)
    }

    /// Computes the generated columns from the others.
    pub fn generate(&self, rows: &mut Rows, execution: &Execution) -> Result<()> {
        for (&column, values) in self.generated.iter().zip(self.generators.evaluate(rows, execution)?) {
            rows.columns[column] = values;
        }
        Ok(())
    }

    pub fn generated_cells(&self) -> &[usize] {
        &self.generated_cells
    }

    pub fn generates_key(&self) -> bool {
        self.generated.len() > self.generated_cells.len()
    }

    /// The stamps with which to write these rows. NULL asks for an automatic one.
    pub fn stamps(&self, rows: &Rows) -> Result<ArrayRef> {
        let Some(column) = self.row_timestamp else { return Ok(rows.columns[self.storage.stamp_column()].clone()) };
        let keys = &rows.columns[column];
        if keys.null_count() > 0 {
            let name = &self.table().columns[column].label;
            return Err(error!(NotNullViolation, "null value in ROW_TIMESTAMP column \"{name}\"").with_column(name));
        }
        Ok(match keys.as_primitive_opt::<Int64Type>() {
            Some(millis) => Arc::new(millis.unary::<_, TimestampMicrosecondType>(|millis| millis.saturating_mul(1000))),
            None => keys.clone(),
        })
    }
}
