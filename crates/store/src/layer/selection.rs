//! Selections: some stored rows of one layer, in key order, of which no column has been decoded until it is asked for.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::FilterBuilder;
use arrow::datatypes::Int64Type;

use super::{Chunk, MemoryRow, Part, Reader, RowTimes, Run, Section, time_array};
use crate::rowkey::Rowkeys;
use crate::table::{PackedRow, Row};
use crate::time::TimeBounds;
use crate::value::{ColumnBuilder, ColumnReader, Datum};
use crate::{ColumnId, Error, Result, TableSpec, Timestamp};

#[derive(Clone)]
pub(crate) enum Selection {
    Block(BlockRows),
    Memory(Vec<MemoryRow>),
}

#[derive(Clone)]
pub(crate) struct BlockRows {
    pub run: Run,
    pub section: Section,
    pub block: usize,
    pub range: Range<usize>,
    /// Which positions of `range` are selected. `None` is all.
    pub keep: Option<BooleanBuffer>,
    /// [`Part::Until`] of the whole block, where higher layers make it differ from what is stored.
    pub untils: Option<ArrayRef>,
}

impl BlockRows {
    /// `positions` are sorted, distinct and not empty.
    pub fn at(run: Run, block: usize, positions: &[usize]) -> Self {
        let range = positions[0]..positions[positions.len() - 1] + 1;
        let mut next = positions.iter().peekable();
        let keep = (positions.len() < range.len())
            .then(|| BooleanBuffer::collect_bool(range.len(), |row| next.next_if_eq(&&(range.start + row)).is_some()));
        Self { run, section: Section::Current, block, range, keep, untils: None }
    }

    pub fn len(&self) -> usize {
        self.keep.as_ref().map_or(self.range.len(), BooleanBuffer::count_set_bits)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Deselects the positions of `range` that are not set in `keep`.
    pub fn narrow(&mut self, keep: BooleanBuffer) {
        self.keep = Some(self.keep.as_ref().map_or_else(|| keep.clone(), |kept| kept & &keep));
    }

    /// The rows selected among `part`, which lies within `range`.
    pub fn within(&self, part: Range<usize>) -> Self {
        let keep = self.keep.as_ref().map(|keep| keep.slice(part.start - self.range.start, part.len()));
        Self { range: part, keep, ..self.clone() }
    }

    /// A part of all the rows in `range`, selected or not.
    pub fn whole_range(&self, part: Part, spec: &TableSpec, reader: &Reader) -> Result<ArrayRef> {
        let array = match (part, &self.untils) {
            (Part::Until, Some(untils)) => untils.clone(),
            _ => self.run.part(self.section, self.block, part, spec, reader)?,
        };
        Ok(if self.range.len() == array.len() { array } else { array.slice(self.range.start, self.range.len()) })
    }

    fn columns(&self, parts: &[Part], spec: &TableSpec, reader: &Reader) -> Result<Vec<ArrayRef>> {
        let arrays = parts.iter().map(|part| self.whole_range(*part, spec, reader));
        let Some(keep) = self.keep.as_ref().filter(|_| !parts.is_empty()) else { return arrays.collect() };
        let predicate = FilterBuilder::new(&BooleanArray::new(keep.clone(), None)).optimize().build();
        arrays.map(|array| Ok(predicate.filter(&array?)?)).collect()
    }

    /// Reads the block's cached arrays where they are, since for a few rows cutting them would cost more than that.
    fn rows(
        &self,
        wanted: impl Fn(ColumnId) -> bool,
        spec: &TableSpec,
        reader: &Reader,
    ) -> Result<Vec<(Timestamp, Row)>> {
        let whole = |part| self.run.part(self.section, self.block, part, spec, reader);
        let (stamps, histories) = (whole(Part::Stamp)?, whole(Part::History)?);
        let (stamps, histories) = (stamps.as_primitive::<Int64Type>(), histories.as_binary_view());
        // A run that one commit published has no array of its times, and would have to make one.
        let commits = self.run.committed().is_none().then(|| whole(Part::Commit)).transpose()?;
        let commits = commits.as_ref().map_or(&[][..], |commits| commits.as_primitive::<Int64Type>().values());
        let arrays =
            spec.columns.iter().map(|column| wanted(column.id).then(|| whole(Part::Column(column.id))).transpose());
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let columns = arrays.iter().map(|array| array.as_deref().map(ColumnReader::new).transpose());
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        let mut rows = Vec::with_capacity(self.len());
        for row in
            self.range.clone().filter(|row| self.keep.as_ref().is_none_or(|keep| keep.value(row - self.range.start)))
        {
            let commit = self.run.committed().unwrap_or_else(|| Timestamp(commits[row]));
            let newest = columns.iter().map(|column| column.as_ref().map_or(Datum::Null, |column| column.datum(row)));
            let history = if histories.is_valid(row) { histories.value(row) } else { &[] };
            rows.push((commit, Row::assemble(spec, Timestamp(stamps.value(row)), newest, history)?));
        }
        Ok(rows)
    }
}

impl Selection {
    pub fn len(&self) -> usize {
        match self {
            Self::Block(rows) => rows.len(),
            Self::Memory(rows) => rows.len(),
        }
    }

    pub fn times(&self) -> Result<RowTimes> {
        let rows = match self {
            Self::Block(rows) => return Ok(rows.run.times(&rows.run.blocks(rows.section)[rows.block])),
            Self::Memory(rows) => rows,
        };
        let (mut stamps, mut oldest_version) = (TimeBounds::of([]), Timestamp::MAX);
        for row in rows {
            let parts = packed(row)?.parts()?;
            stamps = TimeBounds { least: stamps.least.min(parts.stamp), greatest: stamps.greatest.max(parts.stamp) };
            oldest_version = oldest_version.min(parts.oldest_version);
        }
        let commits = TimeBounds::of(rows.iter().map(|row| row.commit));
        Ok(RowTimes { stamps, oldest_version, commits, untils: TimeBounds::of(rows.iter().map(|row| row.until)) })
    }

    /// Keeps the selected rows for which `keep`, which has a bit for each, is set.
    pub fn retain(&mut self, keep: BooleanBuffer) {
        let mut bits = keep.iter();
        match self {
            Self::Memory(rows) => rows.retain(|_| bits.next() == Some(true)),
            Self::Block(BlockRows { keep: kept @ None, .. }) => *kept = Some(keep),
            Self::Block(BlockRows { keep: Some(kept), .. }) => {
                *kept = BooleanBuffer::collect_bool(kept.len(), |row| kept.value(row) && bits.next() == Some(true));
            }
        }
    }

    pub fn columns(&self, parts: &[Part], spec: &TableSpec, reader: &Reader) -> Result<Vec<ArrayRef>> {
        match self {
            Self::Block(rows) => rows.columns(parts, spec, reader),
            Self::Memory(rows) => memory_columns(rows, parts, spec),
        }
    }

    pub fn part(&self, part: Part, spec: &TableSpec, reader: &Reader) -> Result<ArrayRef> {
        Ok(self.columns(&[part], spec, reader)?.swap_remove(0))
    }

    pub fn keys(&self, spec: &TableSpec, reader: &Reader) -> Result<Rowkeys> {
        Ok(self.part(Part::Rowkey, spec, reader)?.as_binary().clone())
    }

    pub fn chunk(&self, parts: &[Part], with_keys: bool, spec: &TableSpec, reader: &Reader) -> Result<Chunk> {
        let keys = with_keys.then(|| self.keys(spec, reader)).transpose()?;
        Ok(Chunk { rows: self.len(), keys, columns: self.columns(parts, spec, reader)? })
    }

    /// Each row as it was stored, with its commit time. Of columns that are not `wanted`, the cells mean nothing.
    pub fn rows(
        &self,
        wanted: impl Fn(ColumnId) -> bool,
        spec: &TableSpec,
        reader: &Reader,
    ) -> Result<Vec<(Timestamp, Row)>> {
        match self {
            Self::Block(rows) => rows.rows(wanted, spec, reader),
            Self::Memory(rows) => rows.iter().map(|row| Ok((row.commit, packed(row)?.unpack(spec)?))).collect(),
        }
    }
}

fn packed(row: &MemoryRow) -> Result<&PackedRow> {
    row.row.as_ref().ok_or_else(|| Error::Internal("a shadow was read as a row".into()))
}

fn memory_columns(rows: &[MemoryRow], parts: &[Part], spec: &TableSpec) -> Result<Vec<ArrayRef>> {
    let mut ids: Vec<_> =
        parts.iter().filter_map(|part| if let Part::Column(id) = part { Some(*id) } else { None }).collect();
    ids.sort_unstable();
    ids.dedup();
    let values = memory_values(rows, &ids, spec)?;
    let opened = || rows.iter().map(|row| packed(row)?.parts());
    let array = |part: &Part| {
        Ok(match part {
            Part::Rowkey => Arc::new(Rowkeys::from_iter_values(rows.iter().map(|row| &*row.key))) as ArrayRef,
            Part::Commit => time_array(rows.iter().map(|row| row.commit)),
            Part::Until => time_array(rows.iter().map(|row| row.until)),
            Part::Stamp => time_array(opened().map(|parts| Ok(parts?.stamp)).collect::<Result<Vec<_>>>()?),
            Part::OldestAge => {
                let ages = opened().map(|parts| parts.map(|parts| Timestamp(parts.stamp.0 - parts.oldest_version.0)));
                time_array(ages.collect::<Result<Vec<_>>>()?)
            }
            Part::History => {
                let histories = opened().map(|parts| Ok(Some(parts?.history).filter(|history| !history.is_empty())));
                Arc::new(histories.collect::<Result<BinaryViewArray>>()?)
            }
            Part::Column(id) => values[ids.partition_point(|other| other < id)].clone(),
        })
    };
    parts.iter().map(array).collect()
}

/// The columns `ids`, which are sorted, in one pass over the rows.
fn memory_values(rows: &[MemoryRow], ids: &[ColumnId], spec: &TableSpec) -> Result<Vec<ArrayRef>> {
    let mut builders = Vec::with_capacity(ids.len());
    for id in ids {
        let column = spec.column(*id)?;
        builders.push((column, ColumnBuilder::new(&column.data_type, rows.len())?));
    }
    for row in rows.iter().filter(|_| !ids.is_empty()) {
        let mut parts = packed(row)?.parts()?;
        for (column, builder) in &mut builders {
            match parts.seek(column.id)? {
                Some(value) => builder.append_encoded(value)?,
                None => builder.append(&column.fill)?,
            }
        }
    }
    builders.into_iter().map(|(_, builder)| Ok(builder.finish()?)).collect()
}
