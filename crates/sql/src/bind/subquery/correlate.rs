//! Joins a plan to another that depends on its rows: a subquery's, or that of a LATERAL item.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::Field;
use bennu_pg::Result;
use datafusion::common::{Column, JoinType};
use datafusion::logical_expr::{Aggregate, Expr, ExprSchemable, LogicalPlan, SubqueryAlias, lit};

use super::pull_up::{Pulled, is_single_row};
use super::{Arguments, Subplan, outer_references, refer_outwards, referenced};
use crate::bind::Binder;
use crate::bind::marker::has_subquery;
use crate::bind::plan::{
    self, columns_of, conjunction, extend, is_one_row, join, limitation, named, one_row, projection, replace, when,
};
use crate::lateral::{Generator, Lateral, Series, Shared, Subquery, Unmatched, Unnest};

/// A plan that depends on an outer row, and the values wanted from each of its rows.
struct Inner<'a> {
    plan: LogicalPlan,
    values: Vec<Expr>,
    arguments: Arguments<'a>,
}

/// The joined plan, and the wanted values as expressions over it.
type Joined = (LogicalPlan, Vec<Expr>);

impl Binder {
    /// `left JOIN LATERAL right ON condition`, or LEFT JOIN. The result has the columns of both.
    pub(in crate::bind) fn join_lateral(
        &mut self,
        left: LogicalPlan,
        right: LogicalPlan,
        condition: Option<Expr>,
        unmatched: Unmatched,
    ) -> Result<LogicalPlan> {
        let names = right.schema().columns();
        let (mut plan, values) = match right {
            LogicalPlan::Projection(top)
                if !top.expr.iter().any(Expr::is_volatile) || is_one_row(&top.input) && condition.is_none() =>
            {
                (Arc::unwrap_or_clone(top.input), top.expr.into_iter().map(Expr::unalias).collect())
            }
            right => (right.clone(), columns_of(&right)),
        };
        if let Some(mut condition) = condition.filter(|condition| *condition != lit(true)) {
            refer_outwards(&mut condition, &left)?;
            let value = |column: &Column| Some(values[names.iter().position(|name| name == column)?].clone());
            replace(&mut condition, |expr| Ok(expr.try_as_col().and_then(value)))?;
            plan = self.filter(plan, condition)?;
        }
        let mut outer = outer_references(&plan, &values);
        let parameters: Vec<Column> = outer.iter().filter_map(referenced).cloned().collect();
        for (value, parameter) in outer.iter_mut().zip(&parameters).filter(|(_, name)| left.schema().has_column(name)) {
            *value = Expr::Column(parameter.clone());
        }
        let kept = columns_of(&left);
        let inner = Inner { plan, values, arguments: Arguments { parameters: &parameters, values: &outer } };
        let (plan, values) = self.join_inner(left, inner, unmatched, None)?;
        projection(
            plan,
            kept.into_iter().chain(values.into_iter().zip(&names).map(|(value, name)| named(value, name))).collect(),
        )
    }

    /// For expressions that must be constants when a plan starts: makes those that take work its outer values.
    ///
    /// Gives the one row that has those values, if there are any, for [`Self::join_lateral`] to put before the plan.
    pub(in crate::bind) fn precompute<'a>(
        &mut self,
        exprs: impl IntoIterator<Item = &'a mut Expr>,
    ) -> Result<Option<LogicalPlan>> {
        let mut exprs: Vec<_> = exprs.into_iter().filter(|expr| has_subquery(expr) || expr.is_volatile()).collect();
        if exprs.is_empty() {
            return Ok(None);
        }
        let row = self.lift(one_row(), &mut exprs)?;
        let row = self.compute(row, exprs.iter_mut().map(|expr| &mut **expr))?;
        exprs.into_iter().try_for_each(|expr| refer_outwards(expr, &row))?;
        Ok(Some(row))
    }

    /// Joins a subquery to the plan, and gives its result. Only rows for which `needed` holds will look at that.
    pub(super) fn join_subquery(
        &mut self,
        outer: LogicalPlan,
        subplan: &Subplan,
        values: &[Expr],
        needed: Option<Expr>,
    ) -> Result<(LogicalPlan, Expr)> {
        let arguments = Arguments { parameters: &subplan.parameters, values };
        let plan = subplan.plan.clone();
        let Some(value) = subplan.value.clone() else {
            if let Some(pulled) =
                self.pull_up_stable(&plan)?.filter(|pulled| pulled.conditions.iter().any(Expr::any_column_refs))
            {
                return self.mark_matches(outer, pulled, arguments);
            }
            let inner = Inner { plan: limitation(plan, None, Some(lit(1_i64))), values: vec![lit(true)], arguments };
            let (plan, mut found) = self.run_for_each_row(outer, inner, Unmatched::Kept, needed)?;
            return Ok((plan, found.remove(0).is_not_null()));
        };
        if !values.is_empty() {
            let (plan, mut values) =
                self.join_inner(outer, Inner { plan, values: vec![value], arguments }, Unmatched::Kept, needed)?;
            return Ok((plan, values.remove(0)));
        }
        let column = self.fresh("subquery");
        let once = projection(plan, vec![value.alias(&column.name)])?;
        if needed.is_none() {
            // On the left, the one row is what the join holds, while the outer rows stream by in their order.
            return Ok((join(once, outer, JoinType::Inner, Vec::new())?, Expr::Column(column)));
        }
        let inner = Inner { plan: shared("a subquery", once)?, values: vec![Expr::Column(column)], arguments };
        let (plan, mut values) = self.run_for_each_row(outer, inner, Unmatched::Kept, needed)?;
        Ok((plan, values.remove(0)))
    }

    /// The semi or anti join for an EXISTS that stands alone in a condition, if it can be one.
    pub(super) fn join_existence(
        &mut self,
        outer: &LogicalPlan,
        subplan: &Subplan,
        values: &[Expr],
        kind: JoinType,
    ) -> Result<Option<LogicalPlan>> {
        let Some(Pulled { plan, mut conditions }) = self.pull_up_stable(&subplan.plan)? else { return Ok(None) };
        let plan = self.rename(plan, conditions.iter_mut())?;
        Arguments { parameters: &subplan.parameters, values }.substitute(&mut conditions)?;
        join(outer.clone(), plan, kind, conditions).map(Some)
    }

    fn join_inner(
        &mut self,
        outer: LogicalPlan,
        mut inner: Inner,
        unmatched: Unmatched,
        needed: Option<Expr>,
    ) -> Result<Joined> {
        if is_one_row(&inner.plan) {
            inner.arguments.substitute(&mut inner.values)?;
            return Ok((outer, inner.values));
        }
        if let Some(function) = Lateral::of(&inner.plan).filter(|node| is_one_row(&node.input))
            && (function.generator_as::<Unnest>().is_some() || function.generator_as::<Series>().is_some())
            && let Some(ordinality) = function.outputs.last()
        {
            let matched = Expr::Column(Column::new_unqualified(ordinality.name()));
            let Lateral { generator, mut arguments, outputs, .. } = function.clone();
            inner.arguments.substitute(arguments.iter_mut().chain(&mut inner.values))?;
            let plan = Lateral::new(outer, generator, arguments, outputs.clone(), unmatched)?.into_plan();
            let is_own = |column: &Column| outputs.iter().any(|output| *output.name() == column.name);
            return Ok((plan, only_if_matched(inner.values, matched, is_own, unmatched)));
        }
        if let LogicalPlan::Aggregate(aggregate) = &inner.plan
            && is_single_row(&inner.plan)
            && !plan::is_volatile(&inner.plan)
            && let Some(pulled) = self.through_aggregate(aggregate)?
        {
            make_up_for_empty_groups(aggregate, &mut inner.values)?;
            return self.join_pulled(outer, pulled, inner, JoinType::Left);
        }
        let Some(mut pulled) = self.pull_up_stable(&inner.plan)? else {
            return self.run_for_each_row(outer, inner, unmatched, needed);
        };
        if unmatched == Unmatched::Dropped {
            return self.join_pulled(outer, pulled, inner, JoinType::Inner);
        }
        let matched = self.fresh("matched");
        pulled.plan = extend(pulled.plan, vec![lit(true).alias(&matched.name)])?;
        inner.values = only_if_matched(inner.values, Expr::Column(matched), |_| true, unmatched);
        self.join_pulled(outer, pulled, inner, JoinType::Left)
    }

    /// A correlated plan that calls a volatile function must call it anew for each outer row.
    fn pull_up_stable(&mut self, plan: &LogicalPlan) -> Result<Option<Pulled>> {
        let uncorrelated_below = match plan {
            LogicalPlan::Filter(top) => outer_references(&top.input, &[]).is_empty(),
            _ => false,
        };
        if !uncorrelated_below && plan::is_volatile(plan) { Ok(None) } else { self.pull_up(plan) }
    }

    fn join_pulled(
        &mut self,
        outer: LogicalPlan,
        mut pulled: Pulled,
        mut inner: Inner,
        kind: JoinType,
    ) -> Result<Joined> {
        let plan = self.rename(pulled.plan, pulled.conditions.iter_mut().chain(&mut inner.values))?;
        inner.arguments.substitute(pulled.conditions.iter_mut().chain(&mut inner.values))?;
        Ok((join(outer, plan, kind, pulled.conditions)?, inner.values))
    }

    fn mark_matches(
        &mut self,
        outer: LogicalPlan,
        mut pulled: Pulled,
        arguments: Arguments,
    ) -> Result<(LogicalPlan, Expr)> {
        // A mark join calls its result `mark`, qualified as its right input is.
        let qualifier = self.table_alias("subquery");
        let plan = self.rename(pulled.plan, pulled.conditions.iter_mut())?;
        let plan = LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(Arc::new(plan), qualifier.clone())?);
        let qualified = |name: &str| Expr::Column(Column::new(Some(qualifier.clone()), name));
        let mut condition = conjunction(pulled.conditions);
        replace(&mut condition, |expr| Ok(expr.try_as_col().map(|column| qualified(&column.name))))?;
        arguments.substitute([&mut condition])?;
        Ok((join(outer, plan, JoinType::LeftMark, vec![condition])?, qualified("mark")))
    }

    fn run_for_each_row(
        &mut self,
        outer: LogicalPlan,
        inner: Inner,
        unmatched: Unmatched,
        needed: Option<Expr>,
    ) -> Result<Joined> {
        let names: Vec<Column> = inner.values.iter().map(|_| self.fresh("subquery")).collect();
        let plan = projection(
            inner.plan,
            inner.values.into_iter().zip(&names).map(|(value, name)| named(value, name)).collect(),
        )?;
        let outputs = nullable_fields(&plan);
        let subquery =
            Subquery { volatile: plan::is_volatile(&plan), parameters: inner.arguments.parameters.to_vec(), plan };
        let arguments = inner.arguments.values.iter().cloned().chain([needed.unwrap_or_else(|| lit(true))]).collect();
        let plan = Lateral::new(outer, Arc::new(subquery), arguments, outputs, unmatched)?.into_plan();
        Ok((plan, names.into_iter().map(Expr::Column).collect()))
    }

    /// Projects the columns that the expressions read under new names, since one subplan may be joined more than once.
    fn rename<'a>(&mut self, plan: LogicalPlan, exprs: impl Iterator<Item = &'a mut Expr>) -> Result<LogicalPlan> {
        projection(plan, self.renamed_columns(exprs)?)
    }

    /// Gives each column in the expressions a new name, and returns what a projection under them must compute.
    pub(super) fn renamed_columns<'a>(&mut self, exprs: impl Iterator<Item = &'a mut Expr>) -> Result<Vec<Expr>> {
        let mut names: HashMap<Column, Column> = HashMap::new();
        let mut projected = Vec::new();
        for expr in exprs {
            replace(expr, |expr| {
                let Some(column) = expr.try_as_col() else { return Ok(None) };
                let name = names.entry(column.clone()).or_insert_with(|| {
                    let name = self.fresh(&column.name);
                    projected.push(named(expr.clone(), &name));
                    name
                });
                Ok(Some(Expr::Column(name.clone())))
            })?;
        }
        Ok(projected)
    }
}

/// A plan with the same columns, whose rows are computed once for the statement.
pub(in crate::bind) fn shared(name: &str, plan: LogicalPlan) -> Result<LogicalPlan> {
    let outputs = nullable_fields(&plan);
    let generator: Arc<dyn Generator> = Arc::new(Shared { name: name.to_owned(), plan });
    Ok(Lateral::new(one_row(), generator, Vec::new(), outputs, Unmatched::Dropped)?.into_plan())
}

fn nullable_fields(plan: &LogicalPlan) -> Vec<Arc<Field>> {
    plan.schema()
        .fields()
        .iter()
        .map(|field| Arc::new(Field::new(field.name(), field.data_type().clone(), true)))
        .collect()
}

/// After a left join, a value that is not a plain inner column needs telling that there was no inner row.
fn only_if_matched(
    values: Vec<Expr>,
    matched: Expr,
    is_inner: impl Fn(&Column) -> bool,
    unmatched: Unmatched,
) -> Vec<Expr> {
    let guard = |value: Expr| match value.try_as_col().is_some_and(&is_inner) || unmatched == Unmatched::Dropped {
        true => value,
        false => when(matched.clone().is_not_null(), value, None),
    };
    values.into_iter().map(guard).collect()
}

/// Where a left join finds no group, each aggregate is what it is over no rows: 0 for a count.
fn make_up_for_empty_groups(node: &Aggregate, values: &mut [Expr]) -> Result<()> {
    let mut defaults = HashMap::new();
    for (aggregate, column) in node.aggr_expr.iter().zip(node.schema.columns()) {
        let Expr::AggregateFunction(call) = aggregate.clone().unalias() else { continue };
        let default = call.func.default_value(&aggregate.get_type(node.input.schema())?)?;
        if !default.is_null() {
            let found = Expr::Column(column.clone());
            defaults.insert(column, when(found.clone().is_null(), lit(default), Some(found)));
        }
    }
    let default = |expr: &Expr| Ok(expr.try_as_col().and_then(|column| defaults.get(column)).cloned());
    values.iter_mut().try_for_each(|value| replace(value, default))
}
