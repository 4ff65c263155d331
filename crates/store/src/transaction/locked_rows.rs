//! A batch of locked keys, and the newest row of each.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};

use super::own::Moment;
use crate::column::{ByHash, KeyHash};
use crate::layer::{Chunk, NewRows, Part};
use crate::read::{Line, LineBuilder, schema_of, stamp_array, to_batch};
use crate::rowkey::{Rowkey, Rowkeys};
use crate::table::{Definition, PackedRow, Row};
use crate::{Field, Result, TableId, TableSpec, Timestamp};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowState {
    /// There is a row, and it has not expired.
    pub present: bool,
    /// Another transaction wrote or deleted the row after the snapshot. Above READ COMMITTED, callers refuse to go on.
    pub changed: bool,
    /// The running statement has written or deleted the row.
    pub written_by_statement: bool,
    /// Another transaction holds the row, so it was neither locked nor read.
    pub skipped: bool,
    /// An earlier position of the batch has the same key. Both stand for one row.
    pub repeated: bool,
}

/// The newest state of a batch of locked keys, by position. Writing through it keeps it up to date.
///
/// It does not learn of writes made through another `LockedRows`: lock again after those.
pub struct LockedRows {
    pub(super) batch: Arc<Batch>,
    /// By position. That of a repeated key is unused.
    pub(super) slots: Vec<Slot>,
    /// The rows, in place of the slots' contents, if one put has created them all.
    pub(super) loaded: Option<NewRows>,
}

/// The keys.
pub(super) struct Batch {
    pub table: TableId,
    pub definition: Arc<Definition>,
    pub key_columns: Vec<ArrayRef>,
    pub keys: Rowkeys,
    pub hashes: Vec<KeyHash>,
    /// For each position, the first that has its key. Empty if no key repeats.
    firsts: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Slot {
    pub contents: Contents,
    /// Whether some layer may hold a row of the key, expired or not, that a write must end.
    pub replaces: bool,
    /// Whether the row's stamp is one that this transaction chose, and so uses again.
    pub has_own_stamp: bool,
    pub changed: bool,
    pub written_by_statement: bool,
    pub skipped: bool,
}

#[derive(Default)]
pub(super) enum Contents {
    #[default]
    Absent,
    Open(Row),
    /// A new row, which is seldom looked at again.
    Packed(PackedRow),
}

impl LockedRows {
    pub(super) fn new(batch: Arc<Batch>, slots: Vec<Slot>) -> Self {
        Self { batch, slots, loaded: None }
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn state(&self, position: usize) -> RowState {
        let first = self.batch.first(position);
        let slot @ &Slot { changed, written_by_statement, skipped, .. } = &self.slots[first];
        if self.loaded.is_some() {
            return RowState { present: true, changed, written_by_statement: true, ..RowState::default() };
        }
        RowState { present: slot.is_present(), changed, written_by_statement, skipped, repeated: first != position }
    }

    /// One row for each position, all NULL where none is present. Takes [`Field::Column`] and [`Field::Stamp`].
    pub fn rows(&self, fields: &[Field]) -> Result<RecordBatch> {
        let spec = &*self.batch.definition.spec;
        let batch_of = |columns| to_batch(Chunk { rows: self.len(), keys: None, columns }, schema_of(fields, spec)?);
        if let Some(loaded) = &self.loaded {
            let array = |field: &Field| match field.column() {
                Some(id) => loaded.part(Part::Column(id)).cloned(),
                None => loaded.part(Part::Stamp).map(stamp_array),
            };
            return batch_of(fields.iter().map(array).collect::<Result<_>>()?);
        }
        let mut builder = LineBuilder::new(fields, spec, self.len())?;
        for position in 0..self.len() {
            match self.slots[self.batch.first(position)].row(spec)? {
                Some(row) => builder.append(&Line::newest(&row))?,
                None => builder.append_nulls(),
            }
        }
        batch_of(builder.finish()?)
    }

    /// Whether no layer has a row of any of the keys, and none of them repeats.
    pub(super) fn are_all_new(&self) -> bool {
        self.loaded.is_none()
            && self.batch.firsts.is_empty()
            && self.slots.iter().all(|slot| !slot.replaces && !slot.skipped)
    }

    /// Puts loaded rows into their slots, to be written again.
    pub(super) fn unload(&mut self) {
        for (slot, (time, write)) in self.slots.iter_mut().zip(self.loaded.take().iter().flat_map(NewRows::writes)) {
            slot.contents = write.row.map_or(Contents::Absent, Contents::Packed);
            (slot.has_own_stamp, slot.replaces, slot.written_by_statement) = (Moment::has_own_stamp(time), true, true);
        }
    }
}

impl Batch {
    pub fn new(table: TableId, definition: Arc<Definition>, key_columns: &[ArrayRef]) -> Result<Self> {
        let keys = definition.spec.key.encode(key_columns)?;
        let hashes: Vec<_> = keys.iter().flatten().map(KeyHash::of).collect();
        let firsts = firsts(&keys, &hashes);
        Ok(Self { table, definition, key_columns: key_columns.to_vec(), keys, hashes, firsts })
    }

    pub fn len(&self) -> usize {
        self.hashes.len()
    }

    pub fn first(&self, position: usize) -> usize {
        self.firsts.get(position).copied().unwrap_or(position)
    }

    pub fn rowkeys(&self, positions: &[usize]) -> Vec<Rowkey> {
        positions.iter().map(|position| self.keys.value(*position).into()).collect()
    }

    /// The first position of each key.
    pub fn distinct(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|position| self.first(*position) == *position)
    }
}

fn firsts(keys: &Rowkeys, hashes: &[KeyHash]) -> Vec<usize> {
    #[derive(PartialEq, Eq)]
    struct Hashed<'a>(KeyHash, &'a [u8]);

    impl Hash for Hashed<'_> {
        fn hash<H: Hasher>(&self, state: &mut H) {
            self.0.hash(state);
        }
    }

    if hashes.len() < 2 {
        return Vec::new();
    }
    let mut seen = ByHash::with_capacity_and_hasher(hashes.len(), Default::default());
    let first =
        |(position, hash): (usize, &KeyHash)| *seen.entry(Hashed(*hash, keys.value(position))).or_insert(position);
    let firsts = hashes.iter().enumerate().map(first).collect();
    if seen.len() == hashes.len() { Vec::new() } else { firsts }
}

impl Slot {
    pub fn is_present(&self) -> bool {
        !matches!(self.contents, Contents::Absent)
    }

    /// Sets the row, which was written at `time`.
    pub fn settle(&mut self, row: Option<Row>, time: Timestamp) {
        self.has_own_stamp = row.is_some() && Moment::has_own_stamp(time);
        self.contents = row.map_or(Contents::Absent, Contents::Open);
    }

    pub fn take_row(&mut self, spec: &TableSpec) -> Result<Option<Row>> {
        match std::mem::take(&mut self.contents) {
            Contents::Absent => Ok(None),
            Contents::Open(row) => Ok(Some(row)),
            Contents::Packed(row) => row.unpack(spec).map(Some),
        }
    }

    pub fn row(&self, spec: &TableSpec) -> Result<Option<Cow<'_, Row>>> {
        Ok(match &self.contents {
            Contents::Absent => None,
            Contents::Open(row) => Some(Cow::Borrowed(row)),
            Contents::Packed(row) => Some(Cow::Owned(row.unpack(spec)?)),
        })
    }
}
