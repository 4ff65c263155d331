//! Feeding a bound plan with rows that are known only when it runs.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use bennu_pg::Result;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::{Column, DFSchema};
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::stream;
use parking_lot::Mutex;

use super::rows::Rows;
use crate::bind::Binder;

/// A table in a bound plan whose rows are put there before each run. A connection runs one statement at a time, and
/// bound statements are not shared between connections, so a slot has one user at a time.
#[derive(Debug)]
pub struct Slot {
    schema: SchemaRef,
    batches: Mutex<Vec<RecordBatch>>,
}

/// Empties its slot when dropped, so that a cached statement holds no rows.
pub struct Filled<'a>(&'a Slot);

impl Slot {
    /// The slot, and a plan that reads it under the names in `columns`.
    pub fn new(columns: &DFSchema) -> Result<(Arc<Self>, LogicalPlan)> {
        let slot = Arc::new(Self { schema: anonymous(columns.as_arrow()), batches: Mutex::default() });
        Ok((slot.clone(), read_as(slot, columns)?))
    }

    pub fn width(&self) -> usize {
        self.schema.fields().len()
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
pub fn read_as(stream: Arc<dyn PartitionStream>, columns: &DFSchema) -> Result<LogicalPlan> {
    let table = StreamingTable::try_new(stream.schema().clone(), vec![stream])?;
    let scan = LogicalPlanBuilder::scan("_stream", provider_as_source(Arc::new(table)), None)?;
    let rename = |(from, to): (Column, Column)| Expr::Column(from).alias_qualified(to.relation, to.name);
    let renamed: Vec<Expr> = scan.schema().columns().into_iter().zip(columns.columns()).map(rename).collect();
    Ok(scan.project(renamed)?.build()?)
}

/// The same types, all nullable, and named by position.
pub fn anonymous(schema: &Schema) -> SchemaRef {
    let field =
        |(position, field): (usize, &Arc<Field>)| Field::new(format!("_{position}"), field.data_type().clone(), true);
    Arc::new(Schema::new(schema.fields().iter().enumerate().map(field).collect::<Vec<_>>()))
}

/// The same columns and then one for each row's place among them, which a plan could otherwise lose.
pub fn numbered(binder: &mut Binder, columns: &DFSchema) -> Result<(DFSchema, Column)> {
    let number = binder.fresh("row");
    let field = Arc::new(Field::new(&number.name, DataType::UInt64, true));
    let fields = columns.iter().map(|(table, field)| (table.cloned(), field.clone())).chain([(None, field)]);
    Ok((DFSchema::new_with_metadata(fields.collect(), Default::default())?, number))
}
