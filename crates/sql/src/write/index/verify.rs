//! Checks that each index holds exactly the entries that its table's rows call for.
//!
//! Both sides are reduced to a sum of hashes, which needs neither memory nor a sort. An index that copies a column
//! under a family's TTL only leads readers to rows, so there it is the entries' keys and rows that must be right.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use arrow::row::{RowConverter, SortField};
use bennu_pg::Result;
use futures::TryStreamExt;

use super::IndexWriter;
use crate::catalog::Table;
use crate::error::IntoSql;
use crate::execute::Execution;
use crate::write::batch::{Rows, has_null};
use crate::write::storage::all_rows;

/// One line for each index of the database that disagrees with its table.
pub async fn verify_indexes(execution: &Execution) -> Result<Vec<String>> {
    let mut faults = Vec::new();
    for table in execution.catalog.tables().collect::<Vec<_>>() {
        for index in &table.indexes {
            let [wanted, found] = digests(table, &IndexWriter::alone(table, index, execution)?, execution).await?;
            if found != wanted {
                faults.push(format!(
                    "index \"{}\" in database \"{}\" disagrees with table \"{}\": it has {} entries for {} rows, \
                     and needs REINDEX",
                    index.name,
                    execution.session.database_name(),
                    table.name(),
                    found.count,
                    wanted.count
                ));
            }
        }
    }
    Ok(faults)
}

/// Of the entries that the rows call for, and of those that the index has.
async fn digests(table: &Arc<Table>, writer: &IndexWriter, execution: &Execution) -> Result<[Digest; 2]> {
    let IndexWriter { index, storage, row_key, .. } = writer;
    let compared: Vec<usize> = match index.goes_stale(table) {
        true => storage.key.iter().chain(row_key).copied().collect(),
        false => (0..storage.width()).collect(),
    };
    let expiring: Vec<usize> = index.expiring_terms(table).map(|(level, _)| storage.key[level]).collect();
    let (mut wanted, mut found) = (Digest::default(), Digest::default());
    let mut rows = all_rows(table, execution).await?;
    while let Some(batch) = rows.try_next().await? {
        let entries = writer.entries(&Rows::of(batch), execution)?;
        let terms = entries.pick(&expiring);
        let entries = entries.filter(|entry| !has_null(&terms, entry))?;
        wanted.add(&entries, &compared)?;
        // Entries that expiry has left behind are no fault, so only those that are called for are looked at.
        if !expiring.is_empty() {
            let rowkeys = storage.rowkeys(&entries.pick(&storage.key))?;
            let rowkeys: Vec<&[u8]> = rowkeys.iter().flatten().collect();
            let held = execution.view.get(index.storage, &rowkeys, &storage.fields).await.sql()?;
            found.add(&Rows::of(held), &compared)?;
        }
    }
    if expiring.is_empty() {
        let mut entries = all_rows(&storage.table, execution).await?;
        while let Some(batch) = entries.try_next().await? {
            found.add(&Rows::of(batch), &compared)?;
        }
    }
    Ok([wanted, found])
}

/// Equal for the same entries in any order.
#[derive(Default, PartialEq, Eq)]
struct Digest {
    count: usize,
    sum: u64,
}

impl Digest {
    fn add(&mut self, entries: &Rows, compared: &[usize]) -> Result<()> {
        let columns = entries.pick(compared);
        let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
        for entry in &RowConverter::new(fields)?.convert_columns(&columns)? {
            let mut hasher = DefaultHasher::new();
            entry.as_ref().hash(&mut hasher);
            self.sum = self.sum.wrapping_add(hasher.finish());
        }
        self.count += entries.len();
        Ok(())
    }
}
