//! DDL that touches a table's rows: to check them, index them, convert them or remove them.
//!
//! Invariant: it works on the newest rows, whatever the isolation, while the table's writers are locked out.

mod rewrite;
mod truncate;

use std::sync::Arc;

use arrow::array::RecordBatch;
use bennu_pg::text::quote_identifier;
use bennu_pg::{CastContext, Error, Result, Typed, bail};
use bennu_store::{ColumnId, Isolation, View};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use futures::TryStreamExt;

pub use self::rewrite::{Conversion, Conversions};
use super::change::CatalogChange;
use crate::bind::BoundQuery;
use crate::catalog::{Column, Index, Relation, Table};
use crate::execute::Execution;
use crate::syntax::parse_query;
use crate::write;

impl CatalogChange<'_> {
    /// The statement, for reading every present row of a table whose writers are locked out.
    pub fn reader(&self) -> Result<Execution> {
        if self.execution.session.settings().current_scn.is_some() {
            return Err(Error::unsupported("DDL that reads a table's rows under bennu.current_scn"));
        }
        Ok(self.latest())
    }

    /// Gives every row its entry in a new or emptied index.
    pub async fn fill_index(&self, table: &Arc<Table>, index: &Index) -> Result<()> {
        let (reader, snapshot) = (self.reader()?, &self.execution.view);
        let committed = |view: &View| view.table_version(table.storage).map(|version| version.committed);
        // The entries are of the newest rows, and would show those to a transaction that must keep its snapshot.
        if reader.transaction.isolation() != Isolation::ReadCommitted
            && committed(snapshot).is_some_and(|seen| Some(seen) != committed(&reader.view))
        {
            bail!(SerializationFailure, "could not serialize access due to concurrent update");
        }
        write::fill_index(&reader, table, index).await
    }

    /// The first row of a query, if it has one.
    pub async fn first_row(&self, sql: &str) -> Result<Option<RecordBatch>> {
        let reader = self.reader()?;
        let plan = reader.binder().query(&parse_query(sql)?)?.plan;
        let batches: Vec<RecordBatch> = reader.run(plan).await?.try_collect().await?;
        Ok(batches.into_iter().find(|batch| batch.num_rows() > 0))
    }

    /// Refuses to make a column NOT NULL while some row has NULL in it.
    pub async fn check_no_nulls(&self, table: &Arc<Table>, column: &Column) -> Result<()> {
        let from = self.catalog().full_name(&Relation::Table(table.clone()));
        let nulls = format!("SELECT 1 FROM {from} WHERE {} IS NULL LIMIT 1", quote_identifier(&column.label));
        if self.first_row(&nulls).await?.is_some() {
            bail!(
                NotNullViolation,
                "column \"{}\" of relation \"{}\" contains null values",
                column.label,
                table.name()
            );
        }
        Ok(())
    }

    /// A query's rows, with its first outputs cast as if assigned to these columns.
    pub async fn converted_rows(
        &self,
        reader: &Execution,
        query: BoundQuery,
        table: &Table,
        columns: &[ColumnId],
    ) -> Result<SendableRecordBatchStream> {
        let mut binder = reader.binder();
        let mut outputs = Vec::new();
        for (position, (field, output)) in
            query.plan.schema().columns().into_iter().zip(query.columns.iter()).enumerate()
        {
            let mut value = Typed::new(Expr::Column(field), output.ty.clone());
            if let Some(target) = columns.get(position).and_then(|id| table.column(*id)) {
                value = binder.typing.cast(value, &target.ty, CastContext::Assignment)?;
            }
            outputs.push(value.expr.alias(format!("_converted_{position}")));
        }
        reader.run(LogicalPlanBuilder::from(query.plan).project(outputs)?.build()?).await
    }
}
