//! Serializable transactions.
//!
//! A writer commits only if nothing that it read has changed since its snapshot. It might then as well have run whole
//! at its commit, and a transaction that only reads, at its snapshot. What changed is found in the tables themselves,
//! as `changes()` finds it, so compaction keeps all history since the oldest such snapshot.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Log;
use crate::layer::{Reader, Stack, Window};
use crate::read::{Count, Plan};
use crate::rowkey::Span;
use crate::table::Snapshot;
use crate::{Error, Order, Result, TableId, TimeRange, Timestamp};

/// The spans of rowkeys, as stored, that a transaction has read.
pub(crate) struct ReadSet {
    pub snapshot: Arc<Snapshot>,
    spans: Mutex<BTreeMap<TableId, Vec<Span>>>,
}

/// The serializable transactions that are open.
#[derive(Default)]
pub(crate) struct Validators(Mutex<Vec<Weak<ReadSet>>>);

impl Validators {
    /// Takes a snapshot, and keeps the history since then for as long as the read set lives.
    pub fn begin(&self, log: &Log) -> Arc<ReadSet> {
        let mut open = self.0.lock();
        open.retain(|reads| reads.strong_count() > 0);
        let reads = Arc::new(ReadSet { snapshot: log.snapshot(), spans: Mutex::default() });
        open.push(Arc::downgrade(&reads));
        reads
    }

    pub fn oldest_snapshot(&self) -> Timestamp {
        self.0.lock().iter().find_map(Weak::upgrade).map_or(Timestamp::MAX, |reads| reads.snapshot.through)
    }
}

impl ReadSet {
    pub fn note(&self, table: TableId, read: impl IntoIterator<Item = Span>) {
        let mut tables = self.spans.lock();
        let spans = tables.entry(table).or_default();
        for span in read {
            if spans.len() == spans.capacity() {
                *spans = Span::normalize(std::mem::take(spans));
                spans.reserve(spans.len());
            }
            spans.push(span);
        }
    }

    /// `newest` has every commit before this one, published or not.
    pub fn validate(&self, newest: &Snapshot, reader: &Reader) -> Result<()> {
        let since = self.snapshot.through;
        let tables = std::mem::take(&mut *self.spans.lock());
        for (id, spans) in tables.into_iter().filter(|(id, _)| self.snapshot.tables.contains_key(id)) {
            let table = newest.table(id).map_err(|_| Error::NotSerializable)?;
            if table.definition.history_from > since
                || table.last_commit(newest.through) > since
                    && any_change(table.stack(id, newest.through), Span::normalize(spans), since, reader)?
            {
                return Err(Error::NotSerializable);
            }
        }
        Ok(())
    }
}

fn any_change(stack: Stack, spans: Vec<Span>, since: Timestamp, reader: &Reader) -> Result<bool> {
    let window = Window::ChangedIn(TimeRange { from: since.next(), to: Timestamp::MAX });
    let everything = Plan::stored_order(stack, window, Arc::new(Count));
    let mut walk = Plan { spans: spans.into(), order: Order::Any, with_keys: false, ..everything }.walk();
    while let Some(chunk) = walk.next(reader)? {
        if chunk.rows > 0 {
            return Ok(true);
        }
    }
    Ok(false)
}
