//! Pulls a subquery's correlated conditions to its top, where they can be the conditions of a join.
//!
//! Invariant: for any outer row, the new plan filtered by the conditions has the same rows as the old plan had, with
//! perhaps more columns. Where that cannot be arranged there is no result, and the subquery runs for each outer row.

use bennu_pg::Result;
use datafusion::common::JoinType;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Aggregate, BinaryExpr, Expr, LogicalPlan, Operator, Projection};
use recursive::recursive;

use super::{is_correlated, outer_references};
use crate::bind::Binder;
use crate::bind::plan::{aggregation, intern, join, projection, selection};
use crate::lateral::Lateral;

pub(super) struct Pulled {
    /// Has no outer reference.
    pub plan: LogicalPlan,
    pub conditions: Vec<Expr>,
}

/// Whether the plan is an aggregate that gives one row, even for no input.
pub(super) fn is_single_row(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty())
}

impl Binder {
    #[recursive]
    pub(super) fn pull_up(&mut self, plan: &LogicalPlan) -> Result<Option<Pulled>> {
        if outer_references(plan, &[]).is_empty() {
            return Ok(Some(Pulled { plan: plan.clone(), conditions: Vec::new() }));
        }
        let own_exprs_correlated = || plan.expressions().iter().any(is_correlated);
        match plan {
            LogicalPlan::Filter(filter) => {
                let Some(mut pulled) = self.pull_up(&filter.input)? else { return Ok(None) };
                let kept = split(Some(&filter.predicate), &mut pulled.conditions);
                Ok(Some(Pulled { plan: selection(pulled.plan, kept)?, ..pulled }))
            }
            LogicalPlan::Join(node) if node.join_type == JoinType::Inner || !own_exprs_correlated() => {
                let (Some(left), Some(right)) = (self.pull_up(&node.left)?, self.pull_up(&node.right)?) else {
                    return Ok(None);
                };
                let keeps_left_alone = !matches!(node.join_type, JoinType::Right | JoinType::Full);
                if node.join_type != JoinType::Inner && !(keeps_left_alone && right.conditions.is_empty()) {
                    return Ok(None);
                }
                let mut conditions = [left.conditions, right.conditions].concat();
                let kept = split(node.filter.as_ref(), &mut conditions);
                Ok(Some(Pulled { plan: join(left.plan, right.plan, node.join_type, kept)?, conditions }))
            }
            _ if own_exprs_correlated() => Ok(None),
            LogicalPlan::Projection(node) => self.through_projection(node),
            LogicalPlan::Aggregate(node) if !is_single_row(plan) => self.through_aggregate(node),
            _ => {
                let Some(node) = Lateral::of(plan) else { return Ok(None) };
                let Some(pulled) = self.pull_up(&node.input)? else { return Ok(None) };
                let Lateral { generator, arguments, outputs, unmatched, .. } = node.clone();
                let plan = Lateral::new(pulled.plan, generator, arguments, outputs, unmatched)?.into_plan();
                Ok(Some(Pulled { plan, ..pulled }))
            }
        }
    }

    fn through_projection(&mut self, node: &Projection) -> Result<Option<Pulled>> {
        let Some(mut pulled) = self.pull_up(&node.input)? else { return Ok(None) };
        let exprs = [node.expr.clone(), self.renamed_columns(pulled.conditions.iter_mut())?].concat();
        Ok(Some(Pulled { plan: projection(pulled.plan, exprs)?, ..pulled }))
    }

    /// Where each condition equates an inner value with an outer one, the inner values become grouping keys.
    ///
    /// An aggregate that had no keys loses its row for an outer row that nothing matches. The caller makes up for that.
    pub(super) fn through_aggregate(&mut self, node: &Aggregate) -> Result<Option<Pulled>> {
        let has_sets = matches!(node.group_expr.as_slice(), [Expr::GroupingSet(_)]);
        if has_sets || node.aggr_expr.iter().any(is_correlated) {
            return Ok(None);
        }
        let Some(Pulled { plan, mut conditions }) = self.pull_up(&node.input)? else { return Ok(None) };
        let inner_values = conditions.iter_mut().filter(|condition| condition.any_column_refs()).map(inner_side);
        let Some(mut inner_values) = inner_values.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let plan = self.compute(plan, inner_values.iter_mut().map(|value| &mut **value))?;
        let mut keys = node.group_expr.clone();
        for value in inner_values {
            intern(&mut keys, value);
        }
        Ok(Some(Pulled { plan: aggregation(plan, keys, node.aggr_expr.clone())?, conditions }))
    }
}

/// Moves the correlated parts of a predicate to `correlated`, and gives the rest.
fn split(predicate: Option<&Expr>, correlated: &mut Vec<Expr>) -> Vec<Expr> {
    let conjuncts = predicate.cloned().into_iter().flat_map(split_conjunction_owned);
    let (outer, kept): (Vec<_>, Vec<_>) = conjuncts.partition(is_correlated);
    correlated.extend(outer);
    kept
}

fn inner_side(condition: &mut Expr) -> Option<&mut Expr> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq | Operator::IsNotDistinctFrom, right }) = condition else {
        return None;
    };
    let (inner, outer) = if is_correlated(left) { (right, left) } else { (left, right) };
    (!is_correlated(inner) && !outer.any_column_refs()).then_some(inner)
}
