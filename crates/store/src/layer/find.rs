//! Finding single keys: newest layer first, and through each run's Bloom filter, so an absent key reads no block.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use arrow::array::ArrayRef;

use super::{BlockRows, Layer, MemoryRow, Reader, Section, Selection, Stack};
use crate::column::{KeyHash, Summary};
use crate::table::Row;
use crate::value::Datum;
use crate::{Result, Timestamp};

/// For fewer keys, asking each Bloom filter is cheaper than summarising the batch.
const SUMMARISED_KEYS_MIN: usize = 64;

/// A map whose keys hash as one [`KeyHash`], which needs no further mixing.
pub(crate) type ByHash<K, V> = HashMap<K, V, BuildHasherDefault<Unmixed>>;

#[derive(Default)]
pub(crate) struct Unmixed(u64);

impl Hasher for Unmixed {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, byte| hash.rotate_left(8) ^ u64::from(*byte));
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// The last write of a key: when it was, and the row that it stored unless it was a deletion.
pub(crate) struct Trace {
    pub time: Timestamp,
    pub row: Option<Row>,
}

/// Where the last write of a key is.
#[derive(Clone)]
pub(crate) enum Found {
    Nothing,
    Deleted(Timestamp),
    InMemory(MemoryRow),
    InRun { layer: usize, block: usize, position: usize },
}

impl Found {
    pub fn is_row(&self) -> bool {
        matches!(self, Self::InMemory(_) | Self::InRun { .. })
    }
}

impl Stack {
    pub fn find(&self, key: &[u8], reader: &Reader) -> Result<Found> {
        self.find_hashed(key, KeyHash::of(key), reader)
    }

    /// The traces of those of some labelled, distinct keys that have one, in no order. Each block is visited once.
    pub fn traces<'a>(
        &self,
        keys: impl Iterator<Item = (usize, &'a [u8], KeyHash)>,
        reader: &Reader,
    ) -> Result<Vec<(usize, Trace)>> {
        let (mut traces, mut rows) = (Vec::new(), Vec::new());
        for (label, key, hash) in keys.take_while(|_| !self.layers.is_empty()) {
            match self.find_hashed(key, hash, reader)? {
                Found::Nothing => {}
                Found::Deleted(time) => traces.push((label, Trace { time, row: None })),
                found => rows.push((label, found)),
            }
        }
        rows.sort_unstable_by_key(|(_, found)| match found {
            Found::InRun { layer, block, position } => Some((*layer, *block, *position)),
            _ => None,
        });
        let (labels, found): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let mut labels = labels.into_iter();
        for selection in self.select(found) {
            let rows = selection.rows(|_| true, self.spec(), reader)?.into_iter().zip(&mut labels);
            traces.extend(rows.map(|((time, row), label)| (label, Trace { time, row: Some(row) })));
        }
        Ok(traces)
    }

    fn find_hashed(&self, key: &[u8], hash: KeyHash, reader: &Reader) -> Result<Found> {
        for (layer, contents) in self.layers.iter().enumerate().rev() {
            let found = match contents {
                Layer::Memory(memstore) => memstore.find(key, self.sight),
                Layer::Run(run) if !run.may_contain(hash) => continue,
                Layer::Run(run) => match run.locate(Section::Current, key, self.spec(), reader)? {
                    Some((block, position)) => Found::InRun { layer, block, position },
                    None => run.shadow(key, self.spec(), reader)?.map_or(Found::Nothing, Found::Deleted),
                },
            };
            if !matches!(found, Found::Nothing) {
                return Ok(found);
            }
        }
        Ok(Found::Nothing)
    }

    /// The rows among `found`, in the same order, with neighbours that can be read together in one selection.
    pub fn select(&self, found: impl IntoIterator<Item = Found>) -> Vec<Selection> {
        let mut selections = Vec::new();
        let mut found = found.into_iter().filter(Found::is_row).peekable();
        while let Some(next) = found.next() {
            match (next, selections.last_mut()) {
                (Found::InMemory(row), Some(Selection::Memory(rows))) => rows.push(row),
                (Found::InMemory(row), _) => selections.push(Selection::Memory(vec![row])),
                (Found::InRun { layer, block, position }, _) => {
                    let mut positions = vec![position];
                    while let Some(Found::InRun { layer: next_layer, block: next_block, position }) = found.peek()
                        && (*next_layer, *next_block) == (layer, block)
                        && Some(position) > positions.last()
                    {
                        positions.push(*position);
                        found.next();
                    }
                    let run = self.layers[layer].as_run().cloned();
                    selections.extend(run.map(|run| Selection::Block(BlockRows::at(run, block, &positions))));
                }
                (Found::Nothing | Found::Deleted(_), _) => {}
            }
        }
        selections
    }

    /// Drops the layers that cannot know of any of a batch of keys, given as the key's columns.
    ///
    /// A load in time order so asks few Bloom filters, however many runs it has left behind.
    pub fn narrowed_to(mut self, key_columns: &[ArrayRef], hashes: &[KeyHash]) -> Result<Self> {
        self.layers.retain(|layer| !matches!(layer, Layer::Memory(memstore) if memstore.lacks_all(hashes)));
        for (id, array) in self.definition.spec.key_columns.iter().zip(key_columns) {
            if array.len() < SUMMARISED_KEYS_MIN || !array.data_type().is_primitive() {
                continue;
            }
            if let Summary { least: Datum::Int(least), greatest: Datum::Int(greatest), .. } = Summary::of(array)? {
                self.layers.retain(|layer| {
                    let run = layer.as_run().filter(|run| run.blocks(Section::Shadows).is_empty());
                    run.and_then(|run| run.integer_bounds(*id))
                        .is_none_or(|(low, high)| low <= greatest && least <= high)
                });
            }
        }
        Ok(self)
    }
}
