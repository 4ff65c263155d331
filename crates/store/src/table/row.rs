//! One row with all the versions of its cells, and the forms in which it is stored.
//!
//! A stored row is its stamp, each column's newest value, and a *history* for the rest. The history lists only the
//! cells that are not plain, where a plain cell is a value written once, at the row's stamp, or a NULL never written.
//! So most rows have an empty history, reading the present never needs it, and a new column's fill is a plain cell.
//!
//! ```text
//! history := { column id | count | age of the newest | { age | value } for each older version }
//! packed  := stamp | age of the oldest version | length | history | { column id | value }
//! ```
//!
//! An age is the row's stamp less the version's, so rows that were written alike have equal histories.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use super::{CellId, ColumnId, ColumnSpec, DynamicCells, TableSpec};
use crate::value::{Datum, Input, skip, write_signed, write_unsigned};
use crate::{Error, Result, Timestamp};

/// A row is read and written whole, and Arrow counts a value's bytes in 32 bits.
const ROW_BYTES_MAX: usize = 1 << 30;

#[derive(Clone, Debug)]
pub(crate) struct Version {
    pub stamp: Timestamp,
    pub value: Datum,
}

/// Newest first.
pub(crate) type Cell = SmallVec<[Version; 1]>;

#[derive(Clone, Debug)]
pub(crate) struct Row {
    /// `_ts`. No version is newer, though all may be older.
    pub stamp: Timestamp,
    /// One for each column of the spec. Of a key column's, only the value counts.
    pub cells: Vec<Cell>,
}

impl Row {
    /// `newest` has one value for each column of the spec. Histories of dropped columns are left out.
    pub fn assemble(
        spec: &TableSpec,
        stamp: Timestamp,
        newest: impl IntoIterator<Item = Datum>,
        mut history: &[u8],
    ) -> Result<Self> {
        let plain =
            |value: Datum| if value.is_null() { Cell::new() } else { Cell::from_buf([Version { stamp, value }]) };
        let mut cells: Vec<Cell> = newest.into_iter().map(plain).collect();
        while !history.is_empty() {
            let position = spec.position(ColumnId(history.unsigned()? as u32)).ok();
            let mut dropped = Cell::new();
            let cell = position.and_then(|position| cells.get_mut(position)).unwrap_or(&mut dropped);
            let mut newest = Some(cell.pop().map_or(Datum::Null, |version| version.value));
            for _ in 0..history.unsigned()? {
                let stamp = Timestamp(stamp.0.wrapping_sub_unsigned(history.unsigned()?));
                cell.push(Version { stamp, value: newest.take().map_or_else(|| Datum::read(&mut history), Ok)? });
            }
        }
        Ok(Self { stamp, cells })
    }

    /// The newest value of the column at `position`.
    pub fn value(&self, position: usize) -> &Datum {
        self.cells[position].first().map_or(&Datum::Null, |version| &version.value)
    }

    /// The cells outside the key.
    pub fn versioned_cells<'a>(&'a self, spec: &'a TableSpec) -> impl Iterator<Item = (&'a ColumnSpec, &'a Cell)> {
        spec.columns.iter().zip(&self.cells).filter(|(column, _)| !spec.is_key(column.id))
    }

    pub fn versioned_cells_mut<'a>(
        &'a mut self,
        spec: &'a TableSpec,
    ) -> impl Iterator<Item = (&'a ColumnSpec, &'a mut Cell)> {
        spec.columns.iter().zip(&mut self.cells).filter(|(column, _)| !spec.is_key(column.id))
    }

    /// The row's stamp and those of its versions, newest first and each once.
    pub fn stamps(&self, spec: &TableSpec, dynamic: &DynamicCells) -> Vec<Timestamp> {
        let versions = self.versioned_cells(spec).flat_map(|(_, cell)| cell);
        let mut stamps: Vec<_> = versions.map(|version| version.stamp).chain([self.stamp]).collect();
        stamps.extend(dynamic.stamps.iter().map(|(stamp, _)| *stamp));
        stamps.sort_unstable_by(|left, right| right.cmp(left));
        stamps.dedup();
        stamps
    }

    /// Adds a version, in place of one with the same stamp. The cell keeps its `limit` newest.
    pub fn write(&mut self, position: usize, version: Version, limit: usize) {
        let cell = &mut self.cells[position];
        match cell.binary_search_by(|other| version.stamp.cmp(&other.stamp)) {
            Ok(place) => cell[place] = version,
            Err(place) if place < limit => {
                // Making room first spares a cell of one version an allocation.
                cell.truncate(limit - 1);
                cell.insert(place, version);
            }
            Err(_) => {}
        }
    }

    /// What is left without some versions, each named by its stamp and its cell (`None` for every cell). They are
    /// sorted. `dynamic` must be all of the row's if any of them has the row's stamp.
    pub fn erase(
        mut self,
        spec: &TableSpec,
        doomed: &[(Timestamp, Option<CellId>)],
        dynamic: &DynamicCells,
    ) -> Option<Self> {
        let is_doomed = |stamp, cell| doomed.binary_search(&(stamp, cell)).is_ok();
        let stamp = self.stamp;
        let (mut stamp_erased, mut newest_left) = (is_doomed(stamp, None), None);
        let mut survives = |version: Timestamp, cell| {
            let erased = is_doomed(version, None) || is_doomed(version, Some(cell));
            stamp_erased |= erased && version == stamp;
            newest_left = newest_left.max((!erased).then_some(version));
            !erased
        };
        for (column, cell) in self.versioned_cells_mut(spec) {
            cell.retain(|version| survives(version.stamp, CellId::Column(column.id)));
        }
        for (version, place) in &dynamic.stamps {
            survives(*version, dynamic.cells[*place].id());
        }
        if stamp_erased {
            self.stamp = newest_left?;
        }
        Some(self)
    }

    pub fn pack(&self, spec: &TableSpec) -> Result<PackedRow> {
        let mut history = Vec::with_capacity(8 * spec.columns.len());
        let mut oldest = self.stamp;
        for (column, cell) in self.versioned_cells(spec) {
            let Some((newest, older)) = cell.split_first() else { continue };
            if older.is_empty() && newest.stamp == self.stamp && !newest.value.is_null() {
                continue;
            }
            write_unsigned(column.id.0.into(), &mut history);
            write_unsigned(cell.len() as u64, &mut history);
            write_unsigned(self.stamp.0.abs_diff(newest.stamp.0), &mut history);
            for version in older {
                write_unsigned(self.stamp.0.abs_diff(version.stamp.0), &mut history);
                version.value.write(&mut history);
            }
            oldest = oldest.min(older.last().unwrap_or(newest).stamp);
        }
        PackedRow::new(spec, self.stamp, oldest, &history, |position, out| self.value(position).write(out))
    }
}

/// Appends the history of a cell whose one version is a NULL, written at the row's stamp.
pub(crate) fn write_null_version(column: ColumnId, history: &mut Vec<u8>) {
    [column.0.into(), 1, 0].into_iter().for_each(|number| write_unsigned(number, history));
}

/// A row as the log and the memstore hold it. It names its columns, so it outlives changes to the spec.
#[derive(Clone, Debug)]
pub(crate) struct PackedRow(Arc<[u8]>);

/// A [`PackedRow`], opened as far as its values.
pub(crate) struct RowParts<'a> {
    pub stamp: Timestamp,
    pub oldest_version: Timestamp,
    pub history: &'a [u8],
    values: &'a [u8],
}

impl PackedRow {
    /// `write_value` appends the newest value of the column at a position.
    pub fn new(
        spec: &TableSpec,
        stamp: Timestamp,
        oldest_version: Timestamp,
        history: &[u8],
        mut write_value: impl FnMut(usize, &mut Vec<u8>),
    ) -> Result<Self> {
        let mut bytes = Vec::with_capacity(32 + history.len() + 16 * spec.columns.len());
        write_signed(stamp.0, &mut bytes);
        write_unsigned(stamp.0.abs_diff(oldest_version.0), &mut bytes);
        write_unsigned(history.len() as u64, &mut bytes);
        bytes.extend_from_slice(history);
        for (position, column) in spec.columns.iter().enumerate() {
            write_unsigned(column.id.0.into(), &mut bytes);
            write_value(position, &mut bytes);
        }
        if bytes.len() > ROW_BYTES_MAX {
            return Err(Error::TooLarge { what: "a row with its versions", bytes: bytes.len(), limit: ROW_BYTES_MAX });
        }
        Ok(Self(bytes.as_slice().into()))
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    pub fn parts(&self) -> Result<RowParts<'_>> {
        let mut input = &*self.0;
        let stamp = Timestamp(input.signed()?);
        let oldest_version = Timestamp(stamp.0.wrapping_sub_unsigned(input.unsigned()?));
        Ok(RowParts { stamp, oldest_version, history: input.counted()?, values: input })
    }

    pub fn unpack(&self, spec: &TableSpec) -> Result<Row> {
        let mut parts = self.parts()?;
        let mut newest = Vec::with_capacity(spec.columns.len());
        for column in &spec.columns {
            newest.push(parts.seek(column.id)?.map_or_else(|| Ok(column.fill.clone()), Datum::read)?);
        }
        Row::assemble(spec, parts.stamp, newest, parts.history)
    }
}

impl<'a> RowParts<'a> {
    /// Moves on to a column's value, which the caller must then read. Columns must be sought in the order of their ids.
    pub fn seek(&mut self, column: ColumnId) -> Result<Option<&mut &'a [u8]>> {
        while !self.values.is_empty() {
            let mut rest = self.values;
            let found = rest.unsigned()?;
            if found > column.0.into() {
                break;
            }
            self.values = rest;
            if found == u64::from(column.0) {
                return Ok(Some(&mut self.values));
            }
            skip(&mut self.values)?;
        }
        Ok(None)
    }
}

/// In one copy, where a derived form would go byte by byte.
impl Serialize for PackedRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for PackedRow {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(|bytes| Self(bytes.into()))
    }
}
