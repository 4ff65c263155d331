//! What a lateral join asks of the thing that makes its rows.

use std::any::Any;
use std::fmt::{Debug, Display};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use bennu_pg::{Error, Result};
use datafusion::execution::TaskContext;
use futures::stream::BoxStream;

use crate::execute::Execution;

/// Displays as its line in EXPLAIN.
pub trait Generator: Any + Debug + Display + Send + Sync {
    /// The rows for each row of `arguments`, in the order of those.
    fn generate(self: Arc<Self>, arguments: RecordBatch, task: Arc<TaskContext>) -> Generation;

    /// Whether equal arguments may give different rows.
    fn is_volatile(&self) -> bool {
        false
    }
}

pub type Generation = BoxStream<'static, Result<Generated>>;

/// About one batch of generated rows.
pub struct Generated {
    /// For each row, the row of arguments that it came from. Never decreases.
    pub origins: UInt32Array,
    /// The join keeps as many of these as it has outputs, so a generator may always offer an ordinality last.
    pub columns: Vec<ArrayRef>,
}

pub(super) fn execution_of(task: &TaskContext) -> Result<Execution> {
    Execution::of_task(task).ok_or_else(|| Error::internal("a subquery ran outside any statement"))
}
