//! Binds UPDATE and DELETE as a query for the rows to change. No condition is ever left to the writer alone.

use std::collections::HashSet;
use std::sync::Arc;

use bennu_pg::{CastContext, Result, Type};
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use sqlparser::ast;

use super::destination::{Destination, Names};
use super::{BoundStep, Returning, assignments};
use crate::bind::{Binder, Clause, Scope, conjunction};
use crate::catalog::Privilege;
use crate::execute::Query;
use crate::syntax::write::{Delete, Update};
use crate::write::batch::Formula;
use crate::write::operation::{Change, Operation, Step};

pub(super) fn update(
    binder: &mut Binder,
    destination: &Destination,
    update: &Update,
    returning: Option<&[ast::SelectItem]>,
) -> Result<BoundStep> {
    let found = Found::in_destination(binder, destination, &update.from, update.condition.as_ref())?;
    let (assigned, values) = assignments::bind(binder, destination, &found.names, &update.assignments)?;
    step(binder, destination, found, Some(assigned), values, returning)
}

pub(super) fn delete(
    binder: &mut Binder,
    destination: &Destination,
    delete: &Delete,
    returning: Option<&[ast::SelectItem]>,
) -> Result<BoundStep> {
    destination.require(binder, Privilege::Delete, &[]);
    let found = Found::in_destination(binder, destination, &delete.using, delete.condition.as_ref())?;
    let found = found.limited(binder, delete)?;
    step(binder, destination, found, None, Vec::new(), returning)
}

fn step(
    binder: &mut Binder,
    destination: &Destination,
    found: Found,
    assigned: Option<Vec<usize>>,
    values: Vec<Expr>,
    returning: Option<&[ast::SelectItem]>,
) -> Result<BoundStep> {
    let rules = destination.rules(binder)?;
    let returning = Returning::bind(binder, returning, &found.names)?;

    let row = destination.row();
    let expressions = found.condition.iter().chain(&values).chain(&returning.values);
    let joined = joined_columns(destination, found.plan.schema(), expressions)?;
    let input = row.join(&joined)?;

    let key = rules.storage.key.iter().map(|&position| row.qualified_field(position).into());
    let outputs = key.chain(joined.columns()).map(Expr::Column).chain(values.iter().cloned());
    let source = Query::new(binder.project_by_position(found.plan, outputs)?);
    let recheck = Arc::new(Formula::new(binder, &input, found.condition, values)?);
    let operation = Operation::Change(Change { assigned, recheck });
    Ok((Step { rules, source, operation, returning: returning.formula(binder, &input)? }, returning.columns))
}

/// The target's rows that meet a statement's condition, each beside the joined rows with which it does.
pub(super) struct Found {
    pub plan: LogicalPlan,
    pub names: Names,
    condition: Option<Expr>,
}

impl Found {
    fn in_destination(
        binder: &mut Binder,
        destination: &Destination,
        joined: &[ast::TableWithJoins],
        condition: Option<&ast::Expr>,
    ) -> Result<Self> {
        let (plan, names) = (destination.scan.clone(), destination.names(binder)?);
        Self::new(binder, plan, names, destination.conditions.clone(), joined, condition)
    }

    pub fn new(
        binder: &mut Binder,
        mut plan: LogicalPlan,
        mut names: Names,
        mut conditions: Vec<Expr>,
        joined: &[ast::TableWithJoins],
        condition: Option<&ast::Expr>,
    ) -> Result<Self> {
        if !joined.is_empty() {
            let others = binder.from(None, joined)?;
            names.scope = names.scope.join(others.scope)?;
            plan = LogicalPlanBuilder::from(plan).cross_join(others.plan)?.build()?;
        }
        conditions.extend(condition.map(|condition| names.condition(binder, condition)).transpose()?);
        let condition = (!conditions.is_empty()).then(|| conjunction(conditions));
        if let Some(condition) = &condition {
            plan = binder.filter(plan, condition.clone())?;
        }
        Ok(Self { plan, names, condition })
    }

    /// Applies DELETE's ORDER BY and LIMIT.
    pub fn limited(mut self, binder: &mut Binder, delete: &Delete) -> Result<Self> {
        if !delete.order_by.is_empty() {
            let kept = |it: Column| Expr::Column(it.clone()).alias_qualified(it.relation, it.name);
            let mut outputs: Vec<Expr> = self.plan.schema().columns().into_iter().map(kept).collect();
            let mut order = Vec::new();
            for item in &delete.order_by {
                let value = self.names.value(binder, &item.expr, Clause::Where)?;
                let (value, key) = (binder.typing.known(value)?, binder.fresh("order"));
                outputs.push(binder.typing.comparable(value)?.alias(&key.name));
                let ascending = item.options.asc.unwrap_or(true);
                order.push(Expr::Column(key).sort(ascending, item.options.nulls_first.unwrap_or(!ascending)));
            }
            self.plan = LogicalPlanBuilder::from(binder.project(self.plan, outputs)?).sort(order)?.build()?;
        }
        if let Some(limit) = &delete.limit {
            let limit = binder.expression(limit, &Scope::empty(), Clause::Argument)?;
            let limit = binder.typing.cast(limit, &Type::Int8, CastContext::Assignment)?.expr;
            self.plan = LogicalPlanBuilder::from(self.plan).limit_by_expr(None, Some(limit))?.build()?;
        }
        Ok(self)
    }
}

/// The columns of `schema` that some of the expressions read, and that are not the target's own.
pub(super) fn joined_columns<'a>(
    destination: &Destination,
    schema: &DFSchema,
    expressions: impl Iterator<Item = &'a Expr>,
) -> Result<DFSchema> {
    let read: HashSet<_> = expressions.flat_map(Expr::column_refs).collect();
    let is_joined = |column: &Column| read.contains(column) && !destination.row().has_column(column);
    let joined = schema.iter().filter(|&field| is_joined(&field.into()));
    let joined = joined.map(|(table, field)| (table.cloned(), field.clone())).collect();
    Ok(DFSchema::new_with_metadata(joined, Default::default())?)
}
