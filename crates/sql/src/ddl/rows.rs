//! DDL that reads a table's rows: to check them, or to write them again under a new definition.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use bennu_pg::{CastContext, Error, Result, Typed, bail};
use bennu_store::{ColumnId, Isolation, View};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use futures::TryStreamExt;

use super::Change;
use super::soundness::check_table;
use crate::bind::BoundQuery;
use crate::catalog::{Column, Index, Relation, Table, quote_identifier};
use crate::execute::Execution;
use crate::syntax::parse_query;
use crate::write;

/// For some columns of a new definition, the SQL that computes them from a row of the old one.
pub(super) type Conversions = HashMap<ColumnId, String>;

impl Change<'_> {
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

    /// Replaces a table's storage, and writes each row again with its `_ts`. Columns that are new take their defaults.
    pub async fn rewrite(&mut self, table: Table, conversions: Conversions) -> Result<()> {
        check_table(self.catalog(), &table)?;
        let old = self.table(table.oid())?;
        self.editor.lock_out_writers(&old).await?;
        if old.families.iter().enumerate().any(|(position, family)| old.family_spec(position, family).versions > 1) {
            self.notice(format!("rewriting table \"{}\" keeps only the newest version of each cell", old.name()));
        }

        let (mut ids, mut values) = (Vec::new(), Vec::new());
        for column in table.columns.iter().filter(|column| !column.is_row_id() && column.generated().is_none()) {
            let as_it_was = old.column(column.id).map(|before| quote_identifier(&before.label).into_owned());
            if let Some(value) = conversions.get(&column.id).cloned().or(as_it_was) {
                ids.push(column.id);
                values.push(value);
            }
        }
        let stamped = table.row_timestamp().is_none();
        values.extend(stamped.then(|| "_ts".to_owned()));
        let from = self.catalog().full_name(&Relation::Table(old));
        let reader = self.reader()?;
        let bound = reader.binder().query(&parse_query(&format!("SELECT {} FROM {from}", values.join(", ")))?)?;
        let rows = self.converted_rows(&reader, bound, &table, &ids).await?;

        let table = Arc::new(table);
        self.editor.reset(table.clone()).await?;
        self.show_to_session();
        write::fill_table(&self.latest(), &table, &ids, stamped, rows).await.map(drop)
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
