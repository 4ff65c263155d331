//! A transaction's own writes: for each table, a few more layers above those of a snapshot.
//!
//! Own writes carry *private times*, which follow all commit times and order the writes within the transaction. A view
//! or a savepoint is a copy of [`OwnWrites`]: it shares the memstores, but does not see their later times.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use crate::commit::{Change, Storage};
use crate::layer::{Layer, Memstore, Run, Sight, Stack};
use crate::table::{Definition, Snapshot};
use crate::{Error, Result, TableId, Timestamp};

/// Two private times that no transaction has had. A write takes the odd one if it leaves its row with a stamp that the
/// transaction chose itself, and may so use again. That way the fact needs no room, and survives a spill.
#[derive(Clone, Copy)]
pub(super) struct Moment(i64);

impl Moment {
    pub fn next() -> Self {
        static NEXT: AtomicI64 = AtomicI64::new(Timestamp::FIRST_PRIVATE.0 + 2);
        Self(NEXT.fetch_add(2, Ordering::Relaxed))
    }

    pub fn time(self, own_stamp: bool) -> Timestamp {
        Timestamp(self.0 + i64::from(own_stamp))
    }

    pub fn end(self) -> Timestamp {
        self.time(true)
    }

    pub fn has_own_stamp(time: Timestamp) -> bool {
        time.is_private() && time.0 % 2 == 1
    }
}

#[derive(Clone)]
pub(crate) struct OwnWrites {
    /// `None` spares a transaction that only reads an allocation.
    tables: Option<Arc<BTreeMap<TableId, OwnTable>>>,
    /// The last private time that is seen.
    pub(super) through: Timestamp,
}

#[derive(Clone)]
pub(crate) struct OwnTable {
    pub(super) storage: Storage,
    /// Present after DDL.
    pub(super) definition: Option<Arc<Definition>>,
    /// Oldest first.
    pub(super) runs: Vec<Run>,
    pub(super) memstore: Arc<Memstore>,
    /// The private time of the last change.
    pub version: Timestamp,
}

impl OwnTable {
    pub(super) fn new(storage: Storage, definition: Option<Definition>, version: Timestamp) -> Self {
        Self { storage, definition: definition.map(Arc::new), runs: Vec::new(), memstore: Arc::default(), version }
    }

    pub(super) fn layers(&self) -> impl Iterator<Item = Layer> {
        self.runs.iter().cloned().map(Layer::Run).chain([Layer::Memory(self.memstore.clone())])
    }

    /// `None` if all that was done to the table cancels out.
    fn change(&self, table: TableId) -> Option<Change> {
        let (storage, writes) = (self.storage, self.memstore.net_writes());
        let is_idle =
            storage == Storage::Kept && self.definition.is_none() && self.runs.is_empty() && writes.is_empty();
        (!is_idle).then(|| Change {
            table,
            storage,
            definition: self.definition.clone(),
            runs: self.runs.clone(),
            writes,
        })
    }
}

impl OwnWrites {
    pub(super) const NONE: Self = Self { tables: None, through: Timestamp::FIRST_PRIVATE };

    pub fn table(&self, id: TableId) -> Option<&OwnTable> {
        self.tables.as_ref()?.get(&id)
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = (TableId, &OwnTable)> {
        self.tables.iter().flat_map(|tables| tables.iter()).map(|(id, table)| (*id, table))
    }

    pub(super) fn changes(&self) -> Vec<Change> {
        self.tables().filter_map(|(id, table)| table.change(id)).collect()
    }

    /// The table, for a change that happens at `moment`.
    pub(super) fn change(&mut self, id: TableId, moment: Moment) -> &mut OwnTable {
        self.through = moment.end();
        let tables = Arc::make_mut(self.tables.get_or_insert_default());
        let table = tables.entry(id).or_insert_with(|| OwnTable::new(Storage::Kept, None, moment.end()));
        table.version = moment.end();
        table
    }

    pub(super) fn check_spilled(&self, limit: usize) -> Result<()> {
        let bytes = self.tables().flat_map(|(_, table)| &table.runs).map(|run| run.stored_bytes() as usize).sum();
        if bytes > limit { Err(Error::TransactionTooLarge { bytes, limit }) } else { Ok(()) }
    }

    /// Takes back from the memstores what was written after this copy was made.
    pub(super) fn rewind(&self) {
        self.tables().for_each(|(_, table)| table.memstore.truncate(self.through));
    }

    pub fn definition<'a>(&'a self, id: TableId, snapshot: &'a Snapshot) -> Result<&'a Arc<Definition>> {
        match self.table(id) {
            Some(OwnTable { storage: Storage::Dropped, .. }) => Err(Error::NoSuchTable(id)),
            Some(OwnTable { definition: Some(definition), .. }) => Ok(definition),
            _ => Ok(&snapshot.table(id)?.definition),
        }
    }

    /// The snapshot's layers alone, under the transaction's own definition of the table.
    pub fn committed_stack(&self, id: TableId, snapshot: &Snapshot) -> Result<Stack> {
        let definition = self.definition(id, snapshot)?.clone();
        let layers = match self.table(id) {
            Some(OwnTable { storage: Storage::Fresh, .. }) => Vec::new(),
            _ => snapshot.table(id)?.layers().collect(),
        };
        Ok(Stack { table: id, definition, layers, sight: Sight { committed: snapshot.through, private: self.through } })
    }

    pub fn stack(&self, id: TableId, snapshot: &Snapshot) -> Result<Stack> {
        let mut stack = self.committed_stack(id, snapshot)?;
        stack.layers.extend(self.table(id).into_iter().flat_map(OwnTable::layers));
        Ok(stack)
    }
}
