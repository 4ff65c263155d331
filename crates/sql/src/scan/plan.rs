//! A scan with everything decided: its path, its time range, the filters left over, its order and its limit.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use bennu_pg::{Error, Result, SqlState};
use bennu_store::value::Datum;
use bennu_store::{Field, KeySet, Order, ReadMode, ScanRequest, TimeRange, Timestamp};
use datafusion::execution::memory_pool::MemoryReservation;

use super::filter::Check;
use super::index::IndexEntries;
use super::order::SortColumn;
use super::path::Path;
use super::pushdown::{Condition, Cut, KeyTree, Narrowing};
use super::shape::{Origin, Shaper};
use super::source::Reading;
use super::{Hint, Source, SourceColumn};
use crate::error::IntoSql;
use crate::execute::Execution;
use crate::session::Severity;

/// Fetching a row that an index points at costs about as much as scanning this many.
const ROWS_PER_FETCH: u64 = 20;

/// Paths that cost less than this are as good as each other, and the one with the more precise bounds is taken.
const COST_MIN: u64 = 1_024;

/// Estimates go by whole blocks. Up to this many entries of an index are counted, where that may change the choice.
const COUNTED_ENTRIES_MAX: u64 = 8_192;

/// An array's element becomes a range of values, two steps of a key tree, and a rowkey.
const BYTES_PER_ELEMENT: usize = 256;
/// A mebibyte of them, as for a statement's footprint.
const COUNTED_ELEMENTS_MIN: usize = 4_096;

/// What a scan is asked for.
#[derive(Clone)]
pub(super) struct Inputs {
    /// One for each check, in order. Any beyond those are advice, and need not be enforced.
    pub conditions: Vec<Condition>,
    pub checks: Arc<[Arc<Check>]>,
    pub projection: Arc<[usize]>,
    pub schema: SchemaRef,
    /// See [`reserve_for_arrays`].
    pub _memory: Option<Arc<MemoryReservation>>,
}

/// Counts the bounds that long arrays will become, before they are made. A written list is counted with its statement.
pub(super) fn reserve_for_arrays(
    elements: usize,
    execution: Option<&Execution>,
) -> Result<Option<Arc<MemoryReservation>>> {
    let Some(execution) = execution.filter(|_| elements >= COUNTED_ELEMENTS_MIN) else { return Ok(None) };
    let memory = execution.reserve_memory("a scan's bounds");
    memory.try_grow(elements * BYTES_PER_ELEMENT)?;
    Ok(Some(Arc::new(memory)))
}

#[derive(Clone)]
pub(super) struct Scan {
    pub columns: Arc<[SourceColumn]>,
    pub shaper: Arc<Shaper>,
    pub reading: Reading,
    pub inputs: Inputs,
    pub execution: Option<Execution>,
    pub hints: Vec<Hint>,
    pub path: Path,
    /// The stamps that output rows may have.
    pub stamps: TimeRange,
    /// For each condition, whether `stamps` enforces it.
    pub enforced_by_stamps: Vec<bool>,
    /// Set if, of the rows that agree in this many leading parts of the path's key, only the first and last are needed.
    pub ends_of_prefix: Option<usize>,
    pub order: Order,
    pub limit: Option<usize>,
}

impl Scan {
    pub async fn new(source: &Source, reading: Reading, inputs: Inputs, execution: Option<Execution>) -> Result<Self> {
        let mut scan = Self::by_own_key(source, reading, inputs, execution)?;
        scan.choose_path().await?;
        Ok(scan)
    }

    /// A scan that uses neither an index nor seeks, and so has read nothing to decide on them.
    pub fn by_own_key(source: &Source, reading: Reading, inputs: Inputs, execution: Option<Execution>) -> Result<Self> {
        let columns = reading.indexes.columns.clone();
        let mut scan = Self {
            shaper: Arc::new(Shaper::new(source.table.clone(), reading.session.clone(), &columns, &inputs.conditions)),
            path: Path::new(source.table.storage, None, &reading, &inputs)?,
            stamps: reading.stamps,
            enforced_by_stamps: Vec::new(),
            hints: source.hints.clone(),
            ends_of_prefix: None,
            order: Order::Any,
            limit: None,
            columns,
            reading,
            inputs,
            execution,
        };
        scan.narrow_stamps();
        Ok(scan)
    }

    /// This scan, narrowed by conditions that it need not enforce.
    pub async fn advised(&self, advice: &[Condition]) -> Result<Self> {
        let mut scan = self.clone();
        scan.inputs.conditions.extend_from_slice(advice);
        if scan.order == Order::Any {
            scan.path = scan.path_through(None)?;
            scan.choose_path().await?;
        } else {
            scan.path = scan.path_through(self.path.index.clone())?;
            scan.path.plan_seeks(&scan.reading.view, &scan.hints).await?;
        }
        Ok(scan)
    }

    /// This scan with its rows in the given order, if a key has that order and is worth following. `fetch` is how
    /// many of them are needed.
    pub fn ordered(&self, sort: &[SortColumn], fetch: Option<usize>) -> Result<Option<Self>> {
        if self.limit.is_some() || self.order != Order::Any || matches!(self.reading.mode, ReadMode::Changes { .. }) {
            return Ok(None);
        }
        let along = |path: Path| Some(Self { order: self.direction(&path, sort)?, limit: fetch, path, ..self.clone() });
        if self.direction(&self.path, sort).is_some() {
            return Ok(along(self.path.clone()));
        }
        if self.path.is_lookup()
            || self.ends_of_prefix.is_some()
            || self.hints.iter().any(|hint| matches!(hint, Hint::Index(_)))
        {
            return Ok(None);
        }
        let cost = self.cost(&self.path, self.path.estimated_rows(&self.reading.view)?);
        for scan in self.index_paths()?.into_iter().filter_map(along) {
            let mut rows = scan.path.estimated_rows(&self.reading.view)?;
            // Where a filter is left over, there is no knowing how far the first rows that pass it are.
            if let Some(fetch) = fetch.filter(|_| scan.leftover().next().is_none()) {
                rows = rows.min(fetch as u64);
            }
            // Sorting costs at least as much again as reading.
            if scan.cost(&scan.path, rows) <= cost.saturating_mul(2) {
                return Ok(Some(scan));
            }
        }
        Ok(None)
    }

    /// The filters that neither the keys nor the stamps enforce.
    pub fn leftover(&self) -> impl Iterator<Item = &Arc<Check>> {
        self.leftover_on(&self.path)
    }

    fn leftover_on(&self, path: &Path) -> impl Iterator<Item = &Arc<Check>> {
        let is_enforced = move |at: usize, check: &Check| match &path.index {
            _ if path.enforces(at) => true,
            Some(index) => index.guarantees(check),
            None => self.enforced_by_stamps.get(at) == Some(&true),
        };
        self.inputs
            .checks
            .iter()
            .enumerate()
            .filter(move |(at, check)| !is_enforced(*at, check))
            .map(|(_, check)| check)
    }

    /// The columns that the output and the leftover filters need, perhaps with repeats.
    pub fn needed_columns(&self, path: &Path) -> impl Iterator<Item = usize> {
        self.inputs.projection.iter().chain(self.leftover_on(path).flat_map(|check| &check.columns)).copied()
    }

    /// Whether the path is an index that lacks a needed column or goes stale, so that rows must be fetched from the table.
    pub fn joins_back(&self, path: &Path) -> bool {
        let lacks_a_column = || self.needed_columns(path).any(|column| path.copy_of(column).is_none());
        path.index.as_ref().is_some_and(|index| index.goes_stale || lacks_a_column())
    }

    pub fn reads_present(&self) -> bool {
        self.reading.mode == ReadMode::Rows && self.reading.as_of.is_none()
    }

    /// Tells the client of each hint that was not followed.
    pub fn report_hints(&self) {
        let Some(execution) = &self.execution else { return };
        let is_several = matches!(&self.path.selection.keys, KeySet::Spans(spans) if spans.len() > 1);
        for hint in &self.hints {
            let (hint, reason) = match hint {
                Hint::Index(names) if self.path.index.as_ref().is_none_or(|index| !names.contains(&index.name)) => (
                    format!("INDEX({} {})", self.shaper.table.name(), names.join(" ")),
                    "no index of that name can give these rows",
                ),
                Hint::SkipScan if self.path.pattern.is_none() && !is_several => {
                    ("SKIP_SCAN".into(), "the conditions on the key leave nothing to skip")
                }
                _ => continue,
            };
            let notice = Error::new(SqlState::SuccessfulCompletion, format!("hint {hint} was not followed: {reason}"));
            execution.session.notice(Severity::Notice, notice);
        }
    }

    /// Starts from the table's own path.
    async fn choose_path(&mut self) -> Result<()> {
        let is_hinted = self.hints.iter().any(|hint| matches!(hint, Hint::Index(_)));
        if is_hinted || !self.path.is_lookup() && !self.inputs.conditions.is_empty() {
            let mut indexes = self.index_paths()?;
            let is_called = |path: &Path, name: &String| path.index.as_ref().is_some_and(|index| index.name == *name);
            let position = |name| indexes.iter().position(|path| is_called(path, name));
            let named = self.hints.iter().flat_map(Hint::indexes).find_map(position);
            if let Some(at) = named {
                self.path = indexes.swap_remove(at);
            } else if let Some(path) = self.cheaper_index(indexes).await? {
                self.path = path;
            }
        }
        self.path.plan_seeks(&self.reading.view, &self.hints).await
    }

    pub fn index_paths(&self) -> Result<Vec<Path>> {
        if !self.reads_present() || self.hints.contains(&Hint::NoIndex) {
            return Ok(Vec::new());
        }
        let usable = self.reading.indexes.usable.iter().filter(|index| {
            // An embedder's provider may outlive an index.
            self.reading.view.table_version(index.storage).is_some()
                && index.has_all_that_pass(&self.inputs.checks, &self.inputs.conditions)
        });
        usable.map(|index| self.path_through(Some(index.clone()))).collect()
    }

    fn path_through(&self, index: Option<Arc<IndexEntries>>) -> Result<Path> {
        Path::new(self.shaper.table.storage, index, &self.reading, &self.inputs)
    }

    async fn cheaper_index(&self, mut indexes: Vec<Path>) -> Result<Option<Path>> {
        indexes.retain(|path| path.is_bounded() || path.index.as_ref().is_some_and(|index| index.is_partial()));
        if indexes.is_empty() {
            return Ok(None);
        }
        let view = &self.reading.view;
        let rank = |path: &Path, rows| (self.cost(path, rows), usize::MAX - path.precision(), self.joins_back(path));
        let (mut best, mut best_rank) = (None, rank(&self.path, self.path.estimated_rows(view)?));
        for path in indexes {
            let mut rows = path.estimated_rows(view)?;
            if rank(&path, rows) >= best_rank {
                let limit = best_rank.0.min(COUNTED_ENTRIES_MAX);
                let request = ScanRequest { limit: Some(limit as usize), ..path.request(Vec::new()) };
                let counted = view.collect(request).await.sql()?.num_rows() as u64;
                rows = if counted < limit { counted } else { rows.max(counted) };
            }
            if rank(&path, rows) < best_rank {
                best_rank = rank(&path, rows);
                best = Some(path);
            }
        }
        Ok(best)
    }

    fn cost(&self, path: &Path, rows: u64) -> u64 {
        rows.saturating_mul(if self.joins_back(path) { ROWS_PER_FETCH } else { 1 }).max(COST_MIN)
    }

    /// Turns conditions on `_ts` and on a ROW_TIMESTAMP column into a range of stamps.
    fn narrow_stamps(&mut self) {
        let is_stamp = |column: &SourceColumn| column.origin == Origin::Stored(Field::Stamp);
        let Some(stamp) = self.columns.iter().position(is_stamp).filter(|_| !self.inputs.conditions.is_empty()) else {
            return self.narrow_by_row_timestamp();
        };
        let Narrowing { tree, enforced } = Narrowing::new(&self.inputs.conditions, &[Some(stamp)]);
        if matches!(tree, KeyTree::Split(_)) {
            self.stamps = self.stamps.intersect(hull(&tree, 1));
            if tree.branches().count() == 1 {
                self.enforced_by_stamps = enforced;
            }
        }
        self.narrow_by_row_timestamp();
    }

    fn narrow_by_row_timestamp(&mut self) {
        if let Some(column) = self.shaper.table.row_timestamp()
            && !column.nullable
            && !self.path.is_lookup()
            && !matches!(self.reading.mode, ReadMode::Changes { .. })
        {
            let position = self.columns.iter().position(|candidate| candidate.id == Some(column.id));
            let tree = Narrowing::new(&self.inputs.conditions, &[position]).tree;
            self.stamps = self.stamps.intersect(hull(&tree, if column.ty.is_integer() { 1_000 } else { 1 }));
        }
    }
}

/// The least range of stamps that holds a one-column tree, whose unit is `micros` long.
fn hull(tree: &KeyTree, micros: i64) -> TimeRange {
    let position = |cut: &Cut, unbounded| match cut {
        Cut::Before(Datum::Int(time)) => Timestamp(time.saturating_mul(micros)),
        Cut::After(Datum::Int(time)) => Timestamp(time.saturating_add(1).saturating_mul(micros)),
        _ => unbounded,
    };
    match (tree.branches().next(), tree.branches().last()) {
        (Some((start, ..)), Some((_, end, _))) => {
            TimeRange { from: position(start, Timestamp::MIN), to: position(end, Timestamp::MAX) }
        }
        _ => TimeRange::ALL,
    }
}
