//! The scan as an operator of DataFusion's.
//!
//! Invariant: a scan that promises an order has one partition.

use std::fmt;
use std::sync::{Arc, OnceLock};

use bennu_store::ScanCounters;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, internal_datafusion_err};
use datafusion::config::ConfigOptions;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::ident;
use datafusion::physical_expr::expressions::DynamicFilterPhysicalExpr;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::filter_pushdown::{
    ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation, PushedDown,
};
use datafusion::physical_plan::metrics::{BaselineMetrics, Count, ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, SendableRecordBatchStream,
    SortOrderPushdownResult, StatisticsArgs, apply_expression_roots,
};
use futures::{TryStreamExt, stream};
use tokio::sync::Mutex;

use super::dynamic::{DynamicFilters, to_logical};
use super::ends::Needs;
use super::order::SortColumn;
use super::plan::Scan;
use super::pushdown::sorted_column;
use super::reader::Reader;
use crate::execute::taking_turns;

/// With fewer rows than this, another partition costs more in tasks and exchanges than it saves.
const PARTITION_ROWS_MIN: usize = 32_768;

#[derive(Clone)]
pub(super) struct ScanExec {
    scan: Arc<Scan>,
    dynamic: Option<Arc<DynamicFilters>>,
    /// Worked out when the planner first asks, which it does many times.
    statistics: OnceLock<Arc<Statistics>>,
    properties: Arc<PlanProperties>,
    /// The readers that no partition has taken yet. They are opened together, by the first to be polled.
    readers: Arc<Mutex<Vec<Option<Reader>>>>,
    metrics: ExecutionPlanMetricsSet,
}

impl ScanExec {
    pub fn new(scan: Scan, partitions_max: usize) -> Result<Self> {
        Self::with_ordering(scan, Vec::new(), partitions_max)
    }

    fn with_ordering(scan: Scan, ordering: Vec<PhysicalSortExpr>, partitions_max: usize) -> Result<Self> {
        let rows_read = scan.estimated_rows_read()?;
        let properties = PlanProperties::new(
            EquivalenceProperties::new_with_orderings(scan.inputs.schema.clone(), [ordering]),
            Partitioning::UnknownPartitioning((rows_read / PARTITION_ROWS_MIN).min(partitions_max).max(1)),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Ok(Self {
            scan: Arc::new(scan),
            dynamic: None,
            statistics: OnceLock::new(),
            properties: Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative)),
            readers: Arc::default(),
            metrics: ExecutionPlanMetricsSet::new(),
        })
    }

    /// This scan in the given order, of which only the first `fetch` rows are needed, if it needs no sort for that.
    pub fn ordered(&self, order: &[PhysicalSortExpr], fetch: Option<usize>) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let sort_column = |sorted: &PhysicalSortExpr| {
            Some(SortColumn { column: self.column(&sorted.expr)?, options: sorted.options })
        };
        let Some(sort) = order.iter().map(sort_column).collect::<Option<Vec<_>>>() else { return Ok(None) };
        let Some(scan) = self.scan.ordered(&sort, fetch)? else { return Ok(None) };
        Ok(Some(Arc::new(Self::with_ordering(scan, order.to_vec(), 1)?)))
    }

    /// This scan for a reader who groups by some expressions, and needs only each group's extremes in some others.
    pub fn ends_of_groups(&self, needs: &Needs) -> Option<Arc<dyn ExecutionPlan>> {
        let columns = |exprs: &[_]| exprs.iter().map(|expr| self.column(expr)).collect::<Option<Vec<_>>>();
        let scan = self.scan.ends_of_groups(&columns(&needs.groups)?, &columns(&needs.extremes)?)?;
        Some(Arc::new(Self { scan: Arc::new(scan), ..self.fresh() }))
    }

    /// The source's column that an expression over the output compares as.
    fn column(&self, expr: &Arc<dyn PhysicalExpr>) -> Option<usize> {
        let Scan { columns, inputs, .. } = &*self.scan;
        let output = |position: usize| Some(ident(&columns[*inputs.projection.get(position)?].name));
        sorted_column(&to_logical(expr, &output)?, columns)
    }

    pub fn is_large(&self) -> bool {
        self.scan.estimated_rows_read().is_ok_and(|rows| rows >= PARTITION_ROWS_MIN)
    }

    fn partitions(&self) -> usize {
        self.properties.partitioning.partition_count()
    }

    /// A copy that has not been run.
    fn fresh(&self) -> Self {
        Self { readers: Arc::default(), metrics: ExecutionPlanMetricsSet::new(), ..self.clone() }
    }

    async fn reader(self, partition: usize) -> Result<Reader> {
        let mut readers = self.readers.lock().await;
        if readers.get(partition).is_none_or(Option::is_none) {
            // A join polls this side only once it knows its keys.
            let advised = match &self.dynamic {
                Some(dynamic) if !self.scan.path.is_lookup() => Some(self.scan.advised(&dynamic.conditions()).await?),
                _ => None,
            };
            let opened = advised.as_ref().unwrap_or(&self.scan).open(self.partitions(), self.dynamic.clone()).await?;
            *readers = opened.into_iter().map(Some).collect();
        }
        let reader = readers.get_mut(partition).and_then(Option::take);
        reader.ok_or_else(|| internal_datafusion_err!("a scan has no partition {partition}"))
    }
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, formatter)
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        let is_narrowed = self.dynamic.is_some() && !self.scan.path.is_lookup();
        write!(formatter, "{}{}", self.scan, if is_narrowed { " NARROWED AS IT RUNS" } else { "" })
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "ScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(self.dynamic.iter().flat_map(|dynamic| &dynamic.filters), visit)
    }

    /// The dynamic filters go too: they describe the previous run.
    fn reset_state(self: Arc<Self>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { dynamic: None, ..self.fresh() }))
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (exec, metrics) = (self.clone(), ScanMetrics::new(&self.metrics, partition));
        let opening = async move {
            let state = (exec.reader(partition).await?, metrics);
            Result::<_>::Ok(stream::try_unfold(state, async |(mut reader, metrics)| {
                let timer = metrics.baseline.elapsed_compute().timer();
                let batch = reader.next().await?;
                timer.done();
                metrics.record(reader.counters());
                metrics.baseline.record_output(batch.as_ref().map_or(0, |batch| batch.num_rows()));
                Ok(batch.map(|batch| (batch, (reader, metrics))))
            }))
        };
        let batches = Box::pin(stream::once(opening).try_flatten());
        Ok(taking_turns(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches))))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], arguments: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let whole = match self.statistics.get() {
            Some(known) => known,
            None => {
                let computed = Arc::new(self.scan.statistics()?);
                self.statistics.get_or_init(|| computed)
            }
        };
        let share = arguments.partition().map_or(1.0, |_| 1.0 / self.partitions() as f64);
        Ok(Arc::new(Statistics {
            num_rows: whole.num_rows.with_estimated_selectivity(share),
            total_byte_size: whole.total_byte_size.with_estimated_selectivity(share),
            column_statistics: whole.column_statistics.clone(),
        }))
    }

    fn fetch(&self) -> Option<usize> {
        self.scan.limit
    }

    fn with_fetch(&self, fetch: Option<usize>) -> Option<Arc<dyn ExecutionPlan>> {
        let limit = [self.scan.limit, fetch].into_iter().flatten().min()?;
        let scan = Arc::new(Scan { limit: Some(limit), ..Scan::clone(&self.scan) });
        Some(Arc::new(Self { scan, statistics: OnceLock::new(), ..self.fresh() }))
    }

    fn try_pushdown_sort(&self, order: &[PhysicalSortExpr]) -> Result<SortOrderPushdownResult<Arc<dyn ExecutionPlan>>> {
        let ordered = self.ordered(order, None)?;
        Ok(ordered.map_or(SortOrderPushdownResult::Unsupported, |inner| SortOrderPushdownResult::Exact { inner }))
    }

    fn handle_child_pushdown_result(
        &self,
        _: FilterPushdownPhase,
        offered: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn ExecutionPlan>>> {
        let unenforced = vec![PushedDown::No; offered.parent_filters.len()];
        let propagation = FilterPushdownPropagation::with_parent_pushdown_result(unenforced);
        let offered = offered.parent_filters.into_iter().map(|offer| offer.filter);
        let mut filters: Vec<_> = offered.filter(|filter| filter.is::<DynamicFilterPhysicalExpr>()).collect();
        // A filter from above a limit must not choose the rows that count towards it.
        if filters.is_empty() || self.scan.limit.is_some() || self.scan.ends_of_prefix.is_some() {
            return Ok(propagation);
        }
        filters.extend(self.dynamic.iter().flat_map(|dynamic| dynamic.filters.clone()));
        let dynamic = DynamicFilters::new(filters, self.scan.columns.clone(), self.scan.inputs.projection.clone());
        Ok(propagation.with_updated_node(Arc::new(Self { dynamic: Some(Arc::new(dynamic)), ..self.fresh() })))
    }
}

/// What EXPLAIN ANALYZE shows of one partition.
struct ScanMetrics {
    baseline: BaselineMetrics,
    counts: [Count; 3],
}

impl ScanMetrics {
    fn new(metrics: &ExecutionPlanMetricsSet, partition: usize) -> Self {
        let counter = |name| MetricBuilder::new(metrics).counter(name, partition);
        let counts = ["rows_read", "blocks_read", "blocks_skipped"].map(counter);
        Self { baseline: BaselineMetrics::new(metrics, partition), counts }
    }

    /// `counters` are a cursor's totals so far.
    fn record(&self, counters: ScanCounters) {
        let totals = [counters.rows_read, counters.blocks_read, counters.blocks_skipped];
        for (count, total) in self.counts.iter().zip(totals) {
            count.add((total as usize).saturating_sub(count.value()));
        }
    }
}
