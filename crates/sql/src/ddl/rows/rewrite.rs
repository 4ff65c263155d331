//! Writing a table's rows again under a new definition.
//!
//! The present rows go through the row writer, which fills in defaults and indexes and checks the constraints. If the
//! table keeps a history and each row's new key follows from its old columns, the rows are then laid down once more,
//! version by version.
//!
//! Invariant: both passes give the same present rows with the same `_ts`, so the indexes of the first fit the second.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray};
use arrow::compute::filter;
use bennu_pg::text::{quote_identifier, quote_literal};
use bennu_pg::{Error, Result};
use bennu_store::{ColumnId, Put, RowLock, Wait};
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;

use crate::catalog::{Column, Lifetime, Relation, Table};
use crate::ddl::change::CatalogChange;
use crate::ddl::table::check_table;
use crate::error::IntoSql;
use crate::execute::Execution;
use crate::syntax::parse_query;
use crate::write;

/// How a retyped column is computed from a row of the old definition.
pub struct Conversion {
    pub sql: String,
    /// It only casts the column, and so serves for each of its versions.
    pub is_cast: bool,
}

pub type Conversions = HashMap<ColumnId, Conversion>;

impl CatalogChange<'_> {
    /// Replaces a table's storage. Each row keeps its `_ts`, and columns that are new take their defaults.
    pub async fn rewrite(&mut self, table: Table, conversions: Conversions) -> Result<()> {
        check_table(self.catalog(), &table)?;
        let (old, table) = (self.table(table.oid())?, Arc::new(table));
        self.editor.lock_out_writers(&old).await?;
        if self.execution.transaction.latest_view().has_dynamic_cells(old.storage).await.sql()? {
            return Err(Error::unsupported(format_args!(
                "rewriting table \"{}\", which has dynamic columns",
                old.name()
            )));
        }
        let before = self.reader()?;
        let value_of = |column: &Column| match conversions.get(&column.id) {
            Some(conversion) => Some(conversion.sql.clone()),
            None => old.column(column.id).map(|it| quote_identifier(&it.label).into_owned()),
        };

        let stored = table.columns.iter().filter(|column| column.generated().is_none());
        let (ids, mut values): (Vec<_>, Vec<_>) = stored.filter_map(|it| Some((it.id, value_of(it)?))).unzip();
        let stamped = table.row_timestamp().is_none();
        values.extend(stamped.then(|| "_ts".to_owned()));
        let name = self.catalog().full_name(&Relation::Table(old.clone()));
        let rows = self.select(&before, &values, &name, &table, &ids).await?;
        self.editor.reset(table.clone()).await?;
        self.show_to_session();
        write::fill_table(&self.latest(), &table, &ids, stamped, rows).await?;
        if !has_history(&old) {
            return Ok(());
        }

        let is_carried = |column: &Column| match conversions.get(&column.id) {
            Some(conversion) => conversion.is_cast && column.generated().is_none(),
            None => old.column(column.id).is_some(),
        };
        if !stamped || !table.key_columns().all(|(_, column)| is_carried(column)) {
            self.notice(format!("table \"{}\" has new keys, so each cell keeps only its newest version", old.name()));
            return Ok(());
        }
        let key: Vec<&Column> = table.key_columns().map(|(_, column)| column).collect();
        let (carried, computed): (Vec<&Column>, Vec<&Column>) =
            (table.columns.iter().filter(|column| !table.is_key(column.id)))
                .partition(|column| is_carried(column) && !old.is_key(column.id));
        let ids = |cells: &[&Column]| key.iter().chain(cells).map(|column| column.id).collect::<Vec<_>>();

        let (versions, mut values) = keyed_versions(&old, &name, &key, value_of);
        values.extend(carried.iter().filter_map(|column| value_of(column)));
        values.push("_ts".to_owned());
        let old_labels = carried.iter().filter_map(|column| old.column(column.id)).map(|it| quote_literal(&it.label));
        values.extend(old_labels.map(|label| format!("{label} = ANY (_written)")));
        let versions = self.select(&before, &values, &versions, &table, &ids(&carried)).await?;

        let mut values: Vec<String> =
            key.iter().chain(&computed).map(|it| quote_identifier(&it.label).into()).collect();
        values.push("_ts".to_owned());
        values.extend(computed.iter().map(|_| "true".to_owned()));
        let present = self.select(&self.latest(), &values, &name, &table, &[]).await?;

        self.editor.empty(&table).await?;
        let in_history = |error: Error| error.with_context("converting the older versions of a cell");
        // The present goes first, since under a table's TTL an old version alone might be no row.
        self.put_versions(&table, &computed, present).await?;
        self.put_versions(&table, &carried, versions).await.map_err(in_history)
    }

    /// The first of the `values` are cast as if assigned to these columns of `table`.
    async fn select(
        &self,
        reader: &Execution,
        values: &[String],
        from: &str,
        table: &Table,
        columns: &[ColumnId],
    ) -> Result<SendableRecordBatchStream> {
        let query = reader.binder().query(&parse_query(&format!("SELECT {} FROM {from}", values.join(", ")))?)?;
        self.converted_rows(reader, query, table, columns).await
    }

    /// Each of the `rows` has a key, the values of the `cells`, a stamp, and for each cell whether it was written then.
    async fn put_versions(&self, table: &Table, cells: &[&Column], mut rows: SendableRecordBatchStream) -> Result<()> {
        let transaction = &self.execution.transaction;
        while let Some(batch) = rows.try_next().await? {
            let (key, rest) = batch.columns().split_at(table.key.len());
            let (values, stamps, written) = (&rest[..cells.len()], &rest[cells.len()], &rest[cells.len() + 1..]);
            let mut locked = transaction.lock_rows(table.storage, key, RowLock::Covered, Wait::Forever).await.sql()?;
            // A write of the key alone counts too.
            let keys_alone = Put { stamps: Some(stamps.as_primitive().clone()), ..Put::default() };
            transaction.put(&mut locked, keys_alone).await.sql()?;
            for (position, cell) in cells.iter().enumerate() {
                let written: &BooleanArray = written[position].as_boolean();
                let put = Put {
                    positions: Some(written.values().set_indices().collect()),
                    columns: vec![(cell.id, filter(&values[position], written)?)],
                    stamps: Some(filter(stamps, written)?.as_primitive().clone()),
                    ..Put::default()
                };
                transaction.put(&mut locked, put).await.sql()?;
            }
        }
        Ok(())
    }
}

/// A FROM clause for the versions of the table `old`, and the value there of each column of the new `key`. Only a key
/// is in every version, so any other column comes from the present row.
fn keyed_versions(
    old: &Table,
    name: &str,
    key: &[&Column],
    value_of: impl Fn(&Column) -> Option<String>,
) -> (String, Vec<String>) {
    let (versions, values) = (format!("versions('{}')", old.oid()), key.iter().filter_map(|column| value_of(column)));
    if key.iter().all(|column| old.is_key(column.id)) {
        return (versions, values.collect());
    }
    let (mut outputs, mut matches, mut new_key) = (Vec::new(), Vec::new(), Vec::new());
    for (number, (_, column)) in old.key_columns().enumerate() {
        let (label, equals) =
            (quote_identifier(&column.label), if column.nullable { "IS NOT DISTINCT FROM" } else { "=" });
        outputs.push(format!("{label} AS \"_old key {number}\""));
        matches.push(format!("({label} {equals} \"_old key {number}\")"));
    }
    for (number, value) in values.enumerate() {
        outputs.push(format!("{value} AS \"_new key {number}\""));
        new_key.push(format!("\"_new key {number}\""));
    }
    let (outputs, matches) = (outputs.join(", "), matches.join(" AND "));
    (format!("{versions} JOIN (SELECT {outputs} FROM {name}) AS \"_present row\" ON {matches}"), new_key)
}

/// Whether a cell can have older versions, or a stamp of its own that decides when it expires.
fn has_history(table: &Table) -> bool {
    let mut families = table.families.iter().enumerate();
    table.row_timestamp().is_none()
        && families.any(|(at, family)| table.family_spec(at, family).versions > 1 || family.ttl != Lifetime::Forever)
}
