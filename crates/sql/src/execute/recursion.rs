//! UNION in a recursive query, where rows can be equal without being the same bytes, as 1.0 and 1.00 are.
//!
//! DataFusion tells rows apart by all their columns. The binder gives such a query a last column, [`ROW_IDENTITY`], that
//! is the same for just the rows that are equal, and here that column alone decides.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties};
use futures::StreamExt;
use parking_lot::Mutex;

/// How the column's name starts. No name of a user's has a NUL in it.
pub const ROW_IDENTITY: &str = "\0identity";

/// Must run once the terms have one partition each.
#[derive(Debug)]
pub(super) struct UniteByIdentity;

impl PhysicalOptimizerRule for UniteByIdentity {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| {
            let Some(query) = node.downcast_ref::<RecursiveQueryExec>() else { return Ok(Transformed::no(node)) };
            if !node.schema().fields().last().is_some_and(|last| last.name().starts_with(ROW_IDENTITY)) {
                return Ok(Transformed::no(node));
            }
            let seen = Arc::new(Mutex::new(None));
            let term = |input: &Arc<dyn ExecutionPlan>, is_first| {
                Arc::new(UnseenExec { input: input.clone(), is_first, seen: seen.clone() })
            };
            let (first, recurring) = (term(query.static_term(), true), term(query.recursive_term(), false));
            let query = RecursiveQueryExec::try_new(query.name().to_owned(), node.schema(), first, recurring, false)?;
            Ok(Transformed::yes(Arc::new(query) as _))
        })
        .data()
    }

    fn name(&self) -> &str {
        "unite_by_identity"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

#[derive(Debug)]
struct Seen {
    identities: HashSet<Box<[u8]>>,
    memory: MemoryReservation,
}

impl Seen {
    fn new(task: &TaskContext) -> Self {
        Self { identities: HashSet::new(), memory: MemoryConsumer::new("recursive union").register(task.memory_pool()) }
    }

    /// The rows that are new, which from now on are not.
    fn admit(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut bytes = 0;
        let is_new = |identity: &[u8]| {
            let is_new = self.identities.insert(identity.into());
            bytes += usize::from(is_new) * (identity.len() + size_of::<Box<[u8]>>());
            is_new
        };
        let admitted = BooleanArray::from_unary(batch.column(batch.num_columns() - 1).as_binary_view(), is_new);
        self.memory.try_grow(bytes)?;
        Ok(filter_record_batch(batch, &admitted)?)
    }
}

/// The rows of one term that neither term has given before.
#[derive(Debug)]
struct UnseenExec {
    input: Arc<dyn ExecutionPlan>,
    /// The first term starts a run of the query, in which nothing has been seen.
    is_first: bool,
    seen: Arc<Mutex<Option<Seen>>>,
}

impl DisplayAs for UnseenExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl ExecutionPlan for UnseenExec {
    fn name(&self) -> &str {
        "UnseenExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { input: inputs.swap_remove(0), is_first: self.is_first, seen: self.seen.clone() }))
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        if self.is_first {
            *self.seen.lock() = None;
        }
        let (rows, seen) = (self.input.execute(partition, task.clone())?, self.seen.clone());
        let unseen = rows.map(move |batch| seen.lock().get_or_insert_with(|| Seen::new(&task)).admit(&batch?));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), unseen)))
    }
}
