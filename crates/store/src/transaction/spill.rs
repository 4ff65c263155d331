//! Spilling: own writes that have outgrown memory become runs, which the commit will publish as they are.

use std::sync::Arc;

use super::own::{Moment, OwnTable};
use super::{OwnWrites, Transaction};
use crate::column::{ByHash, KeyHash};
use crate::layer::{Layer, Run, Stack};
use crate::lock::Claim;
use crate::store::Shared;
use crate::table::Snapshot;
use crate::upkeep::Rewrite;
use crate::{Result, RowLock, TableId, Timestamp};

/// The newest of a table's own layers, to be written as one run.
pub(super) struct Spill {
    stack: Stack,
    /// The table's version, which must still hold when the run is ready.
    version: Option<Timestamp>,
    /// When retention is judged.
    time: Timestamp,
}

impl Spill {
    pub fn of_memstore(own: &OwnWrites, table: TableId, snapshot: &Snapshot) -> Result<Self> {
        let mut spill = Self::of_everything(own, table, snapshot, Timestamp::MIN)?;
        spill.stack.layers.retain(|layer| layer.as_run().is_none());
        Ok(spill)
    }

    pub fn of_everything(own: &OwnWrites, id: TableId, snapshot: &Snapshot, time: Timestamp) -> Result<Self> {
        let layers = own.table(id).into_iter().flat_map(OwnTable::layers).collect();
        let stack = Stack { layers, ..own.committed_stack(id, snapshot)? };
        Ok(Self { stack, version: own.table(id).map(|table| table.version), time })
    }

    pub fn write(&self, shared: &Shared) -> Result<Option<Run>> {
        Rewrite { stack: &self.stack, horizon: self.time, keeps_past: false, keeps_shadows: true, owner: None }
            .write(shared)
    }

    pub fn install(&self, run: Option<Run>, table: &mut OwnTable) {
        table.runs.truncate(table.runs.len() + 1 - self.stack.layers.len());
        table.runs.extend(run);
        table.memstore = Arc::default();
    }

    /// Whether each key that comes from memory is left with a row.
    fn outcomes(&self) -> ByHash<KeyHash, bool> {
        if let Some(Layer::Memory(memstore)) = self.stack.layers.last() {
            memstore.outcomes()
        } else {
            ByHash::default()
        }
    }
}

impl Transaction {
    /// Spills the largest memstores, until the rest are within the transaction's share.
    pub(super) async fn spill_if_full(&self) -> Result<()> {
        while let Some(spill) = self.due_spill()? {
            Box::pin(self.spill(spill)).await?;
        }
        Ok(())
    }

    fn due_spill(&self) -> Result<Option<Spill>> {
        let (mut state, shared) = (self.state(), self.shared());
        let (is_full, own) = (state.is_over_allowance(shared), &state.work.own);
        let largest = own.tables().map(|(id, table)| (table.memstore.bytes(), id)).max().filter(|_| is_full);
        largest.map(|(_, table)| Spill::of_memstore(own, table, &shared.log.snapshot())).transpose()
    }

    /// If the future is dropped, or the table is written meanwhile, all stays as it was.
    pub(super) async fn spill(&self, spill: Spill) -> Result<()> {
        let written = self.0.store.blocking(|shared| Ok((spill.write(shared)?, spill.outcomes(), spill)));
        let (run, outcomes, spill) = written.await?;
        let (mut state, id) = (self.open_state()?, spill.stack.table);
        if state.work.own.table(id).map(|table| table.version) != spill.version {
            return Ok(());
        }
        spill.install(run.clone(), state.work.own.change(id, Moment::next()));
        if let Some(run) = run {
            let owner = state.owner();
            let claim = Claim { by: owner.transaction, run, spec: spill.stack.definition.spec.clone() };
            let since = state.savepoints.last().map_or(Timestamp::MIN, |saved| saved.own.through);
            let claimed = |key| outcomes.get(&key).copied().map_or(RowLock::Covered, Claim::lock_of);
            self.shared().locks.claim(owner, id, claim, since, claimed);
        }
        state.check_savepoints(self.shared())?;
        state.work.own.check_spilled(self.shared().options.transaction_bytes)
    }
}
