//! A result as a stream of Arrow batches, under the column names that SQL gave it.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Fields, Schema, SchemaRef};
use bennu_sql::{TransactionStatus, pg};
use futures::stream::{self, BoxStream, Stream, StreamExt, TryStreamExt};

use crate::call::Call;
use crate::{Error, Result};

/// The rows of a running statement, from [`Connection::stream`](crate::Connection::stream).
///
/// Dropping it stops the statement. Outside a transaction, a write with `RETURNING` commits only when the stream ends.
pub struct Rows<'a> {
    schema: SchemaRef,
    batches: BoxStream<'a, Result<RecordBatch>>,
}

impl<'a> Rows<'a> {
    pub(crate) fn new(mut call: Call<'a>, rows: bennu_sql::Rows) -> Self {
        let fields: Fields = rows.columns().iter().map(|column| column.ty.field(&column.name)).collect();
        let schema = Arc::new(Schema::new(fields));
        // Reading only part of a result is no reason to fail a transaction block.
        call.fails_if_dropped = call.connection.status() == TransactionStatus::Idle;

        let batches = stream::try_unfold((call, rows, Arc::clone(&schema)), |(call, mut rows, schema)| async move {
            let Some(batch) = rows.next().await.inspect_err(|_| call.connection.fail())? else {
                return call.finish().await.map(|()| None);
            };
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            let batch = RecordBatch::try_new_with_options(Arc::clone(&schema), batch.columns().to_vec(), &options)?;
            pg::Result::Ok(Some((batch, (call, rows, schema))))
        });
        Self { schema, batches: batches.map_err(Error).fuse().boxed() }
    }

    /// The result of a statement that has none.
    pub(crate) fn none() -> Self {
        Self { schema: Arc::new(Schema::empty()), batches: stream::empty().boxed() }
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }
}

impl Stream for Rows<'_> {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(context)
    }
}

impl fmt::Debug for Rows<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Rows").field("schema", &self.schema).finish_non_exhaustive()
    }
}
