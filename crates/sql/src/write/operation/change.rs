//! UPDATE and DELETE: lock each row that the statement's query found, and act on its newest version.
//!
//! Under READ COMMITTED another transaction may have changed the row since the query's snapshot. The condition and
//! the new values are then computed again, from the newest row and the same joined rows, as in PostgreSQL.

use std::sync::Arc;

use arrow::array::ArrayRef;
use bennu_pg::Result;
use bennu_store::RowLock;

use crate::write::batch::{Formula, Rows};
use crate::write::storage::require_all_unchanged;
use crate::write::writer::RowWriter;

pub struct Change {
    /// The columns that an UPDATE assigns, or `None` for DELETE.
    pub assigned: Option<Vec<usize>>,
    /// The condition and the new values, over a row and the joined columns.
    pub recheck: Arc<Formula>,
}

impl Change {
    /// `found` holds the row's key, then the joined columns that `recheck` or RETURNING read, then the new values.
    pub async fn write(&self, writer: &mut RowWriter<'_>, mut found: Rows) -> Result<()> {
        let (storage, execution) = (writer.storage, writer.execution);
        let keys: Vec<ArrayRef> = found.columns.drain(..storage.key.len()).collect();
        let mode = if self.assigned.is_some() { RowLock::NoKeyUpdate } else { RowLock::Update };
        let mut locked = storage.lock_keys(&keys, mode, execution).await?;
        require_all_unchanged(&locked, execution)?;

        // A join may find a row many times. Only the first counts.
        let found = found.filter(|row| {
            let state = locked.state(row);
            state.present && !state.repeated && !state.written_by_statement
        })?;
        if found.positions.iter().all(|&position| !locked.state(position).changed) {
            let values = &found.columns[self.recheck.width() - storage.width()..];
            if writer.change_unread(&mut locked, &found, self.assigned.as_deref(), values).await? {
                return Ok(());
            }
        }
        let rows = storage.newest(&locked, &found)?.beside(&found.columns);
        let (mut changed, mut unchanged) = rows.partition(|row| locked.state(rows.positions[row]).changed)?;

        let values = unchanged.columns.split_off(self.recheck.width());
        let mut parts = vec![(unchanged, values)];
        if !changed.is_empty() {
            changed.columns.truncate(self.recheck.width());
            parts.push(self.recheck.evaluate(&changed, execution).await?);
        }
        for (rows, values) in parts.into_iter().filter(|(rows, _)| !rows.is_empty()) {
            match &self.assigned {
                Some(assigned) => writer.update(&mut locked, rows, assigned, values).await?,
                None => Box::pin(writer.delete(&mut locked, rows)).await?,
            }
        }
        Ok(())
    }
}
