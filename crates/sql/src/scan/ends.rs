//! Groups by a key's leading columns, of which only the first and the last row are needed: those of DISTINCT, of `min`
//! and `max` under GROUP BY, and of DISTINCT ON. The scan seeks from one end of a group to the other.
//!
//! Invariant: the operators above stay as they are, so a scan is free to hand on more rows than it must.

use std::sync::Arc;

use bennu_store::ReadMode;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{BinaryExpr, Column, Literal};
use datafusion::physical_expr::window::StandardWindowExpr;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowUDFExpr};
use datafusion::physical_plan::{ExecutionPlan, replace_children_if_necessary};

use super::exec::ScanExec;
use super::plan::Scan;

/// An operator's result depends only on the rows with the least and the greatest `extremes` in each group.
pub(super) struct Needs {
    pub groups: Vec<Arc<dyn PhysicalExpr>>,
    pub extremes: Vec<Arc<dyn PhysicalExpr>>,
}

impl Scan {
    /// `None` unless the columns lie in the key such that each group's extremes are at the ends of some prefix.
    pub(super) fn ends_of_groups(&self, groups: &[usize], extremes: &[usize]) -> Option<Self> {
        let key = &self.path.key;
        let level = |column: &usize| key.iter().position(|part| *part == Some(*column));
        let depths = groups.iter().map(|column| Some(level(column)? + 1)).chain(extremes.iter().map(level));
        let depth = depths.collect::<Option<Vec<_>>>()?.into_iter().max()?;
        let next = *key.get(depth)?;
        // A NULL takes the end of its prefix, and is no `max`.
        let has_values = next.is_none_or(|next| !extremes.contains(&next) || !self.may_be_null(next));
        let is_plain = self.reading.mode == ReadMode::Rows && self.limit.is_none() && !self.joins_back(&self.path);
        (depth > 0 && has_values && is_plain && !self.path.is_lookup())
            .then(|| Self { ends_of_prefix: Some(depth), ..self.clone() })
    }
}

/// For an aggregate of nothing but `min`, `max` and `count(DISTINCT ..)`, an input with fewer rows.
pub(super) fn thinned_for_aggregate(aggregate: &AggregateExec) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    let mut needs = Needs { groups: aggregate.group_expr().input_exprs(), extremes: Vec::new() };
    for call in aggregate.aggr_expr() {
        match call.fun().name() {
            "min" | "max" => needs.extremes.extend(call.expressions()),
            "count" if call.is_distinct() => needs.groups.extend(call.expressions()),
            _ => return Ok(None),
        }
    }
    if takes_every_row(aggregate) { thinned(aggregate.input(), needs) } else { Ok(None) }
}

/// Whether an aggregate reads rows rather than the states of another, and no call of it has a FILTER.
pub(super) fn takes_every_row(aggregate: &AggregateExec) -> bool {
    matches!(aggregate.mode(), AggregateMode::Partial | AggregateMode::Single)
        && aggregate.filter_expr().iter().all(Option::is_none)
}

/// For a filter that keeps the rows whose `row_number()` is 1, an input with fewer rows.
pub(super) fn thinned_for_filter(filter: &FilterExec) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    thinned_under(filter.input(), filter.predicate())
}

/// `plan` is a window, perhaps under projections, and only its rows that pass `test` are needed.
#[recursive::recursive]
fn thinned_under(
    plan: &Arc<dyn ExecutionPlan>,
    test: &Arc<dyn PhysicalExpr>,
) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    let input = if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        thinned_under(projection.input(), &projection.projection_expr().unproject_expr(test)?)?
    } else if let Some(window) = plan.downcast_ref::<BoundedWindowAggExec>()
        && let Some(needs) = first_of_each_partition(window, test)
    {
        thinned(window.input(), needs)?
    } else {
        None
    };
    input.map(|input| replace_children_if_necessary(plan.clone(), vec![input])).transpose()
}

fn first_of_each_partition(window: &BoundedWindowAggExec, test: &Arc<dyn PhysicalExpr>) -> Option<Needs> {
    let [call] = window.window_expr() else { return None };
    let function = call.as_any().downcast_ref::<StandardWindowExpr>()?.get_standard_func_expr();
    let test = test.downcast_ref::<BinaryExpr>()?;
    let is_first = function.as_any().downcast_ref::<WindowUDFExpr>()?.fun().name() == "row_number"
        && test.left().downcast_ref::<Column>()?.index() == window.input().schema().fields().len()
        && *test.op() == Operator::Eq
        && *test.right().downcast_ref::<Literal>()?.value() == ScalarValue::UInt64(Some(1));
    let extremes = call.order_by().iter().map(|sorted| sorted.expr.clone()).collect();
    is_first.then(|| Needs { groups: call.partition_by().to_vec(), extremes })
}

/// `plan` with fewer rows, if it is a scan that can leave some out, perhaps under projections.
#[recursive::recursive]
fn thinned(plan: &Arc<dyn ExecutionPlan>, mut needs: Needs) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    if let Some(scan) = plan.downcast_ref::<ScanExec>() {
        return Ok(scan.ends_of_groups(&needs));
    }
    let Some(projection) = plan.downcast_ref::<ProjectionExec>() else { return Ok(None) };
    for expr in needs.groups.iter_mut().chain(&mut needs.extremes) {
        *expr = projection.projection_expr().unproject_expr(expr)?;
    }
    thinned(projection.input(), needs)?
        .map(|input| replace_children_if_necessary(plan.clone(), vec![input]))
        .transpose()
}
