//! Creating, altering and dropping tables, which others see with the commit.

use std::sync::Arc;

use super::Transaction;
use super::own::{Moment, OwnTable};
use super::spill::Spill;
use crate::commit::Storage;
use crate::table::Definition;
use crate::{Result, TableId, TableLock, TableSpec, Timestamp, Wait};

impl Transaction {
    /// The caller chooses the id, which no other table may have.
    pub fn create_table(&self, table: TableId, spec: TableSpec) -> Result<()> {
        with_cell_tables(table, spec).into_iter().try_for_each(|(id, spec)| self.create(id, spec))
    }

    /// Adds or drops columns, or changes options; the key and the columns' types stay. DDL that changes how a table
    /// must be written (a new index, say) calls this even with an equal spec, so that waiting writers bind again.
    pub async fn alter_table(&self, table: TableId, spec: TableSpec) -> Result<()> {
        let (old, new) = (self.lock_for_ddl(table).await?, with_cell_tables(table, spec));
        old.iter().filter(|id| new.iter().all(|(kept, _)| kept != *id)).try_for_each(|id| self.remove(*id))?;
        for (id, spec) in new {
            if old.contains(&id) { self.alter(id, spec).await? } else { self.create(id, spec)? }
        }
        Ok(())
    }

    /// Swaps in empty storage with any spec, and ends the table's history. Views taken earlier still read the old
    /// rows, which is how to re-key or retype a table.
    pub async fn reset_table(&self, table: TableId, spec: TableSpec) -> Result<()> {
        self.drop_table(table).await?;
        with_cell_tables(table, spec).into_iter().try_for_each(|(id, spec)| {
            self.replace_storage(id, Storage::Fresh, |time| Definition::new(spec, time, time).map(Some))
        })
    }

    pub async fn drop_table(&self, table: TableId) -> Result<()> {
        self.lock_for_ddl(table).await?.into_iter().try_for_each(|id| self.remove(id))
    }

    /// Gives the table and its cell tables, which its lock covers.
    async fn lock_for_ddl(&self, table: TableId) -> Result<Vec<TableId>> {
        self.lock_table(table, TableLock::Exclusive, Wait::Forever).await?;
        Ok(table.cell_tables(&*self.view().spec(table)?).map(|(id, _)| id).chain([table]).collect())
    }

    fn create(&self, table: TableId, spec: TableSpec) -> Result<()> {
        self.replace_storage(table, Storage::Fresh, |time| Definition::new(spec, Timestamp::MIN, time).map(Some))
    }

    fn remove(&self, table: TableId) -> Result<()> {
        self.replace_storage(table, Storage::Dropped, |_| Ok(None))
    }

    async fn alter(&self, table: TableId, spec: TableSpec) -> Result<()> {
        let (own, snapshot) = (self.state().work.own.clone(), self.shared().log.snapshot());
        let definition = own.definition(table, &snapshot)?;
        // The commit will give own rows and the new options one time. So the old options must take their due first.
        let has_rows = own.table(table).is_some_and(|own| !own.runs.is_empty() || !own.memstore.is_empty());
        if has_rows && definition.retention.differs_from(&spec) {
            self.spill(Spill::of_everything(&own, table, &snapshot, self.shared().clock.now())?).await?;
        }
        let (mut state, moment) = (self.open_state()?, Moment::next());
        let altered = Arc::new(definition.altered(spec, moment.end())?);
        state.work.own.change(table, moment).definition = Some(altered);
        Ok(())
    }

    fn replace_storage(
        &self,
        table: TableId,
        storage: Storage,
        define: impl FnOnce(Timestamp) -> Result<Option<Definition>>,
    ) -> Result<()> {
        let (mut state, moment) = (self.open_state()?, Moment::next());
        let replacement = OwnTable::new(storage, define(moment.end())?, moment.end());
        *state.work.own.change(table, moment) = replacement;
        Ok(())
    }
}

fn with_cell_tables(table: TableId, spec: TableSpec) -> Vec<(TableId, TableSpec)> {
    let mut tables: Vec<_> = table.cell_tables(&spec).map(|(id, family)| (id, spec.of_cells(family))).collect();
    tables.push((table, spec));
    tables
}
