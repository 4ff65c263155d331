//! Paths to a table's rows: its own rowkeys, or the entries of an index. Each knows what it would read.

use std::sync::Arc;

use bennu_pg::{Error, Result};
use bennu_store::rowkey::{Direction, Span};
use bennu_store::value::FormatError;
use bennu_store::{ColumnId, Field, KeySet, ScanRequest, TableId, TableSpec, View};

use super::index::IndexEntries;
use super::plan::Inputs;
use super::pushdown::{KeyTree, Narrowing, Pattern, Selection};
use super::source::Reading;
use crate::error::IntoSql;

/// The rows at the start of a scan that show how many rows share a leading key value.
const SAMPLE_ROWS: usize = 2_048;

/// A seek costs about as much as filtering this many rows.
const ROWS_PER_SEEK: usize = 64;

/// What a statement asks of the plan, in a `/*+ .. */` comment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hint {
    /// The first of these that can give the rows.
    Index(Vec<String>),
    NoIndex,
    SkipScan,
    RangeScan,
}

impl Hint {
    pub(super) fn indexes(&self) -> &[String] {
        if let Self::Index(names) = self { names } else { &[] }
    }
}

#[derive(Clone)]
pub(super) struct Path {
    pub index: Option<Arc<IndexEntries>>,
    pub storage: TableId,
    pub spec: Arc<TableSpec>,
    /// The source's column that each part of the key holds.
    pub key: Vec<Option<usize>>,
    pub tree: KeyTree,
    pub selection: Selection,
    /// Present if the scan seeks within its spans.
    pub pattern: Option<Arc<Pattern>>,
    /// For each condition, whether the tree enforces it.
    enforced: Vec<bool>,
    /// Whether the spans hold keys that the tree does not.
    has_gaps: bool,
}

impl Path {
    /// Through an index, or else by the table's own key.
    pub fn new(table: TableId, index: Option<Arc<IndexEntries>>, reading: &Reading, inputs: &Inputs) -> Result<Self> {
        let storage = index.as_ref().map_or(table, |index| index.storage);
        let spec = reading.view.spec(storage).sql()?;
        let held = |id: &ColumnId| match &index {
            Some(index) => index.column_in(*id),
            None => reading.indexes.columns.iter().position(|column| column.id == Some(*id)),
        };
        let key: Vec<_> = spec.key_columns.iter().map(held).collect();
        let Narrowing { tree, enforced } = Narrowing::new(&inputs.conditions, &key);
        let has_tiebreak = index.as_ref().is_some_and(|index| index.has_tiebreak);
        let selection = Selection::new(&tree, &spec.key.columns, has_tiebreak).map_err(unencodable)?;
        let has_gaps = selection.skipped_columns.is_some();
        Ok(Self { index, storage, spec, key, tree, selection, pattern: None, enforced, has_gaps })
    }

    /// Whether every row that is read meets the condition at `position`.
    pub fn enforces(&self, position: usize) -> bool {
        self.enforced[position] && (!self.has_gaps || self.pattern.is_some())
    }

    pub fn has_gaps(&self) -> bool {
        self.has_gaps
    }

    /// The index's copy of a column, if this is a path through an index that has one.
    pub fn copy_of(&self, column: usize) -> Option<ColumnId> {
        self.index.as_ref()?.copy_of(column)
    }

    pub fn is_lookup(&self) -> bool {
        matches!(self.selection.keys, KeySet::Points(_))
    }

    pub fn is_bounded(&self) -> bool {
        !matches!(&self.selection.keys, KeySet::Spans(spans) if spans.iter().any(Span::is_all))
    }

    /// Two for each leading key column that is given single values, and one for a range after them.
    pub fn precision(&self) -> usize {
        let (mut tree, mut precision) = (&self.tree, 0);
        while let Some((start, end, rest)) = tree.branches().next().filter(|_| self.is_bounded()) {
            if start.point(end).is_none() {
                return precision + 1;
            }
            (tree, precision) = (rest, precision + 2);
        }
        precision
    }

    /// The key's parts: the column of each, and whether it descends.
    pub fn parts(&self) -> impl Iterator<Item = (Option<usize>, bool)> {
        let descending = self.spec.key.columns.iter().map(|column| column.direction == Direction::Descending);
        self.key.iter().copied().zip(descending)
    }

    pub fn estimated_rows(&self, view: &View) -> Result<u64> {
        match &self.selection.keys {
            KeySet::Points(points) => Ok(points.len() as u64),
            spans => view.estimate_rows(self.storage, spans).sql(),
        }
    }

    /// A request for the present rows within the spans.
    pub fn request(&self, fields: Vec<Field>) -> ScanRequest {
        ScanRequest { keys: self.selection.keys.clone(), ..ScanRequest::new(self.storage, fields) }
    }

    /// Decides how to pass over the gaps in the spans: by seeks, or by checking each row.
    pub async fn plan_seeks(&mut self, view: &View, hints: &[Hint]) -> Result<()> {
        if hints.contains(&Hint::RangeScan) {
            self.widen_to_one_span();
        } else if let Some(skipped) = self.selection.skipped_columns
            && (hints.contains(&Hint::SkipScan) || self.has_few_prefixes(view, skipped).await?)
        {
            self.pattern = Some(Arc::new(Pattern::new(&self.tree, &self.spec.key.columns).map_err(unencodable)?));
        }
        Ok(())
    }

    /// Whether so many rows share their leading `columns` that seeks pay, going by the first rows.
    pub async fn has_few_prefixes(&self, view: &View, columns: usize) -> Result<bool> {
        if self.estimated_rows(view)? < SAMPLE_ROWS as u64 {
            return Ok(true);
        }
        let prefix = self.spec.key_columns.iter().take(columns).copied().map(Field::Column).collect();
        let request =
            ScanRequest { order: bennu_store::Order::Forward, limit: Some(SAMPLE_ROWS), ..self.request(prefix) };
        let sample = view.collect(request).await.sql()?;
        Ok(arrow::compute::partition(sample.columns())?.len() * ROWS_PER_SEEK <= SAMPLE_ROWS)
    }

    fn widen_to_one_span(&mut self) {
        if let KeySet::Spans(spans) = &mut self.selection.keys
            && let [first, .., last] = &spans[..]
        {
            *spans = vec![Span { start: first.start.clone(), end: last.end.clone() }];
            self.has_gaps = true;
        }
    }
}

fn unencodable(error: FormatError) -> Error {
    Error::internal(format_args!("a key bound cannot be encoded: {error}"))
}
