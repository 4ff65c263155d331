//! Views: what one statement reads.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;

use super::changes::{Changes, Halves};
use super::output::Output;
use super::pattern::StoredPattern;
use super::{
    Cursor, Field, KeySet, Order, Plan, ReadMode, ScanRequest, Shape, TableStatistics, estimate, schema_of, to_batch,
};
use crate::column::{KeyHash, Summary};
use crate::commit::ReadSet;
use crate::layer::{Chunk, Stack, Window};
use crate::rowkey::Span;
use crate::table::Snapshot;
use crate::transaction::OwnWrites;
use crate::{ColumnId, Error, Result, Store, TableId, TableSpec, TimeRange, Timestamp};

/// A scan takes as long over this many keys of a memstore as over a few million rows of blocks.
const SCANNED_MEMSTORE_KEYS_MAX: usize = 32_768;

/// An unchanging picture of every table: a snapshot of the commits, under the writes that its transaction had made
/// when the view was taken. It never waits for a writer, and may outlive its transaction.
#[derive(Clone)]
pub struct View {
    pub(crate) store: Store,
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) own: OwnWrites,
    pub(crate) time: Timestamp,
    /// Where a serializable transaction notes what it reads.
    pub(crate) reads: Option<Arc<ReadSet>>,
}

/// Differs between two views whenever a table's definition or stored rows differ between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TableVersion {
    /// The last commit in the snapshot that wrote the table.
    pub committed: Timestamp,
    /// Identifies the transaction's own writes to the table, among all transactions. 0 if there are none.
    pub private: u64,
}

impl View {
    /// The moment at which the view judges expiry.
    pub fn time(&self) -> Timestamp {
        self.time
    }

    /// The same view, whose reads cannot make a serializable transaction fail. It is for reading the catalog.
    pub fn untracked(self) -> Self {
        Self { reads: None, ..self }
    }

    pub fn spec(&self, table: TableId) -> Result<Arc<TableSpec>> {
        Ok(self.own.definition(table, &self.snapshot)?.spec.clone())
    }

    /// `None` if there is no such table.
    pub fn table_version(&self, table: TableId) -> Option<TableVersion> {
        self.own.definition(table, &self.snapshot).ok()?;
        let committed = self.snapshot.tables.get(&table).map(|table| table.last_commit(self.snapshot.through));
        let private = self.own.table(table).map_or(0, |table| table.version.0.cast_unsigned());
        Some(TableVersion { committed: committed.unwrap_or(Timestamp::MIN), private })
    }

    pub fn statistics(&self, table: TableId) -> Result<TableStatistics> {
        Ok(estimate::statistics(&self.stack(table)?))
    }

    /// About how many rows have these keys, from metadata alone.
    pub fn estimate_rows(&self, table: TableId, keys: &KeySet) -> Result<u64> {
        let stack = self.stack(table)?;
        Ok(match keys {
            KeySet::Points(points) => estimate::statistics(&stack).rows.min(points.len() as u64),
            KeySet::Spans(_) => estimate::rows_in(&stack, &keys.stored_spans(&stack.spec().key)),
        })
    }

    /// A column's summaries in some evenly spaced blocks, and in the last of each run.
    pub fn sample_summaries(&self, table: TableId, column: ColumnId) -> Result<Vec<Summary>> {
        Ok(estimate::sample_summaries(&self.stack(table)?, column))
    }

    /// The present rows that have these rowkeys (salt byte included), in the order given. A key without a row is left out.
    pub async fn get(&self, table: TableId, rowkeys: &[&[u8]], fields: &[Field]) -> Result<RecordBatch> {
        let (columns, rows) = self.get_columns(table, rowkeys.iter().map(|key| key.to_vec()).collect(), fields).await?;
        to_batch(Chunk { rows, keys: None, columns }, schema_of(fields, &*self.spec(table)?)?)
    }

    /// As [`Self::get`], for a caller with a schema of its own: an array for each field, and the number of rows.
    pub async fn get_columns(
        &self,
        table: TableId,
        rowkeys: Vec<Vec<u8>>,
        fields: &[Field],
    ) -> Result<(Vec<ArrayRef>, usize)> {
        if let Some(reads) = &self.reads {
            reads.note(table, rowkeys.iter().map(|key| Span::prefix(key)));
        }
        let read = {
            let stack = self.stack(table)?;
            let request = ScanRequest { keys: KeySet::Points(Vec::new()), ..ScanRequest::new(table, fields.to_vec()) };
            let cell_tables = self.cell_tables(&request, &self.snapshot)?;
            let output = Box::new(Output::new(&request, stack.definition.clone(), cell_tables, self.time)?);
            self.store.read(move |reader| {
                let keys: Vec<_> = rowkeys.iter().map(|key| (&key[..], KeyHash::of(key))).collect();
                let found = stack.find(&keys, reader)?;
                stack.select(found).into_iter().map(|selection| output.chunk(selection, false, reader)).collect()
            })
        };
        let mut chunks: Vec<Chunk> = read.await?;
        chunks.retain(|chunk| chunk.rows > 0);
        let Chunk { columns, rows, .. } = match chunks.len() {
            0 => return Ok((RecordBatch::new_empty(schema_of(fields, &*self.spec(table)?)?).into_parts().1, 0)),
            1 => chunks.swap_remove(0),
            _ => Chunk::concat(&chunks)?,
        };
        Ok((columns, rows))
    }

    /// Exactly `partitions` cursors, which share the rows between them. Each keeps the order asked for by itself.
    /// Waits only if `as_of` is the time of a commit that is being synced.
    pub async fn scan(&self, request: ScanRequest, partitions: usize) -> Result<Vec<Cursor>> {
        let past = match request.as_of {
            Some(time) => Some(self.snapshot_as_of(request.table, time).await?),
            None => None,
        };
        let snapshot = past.as_ref().unwrap_or(&self.snapshot);
        let (stack, window) = match (request.mode, request.as_of) {
            (ReadMode::Changes { .. }, Some(_)) => {
                return Err(Error::Internal("changes were asked as of a time".into()));
            }
            (ReadMode::Changes { since }, None) => self.changed_since(request.table, since).await?,
            (_, Some(time)) => (self.own.committed_stack(request.table, snapshot)?, Window::At(time)),
            (_, None) => (self.stack(request.table)?, Window::Present),
        };
        let schema = schema_of(&request.fields, stack.spec())?;
        let spans = request.keys.stored_spans(&stack.spec().key);
        if let (Some(reads), None) = (&self.reads, request.as_of) {
            reads.note(request.table, spans.iter().cloned());
        }
        if request.limit.is_none() && matches!(&request.keys, KeySet::Spans(spans) if spans.iter().any(Span::is_all)) {
            self.flush_for_scans(&stack);
        }
        let cell_tables = self.cell_tables(&request, snapshot)?;
        let output = Output::new(&request, stack.definition.clone(), cell_tables, request.as_of.unwrap_or(self.time))?;
        let plan = |shape| Plan {
            across_buckets: request.order != Order::Any && stack.spec().key.salt_buckets.is_some(),
            pattern: request.pattern.clone().map(|pattern| StoredPattern::new(pattern, &stack.spec().key)),
            stack,
            shadows: false,
            window,
            spans: spans.into(),
            whole_keys: matches!(request.keys, KeySet::Points(_)),
            order: request.order,
            with_keys: false,
            limit: request.limit,
            shape,
        };
        let cursor = |walk, changes| Cursor::new(self.store.clone(), schema.clone(), walk, changes);
        let Window::ChangedIn(commits) = window else {
            return Ok(plan(Arc::new(output)).walks(partitions).into_iter().map(|walk| cursor(walk, None)).collect());
        };
        // The halves of a change must meet, so one cursor merges them all.
        let halves = Arc::new(Halves { output, commits });
        let order = if request.order == Order::Any { Order::Forward } else { request.order };
        let plan = Plan { order, with_keys: true, limit: None, ..plan(halves.clone()) };
        let idle: Vec<_> = (1..partitions).map(|_| cursor(plan.idle_walk(), None)).collect();
        Ok([cursor(plan.walk(), Some(Changes::new(halves, request.limit)))].into_iter().chain(idle).collect())
    }

    /// The whole of a scan as one batch, for results that are known to be small.
    pub async fn collect(&self, request: ScanRequest) -> Result<RecordBatch> {
        let mut cursor = self.scan(request, 1).await?.swap_remove(0);
        let mut batches = Vec::new();
        while let Some(batch) = cursor.next().await? {
            batches.push(batch);
        }
        if batches.len() == 1 { Ok(batches.swap_remove(0)) } else { Ok(concat_batches(&cursor.schema(), &batches)?) }
    }

    /// Where one scan of a whole table comes, others follow, and they read blocks many times faster than a memstore.
    fn flush_for_scans(&self, stack: &Stack) {
        let committed = self.snapshot.tables.get(&stack.table);
        if committed.is_some_and(|table| table.memstore.key_count() >= SCANNED_MEMSTORE_KEYS_MAX) {
            self.store.shared().upkeep.ask_for_checkpoint();
        }
    }

    pub(crate) fn stack(&self, table: TableId) -> Result<Stack> {
        self.own.stack(table, &self.snapshot)
    }

    /// A snapshot that holds every commit up to `time`, and in which the table has the view's own columns.
    async fn snapshot_as_of(&self, id: TableId, time: Timestamp) -> Result<Arc<Snapshot>> {
        let shared = self.store.shared();
        let now = shared.clock.now();
        if time > now {
            return Err(Error::FutureTime { asked: time, now });
        }
        let at_hand = if time <= self.snapshot.through {
            Some(self.snapshot.clone())
        } else {
            shared.log.try_complete_snapshot()
        };
        let snapshot = match at_hand {
            Some(snapshot) => snapshot,
            None => self.store.blocking(|shared| Ok(shared.complete_snapshot())).await?,
        };
        // Read after the snapshot is held, the clock is at least where its compactions saw it.
        let oldest = self.own.definition(id, &self.snapshot)?.oldest_readable(shared.clock.now());
        if time < oldest {
            return Err(Error::HistoryGone { table: id, asked: time, oldest: oldest.min(now) });
        }
        if snapshot.tables.get(&id).map(|table| table.definition.changed)
            != self.snapshot.tables.get(&id).map(|table| table.definition.changed)
        {
            return Err(Error::TableChanged { table: id });
        }
        Ok(snapshot)
    }

    async fn changed_since(&self, id: TableId, since: Timestamp) -> Result<(Stack, Window)> {
        let stack = self.own.committed_stack(id, &self.snapshot)?;
        let commits = TimeRange { from: since.next(), to: self.snapshot.through.next() };
        let now = self.store.now();
        let oldest = stack.definition.oldest_readable(now);
        if since < oldest {
            let forgotten = self.snapshot.tables.get(&id).map_or(Timestamp::MIN, |table| table.forgotten);
            let (layers, too_old) =
                (stack.clone(), commits.intersect(TimeRange { from: Timestamp::MIN, to: oldest.next() }));
            if since < forgotten.max(stack.definition.history_from)
                || self.store.read(move |reader| layers.last_commit_in(too_old, reader)).await?.is_some()
            {
                return Err(Error::HistoryGone { table: id, asked: since, oldest: oldest.min(now) });
            }
        }
        Ok((stack, Window::ChangedIn(commits)))
    }
}
