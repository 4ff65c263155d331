//! Writes a run, from chunks that are sorted by rowkey within each section.

use arrow::array::{Array, ArrayRef};
use arrow::compute::cast;
use arrow::datatypes::DataType;

use super::run::RunIndex;
use super::{Block, Chunk, Part, RowTimes, Run, Section, row_widths, times};
use crate::column::{self, BloomFilter, Compression, KeyHash, Summary};
use crate::disk::{Object, ObjectWriter, Objects, Space};
use crate::time::TimeBounds;
use crate::{Result, TableId, TableSpec, Timestamp};

/// Reading one row decodes its block, so a block of wide rows ends early, once it takes this much memory.
const BLOCK_BYTES: usize = 2 << 20;

pub(crate) struct RunWriter<'a> {
    table: TableId,
    spec: &'a TableSpec,
    block_rows: usize,
    /// If the writer is dropped unfinished, this frees what it wrote.
    object: Object,
    bytes: ObjectWriter<'a>,
    bloom: BloomFilter,
    sections: [Vec<Block>; 3],
    pending: [Pending; 3],
}

/// The start of a section's next block.
#[derive(Default)]
struct Pending {
    chunks: Vec<Chunk>,
    rows: usize,
    bytes: usize,
}

impl<'a> RunWriter<'a> {
    /// `keys` is about how many there will be.
    pub fn new(objects: &'a Objects, table: TableId, spec: &'a TableSpec, block_rows: usize, keys: usize) -> Self {
        let object = objects.create();
        Self {
            table,
            spec,
            block_rows: block_rows.max(1),
            bytes: ObjectWriter::new(objects, Space::Blocks, object.id),
            object,
            bloom: BloomFilter::with_capacity(keys),
            sections: Default::default(),
            pending: Default::default(),
        }
    }

    /// `chunk` has keys, and a column for each of [`Section::parts`].
    pub fn append(&mut self, section: Section, chunk: &Chunk) -> Result<()> {
        let mut start = 0;
        for (row, width) in row_widths(&chunk.columns, chunk.rows).into_iter().enumerate() {
            let pending = &mut self.pending[section as usize];
            pending.rows += 1;
            pending.bytes += width;
            if pending.rows >= self.block_rows || pending.bytes >= BLOCK_BYTES {
                pending.chunks.push(chunk.slice(start, row + 1 - start));
                start = row + 1;
                self.write_block(section)?;
            }
        }
        if start < chunk.rows {
            self.pending[section as usize].chunks.push(chunk.slice(start, chunk.rows - start));
        }
        Ok(())
    }

    /// The run, not yet synced, unless it would be empty. `horizon` is the commit time before which it has no history.
    pub fn finish(mut self, horizon: Timestamp) -> Result<Option<Run>> {
        Section::ALL.into_iter().try_for_each(|section| self.write_block(section))?;
        if self.sections.iter().all(Vec::is_empty) {
            return Ok(None);
        }
        let index = RunIndex {
            columns: self.spec.columns.iter().map(|column| column.id).collect(),
            sections: self.sections,
            bloom: self.bytes.append(&self.bloom.to_bytes())?,
            horizon,
        };
        let index_extent = self.bytes.append(&postcard::to_stdvec(&index)?)?;
        self.bytes.finish()?;
        Ok(Some(Run::new(self.table, self.object, index_extent, index, self.bloom)))
    }

    fn write_block(&mut self, section: Section) -> Result<()> {
        let pending = std::mem::take(&mut self.pending[section as usize]);
        if pending.chunks.is_empty() {
            return Ok(());
        }
        let chunk = Chunk::concat(&pending.chunks)?;
        let keys = chunk.keys()?;
        keys.iter().flatten().for_each(|key| self.bloom.insert(KeyHash::of(key)));

        let (mut extents, mut summaries) = (Vec::new(), Vec::new());
        let parts = section.parts(self.spec);
        for (part, array) in parts.iter().zip(&chunk.columns) {
            let encoded = match part {
                Part::Column(id) => {
                    summaries.push(Summary::of(array)?);
                    column::encode(array, self.spec.family(self.spec.column(*id)?.family).compression)?
                }
                Part::Rowkey => column::encode(&cast(array, &DataType::BinaryView)?, Compression::Measured)?,
                _ => column::encode(array, Compression::Measured)?,
            };
            extents.push(self.bytes.append(&encoded)?);
        }
        self.sections[section as usize].push(Block {
            rows: chunk.rows,
            first_key: keys.value(0).into(),
            last_key: keys.value(keys.len() - 1).into(),
            times: times_of(&parts, &chunk.columns),
            extents,
            summaries,
        });
        Ok(())
    }
}

fn times_of(parts: &[Part], columns: &[ArrayRef]) -> RowTimes {
    let of =
        |wanted| parts.iter().position(|part| *part == wanted).into_iter().flat_map(|place| times(&columns[place]));
    let oldest_versions = of(Part::Stamp).zip(of(Part::OldestAge)).map(|(stamp, age)| Timestamp(stamp.0 - age.0));
    RowTimes {
        stamps: TimeBounds::of(of(Part::Stamp)),
        oldest_version: TimeBounds::of(oldest_versions).least,
        commits: TimeBounds::of(of(Part::Commit)),
        untils: TimeBounds::of(of(Part::Until)),
    }
}
