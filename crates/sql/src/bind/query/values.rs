//! VALUES lists. A long list of constants becomes one Arrow batch, which costs the optimizer nothing to look at.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use bennu_pg::{CastContext, Result, Type, Typed, bail};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::logical_expr::{Expr, LogicalPlan, Values};
use sqlparser::ast;

use super::Rows;
use super::targets::repeated_next_values;
use crate::bind::marker::{has_subquery, is_set_function};
use crate::bind::plan::{columns_of, contains, named, one_row, projection};
use crate::bind::{Binder, Clause, OutputColumn, Scope, Target, at};

/// Shorter lists stay expressions, which the direct path evaluates without planning.
const BATCH_ROWS_MIN: usize = 256;

impl Binder {
    pub(super) fn values(&mut self, values: &ast::Values, assigned: &[OutputColumn]) -> Result<Rows> {
        let width = values.rows.first().map_or(0, |row| row.content.len());
        if values.rows.iter().any(|row| row.content.len() != width) {
            bail!(SyntaxError, "VALUES lists must all be the same length");
        }
        let column = |binder: &mut Self, position| binder.values_column(values, position, assigned.get(position));
        let columns: Vec<(Vec<Expr>, Type)> = self.within(&Scope::empty(), Clause::Values, |binder| {
            (0..width).map(|position| column(binder, position)).collect::<Result<_>>()
        })?;
        let name = |position: usize| format!("column{}", position + 1);
        let target = |(position, value)| Target { name: name(position), value, origin: None };
        let has_sets = columns.iter().flat_map(|(cells, _)| cells).any(|cell| contains(cell, is_set_function));
        if has_sets && (values.rows.len() > 1 || assigned.is_empty()) {
            bail!(FeatureNotSupported, "set-returning functions are not allowed in VALUES");
        }
        if values.rows.len() == 1 {
            let only_row = columns.into_iter().map(|(mut cells, ty)| Typed::new(cells.remove(0), ty));
            return Ok(Rows::new(one_row(), only_row.enumerate().map(target).collect()));
        }
        let (fields, outputs): (Vec<_>, Vec<_>) =
            columns.iter().enumerate().map(|(position, (_, ty))| self.fresh_field(&name(position), ty)).unzip();
        let columns = columns.into_iter().map(|(cells, _)| cells).collect();
        let mut rows = self.values_plan(Schema::new(fields), columns, values.rows.len())?;
        rows.targets = outputs.into_iter().enumerate().map(target).collect();
        Ok(rows)
    }

    fn values_column(
        &mut self,
        values: &ast::Values,
        position: usize,
        assigned: Option<&OutputColumn>,
    ) -> Result<(Vec<Expr>, Type)> {
        let written = || values.rows.iter().map(|row| &row.content[position]);
        let cells = self.values_of(written())?;
        let ty = match assigned {
            Some(column) => column.ty.clone(),
            None => self.typing.common_type("VALUES", cells.iter().map(|cell| &cell.ty))?,
        };
        let convert = |(cell, written): (Typed, &ast::Expr)| {
            let cell = match assigned {
                Some(column) => self.assign(cell, column),
                None => self.typing.cast(cell, &ty, CastContext::Implicit),
            };
            cell.map(|cell| cell.expr).map_err(|error| at(error, written))
        };
        Ok((cells.into_iter().zip(written()).map(convert).collect::<Result<_>>()?, ty))
    }

    fn values_plan(&mut self, schema: Schema, columns: Vec<Vec<Expr>>, length: usize) -> Result<Rows> {
        let names = DFSchema::try_from(schema.clone())?;
        if length >= BATCH_ROWS_MIN && columns.iter().flatten().all(|cell| cell.as_literal().is_some()) {
            let constant = |cell| if let Expr::Literal(value, _) = cell { Some(value) } else { None };
            let array = |cells: Vec<Expr>| ScalarValue::iter_to_array(cells.into_iter().filter_map(constant));
            let batch =
                RecordBatch::try_new(Arc::new(schema), columns.into_iter().map(array).collect::<Result<_, _>>()?)?;
            let source = provider_as_source(Arc::new(MemTable::try_new(batch.schema(), vec![vec![batch]])?));
            let scan = self.scan("values", source)?;
            let exprs =
                columns_of(&scan).into_iter().zip(names.columns()).map(|(value, name)| named(value, &name)).collect();
            return Ok(Rows::new(projection(scan, exprs)?, Vec::new()));
        }
        let mut columns: Vec<_> = columns.into_iter().map(Vec::into_iter).collect();
        let rows: Vec<Vec<Expr>> =
            (0..length).map(|_| columns.iter_mut().filter_map(Iterator::next).collect()).collect();
        if rows.iter().all(|row| !row.iter().any(has_subquery) && repeated_next_values(row.iter()).is_empty()) {
            return Ok(Rows::new(LogicalPlan::Values(Values { schema: Arc::new(names), values: rows }), Vec::new()));
        }
        let branches = rows.into_iter().map(|row| (one_row(), row)).collect();
        self.concatenation(branches, &names.columns())
    }
}
