//! Keeps conditions from sinking below an aggregate that gives a row even for no input.
//!
//! DataFusion moves a condition that names no column, as `kind = 'b'` does once `kind` is known to be `'a'`, below any
//! aggregate. `count(*)` would then give 0 where it should give no row. No condition passes a limit, so one that cuts
//! nothing off serves as a fence.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, Limit, LogicalPlan, lit};
use datafusion::optimizer::OptimizerConfig;
use recursive::recursive;

use super::limits::COUNT_MAX;

pub(super) fn fence_aggregates(plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
    fence(plan, false)
}

#[recursive]
fn fence(plan: LogicalPlan, is_exposed: bool) -> Result<Transformed<LogicalPlan>> {
    let (most_rows, inputs_exposed) = match &plan {
        LogicalPlan::Aggregate(aggregate) => match aggregate.group_expr[..] {
            [] => (Some(1), false),
            [Expr::GroupingSet(_)] => (Some(COUNT_MAX), false),
            _ => (None, is_exposed),
        },
        LogicalPlan::Limit(_) => (None, false),
        LogicalPlan::Filter(_) | LogicalPlan::Join(_) => (None, true),
        _ => (None, is_exposed),
    };
    let plan = plan.map_children(|input| fence(input, inputs_exposed))?;
    let Some(rows) = most_rows.filter(|_| is_exposed) else { return Ok(plan) };
    Ok(Transformed::yes(LogicalPlan::Limit(Limit {
        skip: None,
        fetch: Some(Box::new(lit(rows))),
        input: Arc::new(plan.data),
    })))
}
