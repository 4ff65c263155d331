//! Sizes, from metadata alone.

use std::ops::Range;

use crate::ColumnId;
use crate::column::Summary;
use crate::layer::{Block, Layer, Section, Stack};
use crate::rowkey::Span;

/// A memstore's keys can only be counted one by one. Past this many in a span, half of all of them is the guess.
const COUNTED_KEYS_MAX: usize = 2048;

/// Enough to see how a column's values are spread, and few enough to copy for each statement.
const SAMPLED_BLOCKS: usize = 32;

/// A table's size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TableStatistics {
    /// An estimate: expired rows count until they are compacted away, and deleted ones until they are flushed.
    pub rows: u64,
    /// Compressed bytes in runs, history included.
    pub stored_bytes: u64,
    pub memory_bytes: u64,
    pub runs: u64,
    pub blocks: u64,
}

pub(super) fn statistics(stack: &Stack) -> TableStatistics {
    let mut statistics = TableStatistics::default();
    for layer in &stack.layers {
        let (rows, shadows) = match layer {
            Layer::Memory(memstore) => {
                statistics.memory_bytes += memstore.bytes() as u64;
                (memstore.key_count(), memstore.shadow_count())
            }
            Layer::Run(run) => {
                statistics.stored_bytes += run.stored_bytes();
                statistics.runs += 1;
                statistics.blocks += Section::ALL.map(|section| run.blocks(section).len() as u64).iter().sum::<u64>();
                (run.rows(Section::Current), run.rows(Section::Shadows))
            }
        };
        statistics.rows = statistics.rows.saturating_sub(shadows as u64) + rows as u64;
    }
    statistics
}

pub(super) fn sample_summaries(stack: &Stack, column: ColumnId) -> Vec<Summary> {
    let runs = || stack.layers.iter().filter_map(Layer::as_run).map(|run| (run, run.blocks(Section::Current)));
    let stride = runs().map(|(_, blocks)| blocks.len()).sum::<usize>() / SAMPLED_BLOCKS + 1;
    let sample = runs().flat_map(|(run, blocks)| {
        let last = blocks.last().filter(|_| !(blocks.len() - 1).is_multiple_of(stride));
        blocks.iter().step_by(stride).chain(last).filter_map(move |block| run.summary(block, column))
    });
    sample.cloned().collect()
}

pub(super) fn rows_in(stack: &Stack, spans: &[Span]) -> u64 {
    let in_layer = |layer: &Layer, span: &Span| match layer {
        Layer::Memory(memstore) => match memstore.count_keys(span, COUNTED_KEYS_MAX) {
            COUNTED_KEYS_MAX => COUNTED_KEYS_MAX.max(memstore.key_count() / if span.is_all() { 1 } else { 2 }),
            counted => counted,
        },
        Layer::Run(run) => {
            let Range { start, end } = run.blocks_in(Section::Current, span);
            match &run.blocks(Section::Current)[start..end] {
                [] => 0,
                [only] => rows_of(only, span),
                [first, .., last] => {
                    rows_of(first, span) + run.rows_in(Section::Current, start + 1..end - 1) + rows_of(last, span)
                }
            }
        }
    };
    let rows: usize = stack.layers.iter().flat_map(|layer| spans.iter().map(move |span| in_layer(layer, span))).sum();
    statistics(stack).rows.min(rows as u64)
}

/// Takes the block's keys to be evenly spread over the eight bytes after their common prefix.
fn rows_of(block: &Block, span: &Span) -> usize {
    let (first, last) = (&*block.first_key, &*block.last_key);
    if span.covers(first, last) {
        return block.rows;
    }
    let common = first.iter().zip(last).take_while(|(left, right)| left == right).count();
    let place = |key: &[u8]| {
        let distinct = key.clamp(first, last).iter().skip(common).copied().chain(std::iter::repeat(0));
        distinct.take(8).fold(0.0, |place, byte| place * 256.0 + f64::from(byte))
    };
    let share =
        (place(span.end.as_deref().unwrap_or(last)) - place(&span.start)) / (place(last) - place(first)).max(1.0);
    ((block.rows as f64 * share) as usize).max(1)
}
