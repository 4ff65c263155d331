//! Tables: their definitions, their rows, and the published state of them all.
//!
//! Invariant: a [`Snapshot`] never changes. Commits add to its tables' newest memstores, but at later times than it
//! sees; every other change (DDL, a flush, a compaction) publishes a new snapshot, and readers keep the old one.

mod dynamic;
mod retention;
mod row;
mod spec;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use dynamic::CellId;
pub(crate) use dynamic::{CELL_NAME, CELL_ROWKEY, CELL_VALUE, DynamicCell, DynamicCells, NO_DYNAMIC_CELLS};
pub(crate) use retention::{Cutoffs, Retention};
pub(crate) use row::{PackedRow, Row, Version, write_null_version};
pub use spec::{ColumnId, ColumnSpec, FamilyId, FamilySpec, TableId, TableSpec};

use crate::layer::{Layer, Memstore, Run, Sight, Stack};
use crate::value::ValueType;
use crate::{Error, Result, Timestamp};

/// A table's spec, with what must be remembered of its earlier ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Definition {
    pub spec: Arc<TableSpec>,
    pub retention: Retention,
    /// When the storage was last swapped out. The table cannot be read before then.
    pub history_from: Timestamp,
    /// The last DDL.
    pub changed: Timestamp,
}

impl Definition {
    pub fn new(spec: TableSpec, history_from: Timestamp, time: Timestamp) -> Result<Self> {
        let spec = checked(spec)?;
        Ok(Self { retention: Retention::new(&spec), spec, history_from, changed: time })
    }

    pub fn altered(&self, spec: TableSpec, time: Timestamp) -> Result<Self> {
        let spec = checked(spec)?;
        let retyped =
            |column: &ColumnSpec| self.spec.column(column.id).is_ok_and(|old| old.data_type != column.data_type);
        if spec.key != self.spec.key || spec.key_columns != self.spec.key_columns || spec.columns.iter().any(retyped) {
            return Err(Error::Internal("a new key or column type needs new storage".into()));
        }
        Ok(Self {
            retention: self.retention.followed_by(&spec, time),
            spec,
            history_from: self.history_from,
            changed: time,
        })
    }

    /// The definition that a transaction made, as its commit publishes it.
    pub fn committed_at(mut self, commit: Timestamp) -> Self {
        self.retention.commit_at(commit);
        self.history_from = self.history_from.min(commit);
        self.changed = commit;
        self
    }

    /// The earliest commit time at which the table can be read.
    pub fn oldest_readable(&self, now: Timestamp) -> Timestamp {
        self.retention.horizon(now).max(self.history_from)
    }
}

fn checked(mut spec: TableSpec) -> Result<Arc<TableSpec>> {
    spec.columns.sort_by_key(|column| column.id);
    for column in &spec.columns {
        ValueType::try_from(&column.data_type)?;
        column.fill.to_array(&column.data_type, 1)?;
    }
    spec.key_columns.iter().try_for_each(|id| spec.position(*id).map(drop))?;
    let repeats = spec.columns.windows(2).any(|pair| pair[0].id == pair[1].id);
    if repeats || spec.key_columns.is_empty() || spec.key_columns.len() != spec.key.columns.len() {
        return Err(Error::Internal(format!("the spec of table {} contradicts itself", spec.name)));
    }
    Ok(Arc::new(spec))
}

#[derive(Clone)]
pub(crate) struct Table {
    pub definition: Arc<Definition>,
    /// Oldest first. They no longer change.
    pub sealed: Vec<Layer>,
    /// The newest layer, which takes commits.
    pub memstore: Arc<Memstore>,
    /// The last commit that wrote the table and is not in `memstore`.
    pub last_sealed_commit: Timestamp,
    /// The last commit that was past LOOKBACK when its rows were rewritten, so that some may be gone.
    pub forgotten: Timestamp,
}

impl Table {
    pub fn new(definition: Definition) -> Self {
        Self {
            last_sealed_commit: definition.changed,
            definition: Arc::new(definition),
            sealed: Vec::new(),
            memstore: Arc::default(),
            forgotten: Timestamp::MIN,
        }
    }

    /// Starts a new memstore, above the old one.
    pub fn seal(&mut self) {
        if !self.memstore.is_empty() {
            self.last_sealed_commit = self.last_commit(Timestamp::MAX);
            self.sealed.push(Layer::Memory(std::mem::take(&mut self.memstore)));
        }
    }

    /// The last commit that wrote the table, as a snapshot of the commits up to `through` sees it.
    pub fn last_commit(&self, through: Timestamp) -> Timestamp {
        self.memstore.last_write(through).max(self.last_sealed_commit)
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.sealed.iter().filter_map(Layer::as_run)
    }

    /// Puts `replacement` in the place of `old`, unless those layers have gone with the table's storage.
    pub fn replace(&mut self, old: &[Layer], replacement: Option<Run>, forgotten: Timestamp) {
        if let Some(start) = self.sealed.windows(old.len()).position(|window| window == old) {
            self.sealed.splice(start..start + old.len(), replacement.map(Layer::Run));
            self.forgotten = self.forgotten.max(forgotten);
        }
    }

    /// Oldest first.
    pub fn layers(&self) -> impl Iterator<Item = Layer> {
        self.sealed.iter().cloned().chain([Layer::Memory(self.memstore.clone())])
    }

    pub fn stack(&self, id: TableId, through: Timestamp) -> Stack {
        let layers = self.layers().collect();
        Stack { table: id, definition: self.definition.clone(), layers, sight: Sight::through(through) }
    }
}

#[derive(Clone)]
pub(crate) struct Snapshot {
    pub tables: Arc<BTreeMap<TableId, Arc<Table>>>,
    /// The last commit that the snapshot includes.
    pub through: Timestamp,
}

impl Snapshot {
    pub fn empty() -> Self {
        Self { tables: Arc::default(), through: Timestamp::MIN }
    }

    pub fn table(&self, id: TableId) -> Result<&Table> {
        self.tables.get(&id).map(Arc::as_ref).ok_or(Error::NoSuchTable(id))
    }

    /// Starts a new memstore in each table that has been written.
    pub fn seal(&mut self) {
        let written = Arc::make_mut(&mut self.tables).values_mut().filter(|table| !table.memstore.is_empty());
        written.for_each(|table| Arc::make_mut(table).seal());
    }

    /// For building the next snapshot: copies whatever published ones share.
    pub fn table_mut(&mut self, id: TableId) -> Result<&mut Table> {
        Arc::make_mut(&mut self.tables).get_mut(&id).map(Arc::make_mut).ok_or(Error::NoSuchTable(id))
    }
}
