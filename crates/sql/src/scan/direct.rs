//! Short scans without DataFusion's planner, which costs many times what a lookup does.
//!
//! Invariant: the rows are those that the planned scan would give, as it is the same [`Scan`] that finds them.

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::SchemaRef;
use bennu_pg::Result;
use datafusion::common::DFSchema;
use datafusion::logical_expr::{Expr, SortExpr};
use datafusion::physical_plan::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::stream;

use super::Source;
use super::filter::{Check, Evaluator};
use super::order::SortColumn;
use super::plan::{Inputs, Scan};
use super::pushdown::{Predicates, sorted_column};
use super::shape::schema_of;
use super::source::is_local;
use crate::execute::{Compiled, Execution};

/// Past this many rows, planning is a small part of the cost, and parallel partitions begin to pay.
const SHORT_ROWS_MAX: usize = 32_768;

/// A scan that is analysed once and run many times.
pub struct DirectScan {
    source: Source,
    predicates: Predicates,
    constants: Vec<Compiled>,
    checks: Arc<[Arc<Check>]>,
    projection: Arc<[usize]>,
    schema: SchemaRef,
    sort: Vec<SortColumn>,
}

impl DirectScan {
    /// `filters` and `order` name the source's columns, and may hold parameters. `None` if they need the planner.
    pub fn new(source: &Source, projection: &[usize], filters: &[Expr], order: &[SortExpr]) -> Result<Option<Self>> {
        let columns = source.columns();
        let sort_column = |sorted: &SortExpr| {
            let options = SortOptions { descending: !sorted.asc, nulls_first: sorted.nulls_first };
            Some(SortColumn { column: sorted_column(&sorted.expr, columns)?, options })
        };
        let Some(sort) = order.iter().map(sort_column).collect() else { return Ok(None) };
        if !filters.iter().all(is_local) {
            return Ok(None);
        }
        let predicates = Predicates::new(filters, columns);
        let constants = predicates.constants().iter().map(|constant| Compiled::new(constant.clone(), &DFSchema::empty()));
        let compile = |expr, schema: &DFSchema| Compiled::new(expr, schema).map(Evaluator::Compiled);
        let checks = filters.iter().map(|filter| Check::new(filter.clone(), columns, compile));
        Ok(Some(Self {
            source: source.clone(),
            constants: constants.collect::<Result<_>>()?,
            predicates,
            checks: checks.collect::<Result<_>>()?,
            projection: projection.into(),
            schema: schema_of(projection.iter().map(|column| &columns[*column])),
            sort,
        }))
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
            stream::try_unfold(reader, async |mut reader| Ok(reader.next().await?.map(|rows| (rows, reader))));
        Ok(Some(Box::pin(RecordBatchStreamAdapter::new(schema, batches))))
    }

    async fn plan(&self, execution: &Execution, limit: Option<usize>) -> Result<Option<Scan>> {
        let reading = self.source.reading(Some(execution))?;
        if reading.filter.is_some() {
            return Ok(None);
        }
        let constants = self.constants.iter().map(|constant| constant.value(execution));
        let inputs = Inputs {
            conditions: self.predicates.conditions(&constants.collect::<Result<Vec<_>>>()?, self.source.columns()),
            checks: self.checks.clone(),
            projection: self.projection.clone(),
            schema: self.schema.clone(),
        };
        let scan = Scan::new(&self.source, reading, inputs, Some(execution.clone())).await?;
        let scan = if self.sort.is_empty() { Some(Scan { limit, ..scan }) } else { scan.ordered(&self.sort, limit)? };
        match scan {
            Some(scan) if scan.estimated_rows()?.0 <= SHORT_ROWS_MAX => Ok(Some(scan)),
            _ => Ok(None),
        }
    }
}
