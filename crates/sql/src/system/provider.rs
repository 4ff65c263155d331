//! A system table, or a sequence's one row, as DataFusion sees it.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use bennu_pg::{Error, Result};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::TableReference;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableType};
use datafusion::physical_plan::ExecutionPlan;
use parking_lot::Mutex;

use super::rows::{Rows, Value};
use super::table::declare;
use super::viewer::Viewer;
use crate::catalog::{Column, Oid, Relation, Sequence};
use crate::execute::Execution;

/// The columns of a system table or a sequence. The last is the hidden `tableoid`.
pub fn columns(relation: &Relation) -> &'static [Column] {
    static OF_SEQUENCE: LazyLock<Vec<Column>> =
        LazyLock::new(|| declare([("last_value", "int8"), ("log_cnt", "int8"), ("is_called", "bool")]));
    match relation {
        Relation::System(table) => &table.columns,
        Relation::Sequence(_) => &OF_SEQUENCE,
        Relation::Table(_) | Relation::View(_) | Relation::Index { .. } => &[],
    }
}

/// A scan of all the [`columns`] of a system table or a sequence.
pub fn scan(relation: &Relation, qualifier: impl Into<TableReference>) -> Result<LogicalPlan> {
    let schema = Arc::new(Schema::new(columns(relation).iter().map(Column::field).collect::<Vec<_>>()));
    let provider = Arc::new(Computed { relation: relation.clone(), schema });
    Ok(LogicalPlanBuilder::scan(qualifier, provider_as_source(provider), None)?.build()?)
}

/// What one statement has computed so far, by table and columns. A subquery may scan a catalog for each outer row.
#[derive(Default)]
pub struct CatalogRows(Mutex<HashMap<(Oid, Vec<usize>), RecordBatch>>);

#[derive(Clone, Debug)]
struct Computed {
    relation: Relation,
    schema: SchemaRef,
}

impl Computed {
    fn rows(&self, execution: Execution, projection: Vec<usize>) -> Result<RecordBatch> {
        let (key, viewer) = ((self.relation.oid(), projection), Viewer::new(execution));
        if let Some(rows) = viewer.catalog_rows.0.lock().get(&key) {
            return Ok(rows.clone());
        }
        let rows = self.compute(&viewer, &key.1)?;
        // A sequence moves on while a statement runs.
        if matches!(self.relation, Relation::System(_)) {
            viewer.catalog_rows.0.lock().insert(key, rows.clone());
        }
        Ok(rows)
    }

    fn compute(&self, viewer: &Viewer, projection: &[usize]) -> Result<RecordBatch> {
        let mut rows = Rows::new(columns(&self.relation), projection, &viewer.session.as_pg());
        match &self.relation {
            Relation::System(table) => (table.fill)(viewer, &mut rows)?,
            Relation::Sequence(sequence) => fill_state(sequence, viewer, &mut rows)?,
            other => return Err(Error::internal(format!("a {} is not computed", other.kind()))),
        }
        let (count, columns) = rows.finish(self.relation.oid())?;
        let columns = projection.iter().filter_map(|&position| columns[position].clone()).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        Ok(RecordBatch::try_new_with_options(self.schema.project(projection)?.into(), columns, &options)?)
    }
}

fn fill_state(sequence: &Sequence, viewer: &Viewer, rows: &mut Rows) -> Result<()> {
    let state = sequence.state(&viewer.transaction);
    rows.begin();
    for value in [&state.value as &dyn Value, &0, &state.used] {
        rows.next_column().map_or(Ok(()), |column| value.append_to(column))?;
    }
    Ok(())
}

#[async_trait]
impl TableProvider for Computed {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
        let execution =
            Execution::of(state).ok_or_else(|| Error::internal("a catalog was read outside a statement"))?;
        let projection = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let rows = if self.relation.name().starts_with(super::BENNU_PREFIX) {
            // These may wait for the disk.
            let this = self.clone();
            let task = tokio::task::spawn_blocking(move || this.rows(execution, projection));
            task.await.map_err(Error::internal)??
        } else {
            self.rows(execution, projection)?
        };
        let schema = rows.schema();
        Ok(MemorySourceConfig::try_new_exec(&[vec![rows]], schema, None)?)
    }
}
