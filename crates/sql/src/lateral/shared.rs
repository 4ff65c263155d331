//! A plan that runs at most once in a statement, however often and from wherever its rows are read.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use bennu_pg::{Error, Result};
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::logical_expr::LogicalPlan;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::generator::{Generated, Generation, Generator, execution_of};
use crate::execute::Query;

/// Takes no arguments. The plan refers to no outer value.
#[derive(Debug)]
pub struct Shared {
    pub name: String,
    pub plan: LogicalPlan,
}

/// The rows that one running statement's shared plans have given.
#[derive(Default)]
pub struct SharedRows {
    /// Keyed by the plan's address, which the entry keeps from being reused.
    entries: Mutex<HashMap<usize, Arc<Entry>>>,
}

struct Entry {
    shared: Arc<Shared>,
    rows: OnceCell<Collected>,
}

/// A plan's whole result, counted against the memory limit while it is held.
pub(super) struct Collected {
    pub batches: Vec<RecordBatch>,
    _memory: MemoryReservation,
}

impl Collected {
    pub async fn run(plan: LogicalPlan, task: &TaskContext) -> Result<Self> {
        let memory = MemoryConsumer::new("subquery").register(task.memory_pool());
        let mut rows = Query::new(plan).run(&execution_of(task)?).await?;
        let mut batches = Vec::new();
        while let Some(batch) = rows.try_next().await? {
            memory.try_grow(batch.get_array_memory_size())?;
            batches.push(batch);
        }
        Ok(Self { batches, _memory: memory })
    }
}

impl Shared {
    async fn batches(self: Arc<Self>, task: Arc<TaskContext>) -> Result<Vec<RecordBatch>> {
        let key = Arc::as_ptr(&self).addr();
        let vacant = || Arc::new(Entry { shared: self, rows: OnceCell::new() });
        let entry = execution_of(&task)?.shared.entries.lock().entry(key).or_insert_with(vacant).clone();
        // In a task of its own: a reader that is no longer polled must not hold up the others.
        let filling = SpawnedTask::spawn(async move {
            let rows = entry.rows.get_or_try_init(|| Collected::run(entry.shared.plan.clone(), &task)).await?;
            Ok(rows.batches.clone())
        });
        filling.join_unwind().await.map_err(Error::internal)?
    }
}

impl Generator for Shared {
    fn generate(self: Arc<Self>, arguments: RecordBatch, task: Arc<TaskContext>) -> Generation {
        let for_origin = move |origin: u32, batches: Vec<RecordBatch>| {
            batches.into_iter().map(move |batch| {
                Ok(Generated { origins: vec![origin; batch.num_rows()].into(), columns: batch.columns().to_vec() })
            })
        };
        let origins = 0..arguments.num_rows() as u32;
        stream::once(self.batches(task))
            .map_ok(move |batches| {
                stream::iter(origins.clone().flat_map(move |origin| for_origin(origin, batches.clone())))
            })
            .try_flatten()
            .boxed()
    }
}

impl fmt::Display for Shared {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "rows of {}, computed once", self.name)
    }
}
