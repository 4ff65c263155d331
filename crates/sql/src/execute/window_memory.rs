//! Counts the rows that a window function holds against the queries' memory.
//!
//! Where a frame can reach a partition's end, DataFusion gathers the whole input, and tells its memory pool nothing.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::WindowAggExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties};
use futures::StreamExt;

#[derive(Debug)]
pub(super) struct CountWindowMemory;

impl PhysicalOptimizerRule for CountWindowMemory {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| {
            let Some(window) = node.downcast_ref::<WindowAggExec>() else { return Ok(Transformed::no(node)) };
            let input = Arc::new(HeldExec(window.input().clone()));
            let keyed = !window.partition_keys().is_empty();
            Ok(Transformed::yes(Arc::new(WindowAggExec::try_new(window.window_expr().to_vec(), input, keyed)?) as _))
        })
        .data()
    }

    fn name(&self) -> &str {
        "count_window_memory"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Passes batches on, and reserves memory for them until its stream is dropped.
#[derive(Debug)]
struct HeldExec(Arc<dyn ExecutionPlan>);

impl DisplayAs for HeldExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl ExecutionPlan for HeldExec {
    fn name(&self) -> &str {
        "HeldExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.0]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self(inputs.swap_remove(0))))
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let memory = MemoryConsumer::new("a window function").register(task.memory_pool());
        let counted = self.0.execute(partition, task)?.map(move |batch| {
            let batch = batch?;
            memory.try_grow(batch.columns().iter().map(held_bytes).sum::<Result<usize>>()?)?;
            Ok(batch)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), counted)))
    }
}

/// Only what these rows use, since a sort's batches share their buffers. Joining the batches copies all but long strings.
fn held_bytes(array: &ArrayRef) -> Result<usize> {
    let text = array.as_string_view_opt().map(|text| text.total_buffer_bytes_used());
    match text.or_else(|| array.as_binary_view_opt().map(|bytes| bytes.total_buffer_bytes_used())) {
        Some(long_strings) => Ok(long_strings + 2 * array.len() * size_of::<u128>()),
        None => Ok(2 * array.to_data().get_slice_memory_size()?),
    }
}
