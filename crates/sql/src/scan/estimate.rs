//! How many rows a scan reads and hands on, and how many values its columns have: what joins are planned by.
//!
//! Everything comes from a sample of the blocks' summaries, so it is never stale, and needs no ANALYZE.

use std::collections::BTreeSet;
use std::sync::Arc;

use bennu_pg::Result;
use bennu_store::column::Summary;
use bennu_store::value::Datum;
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, Statistics};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;

use super::Source;
use super::direct::CompiledFilters;
use super::plan::Scan;
use super::pushdown::{Cut, KeyTree, Narrowing};
use super::shape::schema_of;
use crate::error::IntoSql;
use crate::execute::Execution;

/// The share of rows that a filter is taken to pass when nothing is known of it; DataFusion's own guess.
const UNKNOWN_SHARE: f64 = 0.2;

/// The share of rows that is taken to have one value, in a column whose values cannot be counted off.
const VALUE_SHARE: f64 = 0.05;

/// A view, or the widest fixed type.
const VALUE_BYTES: usize = 16;

/// What is guessed of one read of a table.
#[derive(Clone, Debug)]
pub struct Estimate {
    pub table_rows: u64,
    /// The rows that pass the filters.
    pub rows: u64,
    /// For each of the source's columns, about how many values it has in the whole table, if anything is known.
    pub distinct_values: Vec<Option<u64>>,
}

impl Source {
    /// Reads no block. `filters` are those of a `TableScan`.
    pub fn estimate(&self, filters: &[Expr], execution: &Execution) -> Result<Estimate> {
        let reading = self.reading(Some(execution))?;
        let filters = CompiledFilters::new(&unnormalize_cols(filters.iter().cloned()), &reading.indexes.columns)?;
        let inputs = filters.inputs(&reading.indexes.columns, Arc::new([]), schema_of([]), execution)?;
        let scan = Scan::by_own_key(self, reading, inputs, Some(execution.clone()))?;
        let mut rows = scan.estimated_rows()?;
        for index in scan.index_paths()? {
            rows = rows.min(index.estimated_rows(&execution.view)?);
        }
        let table_rows = execution.view.statistics(self.table.storage).sql()?.rows;
        let distinct_values = (0..self.columns().len()).map(|column| scan.distinct_values(column, table_rows));
        Ok(Estimate { table_rows, rows, distinct_values: distinct_values.collect::<Result<_>>()? })
    }
}

impl Scan {
    pub(super) fn estimated_rows_read(&self) -> Result<usize> {
        let within_spans = self.path.estimated_rows(&self.reading.view)? as usize;
        Ok(self.limit.filter(|_| self.leftover().next().is_none()).map_or(within_spans, |it| it.min(within_spans)))
    }

    /// Of the rows that are handed on.
    pub(super) fn statistics(&self) -> Result<Statistics> {
        let rows = (self.estimated_rows()? as usize).min(self.limit.unwrap_or(usize::MAX));
        let column = |column: &usize| {
            let distinct = if self.path.is_lookup() { None } else { self.distinct_values(*column, rows as u64)? };
            let distinct = distinct.map_or(Precision::Absent, |count| Precision::Inexact(count as usize));
            Ok(ColumnStatistics::new_unknown().with_distinct_count(distinct))
        };
        Ok(Statistics {
            num_rows: Precision::Inexact(rows),
            total_byte_size: Precision::Inexact(rows.saturating_mul(VALUE_BYTES * self.inputs.projection.len().max(1))),
            column_statistics: self.inputs.projection.iter().map(column).collect::<Result<_>>()?,
        })
    }

    fn estimated_rows(&self) -> Result<u64> {
        Ok((self.path.estimated_rows(&self.reading.view)? as f64 * self.passing_share()?).ceil() as u64)
    }

    fn distinct_values(&self, column: usize, rows: u64) -> Result<Option<u64>> {
        if matches!(&self.shaper.table.key[..], [only] if Some(only.column) == self.columns[column].id) {
            return Ok(Some(rows));
        }
        Ok(integers_spanned(&self.summaries(column)?).map(|count| count.min(rows)))
    }

    /// The share of the rows within the spans that pass the filters.
    fn passing_share(&self) -> Result<f64> {
        let is_open = |at: &usize| self.path.has_gaps() || !self.path.enforces(*at);
        let open: Vec<usize> = (0..self.inputs.checks.len()).filter(is_open).collect();
        let columns: BTreeSet<usize> = open.iter().flat_map(|at| &self.inputs.checks[*at].columns).copied().collect();
        let (mut share, mut explained) = (1.0, vec![false; open.len()]);
        for column in columns {
            let summaries = self.summaries(column)?;
            let conditions = open.iter().map(|at| &self.inputs.conditions[*at]);
            let Narrowing { tree, enforced } = Narrowing::new(conditions, &[Some(column)]);
            if !summaries.is_empty() && !matches!(tree, KeyTree::Everything) {
                let passing: f64 = summaries.iter().map(|block| block.rows as f64 * share_in(&tree, block)).sum();
                // The sample may have missed the only block that has any.
                share *= passing.max(1.0) / summaries.iter().map(|block| block.rows as f64).sum::<f64>();
                explained.iter_mut().zip(enforced).for_each(|(explained, enforced)| *explained |= enforced);
            }
        }
        // Filters are seldom independent, so each further one counts for less.
        let unexplained = explained.iter().filter(|explained| !**explained).count();
        Ok(share * UNKNOWN_SHARE.powf((unexplained as f64).sqrt()))
    }

    fn summaries(&self, column: usize) -> Result<Vec<Summary>> {
        match self.columns[column].id {
            Some(id) => self.reading.view.sample_summaries(self.shaper.table.storage, id).sql(),
            None => Ok(Vec::new()),
        }
    }
}

/// The share of a block's rows whose value is in a one-column tree, if its values are evenly spread.
fn share_in(tree: &KeyTree, block: &Summary) -> f64 {
    let nulls = block.nulls as f64 / block.rows as f64;
    let has_null = tree.branches().last().is_some_and(|(_, end, _)| *end == Cut::END);
    let (first, last) = (Cut::Before(block.least.clone()), Cut::After(block.greatest.clone()));
    let share_of = |(start, end, _): (&Cut, &Cut, _)| {
        let (start, end) = (start.max(&first), end.min(&last));
        match [start, end, &first, &last].map(position) {
            _ if start >= end => 0.0,
            _ if (start, end) == (&first, &last) => 1.0,
            [Some(start), Some(end), Some(first), Some(last)] if start < end => (end - start) / (last - first),
            _ if start.point(end).is_some() => VALUE_SHARE,
            _ => UNKNOWN_SHARE,
        }
    };
    tree.branches().map(share_of).sum::<f64>().min(1.0) * (1.0 - nulls) + if has_null { nulls } else { 0.0 }
}

/// Where a cut lies on the line of numbers. An exact number takes up one unit of it.
fn position(cut: &Cut) -> Option<f64> {
    let (value, past) = match cut {
        Cut::Start => return None,
        Cut::Before(value) => (value, 0.0),
        Cut::After(value) => (value, 1.0),
    };
    match value {
        Datum::Boolean(value) => Some(f64::from(*value) + past),
        Datum::Int(value) => Some(*value as f64 + past),
        Datum::Decimal(value) => Some(*value as f64 + past),
        Datum::Float(value) => value.is_finite().then_some(*value),
        _ => None,
    }
}

/// How many integers lie from the least value to the greatest, which bounds the number of distinct ones.
fn integers_spanned(blocks: &[Summary]) -> Option<u64> {
    let integers = blocks.iter().flat_map(|block| [&block.least, &block.greatest]);
    let integers = integers.filter_map(|bound| if let Datum::Int(value) = bound { Some(*value) } else { None });
    integers.clone().max()?.abs_diff(integers.min()?).checked_add(1)
}
