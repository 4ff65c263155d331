//! Reading one present row by its whole key, with all but the key's values worked out beforehand.
//!
//! Invariant: it declines whatever is out of the ordinary, and leaves that to a [`Scan`](super::plan::Scan).

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use bennu_pg::Result;
use bennu_store::{Field, TableId};
use datafusion::common::ScalarValue;

use super::pushdown::{Predicates, WholeKey};
use super::shape::Origin;
use super::{Source, SourceColumn};
use crate::error::IntoSql;
use crate::execute::Execution;

pub(super) struct Lookup {
    table: TableId,
    key: WholeKey,
    columns: Arc<[SourceColumn]>,
    fields: Vec<Field>,
    schema: SchemaRef,
}

impl Lookup {
    /// `schema` is that of the columns that `projection` picks.
    pub fn new(source: &Source, predicates: &Predicates, projection: &[usize], schema: &SchemaRef) -> Option<Self> {
        let columns = Some(source.columns()).filter(|_| source.reads_present() && source.hints.is_empty())?;
        let position = |id| columns.iter().position(|column| column.id == Some(id));
        let key: Vec<_> = source.table.key_columns().map(|(_, column)| position(column.id)).collect::<Option<_>>()?;
        let stored =
            |at: &usize| if let Origin::Stored(field) = &columns[*at].origin { Some(field.clone()) } else { None };
        Some(Self {
            table: source.table.storage,
            key: WholeKey::of(predicates, &key)?,
            fields: projection.iter().map(stored).collect::<Option<_>>()?,
            columns: columns.into(),
            schema: schema.clone(),
        })
    }

    /// The row, or a batch of none. `constants` are the values of the predicates'.
    pub async fn run(&self, constants: &[ScalarValue], execution: &Execution) -> Result<Option<RecordBatch>> {
        let settings = execution.session.settings();
        let spec = execution.view.spec(self.table).sql()?;
        let is_in_present = settings.as_of.is_none() && settings.current_scn.is_none();
        let Some(rowkey) = self.key.rowkey(constants, &self.columns, &spec.key).filter(|_| is_in_present) else {
            return Ok(None);
        };
        let (columns, rows) = execution.view.get_columns(self.table, vec![rowkey], &self.fields).await.sql()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(Some(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?))
    }
}
