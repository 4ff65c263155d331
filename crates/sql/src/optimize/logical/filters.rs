//! DataFusion's pushdown of filters, with each filter simplified as it sinks.
//!
//! Passing a projection can turn `x = a AND a = 1` into `1 = a AND a = 1`, which DataFusion takes for two different
//! demands on `a`, and so for `false`.

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::simplify;

pub(super) fn sink_filters(plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
    let simplified = match plan {
        LogicalPlan::Filter(_) => plan.map_expressions(simplify)?,
        _ => Transformed::no(plan),
    };
    simplified.transform_data(|plan| PushDownFilter::new().rewrite(plan, config))
}
