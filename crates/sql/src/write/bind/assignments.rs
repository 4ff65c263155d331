//! Binds a SET list, for UPDATE, ON CONFLICT and ON DUPLICATE KEY alike.

use std::borrow::Cow;

use bennu_pg::{Result, bail, error};
use datafusion::logical_expr::Expr;
use sqlparser::ast;

use super::destination::{Destination, Names};
use crate::bind::{Binder, Clause};
use crate::catalog::{Column, ColumnDefault, Identity, Privilege};
use crate::syntax::parse_query;
use crate::write::rules::default_value;

/// The columns assigned, and their new values.
pub(super) fn bind(
    binder: &mut Binder,
    destination: &Destination,
    names: &Names,
    assignments: &[ast::Assignment],
) -> Result<(Vec<usize>, Vec<Expr>)> {
    let (mut named, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for assignment in assignments {
        for (name, value) in single_assignments(assignment)? {
            let position = destination.column(name)?;
            let Some(column) = destination.table.columns.get(position) else {
                return Err(error!(GeneratedAlways, "column \"_ts\" cannot be updated")
                    .with_hint("To write cells at a time of your choice, name _ts in UPSERT."));
            };
            if named.contains(&position) {
                bail!(SyntaxError, "multiple assignments to same column \"{}\"", column.label);
            }
            named.push(position);
            let value = if !is_default(&value) {
                if let Some(detail) = only_default(column) {
                    let error = error!(GeneratedAlways, "column \"{}\" can only be updated to DEFAULT", column.label);
                    return Err(error.with_detail(detail));
                }
                let value = names.value(binder, &value, Clause::Update)?;
                binder.assign(value, &destination.describe(position))?.expr
            } else if is_generated(column) {
                continue;
            } else {
                default_value(binder, column)?
            };
            columns.push(position);
            values.push(value);
        }
    }
    destination.require(binder, Privilege::Update, &named);
    Ok((columns, values))
}

/// Takes `(a, b) = (x, y)` and `(a, b) = (SELECT ..)` apart.
fn single_assignments(assignment: &ast::Assignment) -> Result<Vec<(&ast::ObjectName, Cow<'_, ast::Expr>)>> {
    let names = match &assignment.target {
        ast::AssignmentTarget::ColumnName(name) => return Ok(vec![(name, Cow::Borrowed(&assignment.value))]),
        ast::AssignmentTarget::Tuple(names) => names,
    };
    let values: Vec<Cow<ast::Expr>> = match &assignment.value {
        ast::Expr::Tuple(values) => values.iter().map(Cow::Borrowed).collect(),
        ast::Expr::Subquery(query) => {
            let count = listed_outputs(query).unwrap_or(names.len());
            (0..count).map(|output| nth_output(query, output, count).map(Cow::Owned)).collect::<Result<_>>()?
        }
        other => row_arguments(other).ok_or_else(|| {
            error!(
                FeatureNotSupported,
                "source for a multiple-column UPDATE item must be a sub-SELECT or ROW() expression"
            )
        })?,
    };
    if values.len() != names.len() {
        bail!(SyntaxError, "number of columns does not match number of values");
    }
    Ok(names.iter().zip(values).collect())
}

fn row_arguments(row: &ast::Expr) -> Option<Vec<Cow<'_, ast::Expr>>> {
    let ast::Expr::Function(ast::Function { name, args: ast::FunctionArguments::List(list), .. }) = row else {
        return None;
    };
    let arguments = list.args.iter().map(|argument| match argument {
        ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(value)) => Some(Cow::Borrowed(value)),
        _ => None,
    });
    name.to_string().eq_ignore_ascii_case("row").then(|| arguments.collect())?
}

/// How many outputs a query has, if its text alone tells.
fn listed_outputs(query: &ast::Query) -> Option<usize> {
    let items = &query.body.as_select()?.projection;
    let is_single = |item| matches!(item, &ast::SelectItem::UnnamedExpr(_) | &ast::SelectItem::ExprWithAlias { .. });
    items.iter().all(is_single).then_some(items.len())
}

/// A scalar subquery for one of a query's outputs.
fn nth_output(query: &ast::Query, output: usize, count: usize) -> Result<ast::Expr> {
    let names: Vec<String> = (0..count).map(|output| format!("_{output}")).collect();
    let mut wrapper = parse_query(&format!("SELECT _{output} FROM (SELECT 1) AS _row ({})", names.join(", ")))?;
    if let ast::SetExpr::Select(select) = &mut *wrapper.body
        && let [ast::TableWithJoins { relation: ast::TableFactor::Derived { subquery, .. }, .. }] =
            select.from.as_mut_slice()
    {
        **subquery = query.clone();
    }
    Ok(ast::Expr::Subquery(Box::new(wrapper)))
}

pub(super) fn is_default(value: &ast::Expr) -> bool {
    matches!(value, ast::Expr::Identifier(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("default"))
}

pub(super) fn is_generated(column: &Column) -> bool {
    matches!(column.default, Some(ColumnDefault::Generated(_)))
}

/// Why a column takes no value but DEFAULT, if that is so.
pub(super) fn only_default(column: &Column) -> Option<String> {
    let kind = match column.identity {
        Some(Identity::Always) => "an identity column defined as GENERATED ALWAYS",
        _ if is_generated(column) => "a generated column",
        _ => return None,
    };
    Some(format!("Column \"{}\" is {kind}.", column.label))
}
