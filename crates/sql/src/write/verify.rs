//! Checks that each index holds exactly the entries that its table's rows call for.
//!
//! Both sides are reduced to a sum of hashes, which needs neither memory nor a sort.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use arrow::row::{RowConverter, SortField};
use bennu_pg::Result;
use futures::TryStreamExt;

use super::fill::all_rows;
use super::index::IndexWriter;
use super::rows::Rows;
use crate::catalog::Table;
use crate::execute::Execution;

/// One line for each index of the database that disagrees with its table.
pub(crate) async fn verify_indexes(execution: &Execution) -> Result<Vec<String>> {
    let mut faults = Vec::new();
    for table in execution.catalog.tables().collect::<Vec<_>>() {
        for index in table.indexes.iter().filter(|index| !index.goes_stale(table)).collect::<Vec<_>>() {
            let writer = IndexWriter::alone(table, index, execution)?;
            let wanted = Digest::of(table, |rows| writer.entries(&rows, execution), execution).await?;
            let found = Digest::of(&writer.storage.table, Ok, execution).await?;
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

/// Equal for the same entries in any order.
#[derive(Default, PartialEq, Eq)]
struct Digest {
    count: usize,
    sum: u64,
}

impl Digest {
    async fn of(table: &Arc<Table>, entries: impl Fn(Rows) -> Result<Rows>, execution: &Execution) -> Result<Self> {
        let (mut digest, mut rows) = (Self::default(), all_rows(table, execution).await?);
        while let Some(batch) = rows.try_next().await? {
            digest.add(&entries(Rows::of(batch))?)?;
        }
        Ok(digest)
    }

    fn add(&mut self, entries: &Rows) -> Result<()> {
        let fields = entries.columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
        for entry in &RowConverter::new(fields)?.convert_columns(&entries.columns)? {
            let mut hasher = DefaultHasher::new();
            entry.as_ref().hash(&mut hasher);
            self.sum = self.sum.wrapping_add(hasher.finish());
        }
        self.count += entries.len();
        Ok(())
    }
}
