//! The first stage of a GROUP BY over a large scan, which spares most rows their hashing.
//!
//! Rows come in key order, so those of one group often come together: a host's region, an order's lines. Such a run is
//! looked up once. And small integers find their group by position in an array.
//!
//! Invariant: the output is the partial states that DataFusion's own operator would give, from the same accumulators.

mod numbering;
mod partial;

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::execution::TaskContext;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, InputOrderMode, PlanProperties, SendableRecordBatchStream,
    replace_children_if_necessary,
};
use futures::stream;

use self::partial::Partial;
use super::ends::takes_every_row;
use super::exec::ScanExec;

/// The optimizer rule that puts this stage in place.
pub fn group_by_runs(node: Arc<dyn ExecutionPlan>) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    Ok(match node.downcast_ref::<AggregateExec>().filter(|it| is_plain(it) && is_large_scan(it.input())) {
        Some(aggregate) => Transformed::yes(Arc::new(GroupingExec::new(aggregate.clone())) as _),
        None => Transformed::no(node),
    })
}

fn is_plain(aggregate: &AggregateExec) -> bool {
    *aggregate.mode() == AggregateMode::Partial
        && *aggregate.input_order_mode() == InputOrderMode::Linear
        && takes_every_row(aggregate)
        && aggregate.limit_options().is_none()
        && aggregate.group_expr().is_single()
        && !aggregate.group_expr().is_empty()
        && aggregate.aggr_expr().iter().all(|call| call.groups_accumulator_supported() && call.order_bys().is_empty())
}

fn is_large_scan(mut plan: &Arc<dyn ExecutionPlan>) -> bool {
    while let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        plan = projection.input();
    }
    plan.downcast_ref::<ScanExec>().is_some_and(ScanExec::is_large)
}

#[derive(Debug)]
struct GroupingExec {
    /// What this stands in for. It is never run.
    aggregate: AggregateExec,
    metrics: ExecutionPlanMetricsSet,
}

impl GroupingExec {
    fn new(aggregate: AggregateExec) -> Self {
        Self { aggregate, metrics: ExecutionPlanMetricsSet::new() }
    }
}

impl DisplayAs for GroupingExec {
    fn fmt_as(&self, format: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.aggregate.fmt_as(format, formatter)?;
        formatter.write_str(", by runs")
    }
}

impl ExecutionPlan for GroupingExec {
    fn name(&self) -> &str {
        "GroupingExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.aggregate.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.aggregate.children()
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        let aggregate = replace_children_if_necessary(Arc::new(self.aggregate.clone()), children)?;
        Ok(aggregate.downcast_ref().cloned().map_or(aggregate, |aggregate| Arc::new(Self::new(aggregate))))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.aggregate.apply_expressions(visit)
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let partial = Partial::start(&self.aggregate, partition, task, BaselineMetrics::new(&self.metrics, partition))?;
        let batches = stream::try_unfold(partial, |mut partial| async move {
            Ok(partial.next().await?.map(|batch| (batch, partial)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
