//! Sorts again where DataFusion can no longer prove the order that it arranged.
//!
//! It sorts each branch of a union by only the keys that vary in that branch. It may then fail to see that the branches
//! share one order, and would refuse its own plan.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::sorts::sort::SortExec;

use super::Node;

pub(super) fn sort_where_unproven(node: Node) -> Result<Transformed<Node>> {
    let mut inputs: Vec<_> = node.children().into_iter().cloned().collect();
    for (input, required) in inputs.iter_mut().zip(node.required_input_ordering()) {
        if let Some(order) = required.map(|required| required.into_single())
            && !input.equivalence_properties().ordering_satisfy_requirement(order.clone())?
        {
            *input = Arc::new(SortExec::new(order.into(), input.clone()).with_preserve_partitioning(true));
        }
    }
    replace_children_if_necessary(node, inputs).map(Transformed::yes)
}
