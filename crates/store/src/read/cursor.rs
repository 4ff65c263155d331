//! Cursors: a walk behind an async interface.

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;

use super::ScanCounters;
use super::changes::Changes;
use super::walk::Walk;
use crate::layer::{Chunk, Reach, Reader};
use crate::{Error, Result, Store};

/// One partition of a scan.
pub struct Cursor {
    store: Store,
    schema: SchemaRef,
    counters: ScanCounters,
    /// Away while a blocking thread has it, and lost if the caller then gives up.
    progress: Option<Progress>,
}

struct Progress {
    walk: Walk,
    changes: Option<Changes>,
}

impl Progress {
    fn next(&mut self, reader: &Reader) -> Result<Option<Chunk>> {
        match &mut self.changes {
            Some(changes) => changes.next(&mut self.walk, reader),
            None => self.walk.next(reader),
        }
    }
}

impl Cursor {
    pub(super) fn new(store: Store, schema: SchemaRef, walk: Walk, changes: Option<Changes>) -> Self {
        Self { store, schema, counters: walk.counters, progress: Some(Progress { walk, changes }) }
    }

    /// One nullable, nameless column for each field of the request.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The next batch, which is never empty. Cached blocks are read in place, and others on a blocking thread.
    /// A cursor is of no further use once this has failed, or its future has been dropped.
    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            // A scan of cached blocks never has to wait, yet must let timeouts and other tasks in.
            tokio::task::coop::consume_budget().await;
            let mut progress =
                self.progress.take().ok_or_else(|| Error::Internal("a broken cursor was read".into()))?;
            let mut chunk = progress.next(&self.store.shared().reader(Reach::Cache));
            if Reader::missed(&chunk) {
                let on_disk = self.store.blocking(|shared| Ok((progress.next(&shared.reader(Reach::Disk)), progress)));
                (chunk, progress) = on_disk.await?;
            }
            self.counters = progress.walk.counters;
            let chunk = chunk?;
            self.progress = Some(progress);
            match chunk {
                Some(chunk) if chunk.rows == 0 => {}
                chunk => return chunk.map(|chunk| to_batch(chunk, self.schema())).transpose(),
            }
        }
    }

    pub fn counters(&self) -> ScanCounters {
        self.counters
    }
}

pub(crate) fn to_batch(chunk: Chunk, schema: SchemaRef) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(chunk.rows));
    Ok(RecordBatch::try_new_with_options(schema, chunk.columns, &options)?)
}
