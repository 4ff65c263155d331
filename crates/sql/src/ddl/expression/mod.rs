//! Checking the expressions in a definition, and putting them in the form that the catalog stores.
//!
//! Invariant: a stored expression means the same to every connection: it names columns by their labels, relations by
//! their OIDs, and times exactly.

mod labels;
mod times;

use bennu_pg::{CastContext, Error, Result, Type, Typed, bail, error};
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, Volatility};
use sqlparser::ast;

pub use self::labels::relabel;
use self::labels::{column_at, map_columns};
use super::change::CatalogChange;
use crate::bind::{Binder, Clause, STAMP, Scope};
use crate::catalog::{Column, ColumnDefault, Expression, Oid, Table, map_relation_names};
use crate::syntax::without_parentheses;

impl CatalogChange<'_> {
    /// Binds an expression over one row of `table`, which need not be in the catalog yet.
    pub fn row_expression(&self, table: &Table, written: &ast::Expr, clause: Clause) -> Result<(Expression, Typed)> {
        let mut binder = self.binder();
        let plan_column = |label: &str| datafusion::common::Column::new_unqualified(label);
        let row = || Scope::of_table(table, table.name(), |column| plan_column(&column.label));
        let scope = match clause {
            Clause::Default => Scope::empty(),
            // It is known there only to be refused for what it is.
            Clause::IndexExpression | Clause::IndexPredicate => row().with_stamp(plan_column(STAMP)),
            _ => row(),
        };
        let typed = binder.expression(written, &scope, clause)?;

        let mut stored = without_parentheses(written).clone();
        let typed = match self.fix_times(&mut stored, std::slice::from_ref(&typed.expr))? {
            true => binder.expression(&stored, &scope, clause)?,
            false => typed,
        };
        let mut columns = Vec::new();
        map_columns(&mut stored, |parts| {
            let column = column_at(table, parts)?;
            columns.extend((!columns.contains(&column.id)).then_some(column.id));
            Some(&column.label)
        });
        refuse_stamp_in_index(typed.expr.column_refs().into_iter().map(|read| &read.name))?;
        let relations = self.pin_relations(&mut stored)?;
        Ok((Expression { text: stored.to_string(), columns, relations }, typed))
    }

    /// A check's or an index's condition.
    pub fn condition(
        &self,
        table: &Table,
        written: &ast::Expr,
        clause: Clause,
        owner: &str,
    ) -> Result<(Expression, Typed)> {
        let (stored, typed) = self.row_expression(table, written, clause)?;
        if !matches!(typed.ty, Type::Bool | Type::Unknown) {
            bail!(DatatypeMismatch, "argument of {owner} must be type boolean, not type {}", typed.ty.plain());
        }
        Ok((stored, self.binder().typing.cast(typed, &Type::Bool, CastContext::Assignment)?))
    }

    /// A default or a generation expression, and its value in the column's type.
    pub fn column_value(
        &self,
        table: &Table,
        column: &Column,
        written: &ast::Expr,
        clause: Clause,
    ) -> Result<(Expression, Typed)> {
        let (mut stored, typed) = self.row_expression(table, written, clause)?;
        let mut binder = self.binder();
        if !binder.typing.can_cast(&typed.ty, &column.ty, CastContext::Assignment) {
            let (name, wanted, found) = (&column.label, column.ty.plain(), typed.ty.plain());
            let error = error!(
                DatatypeMismatch,
                "column \"{name}\" is of type {wanted} but default expression is of type {found}"
            );
            return Err(error.with_hint("You will need to rewrite or cast the expression."));
        }
        let (value, mut tree) = (binder.typing.cast(typed, &column.ty, CastContext::Assignment)?, stored.parse()?);
        if self.fix_times(&mut tree, std::slice::from_ref(&value.expr))? {
            stored.text = tree.to_string();
        }
        Ok((stored, value))
    }

    /// `DEFAULT NULL` is no default, and `nextval` of a sequence needs no expression.
    pub fn default(&self, table: &Table, column: &Column, written: &ast::Expr) -> Result<Option<ColumnDefault>> {
        let (stored, value) = self.column_value(table, column, written, Clause::Default)?;
        if value.as_literal().is_some_and(|value| value.is_null()) {
            return Ok(None);
        }
        let is_nextval = |oid: &Oid| {
            let call = stored.text.to_lowercase().replace("pg_catalog.", "").replace("::regclass", "");
            call == format!("nextval('{oid}')") && column.ty.is_integer() && self.catalog().sequence(*oid).is_some()
        };
        let sequence = stored.relations.first().copied().filter(is_nextval);
        Ok(Some(sequence.map_or(ColumnDefault::Expression(stored), ColumnDefault::Sequence)))
    }

    /// Replaces the names of relations in string literals by their OIDs, and lists those.
    pub fn pin_relations(&self, tree: &mut impl ast::VisitMut) -> Result<Vec<Oid>> {
        let mut relations = Vec::new();
        map_relation_names(tree, |name| {
            let oid = self.catalog().resolve_text(&self.path, name)?.oid();
            relations.push(oid);
            Ok(oid.to_string())
        })?;
        Ok(relations)
    }
}

/// `_ts` is the one column of a row that an index cannot name.
pub(super) fn refuse_stamp_in_index<'a>(columns: impl IntoIterator<Item = &'a String>) -> Result<()> {
    if columns.into_iter().any(|name| name == STAMP) {
        return Err(Error::unsupported("an index on _ts or PHOENIX_ROW_TIMESTAMP()")
            .with_hint("A condition on _ts skips blocks without one."));
    }
    Ok(())
}

pub(super) fn refuse_parameters(binder: &Binder) -> Result<()> {
    match binder.typing.parameters().len() {
        0 => Ok(()),
        last => bail!(UndefinedParameter, "there is no parameter ${last}"),
    }
}

/// The most volatile of the functions that an expression calls.
pub(super) fn volatility(value: &Typed) -> Volatility {
    let calls = |wanted| {
        let is_one =
            |part: &Expr| Ok(matches!(part, Expr::ScalarFunction(call) if call.func.signature().volatility == wanted));
        value.expr.exists(is_one).unwrap_or(true)
    };
    [Volatility::Volatile, Volatility::Stable].into_iter().find(|level| calls(*level)).unwrap_or(Volatility::Immutable)
}
