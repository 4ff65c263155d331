//! Cutting a batch wherever a rowkey repeats, so that writing a run at a time has the effect of writing row by row.

use std::collections::HashSet;

use bennu_store::rowkey::Rowkeys;

use super::rows::Rows;

/// The rowkeys that some of a batch's rows have in one table or index.
pub struct Keyed {
    pub rowkeys: Rowkeys,
    /// The row of each rowkey, ascending.
    pub rows: Vec<usize>,
}

/// Consecutive runs, within each of which no rowkey of any keying repeats.
pub fn distinct_runs(rows: Rows, keyings: &[Keyed]) -> Vec<Rows> {
    let mut cursors: Vec<_> = keyings.iter().map(|keyed| keyed.rows.iter().zip(&keyed.rowkeys).peekable()).collect();
    let (mut runs, mut start) = (Vec::new(), 0);
    let (mut seen, mut own) = (HashSet::new(), Vec::new());
    for row in 0..rows.len() {
        own.clear();
        for (keying, cursor) in cursors.iter_mut().enumerate() {
            own.extend(cursor.next_if(|(owner, _)| **owner == row).map(|(_, rowkey)| (keying, rowkey)));
        }
        if own.iter().any(|rowkey| seen.contains(rowkey)) {
            runs.push(rows.slice(start..row));
            (start, seen) = (row, HashSet::new());
        }
        seen.extend(own.iter().copied());
    }
    runs.push(if start == 0 { rows } else { rows.slice(start..rows.len()) });
    runs
}
