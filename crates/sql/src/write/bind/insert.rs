//! Binds INSERT and UPSERT: the columns listed, and the query that gives their values.

use std::borrow::Cow;

use bennu_pg::{Result, SqlState, bail, error};
use datafusion::logical_expr::{Expr, LogicalPlan};
use sqlparser::ast;

use super::assignments::{is_default, only_default};
use super::conflict::{refuse_assigning, when_present};
use super::destination::Destination;
use super::{BoundStep, Returning};
use crate::bind::{Binder, BoundQuery, OutputColumn, one_row, type_of};
use crate::catalog::{DynamicColumn, Extent, Privilege};
use crate::execute::Query;
use crate::syntax::write::{Insert, InsertColumn, Overriding, Present};
use crate::write::batch::Expressions;
use crate::write::operation::{Insertion, Operation, Proposal, Step};
use crate::write::rules::{ViewCondition, default_syntax};

pub(super) fn bind(
    binder: &mut Binder,
    destination: &Destination,
    insert: &Insert,
    returning: Option<&[ast::SelectItem]>,
) -> Result<BoundStep> {
    let is_upsert = !matches!(insert.present, Present::Refuse | Present::OnConflict { .. });
    let (listed, dynamic) = listed_columns(destination, &insert.columns)?;
    refuse_assigning(&dynamic, &insert.present)?;
    let (mut source, mut supplied) = match &insert.source {
        Some(query) => source(binder, destination, insert, (&listed, &dynamic), query, is_upsert)?,
        None => (one_row(), Vec::new()),
    };
    let named: Vec<usize> = supplied.iter().flatten().copied().collect();
    let overwrites = matches!(insert.present, Present::Overwrite);
    for privilege in [Privilege::Insert].into_iter().chain(overwrites.then_some(Privilege::Update)) {
        destination.require(binder, privilege, &named);
        if is_upsert {
            destination.require_for_constants(binder, privilege);
        }
        // No view has a say over cells that it does not name.
        for column in &dynamic {
            binder.require(destination.table.oid(), privilege, Extent::Family(column.family.0 as usize));
        }
    }
    if is_upsert {
        destination.require(binder, Privilege::Update, &[]);
    }
    let mut view = None;
    if is_upsert && !destination.conditions.is_empty() {
        source = with_view_constants(binder, destination, source, &mut supplied)?;
        let condition = Expressions::new(destination.row(), destination.conditions.clone())?;
        view = Some(ViewCondition { name: destination.relation_name().to_owned(), condition });
    }
    let rules = destination.rules(binder)?;
    let proposal = Proposal::bind(binder, &rules, supplied)?.with_dynamic(dynamic);
    let when_present = when_present(binder, destination, &proposal, &insert.present)?;

    let names = destination.names(binder)?;
    let returning = Returning::bind(binder, returning, &names)?;
    let step = Step {
        rules,
        source: Query::new(source),
        operation: Operation::Insert(Insertion { proposal, when_present, view }),
        returning: returning.formula(binder, destination.row())?,
    };
    Ok((step, returning.columns))
}

/// The query that gives the values, and where in a row each of its outputs goes.
fn source(
    binder: &mut Binder,
    destination: &Destination,
    insert: &Insert,
    (listed, dynamic): (&[usize], &[DynamicColumn]),
    query: &ast::Query,
    is_upsert: bool,
) -> Result<(LogicalPlan, Vec<Option<usize>>)> {
    let targets: Vec<Result<usize>> = match listed {
        [] => {
            let columns = destination.default_columns().into_iter();
            columns.map(|(name, position)| position.ok_or_else(|| destination.computed_column(&name))).collect()
        }
        _ => listed.iter().copied().map(Ok).collect(),
    };
    let writable: Vec<usize> = targets.iter().map_while(|target| target.as_ref().ok().copied()).collect();
    let describe = |&at: &usize| match at.checked_sub(destination.stamp_column() + 1).map(|place| &dynamic[place]) {
        Some(column) => OutputColumn::new(&*column.name, column.ty.clone()),
        None if is_upsert => destination.describe_for_upsert(at),
        None => destination.describe(at),
    };
    let (query, only_defaults) = with_defaults(destination, &writable, query)?;
    let columns: Vec<OutputColumn> = writable.iter().map(describe).collect();
    let bound = values_for(binder, &query, &columns, targets.len(), !insert.columns.is_empty())?;

    let mut supplied = Vec::new();
    for (output, target) in targets.into_iter().take(bound.columns.len()).enumerate() {
        let position = target?;
        supplied
            .push(takes_value(destination, position, only_defaults[output], insert.overriding)?.then_some(position));
    }
    Ok((bound.plan, supplied))
}

/// Whether the value that an INSERT gives a column is stored, and not replaced by one that is generated.
pub(super) fn takes_value(
    destination: &Destination,
    position: usize,
    is_default: bool,
    overriding: Option<Overriding>,
) -> Result<bool> {
    let Some(column) = destination.table.columns.get(position) else { return Ok(true) };
    let is_identity = column.identity.is_some();
    if let Some(detail) = only_default(column).filter(|_| !is_default)
        && !(is_identity && overriding.is_some())
    {
        let error = error!(GeneratedAlways, "cannot insert a non-DEFAULT value into column \"{}\"", column.label);
        let error = error.with_detail(detail);
        return Err(if is_identity { error.with_hint("Use OVERRIDING SYSTEM VALUE to override.") } else { error });
    }
    let is_overridden = is_identity && overriding == Some(Overriding::UserValue);
    Ok(!is_overridden && column.generated().is_none())
}

/// An INSERT must give `wanted` values, or at most so many unless that `is_exact`.
pub(super) fn require_value_count(given: usize, wanted: usize, is_exact: bool) -> Result<()> {
    if given > wanted {
        bail!(SyntaxError, "INSERT has more expressions than target columns");
    }
    if given < wanted && is_exact {
        bail!(SyntaxError, "INSERT has more target columns than expressions");
    }
    Ok(())
}

/// Binds a query for `columns`. It must give `count` outputs, or at most so many unless the count `is_exact`.
pub(super) fn values_for(
    binder: &mut Binder,
    query: &ast::Query,
    columns: &[OutputColumn],
    count: usize,
    is_exact: bool,
) -> Result<BoundQuery> {
    let bound = binder.query_for(query, columns)?;
    require_value_count(bound.columns.len(), count, is_exact)?;
    Ok(bound)
}

/// Where each column goes in a row, and the dynamic ones, which go after `_ts`.
fn listed_columns(destination: &Destination, named: &[InsertColumn]) -> Result<(Vec<usize>, Vec<DynamicColumn>)> {
    let (mut positions, mut dynamic) = (Vec::new(), Vec::<DynamicColumn>::new());
    for column in named {
        positions.push(match (destination.column(&column.name), &column.data_type) {
            (Err(error), Some(ty)) if error.state == SqlState::UndefinedColumn => {
                let column = destination.dynamic_column(&column.name, type_of(ty)?)?;
                if dynamic.iter().any(|earlier| earlier.is_same_cell(&column)) {
                    bail!(DuplicateColumn, "column \"{}\" specified more than once", column.name);
                }
                dynamic.push(column);
                destination.stamp_column() + dynamic.len()
            }
            (found, _) => found?,
        });
    }
    Ok((distinct_columns(destination, positions)?, dynamic))
}

pub(super) fn distinct_columns(destination: &Destination, positions: Vec<usize>) -> Result<Vec<usize>> {
    let mut seen = std::collections::HashSet::new();
    match positions.iter().find(|&&position| !seen.insert(position)) {
        Some(&twice) => {
            bail!(DuplicateColumn, "column \"{}\" specified more than once", destination.describe(twice).name)
        }
        None => Ok(positions),
    }
}

/// The query with each DEFAULT of its VALUES spelt out, and for each column whether it is given nothing else.
fn with_defaults<'a>(
    destination: &Destination,
    columns: &[usize],
    query: &'a ast::Query,
) -> Result<(Cow<'a, ast::Query>, Vec<bool>)> {
    let rows = match &*query.body {
        ast::SetExpr::Values(values) if values.rows.iter().any(|row| row.content.iter().any(is_default)) => {
            &values.rows
        }
        _ => return Ok((Cow::Borrowed(query), vec![false; columns.len()])),
    };
    let only_default = |output| rows.iter().all(|row| row.content.get(output).is_some_and(is_default));
    let defaults = columns.iter().map(|&at| default_syntax(destination.table.columns.get(at)));
    let defaults = defaults.collect::<Result<Vec<_>>>()?;
    let mut query = query.clone();
    if let ast::SetExpr::Values(values) = &mut *query.body {
        let cells = values.rows.iter_mut().flat_map(|row| row.content.iter_mut().zip(&defaults));
        cells.filter(|(value, _)| is_default(value)).for_each(|(value, default)| value.clone_from(default));
    }
    Ok((Cow::Owned(query), (0..columns.len()).map(only_default).collect()))
}

/// Supplies the columns that a view's WHERE fixes, unless the statement does.
fn with_view_constants(
    binder: &mut Binder,
    destination: &Destination,
    source: LogicalPlan,
    supplied: &mut Vec<Option<usize>>,
) -> Result<LogicalPlan> {
    let Some(constants) = &destination.constants else {
        return Err(error!(
            ObjectNotInPrerequisiteState,
            "cannot upsert into view \"{}\"",
            destination.relation_name()
        )
        .with_detail("Its WHERE clause is not a conjunction of column = constant."));
    };
    let mut outputs: Vec<Expr> = source.schema().columns().into_iter().map(Expr::Column).collect();
    let tenant = binder.tenant_of(&destination.table)?.map(|(position, _)| position);
    for (position, value) in constants {
        if tenant != Some(*position) && !supplied.contains(&Some(*position)) {
            supplied.push(Some(*position));
            outputs.push(value.clone());
        }
    }
    binder.project_by_position(source, outputs)
}
