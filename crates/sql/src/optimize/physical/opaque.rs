//! Keeps DataFusion from dropping or moving a sort that is needed, by hiding from it what lies below.
//!
//! An outer join pads one side's columns with NULLs, and a grouping set does so to the keys that it leaves out.
//! DataFusion still takes a column that was constant before for constant afterwards, and does not sort by it. It also
//! moves a sort below an OFFSET that has no LIMIT, which then skips the wrong rows.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::common::{JoinType, Result, Statistics};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateInputMode};
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter_pushdown::{
    ChildPushdownResult, FilterDescription, FilterPushdownPhase, FilterPushdownPropagation,
};
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::statistics::{ChildStats, StatisticsArgs};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PhysicalExpr, PlanProperties,
};

use super::Node;

/// Must run before sorts are found needless.
pub(super) fn keep_sorts(node: Node) -> Result<Transformed<Node>> {
    if pads_keys(&node) || node.is::<GlobalLimitExec>() && node.fetch().is_none() {
        return Ok(Transformed::yes(OpaqueExec::over(node)));
    }
    let Some(padded) = padded_sides(&node) else { return Ok(Transformed::no(node)) };
    let side = |(side, is_padded): (&Node, bool)| {
        let has_constants = !side.equivalence_properties().constants().is_empty();
        if is_padded && has_constants { OpaqueExec::over(side.clone()) } else { side.clone() }
    };
    let sides = node.children().into_iter().zip(padded).map(side).collect();
    replace_children_if_necessary(node, sides).map(Transformed::yes)
}

fn pads_keys(node: &Node) -> bool {
    node.downcast_ref::<AggregateExec>().is_some_and(|aggregate| {
        aggregate.group_expr().has_grouping_set() && aggregate.mode().input_mode() == AggregateInputMode::Raw
    })
}

/// Of an outer join: whether it pads its left side, and whether its right.
fn padded_sides(node: &Node) -> Option<[bool; 2]> {
    let by_hash = node.downcast_ref::<HashJoinExec>().map(HashJoinExec::join_type);
    match by_hash.or_else(|| node.downcast_ref::<NestedLoopJoinExec>().map(NestedLoopJoinExec::join_type))? {
        JoinType::Left => Some([false, true]),
        JoinType::Right => Some([true, false]),
        JoinType::Full => Some([true, true]),
        _ => None,
    }
}

/// Passes batches on, and tells the planner nothing of their values or their order.
#[derive(Debug)]
struct OpaqueExec {
    input: Node,
    properties: Arc<PlanProperties>,
}

impl OpaqueExec {
    fn over(input: Node) -> Node {
        let equivalences = EquivalenceProperties::new(input.schema());
        let partitioning = Partitioning::UnknownPartitioning(input.output_partitioning().partition_count());
        let properties =
            PlanProperties::new(equivalences, partitioning, input.pipeline_behavior(), input.boundedness());
        Arc::new(Self { input, properties: Arc::new(properties) })
    }
}

impl DisplayAs for OpaqueExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl ExecutionPlan for OpaqueExec {
    fn name(&self) -> &str {
        "OpaqueExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Node> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Node>) -> Result<Node> {
        Ok(Self::over(inputs.swap_remove(0)))
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, task)
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    fn statistics_from_inputs(&self, inputs: &[Arc<Statistics>], _: &StatisticsArgs) -> Result<Arc<Statistics>> {
        Ok(inputs[0].clone())
    }

    /// A join still hands its keys to the scan below.
    fn gather_filters_for_pushdown(
        &self,
        _: FilterPushdownPhase,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        _: &ConfigOptions,
    ) -> Result<FilterDescription> {
        FilterDescription::from_children(filters, &self.children())
    }

    fn handle_child_pushdown_result(
        &self,
        _: FilterPushdownPhase,
        result: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Node>> {
        Ok(FilterPushdownPropagation::if_all(result))
    }
}
