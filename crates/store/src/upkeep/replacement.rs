//! A run that is to take the place of some adjacent layers: what a flush or a compaction makes.

use std::ops::Range;

use super::Rewrite;
use crate::layer::{Layer, Reach, Run, Sight, Stack};
use crate::store::Shared;
use crate::table::{Snapshot, Table};
use crate::{Result, TableId, TimeRange, Timestamp};

pub(super) struct Replacement {
    table: TableId,
    old: Vec<Layer>,
    /// `None` if nothing is left of them.
    new: Option<Run>,
    forgotten: Timestamp,
}

impl Replacement {
    pub fn bytes(&self) -> u64 {
        self.new.as_ref().map_or(0, Run::stored_bytes)
    }

    pub fn apply(&self, snapshot: &mut Snapshot) {
        if let Ok(table) = snapshot.table_mut(self.table) {
            table.replace(&self.old, self.new.clone(), self.forgotten);
        }
    }
}

impl Shared {
    /// The commit time before which nobody can ask for the table's history. Its definition must still hold at `now`.
    pub(super) fn horizon(&self, table: &Table, now: Timestamp) -> Timestamp {
        table.definition.oldest_readable(now).min(self.validators.oldest_snapshot())
    }

    /// Writes some of a table's sealed layers as one run.
    pub(super) fn rewrite(
        &self,
        id: TableId,
        table: &Table,
        layers: Range<usize>,
        owner: Option<Stack>,
        now: Timestamp,
    ) -> Result<Replacement> {
        let (keeps_shadows, horizon) = (layers.start > 0, self.horizon(table, now));
        let (definition, layers) = (table.definition.clone(), table.sealed[layers].to_vec());
        let stack = Stack { table: id, definition, layers, sight: Sight::ALL };
        let unreachable = TimeRange { from: table.forgotten, to: horizon.next() };
        let forgotten = stack.last_commit_in(unreachable, &self.reader(Reach::DiskOnly))?.unwrap_or(Timestamp::MIN);
        let new = Rewrite { stack: &stack, horizon, keeps_past: true, keeps_shadows, owner }.write(self)?;
        Ok(Replacement { table: id, old: stack.layers, new, forgotten })
    }
}
