//! `changes()`: what each commit did to each row, worked out from the stored rows alone.
//!
//! A stored row is the *after* of the commit that wrote it and the *before* of the commit that ended it. So the rows
//! that began or ended since some time, merged by key, hold both halves of every change, and only need pairing.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, UInt32Array};
use arrow::compute::take;

use super::output::{Output, repeat_keys};
use super::walk::Walk;
use super::{Field, Line, LineBuilder, Shape, stamp_array};
use crate::layer::{Block, Chunk, Part, Reader, Run, Selection, time_array, times};
use crate::{Result, TimeRange, Timestamp};

/// Makes chunks of halves: the output's fields, then the commit time, whether the half is an after, and its stamp.
pub(super) struct Halves {
    pub output: Output,
    pub commits: TimeRange,
}

impl Shape for Halves {
    fn wants(&self, _: &Run, _: &Block) -> bool {
        true
    }

    fn chunk(&self, selection: Selection, _: bool, reader: &Reader) -> Result<Chunk> {
        let Output { definition, fields, .. } = &self.output;
        let spec = &*definition.spec;
        let rows = selection.rows(|id| fields.iter().any(|field| field.column() == Some(id)), spec, reader)?;
        let untils = selection.part(Part::Until, spec, reader)?;
        let mut builder = LineBuilder::new(fields, spec, rows.len())?;
        let (mut origins, mut commits, mut afters, mut stamps) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (((stored, row), until), origin) in rows.into_iter().zip(times(&untils)).zip(0..) {
            for (commit, is_after) in [(stored, true), (until, false)] {
                // A row that had expired by the commit is no half of it: expiry is not a change.
                if self.commits.contains(commit)
                    && let Some(row) = definition.retention.apply(row.clone(), spec, stored, commit)
                {
                    builder.append(&Line::newest(&row))?;
                    origins.push(origin);
                    commits.push(commit);
                    afters.push(is_after);
                    stamps.push(row.stamp);
                }
            }
        }
        let mut columns = builder.finish()?;
        columns.extend([time_array(commits), Arc::new(BooleanArray::from(afters)) as ArrayRef, time_array(stamps)]);
        Ok(Chunk { rows: origins.len(), keys: Some(repeat_keys(&selection.keys(spec, reader)?, origins)?), columns })
    }
}

/// One change, as positions among halves.
struct Change {
    commit: Timestamp,
    before: Option<u32>,
    after: Option<u32>,
}

pub(super) struct Changes {
    halves: Arc<Halves>,
    /// The halves of the last key seen, of which there may be more.
    unpaired: Vec<Chunk>,
    /// The changes that the limit still allows.
    allowed: usize,
}

impl Changes {
    pub fn new(halves: Arc<Halves>, limit: Option<usize>) -> Self {
        Self { halves, unpaired: Vec::new(), allowed: limit.unwrap_or(usize::MAX) }
    }

    /// As [`Walk::next`], of a walk that merges halves by key.
    pub fn next(&mut self, walk: &mut Walk, reader: &Reader) -> Result<Option<Chunk>> {
        if self.allowed == 0 {
            return Ok(None);
        }
        let complete = match walk.next(reader)? {
            None if self.unpaired.is_empty() => return Ok(None),
            None => std::mem::take(&mut self.unpaired),
            Some(chunk) if chunk.rows == 0 => Vec::new(),
            Some(chunk) => {
                let keys = chunk.keys()?;
                let last_key = keys.value(chunk.rows - 1);
                let cut = (0..chunk.rows).rfind(|row| keys.value(*row) != last_key).map_or(0, |row| row + 1);
                let goes_on =
                    self.unpaired.first().map(Chunk::keys).transpose()?.is_some_and(|held| held.value(0) == last_key);
                let mut complete = if goes_on { Vec::new() } else { std::mem::take(&mut self.unpaired) };
                complete.extend((cut > 0).then(|| chunk.slice(0, cut)));
                self.unpaired.push(chunk.slice(cut, chunk.rows - cut));
                complete
            }
        };
        if complete.is_empty() {
            return Ok(Some(Chunk::empty()));
        }
        let changes = self.pair(&Chunk::concat(&complete)?)?;
        let rows = changes.rows.min(self.allowed);
        self.allowed -= rows;
        Ok(Some(changes.slice(0, rows)))
    }

    fn pair(&self, halves: &Chunk) -> Result<Chunk> {
        let output = &self.halves.output;
        let (values, about) = halves.columns.split_at(output.fields.len());
        let (commits, afters, stamps): (Vec<_>, _, Vec<_>) =
            (times(&about[0]).collect(), about[1].as_boolean(), times(&about[2]).collect());
        let keys = halves.keys()?;

        let mut changes = Vec::new();
        let mut positions: Vec<u32> = (0..halves.rows as u32).collect();
        for of_key in positions.chunk_by_mut(|left, right| keys.value(*left as usize) == keys.value(*right as usize)) {
            of_key.sort_unstable_by_key(|half| commits[*half as usize]);
            for pair in of_key.chunk_by(|left, right| commits[*left as usize] == commits[*right as usize]) {
                let half = |is_after| pair.iter().copied().find(|half| afters.value(*half as usize) == is_after);
                let change = Change { commit: commits[pair[0] as usize], before: half(false), after: half(true) };
                if output.time_range.contains(stamps[change.after.unwrap_or(pair[0]) as usize]) {
                    changes.push(change);
                }
            }
        }

        let pick = |values, half: fn(&Change) -> Option<u32>| {
            take(values, &UInt32Array::from_iter(changes.iter().map(half)), None)
        };
        let flags = |flag: fn(&Change) -> bool| Arc::new(BooleanArray::from_iter(changes.iter().map(flag))) as ArrayRef;
        let columns = output.fields.iter().zip(values).map(|(field, values)| {
            Ok(match field {
                Field::Commit => stamp_array(&time_array(changes.iter().map(|change| change.commit))),
                Field::ExistedBefore => flags(|change| change.before.is_some()),
                Field::ExistsAfter => flags(|change| change.after.is_some()),
                Field::Before(_) => pick(values, |change| change.before)?,
                Field::Column(id) if output.definition.spec.is_key(*id) => {
                    pick(values, |change| change.after.or(change.before))?
                }
                _ => pick(values, |change| change.after)?,
            })
        });
        output.filter(Chunk { rows: changes.len(), keys: None, columns: columns.collect::<Result<_>>()? })
    }
}
