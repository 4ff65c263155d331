//! Compaction: adjacent runs are merged into one, without what has expired.
//!
//! Only the runs of the last checkpoint are merged, so the result can go into a manifest without a flush.

use std::ops::Range;

use super::policy;
use crate::layer::Stack;
use crate::store::Shared;
use crate::table::{Snapshot, Table};
use crate::{Result, TableId, Timestamp};

impl Shared {
    /// Compacts until nothing is due.
    pub fn compact_due(&self) -> Result<()> {
        let mut is_settled = false;
        while !is_settled {
            is_settled = true;
            for id in self.checkpointed_tables() {
                let mut failed = self.upkeep.compacting.lock();
                if !failed.contains(&id) {
                    let compacted = self.compact(id, &|table, now| policy::choose(table, self.horizon(table, now)));
                    failed.extend(compacted.is_err().then_some(id));
                    is_settled &= !compacted?;
                }
            }
            self.collect_garbage()?;
        }
        Ok(())
    }

    pub fn vacuum(&self, table: Option<TableId>) -> Result<()> {
        self.checkpoint()?;
        let is_asked = |id: &TableId| table.is_none_or(|asked| asked == id.owner().unwrap_or(*id));
        for id in self.checkpointed_tables().into_iter().filter(is_asked) {
            let _compacting = self.upkeep.compacting.lock();
            self.compact(id, &all_runs)?;
        }
        self.collect_garbage()
    }

    fn checkpointed_tables(&self) -> Vec<TableId> {
        let checkpoint = self.upkeep.checkpoint.lock();
        checkpoint.snapshot.tables.iter().filter(|(_, table)| !table.sealed.is_empty()).map(|(id, _)| *id).collect()
    }

    /// Merges the runs that `choose` picks, if any. The caller holds `compacting`.
    fn compact(&self, id: TableId, choose: &dyn Fn(&Table, Timestamp) -> Option<Range<usize>>) -> Result<bool> {
        let (table, owner, now) = {
            let checkpoint = self.upkeep.checkpoint.lock();
            let Some(table) = checkpoint.snapshot.tables.get(&id).cloned() else { return Ok(false) };
            // No commit gets its time meanwhile.
            let staged = self.log.staged();
            // After DDL, the checkpoint's options are known to hold only up to its own time.
            let holds = staged.snapshot.table(id).is_ok_and(|live| live.definition.changed == table.definition.changed);
            (
                table,
                id.owner().and_then(|id| runs_if_rows_expire(id, &checkpoint.snapshot)),
                if holds { self.clock.now() } else { checkpoint.snapshot.through },
            )
        };
        let Some(runs) = choose(&table, now).filter(|runs| !runs.is_empty()) else { return Ok(false) };
        let leaves_orphans = runs.start == 0 && table.definition.retention.ends_rows();
        let owner = owner.filter(|_| runs.len() == table.sealed.len());
        let replacement = self.rewrite(id, &table, runs, owner, now)?;
        self.upkeep.compactions.add(replacement.bytes());

        let mut checkpoint = self.upkeep.checkpoint.lock();
        let mut next = checkpoint.clone();
        replacement.apply(&mut next.snapshot);
        next.save(self.clock.now(), &self.objects)?;
        *checkpoint = next;
        self.log.amend(|snapshot| replacement.apply(snapshot));
        drop(checkpoint);
        for (cells, _) in id.cell_tables(&table.definition.spec).filter(|_| leaves_orphans) {
            self.compact(cells, &all_runs)?;
        }
        Ok(true)
    }
}

fn all_runs(table: &Table, _: Timestamp) -> Option<Range<usize>> {
    Some(0..table.sealed.len())
}

fn runs_if_rows_expire(id: TableId, checkpoint: &Snapshot) -> Option<Stack> {
    let table = checkpoint.tables.get(&id).filter(|table| table.definition.retention.ends_rows())?;
    Some(Stack { layers: table.sealed.clone(), ..table.stack(id, checkpoint.through) })
}
