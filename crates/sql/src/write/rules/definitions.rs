//! Binds the expressions that the catalog stores: defaults, and those over one row of a table.

use arrow::datatypes::Schema;
use bennu_pg::{CastContext, Result, Type};
use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use sqlparser::ast;

use crate::bind::{Binder, Clause, Scope};
use crate::catalog::{Column, ColumnDefault, Expression, Table};
use crate::syntax::parse_expression;

/// The names under which expressions see one row of a table.
pub struct RowScope {
    pub scope: Scope,
    pub schema: DFSchema,
}

impl RowScope {
    pub fn new(table: &Table) -> Result<Self> {
        let fields = table.columns.iter().map(|column| column.ty.field(&column.label));
        let schema =
            DFSchema::try_from(Schema::new(fields.chain([Type::Timestamptz.field("_ts")]).collect::<Vec<_>>()))?;
        Ok(Self { scope: row_scope(table, table.name(), &schema.columns()), schema })
    }

    pub fn value(&self, binder: &mut Binder, expression: &Expression, ty: &Type) -> Result<Expr> {
        let value = binder.expression(&expression.parse()?, &self.scope, Clause::Check)?;
        Ok(binder.typing.cast(value, ty, CastContext::Assignment)?.expr)
    }

    pub fn condition(&self, binder: &mut Binder, expression: &Expression) -> Result<Expr> {
        self.value(binder, expression, &Type::Bool)
    }
}

/// Names a row that a plan holds in these columns.
pub fn row_scope(table: &Table, name: &str, row: &[datafusion::common::Column]) -> Scope {
    let place = |column: &Column| row[table.position(column.id).unwrap_or_default()].clone();
    Scope::of_table(table, name, place).with_stamp(row[table.columns.len()].clone())
}

/// What DEFAULT stands for in a column that is neither generated nor a row id.
pub fn default_value(binder: &mut Binder, column: &Column) -> Result<Expr> {
    let value = binder.expression(&default_syntax(Some(column))?, &Scope::empty(), Clause::Default)?;
    Ok(binder.typing.cast(value, &column.ty, CastContext::Assignment)?.expr)
}

/// The same as SQL. Where there is no such default it is NULL, as it is for `_ts`, which is `None`.
pub fn default_syntax(column: Option<&Column>) -> Result<ast::Expr> {
    match column.and_then(|column| column.default.as_ref()) {
        Some(ColumnDefault::Expression(expression)) => expression.parse(),
        Some(ColumnDefault::Sequence(oid)) => parse_expression(&format!("pg_catalog.nextval('{oid}'::regclass)")),
        _ => Ok(ast::Expr::value(ast::Value::Null)),
    }
}
