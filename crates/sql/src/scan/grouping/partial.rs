//! One partition's partial aggregation.
//!
//! A group may be handed on more than once, as the final stage merges them. So when memory runs short, all the groups
//! are handed on and the work starts afresh.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::aggregates::{AggregateExec, aggregate_expressions, evaluate_many};
use datafusion::physical_plan::metrics::BaselineMetrics;
use datafusion::physical_plan::{ExecutionPlan, SendableRecordBatchStream};
use futures::TryStreamExt;

use super::numbering::Numbering;

/// If this many groups have taken fewer than five rows for every four, the rest is left to the final stage.
const TRIAL_GROUPS: usize = 1 << 17;

pub(super) struct Partial {
    aggregate: AggregateExec,
    keys: Vec<Arc<dyn PhysicalExpr>>,
    arguments: Vec<Vec<Arc<dyn PhysicalExpr>>>,
    /// `None` once it has ended.
    input: Option<SendableRecordBatchStream>,
    groups: Groups,
    /// Whether each row is handed on as a group of its own.
    has_given_up: bool,
    unsent: Option<RecordBatch>,
    batch_rows: usize,
    memory: MemoryReservation,
    metrics: BaselineMetrics,
}

struct Groups {
    numbering: Numbering,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
    rows: usize,
}

impl Groups {
    fn new(aggregate: &AggregateExec) -> Result<Self> {
        let numbering = Numbering::new(aggregate.group_expr().group_schema(&aggregate.input().schema())?)?;
        let accumulators = aggregate.aggr_expr().iter().map(|call| call.create_groups_accumulator());
        Ok(Self { numbering, accumulators: accumulators.collect::<Result<_>>()?, rows: 0 })
    }

    fn add(&mut self, keys: &[ArrayRef], arguments: &[Vec<ArrayRef>]) -> Result<()> {
        let (rows, groups) = self.numbering.number(keys)?;
        self.rows += rows.len();
        let mut calls = self.accumulators.iter_mut().zip(arguments);
        calls.try_for_each(|(accumulator, arguments)| accumulator.update_batch(arguments, rows, None, groups))
    }

    fn bytes(&self) -> usize {
        self.numbering.bytes() + self.accumulators.iter().map(|accumulator| accumulator.size()).sum::<usize>()
    }

    fn into_columns(self) -> Result<Vec<ArrayRef>> {
        let mut columns = self.numbering.into_keys()?;
        for mut accumulator in self.accumulators {
            columns.extend(accumulator.state(EmitTo::All)?);
        }
        Ok(columns)
    }
}

impl Partial {
    pub fn start(
        aggregate: &AggregateExec,
        partition: usize,
        task: Arc<TaskContext>,
        metrics: BaselineMetrics,
    ) -> Result<Self> {
        Ok(Self {
            keys: aggregate.group_expr().input_exprs(),
            arguments: aggregate_expressions(aggregate.aggr_expr(), aggregate.mode(), 0)?,
            groups: Groups::new(aggregate)?,
            has_given_up: false,
            unsent: None,
            batch_rows: task.session_config().batch_size(),
            memory: MemoryConsumer::new("GROUP BY").with_can_spill(true).register(task.memory_pool()),
            input: Some(aggregate.input().execute(partition, task)?),
            aggregate: aggregate.clone(),
            metrics,
        })
    }

    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(unsent) = self.unsent.take() {
                let (rows, sent) = (unsent.num_rows(), unsent.num_rows().min(self.batch_rows));
                self.unsent = (sent < rows).then(|| unsent.slice(sent, rows - sent));
                self.metrics.record_output(sent);
                return Ok(Some(unsent.slice(0, sent)));
            }
            let Some(input) = &mut self.input else { return Ok(None) };
            let batch = input.try_next().await?;
            let clock = self.metrics.elapsed_compute().clone();
            let _timer = clock.timer();
            let columns = match batch {
                Some(batch) => self.add(&batch)?,
                None => {
                    self.input = None;
                    self.take_groups()?
                }
            };
            self.unsent = columns.map(|columns| RecordBatch::try_new(self.aggregate.schema(), columns)).transpose()?;
        }
    }

    /// The columns of any groups that are to be handed on now.
    fn add(&mut self, batch: &RecordBatch) -> Result<Option<Vec<ArrayRef>>> {
        let mut keys = evaluate_expressions_to_arrays(&self.keys, batch)?;
        let arguments = evaluate_many(&self.arguments, batch)?;
        if self.has_given_up {
            for (accumulator, arguments) in self.groups.accumulators.iter().zip(&arguments) {
                keys.extend(accumulator.convert_to_state(arguments, None)?);
            }
            return Ok(Some(keys));
        }
        self.groups.add(&keys, &arguments)?;
        let groups = self.groups.numbering.groups();
        self.has_given_up = groups >= TRIAL_GROUPS && self.groups.rows * 4 < groups * 5;
        if self.has_given_up || self.memory.try_resize(self.groups.bytes()).is_err() {
            self.take_groups()
        } else {
            Ok(None)
        }
    }

    fn take_groups(&mut self) -> Result<Option<Vec<ArrayRef>>> {
        let groups = std::mem::replace(&mut self.groups, Groups::new(&self.aggregate)?);
        self.memory.free();
        (groups.rows > 0).then(|| groups.into_columns()).transpose()
    }
}
