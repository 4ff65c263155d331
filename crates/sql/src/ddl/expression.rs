//! Checking the expressions in a definition, and putting them in the form that the catalog stores.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use bennu_pg::{CastContext, Result, Type, Typed, bail, error};
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, Volatility};
use sqlparser::ast;

use super::Change;
use crate::bind::{Binder, Clause, Scope};
use crate::catalog::{Column, ColumnDefault, Expression, IndexTerm, Oid, Rule, Table, map_relation_names};
use crate::syntax::to_ident;
use crate::syntax::words::fold;

impl Change<'_> {
    /// Binds an expression over one row of `table`, which need not be in the catalog yet.
    pub fn row_expression(&self, table: &Table, written: &ast::Expr, clause: Clause) -> Result<(Expression, Typed)> {
        let mut binder = self.binder();
        let scope = match clause {
            Clause::Default => Scope::empty(),
            _ => Scope::of_table(table, table.name(), |column| {
                datafusion::common::Column::new_unqualified(&column.label)
            }),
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
        if typed.expr.column_refs().iter().any(|read| table.columns.iter().all(|column| column.label != read.name)) {
            bail!(InvalidColumnReference, "a stored expression cannot use the system column \"_ts\"");
        }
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

pub(super) fn without_parentheses(mut expression: &ast::Expr) -> &ast::Expr {
    while let ast::Expr::Nested(inner) = expression {
        expression = inner;
    }
    expression
}

/// The column that a name means: bare, or after its family, its table or both.
fn column_at<'a>(table: &'a Table, parts: &[String]) -> Option<&'a Column> {
    let (name, before) = parts.split_last()?;
    let family = before
        .last()
        .filter(|last| *last != table.name() || before.first().is_some_and(|first| before.len() > 1 && first == *last));
    table.find_column(family.map(String::as_str), name).ok()?
}

/// Replaces each reference to a column by the bare name that `label` gives, if it gives one.
fn map_columns<'a>(expression: &mut ast::Expr, mut label: impl FnMut(&[String]) -> Option<&'a String>) {
    let _ = ast::visit_expressions_mut(expression, |part| {
        let names: Vec<String> = match part {
            ast::Expr::Identifier(name) => vec![fold(name)],
            ast::Expr::CompoundIdentifier(names) => names.iter().map(fold).collect(),
            _ => Vec::new(),
        };
        if let Some(label) = label(&names) {
            *part = ast::Expr::Identifier(to_ident(label));
        }
        ControlFlow::<Infallible>::Continue(())
    });
}

/// Gives each column the label that its name and its namesakes call for, and rewrites the expressions that use one.
pub(super) fn relabel(table: &mut Table) -> Result<()> {
    let mut changed: Vec<(String, String)> = Vec::new();
    for position in 0..table.columns.len() {
        let column = &table.columns[position];
        let is_shadowed =
            column.family != 0 && table.columns.iter().any(|other| other.id != column.id && other.name == column.name);
        let label =
            if is_shadowed { format!("{}.{}", table.family_of(column).name, column.name) } else { column.name.clone() };
        if label != column.label {
            if table.columns.iter().any(|other| other.name == label && other.family == 0 && other.id != column.id) {
                bail!(DuplicateColumn, "column \"{label}\" of relation \"{}\" already exists", table.name());
            }
            changed.push((std::mem::replace(&mut table.columns[position].label, label.clone()), label));
        }
    }
    if changed.is_empty() {
        return Ok(());
    }
    let ids: Vec<_> = table.columns.iter().map(|column| (column.id, column.label.clone())).collect();
    for expression in expressions(table) {
        // A new column may share its old label with the one that it shadows, but no expression reads it yet.
        let is_read = |label: &String| ids.iter().any(|(id, now)| now == label && expression.columns.contains(id));
        let mut tree = expression.parse()?;
        map_columns(&mut tree, |names| {
            changed.iter().find(|(old, new)| names.first() == Some(old) && is_read(new)).map(|(_, new)| new)
        });
        expression.text = tree.to_string();
    }
    Ok(())
}

/// Every expression of a table that can read its columns.
fn expressions(table: &mut Table) -> Vec<&mut Expression> {
    let mut all = Vec::new();
    for column in &mut table.columns {
        if let Some(ColumnDefault::Generated(expression)) = &mut column.default {
            all.push(expression);
        }
    }
    for constraint in &mut table.constraints {
        if let Rule::Check(condition) = &mut constraint.rule {
            all.push(condition);
        }
    }
    for index in table.indexes.iter_mut().map(Arc::make_mut) {
        all.extend(&mut index.predicate);
        for key in &mut index.keys {
            if let IndexTerm::Expression(expression, _) = &mut key.term {
                all.push(expression);
            }
        }
    }
    all
}
