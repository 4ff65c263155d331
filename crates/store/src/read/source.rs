//! Sources: the stored rows of one section of one layer that are among a plan's keys and in its window.
//!
//! Invariant: a call that fails changes nothing, so one that missed the cache can be made again.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

use super::walk::Plan;
use super::{Order, ScanCounters};
use crate::column::KeyHash;
use crate::layer::{
    Block, BlockRows, Ends, Layer, MemoryRow, Memstore, Part, Reader, Run, Section, Selection, Visit, Window,
    search_keys, time_array, times,
};
use crate::rowkey::Span;
use crate::{Result, TimeRange, Timestamp};

pub(super) enum Source {
    Blocks(BlockSource),
    Memory(MemorySource),
}

impl Source {
    /// Up to about `rows` more rows, in key order whatever the scan's direction; perhaps none. `None` at the end.
    pub fn next(
        &mut self,
        plan: &Plan,
        rows: usize,
        reader: &Reader,
        counters: &mut ScanCounters,
    ) -> Result<Option<Selection>> {
        match self {
            Self::Blocks(source) => source.next(plan, rows, reader, counters),
            Self::Memory(source) => source.next(plan, rows, reader),
        }
    }
}

/// A block, and those of the plan's spans that reach into it.
pub(super) struct BlockRead {
    pub block: usize,
    spans: Range<usize>,
}

pub(super) struct BlockSource {
    layer: usize,
    run: Run,
    section: Section,
    reads: VecDeque<BlockRead>,
    /// What is left of the block in hand.
    rest: Option<BlockRows>,
}

impl BlockSource {
    pub fn new(layer: usize, run: &Run, section: Section, reads: VecDeque<BlockRead>) -> Self {
        Self { layer, run: run.clone(), section, reads, rest: None }
    }

    /// The blocks that `spans` of the plan reach into, and how many more the Bloom filter ruled out.
    pub fn plan_reads(plan: &Plan, spans: Range<usize>, run: &Run, section: Section) -> (Vec<BlockRead>, u64) {
        let (mut reads, mut touched, mut untouched) = (Vec::<BlockRead>::new(), 0, 0);
        for place in spans {
            let span = &plan.spans[place];
            let Range { start: first, end } = run.blocks_in(section, span);
            touched += end.saturating_sub(first.max(untouched));
            untouched = untouched.max(end);
            if plan.whole_keys && !run.may_contain(KeyHash::of(&span.start)) {
                continue;
            }
            for block in first..end {
                match reads.last_mut() {
                    Some(read) if read.block == block => read.spans.end = place + 1,
                    _ => reads.push(BlockRead { block, spans: place..place + 1 }),
                }
            }
        }
        let ruled_out = touched.saturating_sub(reads.len()) as u64;
        (reads, ruled_out)
    }

    fn next(
        &mut self,
        plan: &Plan,
        rows: usize,
        reader: &Reader,
        counters: &mut ScanCounters,
    ) -> Result<Option<Selection>> {
        let reverse = plan.order == Order::Reverse;
        let in_hand = loop {
            if let Some(rest) = self.rest.take() {
                break rest;
            }
            let Some(read) = (if reverse { self.reads.back() } else { self.reads.front() }) else { return Ok(None) };
            if self.wants(&self.run.blocks(self.section)[read.block], plan, reader)?
                && !self.is_spared(read, plan, reader)?
            {
                self.rest = Some(self.select(read, plan, reader)?);
                counters.blocks_read += 1;
            } else {
                counters.blocks_skipped += 1;
            }
            if reverse {
                self.reads.pop_back()
            } else {
                self.reads.pop_front()
            };
        };
        let Range { start, end } = in_hand.range;
        if end - start <= rows {
            return Ok(Some(Selection::Block(in_hand)));
        }
        let (taken, rest) =
            if reverse { (end - rows..end, start..end - rows) } else { (start..start + rows, start + rows..end) };
        self.rest = Some(in_hand.within(rest));
        Ok(Some(Selection::Block(in_hand.within(taken))))
    }

    /// Whether the block must be read, as far as its metadata and the shadows above it can tell.
    fn wants(&self, block: &Block, plan: &Plan, reader: &Reader) -> Result<bool> {
        let known = self.run.times(block);
        let in_window = match (self.section, plan.window) {
            (Section::Shadows, _) => true,
            (Section::Current, Window::EndedAfter(_)) => self.may_have_ended(block, TimeRange::ALL, plan, reader)?,
            (Section::Current, Window::ChangedIn(range)) => {
                range.overlaps(known.commits) || self.may_have_ended(block, range, plan, reader)?
            }
            (_, window) => window.may_admit(known.commits, known.untils),
        };
        let may_match = || plan.pattern.as_ref().is_none_or(|pattern| pattern.verdict(block) != Some(false));
        Ok(in_window && may_match() && plan.shape.wants(&self.run, block))
    }

    /// Whether the blocks on its two sides make a block needless.
    fn is_spared(&self, read: &BlockRead, plan: &Plan, reader: &Reader) -> Result<bool> {
        let around = read.block.checked_sub(1).and_then(|first| self.run.blocks(self.section).get(first..first + 3));
        let Some([before, _, after]) = around else { return Ok(false) };
        Ok(plan.shape.spares_between(&self.run, before, after)
            && plan.window == Window::Present
            && plan.pattern.is_none()
            && plan.spans[read.spans.start].covers(&before.last_key, &after.first_key)
            && !self.may_have_ended(before, TimeRange::ALL, plan, reader)?
            && !self.may_have_ended(after, TimeRange::ALL, plan, reader)?)
    }

    /// Whether a higher layer may have a shadow among the block's keys, at a time in `range`.
    fn may_have_ended(&self, block: &Block, range: TimeRange, plan: &Plan, reader: &Reader) -> Result<bool> {
        for layer in self.layers_above(plan) {
            let found = match layer {
                Layer::Run(run) => run.overshadows(block, range, plan.stack.spec(), reader)?,
                Layer::Memory(memstore) => memstore.overshadows(block, range, plan.stack.sight),
            };
            if found {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Those that can end this source's rows.
    fn layers_above<'a>(&self, plan: &'a Plan) -> &'a [Layer] {
        if self.section == Section::Current { &plan.stack.layers[self.layer + 1..] } else { &[] }
    }

    fn select(&self, read: &BlockRead, plan: &Plan, reader: &Reader) -> Result<BlockRows> {
        let rows = self.among_spans(read, plan, reader)?;
        match (self.section, plan.window) {
            _ if rows.range.is_empty() => Ok(rows),
            (Section::Shadows, _) => Ok(rows),
            (Section::Current, Window::Present) => self.not_ended(rows, plan, reader),
            _ => self.in_window(rows, plan, reader),
        }
    }

    fn not_ended(&self, mut rows: BlockRows, plan: &Plan, reader: &Reader) -> Result<BlockRows> {
        for layer in self.layers_above(plan) {
            let Some(ends) = self.ends(&rows, layer, plan, reader)? else { continue };
            rows.narrow(ends.survivors.slice(rows.range.start, rows.range.len()));
            if rows.is_empty() {
                return Ok(rows.within(rows.range.start..rows.range.start));
            }
        }
        Ok(rows)
    }

    fn in_window(&self, mut rows: BlockRows, plan: &Plan, reader: &Reader) -> Result<BlockRows> {
        let block = &self.run.blocks(self.section)[rows.block];
        let mut untils = None;
        for layer in self.layers_above(plan) {
            let Some(ends) = self.ends(&rows, layer, plan, reader)? else { continue };
            let untils = untils.get_or_insert_with(|| vec![Timestamp::MAX; block.rows]);
            for (position, time) in ends.rows(layer.as_run().and_then(Run::committed)) {
                untils[position] = untils[position].min(time);
            }
        }
        rows.untils = untils.map(time_array);
        if let (Section::Current, Window::At(time), None) = (self.section, plan.window, &rows.untils)
            && self.run.times(block).commits.greatest <= time
        {
            return Ok(rows);
        }
        let commits = rows.whole_range(Part::Commit, plan.stack.spec(), reader)?;
        let untils = rows.whole_range(Part::Until, plan.stack.spec(), reader)?;
        let admitted = times(&commits).zip(times(&untils)).map(|(commit, until)| plan.window.admits(commit, until));
        rows.narrow(BooleanBuffer::from_iter(admitted));
        Ok(rows)
    }

    fn among_spans(&self, read: &BlockRead, plan: &Plan, reader: &Reader) -> Result<BlockRows> {
        let block = &self.run.blocks(self.section)[read.block];
        let (run, section) = (self.run.clone(), self.section);
        let mut rows = BlockRows { run, section, block: read.block, range: 0..block.rows, keep: None, untils: None };
        let spans = &plan.spans[read.spans.clone()];
        let pattern = plan.pattern.as_ref().filter(|pattern| pattern.verdict(block) != Some(true));
        if pattern.is_none() && spans[0].covers(&block.first_key, &block.last_key) {
            return Ok(rows);
        }
        let keys = self.run.keys(section, read.block, plan.stack.spec(), reader)?;
        let (mut ranges, mut end) = (Vec::new(), 0);
        for span in spans {
            let start = search_keys(&keys, end, |key| *key < *span.start);
            end = search_keys(&keys, start, |key| !span.ends_before(key));
            ranges.extend((start < end).then_some(start..end));
        }
        if let Some(pattern) = pattern {
            ranges = pattern.narrow(&keys, ranges);
        }
        rows.range = ranges.first().zip(ranges.last()).map_or(0..0, |(first, last)| first.start..last.end);
        if ranges.len() > 1 {
            let mut keep = BooleanBufferBuilder::new(rows.range.len());
            for range in ranges {
                keep.append_n(range.start - rows.range.start - keep.len(), false);
                keep.append_n(range.len(), true);
            }
            rows.keep = Some(keep.finish());
        }
        Ok(rows)
    }

    /// The rows of the block that a higher layer has ended. They include all that it has ended among `rows`.
    fn ends(&self, rows: &BlockRows, by: &Layer, plan: &Plan, reader: &Reader) -> Result<Option<Arc<Ends>>> {
        let (block, spec, sight) = (&self.run.blocks(self.section)[rows.block], plan.stack.spec(), plan.stack.sight);
        let memstore = match by {
            Layer::Run(run) => return self.run.ends(rows.block, run, spec, reader),
            Layer::Memory(memstore) => memstore,
        };
        if !memstore.overshadows(block, TimeRange::ALL, sight) {
            return Ok(None);
        }
        let keys = self.run.keys(self.section, rows.block, spec, reader)?;
        let (mut ends, mut position) = (Vec::new(), rows.range.start);
        memstore.shadows(keys.value(position), keys.value(rows.range.end - 1), sight, |shadow, time| {
            position = search_keys(&keys, position, |key| key < shadow);
            ends.extend((keys.value(position) == shadow).then_some((position, time)));
            true
        });
        Ok(Ends::new(ends, block))
    }
}

pub(super) struct MemorySource {
    layer: usize,
    memstore: Arc<Memstore>,
    section: Section,
    spans: Arc<[Span]>,
    /// The spans not yet begun.
    waiting: Range<usize>,
    /// What is left of the span in hand.
    rest: Option<Span>,
}

impl MemorySource {
    pub fn new(
        layer: usize,
        memstore: &Arc<Memstore>,
        section: Section,
        spans: Arc<[Span]>,
        waiting: Range<usize>,
    ) -> Self {
        Self { layer, memstore: memstore.clone(), section, spans, waiting, rest: None }
    }

    fn next(&mut self, plan: &Plan, wanted: usize, reader: &Reader) -> Result<Option<Selection>> {
        let reverse = plan.order == Order::Reverse;
        let (mut waiting, mut rest, mut rows) = (self.waiting.clone(), None, Vec::new());
        let begun = std::iter::from_fn(|| if reverse { waiting.next_back() } else { waiting.next() });
        let mut spans = self.rest.iter().chain(begun.map(|place| &self.spans[place]));
        while rest.is_none()
            && rows.len() < wanted
            && let Some(span) = spans.next()
        {
            let keys = wanted - rows.len();
            let visit = Visit { section: self.section, sight: plan.stack.sight, window: plan.window, reverse, keys };
            rest = self.memstore.visit(span, &visit, &mut rows).map(|last| match reverse {
                true => Span { start: span.start.clone(), end: Some(last.to_vec()) },
                false => Span { start: [&last[..], &[0]].concat(), end: span.end.clone() },
            });
        }
        if reverse {
            rows.reverse();
        }
        if let Some(pattern) = &plan.pattern {
            pattern.retain(&mut rows);
        }
        if self.section != Section::Shadows {
            self.end_shadowed(&mut rows, plan, reader)?;
            rows.retain(|row| plan.window.admits(row.commit, row.until));
        }
        (self.waiting, self.rest) = (waiting, rest);
        let exhausted = rows.is_empty() && self.waiting.is_empty() && self.rest.is_none();
        Ok((!exhausted).then_some(Selection::Memory(rows)))
    }

    fn end_shadowed(&self, rows: &mut [MemoryRow], plan: &Plan, reader: &Reader) -> Result<()> {
        for layer in &plan.stack.layers[self.layer + 1..] {
            for row in rows.iter_mut().filter(|row| row.until == Timestamp::MAX) {
                let shadow = match layer {
                    Layer::Memory(memstore) => memstore.shadow(&row.key, plan.stack.sight),
                    Layer::Run(run) if !run.may_contain(KeyHash::of(&row.key)) => None,
                    Layer::Run(run) => run.shadow(&row.key, plan.stack.spec(), reader)?,
                };
                row.until = shadow.unwrap_or(Timestamp::MAX);
            }
        }
        Ok(())
    }
}
