//! What one run's shadows mean for the runs below it.
//!
//! Invariant: a block's keys are decoded only if a shadow falls among them, so a few changes cost a few blocks.

use std::sync::Arc;

use arrow::array::{Array, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;

use super::{Block, Part, Place, Reader, Run, Section, search_keys, times};
use crate::{Result, TableSpec, TimeRange, Timestamp};

/// The rows of a block that one higher layer has ended.
pub(crate) struct Ends {
    /// By position, each with the time of its end.
    rows: Vec<(usize, Timestamp)>,
    /// A bit for each row of the block, set if the row is not among them.
    pub survivors: BooleanBuffer,
}

impl Ends {
    /// `None` if there are no `rows`.
    pub fn new(rows: Vec<(usize, Timestamp)>, block: &Block) -> Option<Arc<Self>> {
        if rows.is_empty() {
            return None;
        }
        let mut survivors = BooleanBufferBuilder::new(block.rows);
        survivors.append_n(block.rows, true);
        rows.iter().for_each(|(position, _)| survivors.set_bit(*position, false));
        Some(Arc::new(Self { rows, survivors: survivors.finish() }))
    }

    /// A run's ends may have been cached before it was committed, so its commit time is given, if it has just one.
    pub fn rows(&self, committed: Option<Timestamp>) -> impl Iterator<Item = (usize, Timestamp)> {
        self.rows.iter().map(move |(position, time)| (*position, committed.unwrap_or(*time)))
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.rows.as_slice()) + self.survivors.inner().len()
    }
}

impl Run {
    /// When the run ended the row that lower layers have for `key`.
    pub fn shadow(&self, key: &[u8], spec: &TableSpec, reader: &Reader) -> Result<Option<Timestamp>> {
        let Some(Place { block, position, .. }) = self.locate(Section::Shadows, key, spec, reader)? else {
            return Ok(None);
        };
        match self.committed() {
            None => Ok(times(&self.part(Section::Shadows, block, Part::Commit, spec, reader)?).nth(position)),
            committed => Ok(committed),
        }
    }

    /// Whether a shadow falls between the first and last key of a lower block, perhaps at a time in `range`.
    pub fn overshadows(&self, lower: &Block, range: TimeRange, spec: &TableSpec, reader: &Reader) -> Result<bool> {
        for place in self.blocks_between(Section::Shadows, &lower.first_key, &lower.last_key) {
            if range.overlaps(self.times(&self.blocks(Section::Shadows)[place]).commits) {
                let shadows = self.keys(Section::Shadows, place, spec, reader)?;
                let first = search_keys(&shadows, 0, |key| *key < *lower.first_key);
                if first < shadows.len() && *shadows.value(first) <= *lower.last_key {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The rows of one of this run's current blocks that the higher run `by` has ended.
    pub fn ends(&self, place: usize, by: &Self, spec: &TableSpec, reader: &Reader) -> Result<Option<Arc<Ends>>> {
        let block @ Block { first_key, last_key, .. } = &self.blocks(Section::Current)[place];
        let shadow_blocks = by.blocks_between(Section::Shadows, first_key, last_key);
        if shadow_blocks.is_empty() {
            return Ok(None);
        }
        reader.ends((self.id(), place, by.id()), || {
            if !by.overshadows(block, TimeRange::ALL, spec, reader)? {
                return Ok(None);
            }
            let keys = self.keys(Section::Current, place, spec, reader)?;
            let (mut ends, mut position) = (Vec::new(), 0);
            for shadow_block in shadow_blocks {
                let shadows = by.keys(Section::Shadows, shadow_block, spec, reader)?;
                let commits = by.part(Section::Shadows, shadow_block, Part::Commit, spec, reader)?;
                let start = search_keys(&shadows, 0, |key| *key < **first_key);
                let end = search_keys(&shadows, start, |key| *key <= **last_key);
                for (shadow, time) in (start..end).map(|row| shadows.value(row)).zip(times(&commits).skip(start)) {
                    position = search_keys(&keys, position, |key| key < shadow);
                    if position < keys.len() && keys.value(position) == shadow {
                        ends.push((position, time));
                    }
                }
            }
            Ok(Ends::new(ends, block))
        })
    }
}
