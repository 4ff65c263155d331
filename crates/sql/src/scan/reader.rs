//! Runs a scan: asks the store for its cursors, and turns their fields into the scan's columns.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use bennu_pg::{Error, Result};
use bennu_store::rowkey::{Collation, KeySpec};
use bennu_store::{
    Cursor, Field, KeySet, Order, ReadMode, RowFilter, ScanCounters, ScanRequest, TableId, TableSpec, TimeRange, View,
};

use super::SourceColumn;
use super::dynamic::DynamicFilters;
use super::filter::{Leftover, Pruning};
use super::index::ExpiringPart;
use super::plan::Scan;
use super::shape::{Recipe, Shaper};
use crate::catalog::Lifetime;
use crate::error::IntoSql;

/// The first rows fetched for a batch of index entries, in case a limit needs few. Later fetches double.
const FIRST_FETCH_ROWS: usize = 64;

/// One partition of a scan.
pub(super) struct Reader {
    cursor: Cursor,
    rows: Rows,
}

enum Rows {
    /// The cursor's own.
    Scanned(Arc<Output>),
    /// The table's, for the keys in the cursor's index entries.
    Fetched { fetch: Arc<Fetch>, entries: Option<RecordBatch>, step: usize, wanted: usize },
}

/// Makes the scan's columns from fields.
struct Output {
    recipes: Vec<Recipe>,
    schema: SchemaRef,
    shaper: Arc<Shaper>,
}

impl Output {
    fn make(&self, fields: &RecordBatch) -> Result<RecordBatch> {
        Recipe::make_all(&self.recipes, fields, &self.schema, &self.shaper)
    }
}

/// Gets whole rows by rowkey, and filters them.
struct Fetch {
    view: View,
    table: TableId,
    /// Its fields are those of the output too.
    filter: Leftover,
    output: Output,
    witness: Option<Witness>,
}

/// Tells the entries whose rows still have their values from those that a family's TTL has left behind.
struct Witness {
    /// The table's key, and then its columns that the index's expiring parts copy.
    fields: Vec<Field>,
    encoding: KeySpec,
}

impl Witness {
    fn new(table: &TableSpec, index: &TableSpec, parts: &[ExpiringPart]) -> Self {
        let columns = table.key_columns.iter().copied().chain(parts.iter().map(|part| part.in_table));
        let encodings = table.key.columns.iter().chain(parts.iter().map(|part| &index.key.columns[part.level]));
        let encoding = KeySpec { columns: encodings.cloned().collect(), salt_buckets: None };
        Self { fields: columns.map(Field::Column).collect(), encoding }
    }
}

impl Fetch {
    async fn rows(&self, rowkeys: &[&[u8]]) -> Result<RecordBatch> {
        let mut fields = self.view.get(self.table, rowkeys, self.filter.fields()).await.sql()?;
        if !self.filter.is_empty() {
            fields = filter_record_batch(&fields, &self.filter.passing(&fields)?)?;
        }
        self.output.make(&fields)
    }

    async fn rows_of_entries(&self, entries: &RecordBatch) -> Result<RecordBatch> {
        let key = &self.view.spec(self.table).sql()?.key;
        let rowkeys = key.encode(&entries.columns()[..key.columns.len()]).map_err(Error::internal)?;
        let mut rowkeys: Vec<_> = (0..rowkeys.len()).map(|row| rowkeys.value(row)).collect();
        if let Some(Witness { fields, encoding }) = &self.witness {
            let rows = self.view.get(self.table, &rowkeys, fields).await.sql()?;
            let [held, claimed] = [&rows, entries].map(|it| encoding.encode(it.columns()).map_err(Error::internal));
            let (held, claimed) = (held?, claimed?);
            let (held, mut claimed): (HashSet<_>, _) = (held.iter().collect(), claimed.iter());
            rowkeys.retain(|_| claimed.next().is_some_and(|claim| held.contains(&claim)));
        }
        self.rows(&rowkeys).await
    }
}

impl Reader {
    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let (fetch, entries, step, wanted) = match &mut self.rows {
            Rows::Scanned(output) => return self.cursor.next().await.sql()?.map(|it| output.make(&it)).transpose(),
            Rows::Fetched { fetch, entries, step, wanted } => (fetch, entries, step, wanted),
        };
        while *wanted > 0 {
            if entries.is_none() {
                *entries = self.cursor.next().await.sql()?;
            }
            let Some(pending) = entries.take() else { break };
            let count = pending.num_rows().min(*step);
            *step = (*step).max(count * 2);
            *entries = (count < pending.num_rows()).then(|| pending.slice(count, pending.num_rows() - count));
            let rows = fetch.rows_of_entries(&pending.slice(0, count)).await?;
            let kept = rows.num_rows().min(*wanted);
            if kept > 0 {
                *wanted -= kept;
                return Ok(Some(rows.slice(0, kept)));
            }
        }
        Ok(None)
    }

    pub fn counters(&self) -> ScanCounters {
        self.cursor.counters()
    }
}

impl Scan {
    /// Exactly `partitions` readers, which share the rows between them.
    pub async fn open(&self, partitions: usize, dynamic: Option<Arc<DynamicFilters>>) -> Result<Vec<Reader>> {
        let mut request = ScanRequest {
            mode: self.reading.mode,
            as_of: self.reading.as_of,
            pattern: self.path.pattern.clone().map(|pattern| pattern as _),
            cells: self.shaper.wanted_dynamic.clone(),
            order: self.order,
            ..self.path.request(Vec::new())
        };
        if !self.path.is_lookup() && (dynamic.is_some() || !self.inputs.conditions.is_empty()) {
            let summarized = self.columns.iter().enumerate().map(|(at, column)| {
                let stored = if self.path.index.is_some() { self.path.copy_of(at) } else { column.id };
                stored.filter(|_| self.is_summarized(column))
            });
            let conditions = self.inputs.conditions[..].into();
            request.block_filter = Some(Arc::new(Pruning { conditions, dynamic, summarized: summarized.collect() }));
        }
        let rows: Box<dyn Fn() -> Rows + Send> = match self.path.index.as_ref().filter(|_| self.joins_back(&self.path))
        {
            Some(index) => {
                let expiring = index.expiring.iter().map(|part| &self.path.spec.key_columns[part.level]);
                request.fields = index.table_key.iter().chain(expiring).copied().map(Field::Column).collect();
                request.limit = self.limit.filter(|_| self.leftover().next().is_none() && !index.goes_stale);
                let table = self.reading.view.spec(self.shaper.table.storage).sql()?;
                let witness = index.goes_stale.then(|| Witness::new(&table, &self.path.spec, &index.expiring));
                let (fetch, wanted) = (Arc::new(Fetch { witness, ..self.fetch() }), self.limit.unwrap_or(usize::MAX));
                let step = wanted.max(FIRST_FETCH_ROWS);
                Box::new(move || Rows::Fetched { fetch: fetch.clone(), entries: None, step, wanted })
            }
            None => {
                let from_index = self.path.index.is_some();
                let output = Arc::new(self.output(from_index, &mut request.fields));
                let filter = self.filter(from_index, Vec::new());
                request.row_filter = (!filter.is_empty()).then(|| Arc::new(filter) as _);
                request.time_range = if from_index { TimeRange::ALL } else { self.stamps };
                request.limit = self.limit;
                if let Some(columns) = self.ends_of_prefix
                    && self.path.has_few_prefixes(&self.reading.view, columns).await?
                {
                    request.ends_of_prefix = Some(columns);
                }
                Box::new(move || Rows::Scanned(output.clone()))
            }
        };
        let cursors = self.reading.view.scan(request, partitions).await.sql()?;
        Ok(cursors.into_iter().map(|cursor| Reader { cursor, rows: rows() }).collect())
    }

    /// All the rows at once and with no cursor, if the scan is a lookup of present rows by their own keys.
    pub async fn look_up(&self) -> Result<Option<RecordBatch>> {
        let KeySet::Points(points) = &self.path.selection.keys else { return Ok(None) };
        if self.path.index.is_some() || !self.reads_present() || self.stamps != TimeRange::ALL {
            return Ok(None);
        }
        let mut rowkeys: Vec<_> = points.iter().map(|point| self.path.spec.key.salted(point)).collect();
        if self.order == Order::Reverse {
            rowkeys.reverse();
        }
        let rows = self.fetch().rows(&rowkeys.iter().map(Vec::as_slice).collect::<Vec<_>>()).await?;
        Ok(Some(match self.limit {
            Some(limit) if limit < rows.num_rows() => rows.slice(0, limit),
            _ => rows,
        }))
    }

    fn fetch(&self) -> Fetch {
        let mut fields = Vec::new();
        let output = self.output(false, &mut fields);
        let filter = self.filter(false, fields);
        Fetch { view: self.reading.view.clone(), table: self.shaper.table.storage, filter, output, witness: None }
    }

    fn output(&self, from_index: bool, fields: &mut Vec<Field>) -> Output {
        let recipes = self.inputs.projection.iter().map(|column| self.recipe(*column, from_index, fields)).collect();
        Output { recipes, schema: self.inputs.schema.clone(), shaper: self.shaper.clone() }
    }

    fn filter(&self, from_index: bool, fields: Vec<Field>) -> Leftover {
        let recipe = |column, fields: &mut _| self.recipe(column, from_index, fields);
        Leftover::new(self.leftover(), fields, recipe, self.shaper.clone(), self.execution.clone())
    }

    fn recipe(&self, column: usize, from_index: bool, fields: &mut Vec<Field>) -> Recipe {
        let origin = &self.columns[column].origin;
        let needed = match self.path.copy_of(column).filter(|_| from_index) {
            Some(copy) => vec![Field::Column(copy)],
            None => self.shaper.fields(origin),
        };
        Recipe::new(origin, needed, fields)
    }

    /// Whether a block's summary bounds what the scan will see of a column. Summaries are of current values as they
    /// were written, in the order of their bytes.
    fn is_summarized(&self, column: &SourceColumn) -> bool {
        let table = &self.shaper.table;
        let Some(stored) = column.id.and_then(|id| table.column(id)) else { return false };
        let is_current = self.reading.mode == ReadMode::Rows && table.family_of(stored).ttl == Lifetime::Forever;
        column.collation() == Collation::Exact && (is_current || table.is_key(stored.id))
    }
}
