//! Runs: immutable layers on disk.
//!
//! ```text
//! run := { one part of one block } | Bloom filter | index
//! ```
//!
//! A run is one object. Its index and its Bloom filter, which covers the keys of all three sections, stay in memory.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize, Serializer};

use super::{Block, Part, Reader, RowTimes, Section, search_keys, time_array, times};
use crate::column::{self, BloomFilter, KeyHash, Summary};
use crate::disk::{Extent, Object, ObjectId, Objects};
use crate::rowkey::{Rowkeys, Span};
use crate::time::TimeBounds;
use crate::value::Datum;
use crate::{ColumnId, Error, Result, TableId, TableSpec, TimeRange, Timestamp};

/// How the log and the manifest name a run.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct RunAddress {
    pub object: ObjectId,
    index: Extent,
    committed: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RunIndex {
    /// The columns that the table had when the run was written, in order.
    pub columns: Vec<ColumnId>,
    pub sections: [Vec<Block>; 3],
    pub bloom: Extent,
    /// Nothing that was gone by this commit time was written.
    pub horizon: Timestamp,
}

#[derive(Clone)]
pub(crate) struct Run {
    stored: Arc<StoredRun>,
    /// A transaction writes its runs before it has a commit time. This then stands in for every time in the run.
    committed: Option<Timestamp>,
}

struct StoredRun {
    table: TableId,
    object: Object,
    index_extent: Extent,
    index: RunIndex,
    bloom: BloomFilter,
    /// For each section, the rows before each of its blocks, and then those of all. Estimates so take no walk.
    rows_before: [Vec<usize>; 3],
    /// The least and greatest current value of each of the run's columns, if they are integers and none is NULL.
    integer_bounds: Vec<Option<(i64, i64)>>,
}

/// A row of a section.
pub(crate) struct Place {
    pub block: usize,
    pub position: usize,
    keys: Rowkeys,
}

impl Place {
    /// Moves on to the block's next row, if that has this key.
    pub fn step_to(&mut self, key: &[u8]) -> bool {
        let is_next = self.position + 1 < self.keys.len() && self.keys.value(self.position + 1) == key;
        self.position += usize::from(is_next);
        is_next
    }
}

impl Serialize for Run {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        RunAddress { object: self.id(), index: self.stored.index_extent, committed: self.committed }
            .serialize(serializer)
    }
}

impl Run {
    pub(super) fn new(
        table: TableId,
        object: Object,
        index_extent: Extent,
        index: RunIndex,
        bloom: BloomFilter,
    ) -> Self {
        let bounds_of = |place: usize| {
            index.sections[Section::Current as usize].iter().try_fold((i64::MAX, i64::MIN), |bounds, block| match block
                .summaries
                .get(place)?
            {
                Summary { nulls: 0, least: Datum::Int(least), greatest: Datum::Int(greatest), .. } => {
                    Some((bounds.0.min(*least), bounds.1.max(*greatest)))
                }
                _ => None,
            })
        };
        let integer_bounds = (0..index.columns.len()).map(bounds_of).collect();
        let rows_before = index.sections.each_ref().map(|blocks| running_totals(blocks));
        Self {
            stored: Arc::new(StoredRun { table, object, index_extent, index, bloom, rows_before, integer_bounds }),
            committed: None,
        }
    }

    pub fn open(address: RunAddress, table: TableId, spec: &TableSpec, objects: &Objects) -> Result<Self> {
        let (index, bloom) =
            read_index(address.object, address.index, objects).map_err(blame(table, spec, address.object))?;
        let run = Self::new(table, objects.adopt(address.object), address.index, index, bloom);
        Ok(Self { committed: address.committed, ..run })
    }

    /// Reads again what [`Self::open`] read.
    pub fn check_index(&self, spec: &TableSpec, objects: &Objects) -> Result<()> {
        read_index(self.id(), self.stored.index_extent, objects).map(drop).map_err(self.blame(spec))
    }

    pub fn committed_at(self, commit: Timestamp) -> Self {
        Self { committed: Some(commit), ..self }
    }

    pub fn committed(&self) -> Option<Timestamp> {
        self.committed
    }

    pub fn id(&self) -> ObjectId {
        self.stored.object.id
    }

    pub fn blocks(&self, section: Section) -> &[Block] {
        &self.stored.index.sections[section as usize]
    }

    pub fn rows(&self, section: Section) -> usize {
        self.rows_in(section, 0..self.blocks(section).len())
    }

    pub fn rows_in(&self, section: Section, blocks: Range<usize>) -> usize {
        let before = &self.stored.rows_before[section as usize];
        before[blocks.end] - before[blocks.start]
    }

    /// The rows of all sections, which is at least the number of keys.
    pub fn entries(&self) -> usize {
        Section::ALL.map(|section| self.rows(section)).iter().sum()
    }

    pub fn stored_bytes(&self) -> u64 {
        self.stored.index_extent.offset + self.stored.index_extent.length
    }

    pub fn horizon(&self) -> Timestamp {
        self.stored.index.horizon
    }

    pub fn columns(&self) -> &[ColumnId] {
        &self.stored.index.columns
    }

    pub fn may_contain(&self, key: KeyHash) -> bool {
        self.stored.bloom.may_contain(key)
    }

    pub fn integer_bounds(&self, column: ColumnId) -> Option<(i64, i64)> {
        *self.stored.integer_bounds.get(self.columns().binary_search(&column).ok()?)?
    }

    pub fn summary<'a>(&self, block: &'a Block, column: ColumnId) -> Option<&'a Summary> {
        block.summaries.get(self.columns().binary_search(&column).ok()?)
    }

    pub fn times(&self, block: &Block) -> RowTimes {
        RowTimes { commits: self.committed.map_or(block.times.commits, |time| TimeBounds::of([time])), ..block.times }
    }

    /// The blocks that may hold a key from `least` to `greatest`, both included.
    pub fn blocks_between(&self, section: Section, least: &[u8], greatest: &[u8]) -> Range<usize> {
        let blocks = self.blocks(section);
        let start = blocks.partition_point(|block| *block.last_key < *least);
        start..start + blocks[start..].partition_point(|block| *block.first_key <= *greatest)
    }

    /// The blocks that may hold a key of `span`.
    pub fn blocks_in(&self, section: Section, span: &Span) -> Range<usize> {
        let blocks = self.blocks(section);
        let start = blocks.partition_point(|block| *block.last_key < *span.start);
        start..start + blocks[start..].partition_point(|block| !span.ends_before(&block.first_key))
    }

    pub fn keys(&self, section: Section, block: usize, spec: &TableSpec, reader: &Reader) -> Result<Rowkeys> {
        Ok(self.part(section, block, Part::Rowkey, spec, reader)?.as_binary().clone())
    }

    /// One whole array of a block.
    pub fn part(
        &self,
        section: Section,
        block: usize,
        part: Part,
        spec: &TableSpec,
        reader: &Reader,
    ) -> Result<ArrayRef> {
        let rows = self.blocks(section)[block].rows;
        if let (Part::Commit, Some(commit)) = (part, self.committed) {
            return Ok(time_array(std::iter::repeat_n(commit, rows)));
        }
        let place = self.place(section, part);
        // Never cached: the column may be one that a transaction has added, and will roll back.
        if let (Part::Column(id), None) = (part, place) {
            let column = spec.column(id)?;
            return Ok(column.fill.to_array(&column.data_type, rows)?);
        }
        reader.part((self.id(), section, block, part), || match (part, place) {
            (Part::Rowkey, Some(place)) => Ok(cast(
                &self.decode(section, block, place, &DataType::BinaryView, spec, reader)?,
                &DataType::LargeBinary,
            )?),
            (_, Some(place)) => self.decode(section, block, place, &part.data_type(spec)?, spec, reader),
            (Part::Rowkey, None) => {
                let columns =
                    spec.key_columns.iter().map(|id| self.part(section, block, Part::Column(*id), spec, reader));
                Ok(Arc::new(spec.key.encode(&columns.collect::<Result<Vec<_>>>()?)?))
            }
            (_, None) => Err(Error::Internal(format!("{section:?} have no {part:?}"))),
        })
    }

    /// Which of a block's extents holds the part.
    fn place(&self, section: Section, part: Part) -> Option<usize> {
        let system_parts = section.system_parts();
        match part {
            Part::Column(id) => self.columns().binary_search(&id).ok().map(|place| system_parts.len() + place),
            _ => system_parts.iter().position(|stored| *stored == part),
        }
    }

    fn decode(
        &self,
        section: Section,
        block: usize,
        place: usize,
        data_type: &DataType,
        spec: &TableSpec,
        reader: &Reader,
    ) -> Result<ArrayRef> {
        let (objects, block) = (reader.disk()?, &self.blocks(section)[block]);
        let extent = block.extents.get(place).ok_or_else(|| Error::corrupt("", "a block lacks a column"));
        let bytes = extent.and_then(|extent| read_extent(self.id(), *extent, objects));
        bytes.and_then(|bytes| Ok(column::decode(&bytes, data_type, block.rows)?)).map_err(self.blame(spec))
    }

    /// Makes an error of damage name this run and its table.
    pub fn blame(&self, spec: &TableSpec) -> impl Fn(Error) -> Error {
        blame(self.stored.table, spec, self.id())
    }

    /// Where `key` is in a section that holds each key once.
    pub fn locate(&self, section: Section, key: &[u8], spec: &TableSpec, reader: &Reader) -> Result<Option<Place>> {
        let Some(block) = self.blocks_between(section, key, key).next() else { return Ok(None) };
        let keys = self.keys(section, block, spec, reader)?;
        let position = search_keys(&keys, 0, |other| other < key);
        Ok((position < keys.len() && keys.value(position) == key).then_some(Place { block, position, keys }))
    }

    /// The last time in `range` at which a row of the run began or ended, or a shadow fell.
    pub fn last_commit_in(&self, mut range: TimeRange, spec: &TableSpec, reader: &Reader) -> Result<Option<Timestamp>> {
        let mut last = None;
        for section in Section::ALL {
            for (place, block) in self.blocks(section).iter().enumerate() {
                let known = self.times(block);
                for (part, bounds) in [(Part::Commit, known.commits), (Part::Until, known.untils)] {
                    let found = match range.contains(bounds.greatest) {
                        true => Some(bounds.greatest),
                        false if !range.overlaps(bounds) => None,
                        false => times(&self.part(section, place, part, spec, reader)?)
                            .filter(|time| range.contains(*time))
                            .max(),
                    };
                    if let Some(found) = found {
                        (last, range.from) = (Some(found), found.next());
                    }
                }
            }
        }
        Ok(last)
    }
}

fn running_totals(blocks: &[Block]) -> Vec<usize> {
    let totals = blocks.iter().scan(0, |total: &mut usize, block| {
        *total = total.saturating_add(block.rows);
        Some(*total)
    });
    [0].into_iter().chain(totals).collect()
}

fn read_index(object: ObjectId, extent: Extent, objects: &Objects) -> Result<(RunIndex, BloomFilter)> {
    let index: RunIndex =
        postcard::from_bytes(&read_extent(object, extent, objects)?).map_err(|why| Error::corrupt("", why))?;
    let bloom = BloomFilter::from_bytes(&read_extent(object, index.bloom, objects)?)?;
    Ok((index, bloom))
}

fn read_extent(object: ObjectId, extent: Extent, objects: &Objects) -> Result<Vec<u8>> {
    let lost =
        || Error::corrupt("", format!("the bytes at offset {} are missing or fail their checksum", extent.offset));
    objects.read_extent(object, extent)?.ok_or_else(lost)
}

fn blame(table: TableId, spec: &TableSpec, run: ObjectId) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Corrupt { why, .. } => {
            Error::Corrupt { table: Some(table), what: format!("run {} of table \"{}\"", run.0, spec.name), why }
        }
        other => other,
    }
}
