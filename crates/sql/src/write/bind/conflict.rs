//! Binds ON CONFLICT and ON DUPLICATE KEY, and infers the unique indexes that ON CONFLICT means.

use std::sync::Arc;

use bennu_pg::{Error, Result, bail, error};
use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::utils::split_conjunction;
use sqlparser::ast;

use super::assignments;
use super::destination::{Destination, Names};
use crate::bind::{Binder, Clause};
use crate::catalog::{DynamicColumn, IndexTerm, Privilege, Rule};
use crate::syntax::words::fold;
use crate::syntax::write::{self as syntax, Present};
use crate::write::batch::Formula;
use crate::write::operation::{Arbiter, Assignments, ConflictClause, Proposal, Resolution, WhenPresent};

pub(super) fn when_present(
    binder: &mut Binder,
    destination: &Destination,
    proposal: &Proposal,
    present: &Present,
) -> Result<WhenPresent> {
    let on_key = |update, clause| Resolution { arbiters: vec![Arbiter::Key], update, clause };
    Ok(WhenPresent::Resolve(match present {
        Present::Refuse => return Ok(WhenPresent::Refuse),
        Present::Overwrite => return Ok(WhenPresent::Overwrite),
        Present::Ignore => on_key(None, ConflictClause::OnDuplicateKey),
        Present::Assign { assignments, insert_missing } => {
            let clause = if *insert_missing { ConflictClause::OnDuplicateKey } else { ConflictClause::UpdateOnly };
            on_key(Some(on_duplicate_key(binder, destination, assignments)?), clause)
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
                None => Resolution { arbiters, update: None, clause: ConflictClause::OnConflict },
            }
        }
    }))
}

/// A conflict clause works on the stored row, which holds no dynamic cell.
pub(super) fn refuse_assigning(dynamic: &[DynamicColumn], present: &Present) -> Result<()> {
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
        && !proposal.supplies(destination.stamp_column())
        && proposal.cells().dynamic.is_empty()
        && columns.iter().zip(&values).all(is_copied)
    {
        let on_creation = proposal.written().iter().copied().filter(|it| !columns.contains(it)).collect();
        return Ok(WhenPresent::Replace { assigned: columns, on_creation });
    }
    let formula = Arc::new(Formula::new(binder, &destination.row().join(&proposed)?, condition, values)?);
    let update = Some(Assignments { columns, formula });
    Ok(WhenPresent::Resolve(Resolution { arbiters, update, clause: ConflictClause::OnConflict }))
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
