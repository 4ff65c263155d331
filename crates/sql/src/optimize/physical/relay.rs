//! An operator that is only a function of its input's stream of batches.
//!
//! Invariant: the function keeps the columns, the order and the partitions, since a relay claims all its input's
//! properties. It passes on no statistics, filters or limits, so relays go in after DataFusion's rules have run.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream as Batches, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties};
use futures::Stream;

use super::Node;

/// `adapt` is called for each partition of each run.
pub(super) fn relay<S: Stream<Item = Result<RecordBatch>> + Send + 'static>(
    name: &'static str,
    input: Node,
    adapt: impl Fn(Batches, Arc<TaskContext>) -> S + Send + Sync + 'static,
) -> Node {
    let adapt = move |batches: Batches, task| -> Batches {
        Box::pin(RecordBatchStreamAdapter::new(batches.schema(), adapt(batches, task)))
    };
    Arc::new(RelayExec { name, input, adapt: Arc::new(adapt) })
}

pub(super) struct RelayExec {
    name: &'static str,
    input: Node,
    adapt: Arc<dyn Fn(Batches, Arc<TaskContext>) -> Batches + Send + Sync>,
}

impl fmt::Debug for RelayExec {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple(self.name).field(&self.input).finish()
    }
}

impl DisplayAs for RelayExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name)
    }
}

impl ExecutionPlan for RelayExec {
    fn name(&self) -> &str {
        self.name
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Node> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Node>) -> Result<Node> {
        Ok(Arc::new(Self { name: self.name, input: inputs.swap_remove(0), adapt: self.adapt.clone() }))
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<Batches> {
        Ok((self.adapt)(self.input.execute(partition, task.clone())?, task))
    }
}
