//! Expressions over rows that a write has in hand: assignments, conditions and RETURNING.
//!
//! They are compiled once, when the statement is bound. Only those with a subquery need a plan, which then reads the
//! rows from a [`Slot`].

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt64Array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use bennu_pg::Result;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::{Column, DFSchema};
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::{TryStreamExt, stream};
use parking_lot::Mutex;

use super::rows::Rows;
use crate::bind::{Binder, has_subquery};
use crate::execute::{Compiled, Execution, Query};

/// Expressions without subqueries, over the leading columns of [`Rows`].
pub(super) struct Expressions {
    input: SchemaRef,
    compiled: Vec<Compiled>,
}

impl Expressions {
    pub fn new(input: &DFSchema, expressions: impl IntoIterator<Item = Expr>) -> Result<Self> {
        let compiled = expressions.into_iter().map(|expression| Compiled::new(expression, input));
        Ok(Self { input: anonymous(input.as_arrow()), compiled: compiled.collect::<Result<_>>()? })
    }

    /// Expressions that read no column.
    pub fn constant(expressions: impl IntoIterator<Item = Expr>) -> Result<Self> {
        Self::new(&DFSchema::empty(), expressions)
    }

    pub fn evaluate(&self, rows: &Rows, execution: &Execution) -> Result<Vec<ArrayRef>> {
        if self.compiled.is_empty() {
            return Ok(Vec::new());
        }
        let batch = rows.batch(&self.input)?;
        self.compiled.iter().map(|compiled| compiled.evaluate(&batch, execution)).collect()
    }

    /// The rows for which every expression is true.
    pub fn filter(&self, rows: &Rows, execution: &Execution) -> Result<Rows> {
        let verdicts = self.evaluate(rows, execution)?;
        rows.filter(|row| verdicts.iter().all(|verdict| verdict.is_valid(row) && verdict.as_boolean().value(row)))
    }
}

/// A condition, and values to compute for the rows that meet it.
pub(super) enum Formula {
    Compiled { condition: Expressions, values: Expressions },
    Planned { slot: Arc<Slot>, query: Box<Query> },
}

impl Formula {
    pub fn new(binder: &mut Binder, input: &DFSchema, condition: Option<Expr>, values: Vec<Expr>) -> Result<Self> {
        if !condition.iter().chain(&values).any(has_subquery) {
            let condition = Expressions::new(input, condition)?;
            return Ok(Self::Compiled { condition, values: Expressions::new(input, values)? });
        }
        // Subqueries become joins, which may reorder rows, so each row carries its index through the plan.
        let index = binder.fresh("row");
        let index_field = Arc::new(Field::new(&index.name, DataType::UInt64, true));
        let fields = input.iter().map(|(table, field)| (table.cloned(), field.clone())).chain([(None, index_field)]);
        let (slot, mut plan) = Slot::new(&DFSchema::new_with_metadata(fields.collect(), Default::default())?)?;
        if let Some(condition) = condition {
            plan = binder.filter(plan, condition)?;
        }
        let plan = project(binder, plan, values.into_iter().chain([Expr::Column(index)]))?;
        Ok(Self::Planned { slot, query: Box::new(Query::new(plan)) })
    }

    /// How many leading columns it reads.
    pub fn width(&self) -> usize {
        match self {
            Self::Compiled { values, .. } => values.input.fields().len(),
            Self::Planned { slot, .. } => slot.schema.fields().len() - 1,
        }
    }

    /// The rows that meet the condition, in order, and their values.
    pub async fn evaluate(&self, rows: &Rows, execution: &Execution) -> Result<(Rows, Vec<ArrayRef>)> {
        let (slot, query) = match self {
            Self::Planned { slot, query } => (slot, query),
            Self::Compiled { condition, values } => {
                let kept = condition.filter(rows, execution)?;
                let values = values.evaluate(&kept, execution)?;
                return Ok((kept, values));
            }
        };
        let indexes: ArrayRef = Arc::new(UInt64Array::from_iter_values(0..rows.len() as u64));
        let _filled = slot.fill(vec![rows.with(rows.columns[..self.width()].to_vec()).beside(&[indexes])])?;
        let results = Box::pin(query.run(execution)).await?;
        let schema = results.schema();
        let batches: Vec<RecordBatch> = results.try_collect().await?;
        let mut results = Rows::of(arrow::compute::concat_batches(&schema, &batches)?);

        let indexes = results.columns.split_off(results.columns.len() - 1);
        let indexes = indexes[0].as_primitive::<UInt64Type>().values();
        let mut order: Vec<usize> = (0..results.len()).collect();
        order.sort_unstable_by_key(|&result| indexes[result]);
        let kept: Vec<usize> = order.iter().map(|&result| indexes[result] as usize).collect();
        Ok((rows.take(&kept)?, results.take(&order)?.columns))
    }
}

/// A projection whose outputs are known by position alone, and so may repeat.
pub(crate) fn project(
    binder: &mut Binder,
    input: LogicalPlan,
    outputs: impl IntoIterator<Item = Expr>,
) -> Result<LogicalPlan> {
    let named = outputs.into_iter().map(|output| output.alias(binder.fresh("output").name)).collect();
    binder.project(input, named)
}

/// A table in a bound plan whose rows are put there before each run. A connection runs one statement at a time, and
/// bound statements are not shared between connections, so a slot has one user at a time.
#[derive(Debug)]
pub(super) struct Slot {
    schema: SchemaRef,
    batches: Mutex<Vec<RecordBatch>>,
}

/// Empties its slot when dropped, so that a cached statement holds no rows.
pub(super) struct Filled<'a>(&'a Slot);

impl Slot {
    /// The slot, and a plan that reads it under the names in `columns`.
    pub fn new(columns: &DFSchema) -> Result<(Arc<Self>, LogicalPlan)> {
        let slot = Arc::new(Self { schema: anonymous(columns.as_arrow()), batches: Mutex::default() });
        Ok((slot.clone(), read_as(slot, columns)?))
    }

    pub fn fill(&self, parts: Vec<Rows>) -> Result<Filled<'_>> {
        *self.batches.lock() = parts.iter().map(|rows| rows.batch(&self.schema)).collect::<Result<_>>()?;
        Ok(Filled(self))
    }
}

impl Drop for Filled<'_> {
    fn drop(&mut self) {
        self.0.batches.lock().clear();
    }
}

impl PartitionStream for Slot {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = self.batches.lock().clone();
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), stream::iter(batches.into_iter().map(Ok))))
    }
}

/// A plan that reads a stream's columns under the names in `columns`.
pub(super) fn read_as(stream: Arc<dyn PartitionStream>, columns: &DFSchema) -> Result<LogicalPlan> {
    let table = StreamingTable::try_new(stream.schema().clone(), vec![stream])?;
    let scan = LogicalPlanBuilder::scan("_stream", provider_as_source(Arc::new(table)), None)?;
    let rename = |(from, to): (Column, Column)| Expr::Column(from).alias_qualified(to.relation, to.name);
    let renamed: Vec<Expr> = scan.schema().columns().into_iter().zip(columns.columns()).map(rename).collect();
    Ok(scan.project(renamed)?.build()?)
}

/// The same types, all nullable, and named by position.
pub(super) fn anonymous(schema: &Schema) -> SchemaRef {
    let field =
        |(position, field): (usize, &Arc<Field>)| Field::new(format!("_{position}"), field.data_type().clone(), true);
    Arc::new(Schema::new(schema.fields().iter().enumerate().map(field).collect::<Vec<_>>()))
}
