//! UNION in a recursive query, where rows can be equal without being the same bytes, as 1.0 and 1.00 are.
//!
//! DataFusion tells rows apart by all their columns. The binder gives such a query a last column, [`ROW_IDENTITY`], that
//! is the same for just the rows that are equal, and here that column alone decides.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use futures::StreamExt;
use parking_lot::Mutex;

use super::Node;
use super::relay::relay;

/// How the column's name starts. No name of a user's has a NUL in it.
pub const ROW_IDENTITY: &str = "\0identity";

/// Must run once the terms have one partition each.
pub(super) fn unite_by_identity(node: Node) -> Result<Transformed<Node>> {
    let Some(query) = node.downcast_ref::<RecursiveQueryExec>() else { return Ok(Transformed::no(node)) };
    if !node.schema().fields().last().is_some_and(|last| last.name().starts_with(ROW_IDENTITY)) {
        return Ok(Transformed::no(node));
    }
    let seen = Arc::new(Mutex::new(None));
    let (first, recurring) =
        (unseen(query.static_term(), true, seen.clone()), unseen(query.recursive_term(), false, seen));
    let query = RecursiveQueryExec::try_new(query.name().to_owned(), node.schema(), first, recurring, false)?;
    Ok(Transformed::yes(Arc::new(query) as _))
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

/// The rows of one term that neither term has given before. The first term starts a run, in which nothing has been seen.
fn unseen(term: &Node, is_first: bool, seen: Arc<Mutex<Option<Seen>>>) -> Node {
    relay("UnseenExec", term.clone(), move |batches, task| {
        if is_first {
            *seen.lock() = None;
        }
        let seen = seen.clone();
        batches.map(move |batch| seen.lock().get_or_insert_with(|| Seen::new(&task)).admit(&batch?))
    })
}
