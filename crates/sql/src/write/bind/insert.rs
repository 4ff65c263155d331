//! Binds INSERT and UPSERT.

use std::borrow::Cow;
use std::sync::Arc;

use bennu_pg::{Error, Result, SqlState, bail, error};
use datafusion::common::DFSchema;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan};
use sqlparser::ast;

use super::assignments::{self, is_default, is_generated, only_default};
use super::destination::{Destination, Names};
use super::{BoundStep, Returning};
use crate::bind::{Binder, BoundQuery, Clause, OutputColumn, one_row, type_of};
use crate::catalog::{DynamicColumn, Extent, IndexTerm, Privilege, Rule};
use crate::execute::Query;
use crate::syntax::words::fold;
use crate::syntax::write::{self as syntax, Insert, InsertColumn, Overriding, Present};
use crate::write::formula::{Expressions, Formula, project};
use crate::write::insertion::{Arbiter, Assignments, Insertion, Manner, Resolution, WhenPresent};
use crate::write::proposal::Proposal;
use crate::write::rules::{ViewCondition, default_syntax};
use crate::write::statement::{Operation, Step};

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

/// A conflict clause works on the stored row, which holds no dynamic cell.
fn refuse_assigning(dynamic: &[DynamicColumn], present: &Present) -> Result<()> {
    let assignments = match present {
        Present::Assign { assignments, .. } => assignments,
        Present::OnConflict { update: Some(update), .. } => &update.assignments,
        _ => return Ok(()),
    };
    let is_dynamic = |assignment: &syntax::Assignment| match &assignment.target {
        ast::AssignmentTarget::ColumnName(name) => {
            let name = name.0.last().and_then(|part| part.as_ident()).map(fold);
            dynamic.iter().any(|column| Some(&*column.name) == name.as_deref())
        }
        ast::AssignmentTarget::Tuple(_) => false,
    };
    if assignments.iter().any(is_dynamic) {
        return Err(Error::unsupported("assigning to a dynamic column")
            .with_hint("Lock the row with SELECT .. FOR UPDATE, read the cell, and UPSERT it."));
    }
    Ok(())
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
    let describe = |&at: &usize| match at.checked_sub(destination.stamp() + 1).map(|place| &dynamic[place]) {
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
    Ok(!is_overridden && !is_generated(column))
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
                destination.stamp() + dynamic.len()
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
    project(binder, source, outputs)
}

fn when_present(
    binder: &mut Binder,
    destination: &Destination,
    proposal: &Proposal,
    present: &Present,
) -> Result<WhenPresent> {
    let on_key = |update, manner| Resolution { arbiters: vec![Arbiter::Key], update, manner };
    Ok(WhenPresent::Resolve(match present {
        Present::Refuse => return Ok(WhenPresent::Refuse),
        Present::Overwrite => return Ok(WhenPresent::Overwrite),
        Present::Ignore => on_key(None, Manner::OnDuplicateKey),
        Present::Assign { assignments, insert_missing } => {
            let manner = if *insert_missing { Manner::OnDuplicateKey } else { Manner::UpdateOnly };
            on_key(Some(on_duplicate_key(binder, destination, assignments)?), manner)
        }
        Present::OnConflict { arbiter: None, update: Some(_) } => {
            return Err(error!(
                SyntaxError,
                "ON CONFLICT DO UPDATE requires inference specification or constraint name"
            )
            .with_hint("For example, ON CONFLICT (column_name)."));
        }
        Present::OnConflict { arbiter, update } => {
            let arbiters = arbiters(binder, destination, arbiter.as_ref())?;
            if arbiter.is_some() {
                destination.require(binder, Privilege::Select, &columns_compared(destination, &arbiters));
            }
            match update {
                Some(update) => return do_update(binder, destination, proposal, arbiters, update),
                None => Resolution { arbiters, update: None, manner: Manner::OnConflict },
            }
        }
    }))
}

fn on_duplicate_key(
    binder: &mut Binder,
    destination: &Destination,
    list: &[syntax::Assignment],
) -> Result<Assignments> {
    let names = destination.names(binder)?;
    let (columns, values) = assignments::bind(binder, destination, &names, list)?;
    for &position in &columns {
        let column = &destination.table.columns[position];
        if destination.table.is_key(column.id) {
            bail!(InvalidColumnReference, "ON DUPLICATE KEY cannot assign the key column \"{}\"", column.label);
        }
        if destination.constants.iter().flatten().any(|(fixed, _)| *fixed == position) {
            bail!(
                WithCheckOptionViolation,
                "view \"{}\" fixes column \"{}\"",
                destination.relation_name(),
                column.label
            );
        }
    }
    Ok(Assignments { columns, formula: Arc::new(Formula::new(binder, destination.row(), None, values)?) })
}

fn do_update(
    binder: &mut Binder,
    destination: &Destination,
    proposal: &Proposal,
    arbiters: Vec<Arbiter>,
    update: &syntax::ConflictUpdate,
) -> Result<WhenPresent> {
    let proposed = destination
        .row()
        .fields()
        .iter()
        .map(|field| (None, Arc::new(field.as_ref().clone().with_name(binder.fresh(field.name()).name))));
    let proposed = DFSchema::new_with_metadata(proposed.collect(), Default::default())?;
    let excluded = destination.names_over(binder, "excluded", &proposed.columns())?;
    let names = destination.names(binder)?.join(excluded)?;

    let (columns, values) = assignments::bind(binder, destination, &names, &update.assignments)?;
    let condition = update.condition.as_ref().map(|condition| names.condition(binder, condition)).transpose()?;
    let is_copied = |(column, value): (&usize, &Expr)| {
        proposal.written().contains(column)
            && value.try_as_col().is_some_and(|it| proposed.maybe_index_of_column(it) == Some(*column))
    };
    if arbiters == [Arbiter::Key]
        && condition.is_none()
        && !proposal.supplies(destination.stamp())
        && proposal.cells().dynamic.is_empty()
        && columns.iter().zip(&values).all(is_copied)
    {
        let on_creation = proposal.written().iter().copied().filter(|it| !columns.contains(it)).collect();
        return Ok(WhenPresent::Replace { assigned: columns, on_creation });
    }
    let formula = Arc::new(Formula::new(binder, &destination.row().join(&proposed)?, condition, values)?);
    let update = Some(Assignments { columns, formula });
    Ok(WhenPresent::Resolve(Resolution { arbiters, update, manner: Manner::OnConflict }))
}

fn arbiters(binder: &mut Binder, destination: &Destination, named: Option<&syntax::Arbiter>) -> Result<Vec<Arbiter>> {
    let table = &destination.table;
    let unique = table.indexes.iter().enumerate().filter(|(_, index)| index.unique).map(|(at, _)| Arbiter::Index(at));
    let candidates = table.primary_key().map(|_| Arbiter::Key).into_iter().chain(unique);
    match named {
        None => Ok(candidates.collect()),
        Some(syntax::Arbiter::Constraint(name)) => {
            let name = fold(name);
            match table.constraint(&name).map(|constraint| &constraint.rule) {
                None => bail!(UndefinedObject, "constraint \"{name}\" for table \"{}\" does not exist", table.name()),
                Some(Rule::PrimaryKey { .. }) => Ok(vec![Arbiter::Key]),
                Some(Rule::Unique { index }) => {
                    Ok(table.indexes.iter().position(|it| it.oid == *index).map(Arbiter::Index).into_iter().collect())
                }
                Some(_) => bail!(WrongObjectType, "constraint in ON CONFLICT clause has no associated index"),
            }
        }
        Some(syntax::Arbiter::Inferred { keys, predicate }) => {
            let names = destination.names(binder)?;
            let key = |key| Ok(names.value(binder, key, Clause::IndexExpression)?.expr);
            let mut keys = keys.iter().map(key).collect::<Result<Vec<_>>>()?;
            let tenant = table.tenant_column().and_then(|tenant| table.position(tenant.id));
            keys.extend(tenant.map(|position| Expr::Column(destination.row().qualified_field(position).into())));
            let predicate = predicate.as_ref().map(|predicate| names.condition(binder, predicate)).transpose()?;
            let given = predicate.as_ref().map(split_conjunction).unwrap_or_default();

            let (own, mut inferred) = (destination.table_names(table.name(), &destination.row().columns()), Vec::new());
            for candidate in candidates {
                let (terms, predicate) = definition(binder, destination, &own, candidate)?;
                let has_same_terms =
                    terms.iter().all(|it| keys.contains(it)) && keys.iter().all(|it| terms.contains(it));
                if has_same_terms && predicate.iter().flat_map(split_conjunction).all(|part| given.contains(&part)) {
                    inferred.push(candidate);
                }
            }
            if inferred.is_empty() {
                bail!(
                    InvalidColumnReference,
                    "there is no unique or exclusion constraint matching the ON CONFLICT specification"
                );
            }
            Ok(inferred)
        }
    }
}

/// Where the columns are whose values a conflict gives away. A tenant knows its own name.
fn columns_compared(destination: &Destination, arbiters: &[Arbiter]) -> Vec<usize> {
    let table = &destination.table;
    let columns = |arbiter: &Arbiter| -> Vec<_> {
        match *arbiter {
            Arbiter::Key => table.key.iter().map(|part| part.column).collect(),
            Arbiter::Index(number) => table.indexes[number].columns_compared().collect(),
        }
    };
    let positions = arbiters.iter().flat_map(columns).filter_map(|id| table.position(id));
    positions.filter(|&position| !destination.is_tenant(Some(position))).collect()
}

/// What an arbiter keeps unique, and among which rows.
fn definition(
    binder: &mut Binder,
    destination: &Destination,
    names: &Names,
    arbiter: Arbiter,
) -> Result<(Vec<Expr>, Option<Expr>)> {
    let (table, row) = (&destination.table, destination.row().columns());
    let column = |id| table.position(id).map(|position| Expr::Column(row[position].clone()));
    let Arbiter::Index(number) = arbiter else {
        return Ok((table.key.iter().filter_map(|part| column(part.column)).collect(), None));
    };
    let (index, mut terms) = (&table.indexes[number], Vec::new());
    for key in &index.keys {
        terms.extend(match &key.term {
            IndexTerm::Column(id) => column(*id),
            IndexTerm::Expression(term, _) => Some(names.value(binder, &term.parse()?, Clause::IndexExpression)?.expr),
        });
    }
    let predicate = index.predicate.as_ref().map(|predicate| predicate.parse()).transpose()?;
    Ok((terms, predicate.map(|it| binder.condition(&it, &names.scope, Clause::IndexPredicate)).transpose()?))
}
