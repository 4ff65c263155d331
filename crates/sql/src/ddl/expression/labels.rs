//! A column's label is its name, with its family's before it if another column has the same. Stored expressions use it.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use bennu_pg::{Result, bail};
use sqlparser::ast;

use crate::catalog::{Column, ColumnDefault, Expression, IndexTerm, Rule, Table};
use crate::syntax::to_ident;
use crate::syntax::words::fold;

/// Gives each column the label that its name and its namesakes call for, and rewrites the expressions that use one.
pub fn relabel(table: &mut Table) -> Result<()> {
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

/// The column that a name means: bare, or after its family, its table or both.
pub(super) fn column_at<'a>(table: &'a Table, parts: &[String]) -> Option<&'a Column> {
    let (name, before) = parts.split_last()?;
    let family = before
        .last()
        .filter(|last| *last != table.name() || before.first().is_some_and(|first| before.len() > 1 && first == *last));
    table.find_column(family.map(String::as_str), name).ok()?
}

/// Replaces each reference to a column by the bare name that `label` gives, if it gives one.
pub(super) fn map_columns<'a>(expression: &mut ast::Expr, mut label: impl FnMut(&[String]) -> Option<&'a String>) {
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
