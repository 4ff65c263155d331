//! Which runs to merge next, judged from their metadata alone.
//!
//! A merge must pay for itself: either each row ends in a run several times the size of the one that it came from, so
//! that it is rewritten a logarithmic number of times, or a good share of the rows is dropped.

use std::ops::Range;

use crate::Timestamp;
use crate::layer::{Block, Run, Section};
use crate::table::{Retention, Table};
use crate::time::TimeBounds;

/// The newest runs are left alone. They stay narrow in time, so a read of the latest data can skip all the others.
const SPARED_RUNS: usize = 2;
const MERGED_RUNS_MIN: usize = 4;
/// A merge holds a block of each run in memory.
const MERGED_RUNS_MAX: usize = 32;
/// How many times as large as the largest of its runs a merge must be.
const GROWTH_MIN: u64 = 3;
/// Smaller runs count as this large: rewriting one costs less than the syncs that follow.
const RUN_BYTES_MIN: u64 = 64 << 10;
/// The share of rows that must be dead before they alone are worth a rewrite.
const DEAD_SHARE_MIN: f64 = 0.25;

/// `table` holds only runs. Nobody can ask for its history before `horizon`.
pub(super) fn choose(table: &Table, horizon: Timestamp) -> Option<Range<usize>> {
    let runs: Vec<_> = table.runs().collect();
    let sizes: Vec<_> = runs.iter().map(|run| run.stored_bytes().max(RUN_BYTES_MIN)).collect();
    let has_expired = |run: &&Run| expired_rows(run, &table.definition.retention, horizon) >= worth(run.entries());
    of_like_size(&sizes[..sizes.len().saturating_sub(SPARED_RUNS)])
        .or_else(|| with_dead_rows(&runs, horizon))
        .or_else(|| runs.iter().position(has_expired).map(|place| place..place + 1))
}

/// The merge that gets rid of runs at the least cost for each.
fn of_like_size(sizes: &[u64]) -> Option<Range<usize>> {
    let ends = |start| start + MERGED_RUNS_MIN..=sizes.len().min(start + MERGED_RUNS_MAX);
    let merges = (0..sizes.len()).flat_map(|start| ends(start).map(move |end| start..end));
    let total = |runs: &Range<usize>| sizes[runs.clone()].iter().sum::<u64>();
    let growing = merges.filter(|runs| sizes[runs.clone()].iter().all(|size| size * GROWTH_MIN <= total(runs)));
    growing.min_by_key(|runs| total(runs) / (runs.len() as u64 - 1))
}

/// The oldest runs, if their shadows have ended enough of their rows before the horizon.
fn with_dead_rows(runs: &[&Run], horizon: Timestamp) -> Option<Range<usize>> {
    let (mut rows, mut dead, mut end) = (0, 0.0, None);
    for (place, run) in runs.iter().enumerate().take(MERGED_RUNS_MAX) {
        rows += run.rows(Section::Current) + run.rows(Section::Past);
        dead += rows_where(run, Section::Shadows, |block| share_until(run.times(block).commits, horizon));
        if dead >= worth(rows) {
            end = Some(place + 1);
        }
    }
    end.map(|end| 0..end)
}

/// About how many of a run's rows have passed out of reach, or lost versions, since it was written.
fn expired_rows(run: &Run, retention: &Retention, horizon: Timestamp) -> f64 {
    let expired_at = |block: &Block, time| {
        let known = run.times(block);
        let cutoffs = retention.cutoffs(known.commits.greatest, time);
        let (rows, versions) =
            (share_until(known.stamps, cutoffs.rows), share_until(known.versions(), cutoffs.versions));
        [rows, versions, share_until(known.untils, time)]
    };
    let newly_expired = |block: &Block| {
        let shares = expired_at(block, horizon).into_iter().zip(expired_at(block, run.horizon()));
        shares.map(|(now, then)| now - then).fold(0.0, f64::max)
    };
    rows_where(run, Section::Current, newly_expired) + rows_where(run, Section::Past, newly_expired)
}

fn rows_where(run: &Run, section: Section, share: impl Fn(&Block) -> f64) -> f64 {
    run.blocks(section).iter().map(|block| block.rows as f64 * share(block)).sum()
}

/// The share of some evenly spread times that are not after `limit`.
fn share_until(times: TimeBounds, limit: Timestamp) -> f64 {
    match limit {
        _ if limit < times.least => 0.0,
        _ if limit >= times.greatest => 1.0,
        _ => limit.0.abs_diff(times.least.0) as f64 / times.greatest.0.abs_diff(times.least.0) as f64,
    }
}

fn worth(rows: usize) -> f64 {
    rows.max(1) as f64 * DEAD_SHARE_MIN
}
