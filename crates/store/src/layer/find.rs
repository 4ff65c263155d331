//! Finding single keys: newest layer first, and through each run's Bloom filter, so an absent key reads no block.

use arrow::array::ArrayRef;
use smallvec::SmallVec;

use super::{BlockRows, Layer, MemoryRow, Place, Reader, Run, Section, Selection, Stack};
use crate::column::{KeyHash, Summary};
use crate::table::Row;
use crate::value::Datum;
use crate::{Result, Timestamp};

/// For fewer keys, asking each Bloom filter is cheaper than summarising the batch.
const SUMMARISED_KEYS_MIN: usize = 64;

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
    /// Where the last write of each key is. Neighbouring keys cost least in ascending order.
    pub fn find(&self, keys: &[(&[u8], KeyHash)], reader: &Reader) -> Result<Vec<Found>> {
        let mut found = vec![Found::Nothing; keys.len()];
        for (layer, contents) in self.layers.iter().enumerate().rev() {
            let mut sought =
                keys.iter().zip(&mut found).filter(|(_, found)| matches!(found, Found::Nothing)).peekable();
            match contents {
                _ if sought.peek().is_none() => break,
                Layer::Memory(memstore) => memstore.find(sought.map(|((key, _), found)| (*key, found)), self.sight),
                Layer::Run(run) => self.find_in_run(run, layer, sought, reader)?,
            }
        }
        Ok(found)
    }

    fn find_in_run<'a>(
        &self,
        run: &Run,
        layer: usize,
        sought: impl Iterator<Item = (&'a (&'a [u8], KeyHash), &'a mut Found)>,
        reader: &Reader,
    ) -> Result<()> {
        // Probes with nothing between them wait for memory together.
        let probed: SmallVec<[_; 1]> =
            sought.map(|(&(key, hash), found)| (key, found, run.may_contain(hash))).collect();
        let mut last: Option<Place> = None;
        for (key, found, _) in probed.into_iter().filter(|(.., may_be_there)| *may_be_there) {
            if !last.as_mut().is_some_and(|place| place.step_to(key)) {
                last = run.locate(Section::Current, key, self.spec(), reader)?;
            }
            *found = match &last {
                Some(place) => Found::InRun { layer, block: place.block, position: place.position },
                None => run.shadow(key, self.spec(), reader)?.map_or(Found::Nothing, Found::Deleted),
            };
        }
        Ok(())
    }

    /// The traces of those of some labelled, distinct keys that have one, in no order. Each block is visited once.
    pub fn traces<'a>(
        &self,
        keys: impl Iterator<Item = (usize, &'a [u8], KeyHash)>,
        reader: &Reader,
    ) -> Result<Vec<(usize, Trace)>> {
        if self.layers.is_empty() {
            return Ok(Vec::new());
        }
        let (labels, keys): (Vec<_>, Vec<_>) = keys.map(|(label, key, hash)| (label, (key, hash))).unzip();
        let (mut traces, mut rows) = (Vec::with_capacity(keys.len()), Vec::with_capacity(keys.len()));
        for (label, found) in labels.into_iter().zip(self.find(&keys, reader)?) {
            match found {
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
