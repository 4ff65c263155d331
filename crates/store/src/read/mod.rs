//! Reading: views, and the cursors that scan them.

mod request;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

pub use request::{
    BlockFilter, Field, KeyPattern, KeySet, Order, Probe, ReadMode, RowFilter, ScanCounters, ScanRequest,
};

use crate::{Result, TableId, TableSpec, Timestamp};

/// An unchanging picture of every table: a snapshot of the commits, under the writes that its transaction had made
/// when the view was taken. It never waits for a writer, and may outlive its transaction.
#[derive(Clone)]
pub struct View {}

/// Differs between two views whenever a table's definition or stored rows differ between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TableVersion {
    /// The last commit in the snapshot that wrote the table.
    pub committed: Timestamp,
    /// Identifies the transaction's own writes to the table, among all transactions. 0 if there are none.
    pub private: u64,
}

/// A table's size, from metadata alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TableStatistics {
    /// An estimate: expired rows count until they are compacted away.
    pub rows: u64,
    /// Compressed bytes in runs, history included.
    pub stored_bytes: u64,
    pub memory_bytes: u64,
    pub runs: u64,
    pub blocks: u64,
}

impl View {
    /// The moment at which the view judges expiry.
    pub fn time(&self) -> Timestamp {
        todo!()
    }

    pub fn spec(&self, table: TableId) -> Result<Arc<TableSpec>> {
        todo!()
    }

    /// `None` if there is no such table.
    pub fn table_version(&self, table: TableId) -> Option<TableVersion> {
        todo!()
    }

    pub fn statistics(&self, table: TableId) -> Result<TableStatistics> {
        todo!()
    }

    /// About how many rows have these keys, from metadata alone.
    pub fn estimate_rows(&self, table: TableId, keys: &KeySet) -> Result<u64> {
        todo!()
    }

    /// The present rows that have these rowkeys (salt byte included), in the order given. A key without a row is left out.
    pub async fn get(&self, table: TableId, rowkeys: &[&[u8]], fields: &[Field]) -> Result<RecordBatch> {
        todo!()
    }

    /// Exactly `partitions` cursors, which share the rows between them. Each keeps the order asked for by itself.
    /// Waits only if `as_of` is the time of a commit that is being synced.
    pub async fn scan(&self, request: ScanRequest, partitions: usize) -> Result<Vec<Cursor>> {
        todo!()
    }

    /// The whole of a scan as one batch, for results that are known to be small.
    pub async fn collect(&self, request: ScanRequest) -> Result<RecordBatch> {
        todo!()
    }
}

pub struct Cursor {}

impl Cursor {
    /// One nullable column for each field of the request.
    pub fn schema(&self) -> SchemaRef {
        todo!()
    }

    /// The next batch, which is never empty. Cached blocks are read in place, and others on a blocking thread.
    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        todo!()
    }

    pub fn counters(&self) -> ScanCounters {
        todo!()
    }
}
