//! DELETE FROM `versions()` or `cells()`: erasing single versions.
//!
//! Constraints are tested only once all of a row's erasures are made, since the steps between need not be sound.

use std::collections::HashSet;

use arrow::array::AsArray;
use arrow::datatypes::TimestampMicrosecondType;
use bennu_pg::Result;
use bennu_store::{Erasure, RowLock, Timestamp};

use super::cells::named_cell;
use crate::error::IntoSql;
use crate::write::batch::{Rows, sameness};
use crate::write::storage::require_all_unchanged;
use crate::write::writer::RowWriter;

/// Its input is sorted by key, and has the key, `_ts`, then for cells `_family`, `_column` and whether it is dynamic,
/// and then what RETURNING gives.
pub struct Erasing {
    pub single_cells: bool,
    pub returns: bool,
}

impl Erasing {
    /// Erases from every row but the last, whose versions may go on in the next batch. Gives those back.
    pub async fn write_whole_rows(&self, writer: &mut RowWriter<'_>, found: Rows) -> Result<Rows> {
        let last = first_of_each_row(&found, writer.storage.key.len())?.pop().unwrap_or(0);
        self.write(writer, found.slice(0..last)).await?;
        Ok(found.slice(last..found.len()))
    }

    pub async fn write(&self, writer: &mut RowWriter<'_>, found: Rows) -> Result<()> {
        if found.is_empty() {
            return Ok(());
        }
        let (storage, execution) = (writer.storage, writer.execution);
        let (keys, rest) = found.columns.split_at(storage.key.len());
        let firsts = first_of_each_row(&found, keys.len())?;
        let mut rows = found.with(keys.to_vec()).take(&firsts)?;
        rows.positions = (0..rows.len()).collect();
        let mut locked = storage.lock_keys(&rows.columns, RowLock::Update, execution).await?;
        require_all_unchanged(&locked, execution)?;

        let stamps = rest[0].as_primitive::<TimestampMicrosecondType>();
        let (mut erasures, mut erased, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for version in 0..found.len() {
            let position = firsts.partition_point(|&first| first <= version) - 1;
            let is_dynamic = || rest[3].as_boolean().value(version);
            let cell = self.single_cells.then(|| named_cell(&storage.table, &rest[1], &rest[2], version, is_dynamic()));
            let cell = cell.transpose()?;
            if locked.state(position).present && seen.insert((position, stamps.value(version), cell.clone())) {
                erasures.push(Erasure { position, stamp: Timestamp(stamps.value(version)), cell });
                erased.push(version);
            }
        }
        let before = storage.newest(&locked, &rows)?;
        execution.transaction.erase(&mut locked, &erasures).await.sql()?;
        writer.complete_change(&mut locked, &before, &before).await?;

        writer.count += erased.len() as u64;
        if self.returns && !erased.is_empty() {
            let returned = &rest[if self.single_cells { 4 } else { 1 }..];
            writer.returned.hold(found.with(returned.to_vec()).take(&erased)?, execution)?;
        }
        Ok(())
    }
}

fn first_of_each_row(sorted: &Rows, key_length: usize) -> Result<Vec<usize>> {
    let same_key = sameness(&sorted.columns[..key_length], &sorted.columns[..key_length])?;
    Ok((0..sorted.len()).filter(|&at| at == 0 || !same_key(at - 1, at)).collect())
}
