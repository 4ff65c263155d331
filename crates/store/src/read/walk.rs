//! Walks: a plan's sources, taken in turn or merged by key.
//!
//! No two sources show the same row, so a merge only orders rows: it never has to choose between them.
//!
//! Invariant: a call that fails loses nothing, so one that missed the cache can be made again.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::pattern::StoredPattern;
use super::source::{BlockSource, MemorySource, Source};
use super::{Order, ScanCounters};
use crate::Result;
use crate::layer::{Block, Chunk, Layer, Reader, Run, Section, Selection, Stack, Window};
use crate::rowkey::Span;

/// The most rows that a merge hands on at once, and that a source is asked for.
const CHUNK_ROWS: usize = 8192;

/// What a walk makes of the stored rows that it selects.
pub(crate) trait Shape: Send + Sync {
    /// False if the block's metadata shows that it would give nothing.
    fn wants(&self, run: &Run, block: &Block) -> bool;
    /// Whether the rows between the last of the block `before` and the first of the block `after` can be left out, if
    /// those two are selected.
    fn spares_between(&self, _run: &Run, _before: &Block, _after: &Block) -> bool {
        false
    }
    /// Whether even rows that are in memory can miss the cache.
    fn reads_other_tables(&self) -> bool {
        false
    }
    /// Must keep the order of the keys.
    fn chunk(&self, selection: Selection, with_keys: bool, reader: &Reader) -> Result<Chunk>;
}

#[derive(Clone)]
pub(crate) struct Plan {
    pub stack: Stack,
    /// Whether to read the layers' shadows, rather than their rows.
    pub shadows: bool,
    pub window: Window,
    /// Of rowkeys as they are stored; sorted and disjoint.
    pub spans: Arc<[Span]>,
    /// Whether each span is one whole key.
    pub whole_keys: bool,
    pub pattern: Option<StoredPattern>,
    pub order: Order,
    /// Whether the order ignores the salt byte. Each span must then lie in one bucket.
    pub across_buckets: bool,
    pub with_keys: bool,
    pub limit: Option<usize>,
    pub shape: Arc<dyn Shape>,
}

impl Plan {
    /// Everything in the window, in the order in which it is stored.
    pub fn stored_order(stack: Stack, window: Window, shape: Arc<dyn Shape>) -> Self {
        Self {
            stack,
            shadows: false,
            window,
            spans: Arc::new([Span::all()]),
            whole_keys: false,
            pattern: None,
            order: Order::Forward,
            across_buckets: false,
            with_keys: true,
            limit: None,
            shape,
        }
    }

    pub fn walk(self) -> Walk {
        self.walks(1).swap_remove(0)
    }

    /// A walk that finds nothing.
    pub fn idle_walk(&self) -> Walk {
        Walk::new(Arc::new(self.clone()))
    }

    /// Deals the blocks out among `count` walks, at least one.
    pub fn walks(self, count: usize) -> Vec<Walk> {
        let plan = Arc::new(self);
        let mut walks: Vec<_> = (0..count.max(1)).map(|_| Walk::new(plan.clone())).collect();
        let count = walks.len();
        let sections: &[Section] = match plan.window {
            _ if plan.shadows => &[Section::Shadows],
            Window::Present => &[Section::Current],
            _ => &[Section::Past, Section::Current],
        };
        for (layer, contents) in plan.stack.layers.iter().enumerate() {
            match contents {
                Layer::Memory(memstore) if memstore.is_empty() => {}
                Layer::Memory(memstore) => {
                    let spans = plan.spans_in_memory(layer);
                    for lane in plan.lanes(&spans) {
                        let source = MemorySource::new(layer, memstore, sections[0], spans.clone(), lane);
                        walks[layer % count].add(Source::Memory(source));
                    }
                }
                Layer::Run(run) => {
                    for (section, lane) in
                        sections.iter().flat_map(|each| plan.lanes(&plan.spans).map(|lane| (*each, lane)))
                    {
                        let (reads, ruled_out) = BlockSource::plan_reads(&plan, lane, run, section);
                        walks[0].counters.blocks_skipped += ruled_out;
                        let mut hands: Vec<_> = (0..count).map(|_| VecDeque::new()).collect();
                        reads.into_iter().for_each(|read| hands[(layer + read.block) % count].push_back(read));
                        for (walk, hand) in walks.iter_mut().zip(hands).filter(|(_, hand)| !hand.is_empty()) {
                            walk.add(Source::Blocks(BlockSource::new(layer, run, section, hand)));
                        }
                    }
                }
            }
        }
        walks
    }

    /// The stretches of `spans` within which stored order is the order wanted.
    fn lanes<'a>(&'a self, spans: &'a [Span]) -> impl Iterator<Item = Range<usize>> + 'a {
        let lanes = spans.chunk_by(|left, right| !self.across_buckets || left.start.first() == right.start.first());
        lanes.scan(0, |end, lane| {
            *end += lane.len();
            Some(*end - lane.len()..*end)
        })
    }

    /// Nothing else ends the top layer's rows, so its journal names every key that changed in it.
    fn spans_in_memory(&self, layer: usize) -> Arc<[Span]> {
        let (Window::ChangedIn(range), [Layer::Memory(memstore)]) = (self.window, &self.stack.layers[layer..]) else {
            return self.spans.clone();
        };
        let wanted = |key: &[u8]| {
            let span = self.spans.get(self.spans.partition_point(|span| span.ends_before(key)));
            span.is_some_and(|span| span.contains(key))
        };
        memstore.keys_written_in(range).iter().filter(|key| wanted(key)).map(|key| Span::prefix(key)).collect()
    }
}

pub(crate) struct Walk {
    plan: Arc<Plan>,
    /// Those not yet exhausted, oldest layer first.
    feeds: Vec<Feed>,
    /// The rows that the limit still allows.
    allowed: usize,
    pub counters: ScanCounters,
}

/// A source, and what has been taken from it but not yet handed on.
struct Feed {
    source: Source,
    /// Starts at the limit and doubles, so that a short scan looks at few rows.
    appetite: usize,
    selected: Option<Selection>,
    head: Option<(Chunk, Range<usize>)>,
}

impl Walk {
    fn new(plan: Arc<Plan>) -> Self {
        Self { allowed: plan.limit.unwrap_or(usize::MAX), plan, feeds: Vec::new(), counters: ScanCounters::default() }
    }

    fn add(&mut self, source: Source) {
        self.feeds.push(Feed { source, appetite: self.allowed.clamp(1, CHUNK_ROWS), selected: None, head: None });
    }

    /// Does a bounded amount of work, so the chunk may be empty. `None` at the end.
    pub fn next(&mut self, reader: &Reader) -> Result<Option<Chunk>> {
        let ordered = self.plan.order != Order::Any;
        let with_keys = self.plan.with_keys || ordered && self.feeds.len() > 1;
        let mut place = 0;
        while self.allowed > 0 && place < if ordered { self.feeds.len() } else { self.feeds.len().min(1) } {
            let feed = &mut self.feeds[place];
            if feed.head.is_none() && !feed.fill(&self.plan, with_keys, reader, &mut self.counters)? {
                self.feeds.remove(place);
            } else if feed.head.is_none() {
                return Ok(Some(Chunk::empty()));
            } else {
                place += 1;
            }
        }
        if place == 0 {
            return Ok(None);
        }
        let chunk = self.merge(place)?;
        self.allowed -= chunk.rows;
        Ok(Some(chunk))
    }

    /// Takes rows in order from the heads of the first `count` feeds, until one of them runs out.
    fn merge(&mut self, count: usize) -> Result<Chunk> {
        let reverse = self.plan.order == Order::Reverse;
        let (chunks, mut ranges): (Vec<&Chunk>, Vec<&mut Range<usize>>) = self.feeds[..count]
            .iter_mut()
            .flat_map(|feed| &mut feed.head)
            .map(|(chunk, range)| (&*chunk, range))
            .unzip();
        let most = self.allowed.min(CHUNK_ROWS);
        let merged = match (chunks.as_slice(), ranges.as_mut_slice()) {
            ([chunk], [range]) if !reverse => {
                let (start, rows) = (range.start, range.len().min(self.allowed));
                range.start += rows;
                if rows == chunk.rows { (*chunk).clone() } else { chunk.slice(start, rows) }
            }
            ([_], [range]) => {
                let picks: Vec<_> = range.rev().take(most).map(|row| (0, row)).collect();
                Chunk::interleave(&chunks, &picks)?
            }
            _ => Chunk::interleave(&chunks, &pick_in_order(&chunks, &mut ranges, &self.plan, most)?)?,
        };
        for feed in &mut self.feeds[..count] {
            feed.head.take_if(|(_, range)| Range::is_empty(range));
        }
        Ok(merged)
    }
}

impl Feed {
    /// False if the source is exhausted. The head stays empty if a selection gave no rows.
    fn fill(&mut self, plan: &Plan, with_keys: bool, reader: &Reader, counters: &mut ScanCounters) -> Result<bool> {
        let selection = match self.selected.take() {
            Some(selection) => selection,
            None => {
                let Some(selection) = self.source.next(plan, self.appetite, reader, counters)? else {
                    return Ok(false);
                };
                counters.rows_read += selection.len() as u64;
                self.appetite = (self.appetite * 2).min(CHUNK_ROWS);
                selection
            }
        };
        if selection.len() > 0 {
            let may_miss_cache = matches!(selection, Selection::Block(_)) || plan.shape.reads_other_tables();
            self.selected = may_miss_cache.then(|| selection.clone());
            let chunk = plan.shape.chunk(selection, with_keys, reader)?;
            self.selected = None;
            let rows = chunk.rows;
            self.head = (rows > 0).then_some((chunk, 0..rows));
        }
        Ok(true)
    }
}

/// The next row of one head. The greatest is the one to take first; of equal keys, that of the older layer.
#[derive(PartialEq, Eq)]
struct Contender<'a> {
    key: &'a [u8],
    head: usize,
    reverse: bool,
}

impl Ord for Contender<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let order = (self.key, self.head).cmp(&(other.key, other.head));
        if self.reverse { order } else { order.reverse() }
    }
}

impl PartialOrd for Contender<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

fn pick_in_order(
    chunks: &[&Chunk],
    ranges: &mut [&mut Range<usize>],
    plan: &Plan,
    most: usize,
) -> Result<Vec<(usize, usize)>> {
    let (reverse, salt_bytes) = (plan.order == Order::Reverse, usize::from(plan.across_buckets));
    let keys = chunks.iter().map(|chunk| chunk.keys()).collect::<Result<Vec<_>>>()?;
    let contender = |head: usize, range: &Range<usize>| {
        let row = if reverse { range.end - 1 } else { range.start };
        Contender { key: &keys[head].value(row)[salt_bytes..], head, reverse }
    };
    let mut heap: BinaryHeap<_> = ranges.iter().enumerate().map(|(head, range)| contender(head, range)).collect();
    let mut picks = Vec::new();
    while let Some(mut first) = heap.peek_mut() {
        let (head, range) = (first.head, &mut *ranges[first.head]);
        picks.extend(if reverse { range.next_back() } else { range.next() }.map(|row| (head, row)));
        if Range::is_empty(range) || picks.len() == most {
            break;
        }
        *first = contender(head, range);
    }
    Ok(picks)
}
