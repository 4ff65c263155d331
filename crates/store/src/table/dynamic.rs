//! Dynamic cells: those that have a name, but no column.
//!
//! A row may have a million, so they are not stored in it. Each family of a table has a hidden *cell table*, keyed by
//! rowkey and name, whose one column holds the versions of a cell. So a write costs what it writes, and cell tables get
//! retention, history and compaction as any table does.
//!
//! Invariant: a cell is written under its row's lock, in a commit that writes the row too, and is read only through its
//! row. Whatever ends a row ends its cells, except expiry. That leaves orphans, which the next row of the key removes,
//! or else a compaction.

use std::sync::Arc;

use super::{ColumnId, ColumnSpec, FamilyId, FamilySpec, TableId, TableSpec, Version};
use crate::Timestamp;
use crate::rowkey::{KeyColumn, KeySpec};
use crate::value::{Datum, ValueType};

/// The columns of a cell table.
pub(crate) const CELL_ROWKEY: ColumnId = ColumnId(0);
pub(crate) const CELL_NAME: ColumnId = ColumnId(1);
pub(crate) const CELL_VALUE: ColumnId = ColumnId(2);

/// A cell table's id is its owner's, with one more than the family's in the bits above these.
const OWNER_BITS: u32 = 40;

/// One of a row's cells.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CellId {
    Column(ColumnId),
    Dynamic(FamilyId, Arc<str>),
}

impl TableId {
    /// The table that a cell table belongs to.
    pub(crate) fn owner(self) -> Option<Self> {
        (self.0 >> OWNER_BITS > 0).then_some(Self(self.0 % (1 << OWNER_BITS)))
    }

    pub(crate) fn cells_of(self, family: FamilyId) -> Self {
        Self(self.0 | (u64::from(family.0) + 1) << OWNER_BITS)
    }

    /// The table's cell tables. Those have none of their own.
    pub(crate) fn cell_tables(self, spec: &TableSpec) -> impl Iterator<Item = (Self, &FamilySpec)> {
        spec.families
            .iter()
            .filter(move |_| self.owner().is_none())
            .map(move |family| (self.cells_of(family.id), family))
    }
}

impl TableSpec {
    pub(crate) fn of_cells(&self, family: &FamilySpec) -> Self {
        let column =
            |id, of: ValueType| ColumnSpec { id, family: family.id, data_type: of.data_type(), fill: Datum::Null };
        let (rowkey, name) = (ValueType::Binary, ValueType::Text);
        Self {
            name: self.name.clone(),
            key_columns: vec![CELL_ROWKEY, CELL_NAME],
            key: KeySpec {
                columns: vec![KeyColumn::new(rowkey.clone()), KeyColumn::new(name.clone())],
                salt_buckets: None,
            },
            columns: vec![column(CELL_ROWKEY, rowkey), column(CELL_NAME, name), column(CELL_VALUE, ValueType::Binary)],
            families: vec![family.clone()],
            // A cell whose versions have all expired needs no row.
            ttl: family.ttl.filter(|_| family.min_versions == 0),
            lookback: self.lookback,
        }
    }
}

pub(crate) struct DynamicCell {
    pub family: FamilyId,
    pub name: Arc<str>,
    /// Newest first, and never empty.
    pub versions: Vec<Version>,
}

impl DynamicCell {
    pub fn id(&self) -> CellId {
        CellId::Dynamic(self.family, self.name.clone())
    }
}

/// Those of a row's dynamic cells that have been read.
pub(crate) struct DynamicCells {
    /// In the order of their families and names.
    pub cells: Vec<DynamicCell>,
    /// Each version's stamp, with the place of its cell; sorted.
    pub stamps: Vec<(Timestamp, usize)>,
}

pub(crate) static NO_DYNAMIC_CELLS: DynamicCells = DynamicCells { cells: Vec::new(), stamps: Vec::new() };

impl DynamicCells {
    pub fn new(mut cells: Vec<DynamicCell>) -> Self {
        cells.sort_by_key(|cell| cell.family);
        let mut stamps = Vec::with_capacity(cells.len());
        for (place, cell) in cells.iter().enumerate() {
            stamps.extend(cell.versions.iter().map(|version| (version.stamp, place)));
        }
        stamps.sort_unstable();
        Self { cells, stamps }
    }

    pub fn find(&self, family: FamilyId, name: &str) -> Option<&DynamicCell> {
        Some(&self.cells[self.cells.binary_search_by(|cell| (cell.family, &*cell.name).cmp(&(family, name))).ok()?])
    }

    /// The cells that have a version with this stamp.
    pub fn written_at(&self, stamp: Timestamp) -> impl Iterator<Item = &DynamicCell> {
        let later = &self.stamps[self.stamps.partition_point(|(other, _)| *other < stamp)..];
        later.iter().take_while(move |(other, _)| *other == stamp).map(|(_, place)| &self.cells[*place])
    }
}
