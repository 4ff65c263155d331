//! Loads: batches of new rows that a transaction has written, left as the columns that they came in.
//!
//! A bulk load seldom reads its rows again, so they are sorted once, on their way into a run, and are never taken apart.
//! If anything does need them by key, the memstore that holds the load turns it into ordinary writes.
//!
//! Invariant: the keys are distinct, and no layer below has a row of any.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int64Type;

use super::{Chunk, Part, RunWriter, Section, Write};
use crate::column::{ByHash, KeyHash};
use crate::rowkey::Rowkeys;
use crate::table::PackedRow;
use crate::value::ColumnReader;
use crate::{Result, TableSpec, Timestamp};

/// The rows that are gathered into key order at a time.
const GATHERED_ROWS: usize = 4096;

#[derive(Clone)]
pub(crate) struct NewRows {
    pub spec: Arc<TableSpec>,
    /// With keys, and all the parts of a current block.
    pub chunk: Chunk,
    /// The first of the private times in the chunk.
    pub time: Timestamp,
    /// The memory that they take.
    pub bytes: usize,
}

impl NewRows {
    pub fn part(&self, part: Part) -> Result<&ArrayRef> {
        let system_parts = Section::Current.system_parts();
        Ok(&self.chunk.columns[match part {
            Part::Column(id) => system_parts.len() + self.spec.position(id)?,
            _ => system_parts.iter().take_while(|other| **other != part).count(),
        }])
    }

    /// The rows one by one, each with its time.
    pub fn writes(&self) -> Vec<(Timestamp, Write)> {
        self.try_writes().expect("new rows were checked against their spec when they were put")
    }

    fn try_writes(&self) -> Result<Vec<(Timestamp, Write)>> {
        let time =
            |part, row| Ok::<_, crate::Error>(Timestamp(self.part(part)?.as_primitive::<Int64Type>().value(row)));
        let columns =
            self.spec.columns.iter().map(|column| Ok(ColumnReader::new(self.part(Part::Column(column.id))?)?));
        let (columns, keys) = (columns.collect::<Result<Vec<_>>>()?, self.chunk.keys()?);
        let write = |(row, history): (usize, Option<&[u8]>)| {
            let (stamp, history) = (time(Part::Stamp, row)?, history.unwrap_or_default());
            let packed =
                PackedRow::new(&self.spec, stamp, stamp, history, |column, out| columns[column].write(row, out))?;
            Ok((time(Part::Commit, row)?, Write { key: keys.value(row).into(), row: Some(packed), replaces: false }))
        };
        self.part(Part::History)?.as_binary_view().iter().enumerate().map(write).collect()
    }
}

#[derive(Default)]
pub(super) struct Load {
    /// Oldest first, and all of one spec.
    pub batches: Vec<NewRows>,
    /// Maps to true, for the sake of `Memstore::outcomes`.
    pub keys: ByHash<KeyHash, bool>,
}

impl Load {
    /// False if the rows do not belong with the others. The load must then be taken apart.
    pub fn add(&mut self, rows: &NewRows, hashes: &[KeyHash]) -> bool {
        let expected = self.keys.len() + hashes.len();
        self.keys.extend(hashes.iter().map(|hash| (*hash, true)));
        let fits = self.keys.len() == expected && self.batches.first().is_none_or(|first| first.spec == rows.spec);
        self.batches.extend(fits.then(|| rows.clone()));
        fits
    }
}

/// Writes the batches of a load, in the order of their keys.
pub(crate) fn write_load(batches: &[NewRows], writer: &mut RunWriter) -> Result<()> {
    let chunks: Vec<_> = batches.iter().map(|rows| &rows.chunk).collect();
    let keys = chunks.iter().map(|chunk| chunk.keys()).collect::<Result<Vec<_>>>()?;
    for entries in sort(&keys).chunks(GATHERED_ROWS) {
        let picks: Vec<_> = entries.iter().map(|entry| entry.place()).collect();
        writer.append(Section::Current, &Chunk::interleave(&chunks, &picks)?)?;
    }
    Ok(())
}

/// Eight bytes of a key, then the numbers of its batch and its row. Sorting these touches no other memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry(u128);

impl Entry {
    fn place(self) -> (usize, usize) {
        ((self.0 >> 32) as u32 as usize, self.0 as u32 as usize)
    }

    fn word(self) -> u64 {
        (self.0 >> 64) as u64
    }

    /// Padding is safe, as no rowkey is a prefix of another.
    fn at_depth(self, depth: usize, keys: &[&Rowkeys]) -> Self {
        let (batch, row) = self.place();
        let rest = keys[batch].value(row).get(depth..).unwrap_or_default();
        let word =
            rest.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
        Self(u128::from(u64::from_be_bytes(word)) << 64 | u128::from(self.0 as u64))
    }
}

/// Sorts by eight bytes at a time, and goes deeper only among ties. Ties keep the order of their arrival, so the times of
/// a series are found to be sorted already.
fn sort(keys: &[&Rowkeys]) -> Vec<Entry> {
    let of_batch = |(batch, keys): (usize, &&Rowkeys)| {
        (0..keys.offsets().len() - 1).map(move |row| Entry((batch << 32 | row) as u128))
    };
    let mut entries: Vec<_> = keys.iter().enumerate().flat_map(of_batch).collect();
    let mut ties = vec![(entries.as_mut_slice(), 0)];
    while let Some((tied, depth)) = ties.pop() {
        tied.iter_mut().for_each(|entry| *entry = entry.at_depth(depth, keys));
        tied.sort_unstable();
        let still_tied = tied.chunk_by_mut(|left, right| left.word() == right.word()).filter(|tied| tied.len() > 1);
        ties.extend(still_tied.map(|tied| (tied, depth + size_of::<u64>())));
    }
    entries
}
