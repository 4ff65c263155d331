//! Paths to a table's rows: its own rowkeys, or the entries of an index. Each knows what it would read.

use std::sync::Arc;

use bennu_pg::{Error, Result};
use bennu_store::rowkey::{Direction, Span};
use bennu_store::value::FormatError;
use bennu_store::{ColumnId, Field, KeySet, ScanRequest, TableId, TableSpec, View};

use super::SourceColumn;
use super::pushdown::{Condition, KeyTree, Narrowing, Pattern, Selection};
use crate::catalog::{Index, IndexField, Lifetime, Table};
use crate::error::IntoSql;

/// The rows at the start of a scan that show how many rows share a leading key value.
const SAMPLE_ROWS: usize = 2_048;

/// A seek costs about as much as filtering this many rows.
const ROWS_PER_SEEK: usize = 64;

/// What a statement asks of the plan, in a `/*+ .. */` comment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hint {
    Index(String),
    NoIndex,
    SkipScan,
    RangeScan,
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

pub(super) struct IndexEntries {
    pub name: String,
    /// The table's columns that an entry holds, each with its id in the entry.
    copies: Vec<(ColumnId, ColumnId)>,
}

impl IndexEntries {
    fn source_of(&self, copy: ColumnId) -> Option<ColumnId> {
        self.copies.iter().find(|(_, id)| *id == copy).map(|(source, _)| *source)
    }

    pub fn copy_of(&self, source: ColumnId) -> Option<ColumnId> {
        self.copies.iter().find(|(id, _)| *id == source).map(|(_, copy)| *copy)
    }
}

impl Path {
    pub fn of_table(table: &Table, view: &View, columns: &[SourceColumn], conditions: &[Condition]) -> Result<Self> {
        Self::new(table.storage, view.spec(table.storage).sql()?, None, columns, conditions)
    }

    /// `None` if the index may lack an entry for a row that is wanted.
    pub fn of_index(
        table: &Table,
        index: &Index,
        view: &View,
        columns: &[SourceColumn],
        conditions: &[Condition],
    ) -> Result<Option<Self>> {
        // An entry outlives a value that its family's TTL takes.
        let expires =
            |id| table.column(id).is_some_and(|it| !table.is_key(id) && table.family_of(it).ttl != Lifetime::Forever);
        if index.predicate.is_some() || index.columns_read().any(expires) {
            return Ok(None);
        }
        // An embedder's provider may outlive the index.
        let Ok(spec) = view.spec(index.storage) else { return Ok(None) };
        let layout = index.layout(table);
        let copies = layout.fields.iter().zip(&layout.entries.columns).filter_map(|(field, copy)| match field {
            IndexField::Column(source) => Some((*source, copy.id)),
            IndexField::Expression(_) | IndexField::Tiebreak => None,
        });
        let entries = IndexEntries { name: index.name.clone(), copies: copies.collect() };
        Self::new(index.storage, spec, Some(Arc::new(entries)), columns, conditions).map(Some)
    }

    fn new(
        storage: TableId,
        spec: Arc<TableSpec>,
        index: Option<Arc<IndexEntries>>,
        columns: &[SourceColumn],
        conditions: &[Condition],
    ) -> Result<Self> {
        let held = |id: &ColumnId| {
            let id = index.as_ref().map_or(Some(*id), |index| index.source_of(*id))?;
            columns.iter().position(|column| column.id == Some(id))
        };
        let key: Vec<_> = spec.key_columns.iter().map(held).collect();
        let Narrowing { tree, enforced } = Narrowing::new(conditions, &key);
        let selection = Selection::new(&tree, &spec.key.columns).map_err(unencodable)?;
        let has_gaps = selection.skipped_columns.is_some();
        Ok(Self { index, storage, spec, key, tree, selection, pattern: None, enforced, has_gaps })
    }

    /// The same table or index, under other conditions.
    pub fn with_conditions(&self, columns: &[SourceColumn], conditions: &[Condition]) -> Result<Self> {
        Self::new(self.storage, self.spec.clone(), self.index.clone(), columns, conditions)
    }

    /// Whether every row that is read meets the condition at `position`.
    pub fn enforces(&self, position: usize) -> bool {
        self.enforced[position] && (!self.has_gaps || self.pattern.is_some())
    }

    pub fn has_gaps(&self) -> bool {
        self.has_gaps
    }

    /// The stored column that holds a column of the source.
    pub fn stored(&self, column: &SourceColumn) -> Option<ColumnId> {
        self.index.as_ref().map_or(column.id, |index| index.copy_of(column.id?))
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

    async fn has_few_prefixes(&self, view: &View, columns: usize) -> Result<bool> {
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
