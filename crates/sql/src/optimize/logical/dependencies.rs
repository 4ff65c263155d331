//! Makes DataFusion forget which columns it believes to determine which.
//!
//! It learns that the keys of a grouped subquery determine that subquery's row, and goes on believing it of any later
//! grouping that has those keys among its own, even after a join has repeated them. It would then drop the other keys
//! from an ORDER BY or a GROUP BY, or drop a join as having one match at most.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, FunctionalDependencies, Result};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::OptimizerConfig;

/// The rules that act on such beliefs. Any rule may bring them back, so they are forgotten just before each of these.
pub(super) const BELIEVERS: [&str; 3] = ["eliminate_join", "eliminate_duplicated_expr", "optimize_projections"];

pub(super) fn forget_dependencies(mut plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
    let schema = match &mut plan {
        LogicalPlan::Aggregate(node) => &mut node.schema,
        LogicalPlan::Join(node) => &mut node.schema,
        LogicalPlan::Projection(node) => &mut node.schema,
        LogicalPlan::RecursiveQuery(node) => &mut node.schema,
        LogicalPlan::SubqueryAlias(node) => &mut node.schema,
        LogicalPlan::Union(node) => &mut node.schema,
        LogicalPlan::Window(node) => &mut node.schema,
        _ => return Ok(Transformed::no(plan)),
    };
    if schema.functional_dependencies().is_empty() {
        return Ok(Transformed::no(plan));
    }
    *schema = Arc::new(DFSchema::clone(schema).with_functional_dependencies(FunctionalDependencies::empty())?);
    Ok(Transformed::yes(plan))
}
