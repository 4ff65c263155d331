//! Binds a SET list, for UPDATE, ON CONFLICT and ON DUPLICATE KEY alike.

use bennu_pg::{Result, Type, Typed, bail, error};
use datafusion::logical_expr::Expr;
use sqlparser::ast;

use super::destination::{Destination, Names};
use crate::bind::{Binder, Clause};
use crate::catalog::{Column, Identity, Privilege};
use crate::syntax::write::Assignment;
use crate::syntax::{parse_query, to_ident};
use crate::write::rules::default_value;

/// The columns assigned, and their new values.
pub(super) fn bind(
    binder: &mut Binder,
    destination: &Destination,
    names: &Names,
    assignments: &[Assignment],
) -> Result<(Vec<usize>, Vec<Expr>)> {
    let mut assigned: Vec<Assigned> = Vec::new();
    for assignment in assignments {
        for (name, value) in single_assignments(binder, names, assignment)? {
            let position = destination.column(name)?;
            let Some(column) = destination.table.columns.get(position) else {
                return Err(error!(GeneratedAlways, "column \"_ts\" cannot be updated")
                    .with_hint("To write cells at a time of your choice, name _ts in UPSERT."));
            };
            let is_partial = assignment.subscript.is_some();
            let earlier = assigned.iter().position(|it| it.position == position).map(|at| assigned.remove(at));
            if earlier.as_ref().is_some_and(|earlier| !(earlier.is_partial && is_partial)) {
                bail!(SyntaxError, "multiple assignments to same column \"{}\"", column.label);
            }
            if !is_partial && matches!(value, Value::Written(value) if is_default(value)) {
                let value = column.generated().is_none().then(|| default_value(binder, column)).transpose()?;
                assigned.push(Assigned { position, is_partial, value });
                continue;
            }
            if let Some(detail) = only_default(column) {
                let error = error!(GeneratedAlways, "column \"{}\" can only be updated to DEFAULT", column.label);
                return Err(error.with_detail(detail));
            }
            let mut value = match value {
                Value::Written(value) => names.value(binder, value, Clause::Update)?,
                Value::Bound(value) => *value,
            };
            if let Some(subscript) = &assignment.subscript {
                let array = match earlier.and_then(|earlier| earlier.value) {
                    Some(so_far) => Typed::new(so_far, column.ty.clone()),
                    None => names.value(binder, &stored_value(destination, name), Clause::Update)?,
                };
                let index = names.value(binder, subscript, Clause::Update)?;
                value = binder.typing.assign_element(array, index, value)?;
            }
            let value = Some(binder.assign(value, &destination.describe(position))?.expr);
            assigned.push(Assigned { position, is_partial, value });
        }
    }
    destination.require(binder, Privilege::Update, &assigned.iter().map(|it| it.position).collect::<Vec<_>>());
    Ok(assigned.into_iter().filter_map(|it| Some((it.position, it.value?))).unzip())
}

/// A column that the list has named.
struct Assigned {
    position: usize,
    /// Whether it names only elements, as it may more than once.
    is_partial: bool,
    /// `None` for a generated column, which the writer computes.
    value: Option<Expr>,
}

/// An assigned column as an expression, qualified so that it can mean no other.
fn stored_value(destination: &Destination, name: &ast::ObjectName) -> ast::Expr {
    let own = name.0.iter().filter_map(|part| part.as_ident().cloned());
    ast::Expr::CompoundIdentifier([to_ident(&destination.name)].into_iter().chain(own).collect())
}

/// What is assigned to one column.
enum Value<'a> {
    Written(&'a ast::Expr),
    /// One output of a subquery that serves several columns.
    Bound(Box<Typed>),
}

/// Takes `(a, b) = (x, y)` and `(a, b) = (SELECT ..)` apart.
fn single_assignments<'a>(
    binder: &mut Binder,
    scope: &Names,
    assignment: &'a Assignment,
) -> Result<Vec<(&'a ast::ObjectName, Value<'a>)>> {
    let names = match &assignment.target {
        ast::AssignmentTarget::ColumnName(name) => return Ok(vec![(name, Value::Written(&assignment.value))]),
        ast::AssignmentTarget::Tuple(names) => names,
    };
    let values: Vec<Value> = match &assignment.value {
        ast::Expr::Tuple(values) => values.iter().map(Value::Written).collect(),
        ast::Expr::Subquery(query) => {
            let row = scope.value(binder, &whole_row(query)?, Clause::Update)?;
            let count = if let Type::Record(fields) = &row.ty { fields.len() } else { 0 };
            let output = |output| Ok(Value::Bound(Box::new(binder.typing.field_at(row.clone(), output)?)));
            (0..count).map(output).collect::<Result<_>>()?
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

fn row_arguments(row: &ast::Expr) -> Option<Vec<Value<'_>>> {
    let ast::Expr::Function(ast::Function { name, args: ast::FunctionArguments::List(list), .. }) = row else {
        return None;
    };
    let arguments = list.args.iter().map(|argument| match argument {
        ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(value)) => Some(Value::Written(value)),
        _ => None,
    });
    name.to_string().eq_ignore_ascii_case("row").then(|| arguments.collect())?
}

/// A scalar subquery that gives a query's row as a record, so that all its outputs come from one run of it.
fn whole_row(query: &ast::Query) -> Result<ast::Expr> {
    let mut wrapper = parse_query(r#"SELECT "*row*" FROM (SELECT 1) AS "*row*""#)?;
    if let ast::SetExpr::Select(select) = &mut *wrapper.body
        && let [ast::TableWithJoins { relation: ast::TableFactor::Derived { subquery, .. }, .. }] =
            select.from.as_mut_slice()
    {
        **subquery = query.clone();
    }
    Ok(ast::Expr::Subquery(Box::new(wrapper)))
}

pub(super) fn is_default(value: &ast::Expr) -> bool {
    match value {
        ast::Expr::Identifier(word) => word.quote_style.is_none() && word.value.eq_ignore_ascii_case("default"),
        ast::Expr::Nested(inner) => is_default(inner),
        _ => false,
    }
}

/// Why a column takes no value but DEFAULT, if that is so.
pub(super) fn only_default(column: &Column) -> Option<String> {
    let kind = match column.identity {
        Some(Identity::Always) => "an identity column defined as GENERATED ALWAYS",
        _ if column.generated().is_some() => "a generated column",
        _ => return None,
    };
    Some(format!("Column \"{}\" is {kind}.", column.label))
}
