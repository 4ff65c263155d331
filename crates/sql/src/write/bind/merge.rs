//! Binds MERGE as a join of its source to its target.

use bennu_pg::{Error, Result};
use datafusion::common::JoinType;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use sqlparser::ast;

use super::assignments;
use super::assignments::is_default;
use super::change::joined_columns;
use super::destination::{Destination, Names};
use super::insert::{distinct_columns, require_value_count, takes_value};
use crate::bind::{Binder, Clause, has_subquery};
use crate::catalog::Privilege;
use crate::execute::Query;
use crate::syntax::write::{Overriding, merge as syntax};
use crate::write::batch::Formula;
use crate::write::operation::{Arm, Effect, Merge, Operation, Proposal, Step};
use crate::write::rules::Rules;

pub(super) fn bind(binder: &mut Binder, destination: &Destination, merge: &syntax::Merge) -> Result<Step> {
    if destination.is_view() {
        return Err(Error::unsupported("MERGE into a view"));
    }
    let source = binder.from(None, std::slice::from_ref(&merge.source))?;
    let both = destination.names(binder)?.join(Names::of(source.scope.clone()))?;
    let source_only = Names::of(source.scope);
    let on = both.condition(binder, &merge.condition)?;
    if has_subquery(&on) {
        return Err(Error::unsupported("a subquery in MERGE's join condition"));
    }
    let rules = Rules::bind(binder, &destination.table)?;

    let mut bound = Vec::new();
    for arm in &merge.arms {
        let names = if arm.is_matched { &both } else { &source_only };
        let condition = arm.condition.as_ref().map(|condition| names.condition(binder, condition)).transpose()?;
        let (effect, values) = match &arm.effect {
            syntax::Effect::Nothing => {
                destination.require(binder, Privilege::Select, &[]);
                (Effect::Nothing, Vec::new())
            }
            syntax::Effect::Delete => {
                destination.require(binder, Privilege::Delete, &[]);
                (Effect::Delete, Vec::new())
            }
            syntax::Effect::Update(list) => {
                let (assigned, values) = assignments::bind(binder, destination, names, list)?;
                (Effect::Update(assigned), values)
            }
            syntax::Effect::Insert { columns, overriding, values } => {
                let (supplied, values) = inserted(binder, destination, names, columns, values, *overriding)?;
                let proposal = Proposal::bind(binder, &rules, supplied.into_iter().map(Some).collect())?;
                (Effect::Insert(Box::new(proposal)), values)
            }
        };
        bound.push((condition, values, effect));
    }

    let expressions = bound.iter().flat_map(|(condition, values, _)| condition.iter().chain(values));
    let joined = joined_columns(destination, source.plan.schema(), expressions.chain([&on]))?;
    let input = destination.row().join(&joined)?;

    let (mut matched, mut unmatched) = (Vec::new(), Vec::new());
    for (arm, (condition, values, effect)) in merge.arms.iter().zip(bound) {
        let arms = if arm.is_matched { &mut matched } else { &mut unmatched };
        arms.push(Arm { formula: Formula::new(binder, &input, condition, values)?, effect });
    }
    let kind = if unmatched.is_empty() { JoinType::Inner } else { JoinType::Left };
    let join = LogicalPlanBuilder::from(source.plan).join_on(destination.scan.clone(), kind, [on.clone()])?.build()?;
    let source = Query::new(binder.project_by_position(join, input.columns().into_iter().map(Expr::Column))?);
    let merge = Merge { recheck: Formula::new(binder, &input, Some(on), Vec::new())?, matched, unmatched };
    Ok(Step { rules, source, operation: Operation::Merge(Box::new(merge)), returning: None })
}

/// The columns that an INSERT clause gives a value, and those values.
fn inserted(
    binder: &mut Binder,
    destination: &Destination,
    names: &Names,
    listed: &[ast::ObjectName],
    values: &[ast::Expr],
    overriding: Option<Overriding>,
) -> Result<(Vec<usize>, Vec<Expr>)> {
    let targets = match listed {
        [] => destination.default_columns().into_iter().filter_map(|(_, position)| position).collect(),
        _ => distinct_columns(destination, listed.iter().map(|name| destination.column(name)).collect::<Result<_>>()?)?,
    };
    require_value_count(values.len(), targets.len(), !listed.is_empty())?;
    destination.require(binder, Privilege::Insert, &targets[..values.len()]);
    let (mut supplied, mut bound) = (Vec::new(), Vec::new());
    for (position, value) in targets.into_iter().zip(values) {
        if !is_default(value) && takes_value(destination, position, false, overriding)? {
            let value = names.value(binder, value, Clause::Update)?;
            supplied.push(position);
            bound.push(binder.assign(value, &destination.describe(position))?.expr);
        }
    }
    Ok((supplied, bound))
}
