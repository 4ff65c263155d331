//! Short scans without DataFusion's planner, which costs many times what a lookup does.
//!
//! Invariant: the rows are those that the planned scan would give, as it is the same [`Scan`] that finds them.

use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::compute::SortOptions;
use arrow::datatypes::SchemaRef;
use bennu_pg::Result;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::expr_rewriter::{unnormalize_col, unnormalize_cols};
use datafusion::logical_expr::{Expr, SortExpr};
use datafusion::physical_plan::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::stream;

use super::filter::{Check, Evaluator};
use super::lookup::Lookup;
use super::order::SortColumn;
use super::plan::{Inputs, Scan, reserve_for_arrays};
use super::pushdown::{Predicates, sorted_column};
use super::shape::schema_of;
use super::source::is_local;
use super::{Source, SourceColumn};
use crate::execute::{Compiled, Execution};

/// Past this many rows, planning is a small part of the cost, and parallel partitions begin to pay.
const SHORT_ROWS_MAX: usize = 32_768;

/// A scan that is analysed once and run many times.
pub struct DirectScan {
    source: Source,
    projection: Arc<[usize]>,
    schema: SchemaRef,
    filters: Vec<Expr>,
    order: Vec<SortExpr>,
    /// Made by the first run, which has a catalog to bind the indexes' expressions in. `None` if no key has the order.
    analysis: OnceLock<Result<Option<Analysis>>>,
}

struct Analysis {
    filters: CompiledFilters,
    sort: Vec<SortColumn>,
    lookup: Option<Lookup>,
}

/// Filters that may hold parameters.
pub(super) struct CompiledFilters {
    predicates: Predicates,
    constants: Vec<Compiled>,
    checks: Arc<[Arc<Check>]>,
}

impl CompiledFilters {
    /// `columns` are the source's, and then its indexes' expressions.
    pub fn new(filters: &[Expr], columns: &[SourceColumn]) -> Result<Self> {
        let predicates = Predicates::new(filters, columns);
        let constants = predicates.constants().iter().map(|it| Compiled::new(it.clone(), &DFSchema::empty()));
        let compile = |expr, schema: &DFSchema| Compiled::new(expr, schema).map(Evaluator::Compiled);
        let checks = filters.iter().map(|filter| Check::new(filter.clone(), columns, compile));
        Ok(Self { constants: constants.collect::<Result<_>>()?, predicates, checks: checks.collect::<Result<_>>()? })
    }

    pub fn inputs(
        &self,
        columns: &[SourceColumn],
        projection: Arc<[usize]>,
        schema: SchemaRef,
        execution: &Execution,
    ) -> Result<Inputs> {
        let constants = self.constants(execution)?;
        let _memory = reserve_for_arrays(self.predicates.array_elements(&constants), Some(execution))?;
        let conditions = self.predicates.conditions(&constants, columns);
        Ok(Inputs { conditions, checks: self.checks.clone(), projection, schema, _memory })
    }

    fn constants(&self, execution: &Execution) -> Result<Vec<ScalarValue>> {
        self.constants.iter().map(|constant| constant.value(execution)).collect()
    }
}

impl DirectScan {
    /// `filters` and `order` name the source's columns, and may hold parameters. `None` if they need the planner.
    pub fn new(source: &Source, projection: &[usize], filters: &[Expr], order: &[SortExpr]) -> Result<Option<Self>> {
        Ok(filters.iter().all(is_local).then(|| Self {
            source: source.clone(),
            projection: projection.into(),
            schema: schema_of(projection.iter().map(|column| &source.columns()[*column])),
            filters: unnormalize_cols(filters.iter().cloned()),
            order: order.to_vec(),
            analysis: OnceLock::new(),
        }))
    }

    /// The one row or none, if the filters name a whole key. If this gives `None`, [`Self::run`] it.
    pub async fn look_up(&self, execution: &Execution) -> Result<Option<RecordBatch>> {
        match self.analysis(execution)? {
            Some(Analysis { filters, lookup: Some(lookup), .. }) => {
                lookup.run(&filters.constants(execution)?, execution).await
            }
            _ => Ok(None),
        }
    }

    /// The rows: filtered, projected, ordered and limited. `None` if this time they need the planner.
    pub async fn run(&self, execution: &Execution, limit: Option<usize>) -> Result<Option<SendableRecordBatchStream>> {
        let Some(scan) = self.plan(execution, limit).await? else { return Ok(None) };
        scan.report_hints();
        let schema = self.schema.clone();
        if let Some(rows) = scan.look_up().await? {
            return Ok(Some(Box::pin(RecordBatchStreamAdapter::new(schema, stream::iter([Ok(rows)])))));
        }
        let Some(reader) = scan.open(1, None).await?.pop() else { return Ok(None) };
        let batches =
            stream::try_unfold(reader, |mut reader| async { Ok(reader.next().await?.map(|rows| (rows, reader))) });
        Ok(Some(Box::pin(RecordBatchStreamAdapter::new(schema, batches))))
    }

    async fn plan(&self, execution: &Execution, limit: Option<usize>) -> Result<Option<Scan>> {
        let Some(analysis) = self.analysis(execution)? else { return Ok(None) };
        let reading = self.source.reading(Some(execution))?;
        if reading.filter.is_some() {
            return Ok(None);
        }
        let (projection, schema) = (self.projection.clone(), self.schema.clone());
        let inputs = analysis.filters.inputs(&reading.indexes.columns, projection, schema, execution)?;
        let scan = Scan::new(&self.source, reading, inputs, Some(execution.clone())).await?;
        let scan = match &analysis.sort[..] {
            [] => Some(Scan { limit, ..scan }),
            sort => scan.ordered(sort, limit)?,
        };
        match scan {
            Some(scan) if scan.estimated_rows_read()? <= SHORT_ROWS_MAX => Ok(Some(scan)),
            _ => Ok(None),
        }
    }

    fn analysis(&self, execution: &Execution) -> Result<&Option<Analysis>> {
        self.analysis.get_or_init(|| self.analyze(execution)).as_ref().map_err(Clone::clone)
    }

    fn analyze(&self, execution: &Execution) -> Result<Option<Analysis>> {
        let columns = &self.source.indexes(Some(execution))?.columns;
        let sort_column = |sorted: &SortExpr| {
            let options = SortOptions { descending: !sorted.asc, nulls_first: sorted.nulls_first };
            Some(SortColumn { column: sorted_column(&unnormalize_col(sorted.expr.clone()), columns)?, options })
        };
        let Some(sort) = self.order.iter().map(sort_column).collect() else { return Ok(None) };
        let filters = CompiledFilters::new(&self.filters, columns)?;
        let lookup = Lookup::new(&self.source, &filters.predicates, &self.projection, &self.schema);
        Ok(Some(Analysis { filters, sort, lookup }))
    }
}
