//! Temporary relations: ordinary ones, in a schema that belongs to one connection and goes with it.

use bennu_pg::Result;

use crate::catalog::{Oid, OnCommit, Privilege, Schema, oids};
use crate::ddl::change::CatalogChange;
use crate::ddl::drop::Target;
use crate::execute::Execution;

impl CatalogChange<'_> {
    /// The connection's temporary schema, which is made when it is first needed.
    pub async fn temporary_schema(&mut self) -> Result<Oid> {
        self.check_database_privilege(Privilege::Temporary)?;
        if let Some(schema) = self.catalog().temporary_schema(&self.path) {
            return Ok(schema.oid);
        }
        let (oid, backend) = (self.editor.new_oid()?, self.path.backend);
        let schema = Schema::new(oid, format!("pg_temp_{backend}"), oids::SUPERUSER);
        let schema = Schema { temporary_for: Some(backend), ..schema };
        self.editor.put(schema).await.map(|()| oid)
    }
}

/// Carries out the ON COMMIT clauses of the connection's tables.
pub async fn before_commit(execution: &Execution) -> Result<()> {
    let mut change = CatalogChange::new(execution);
    let Some(schema) = execution.catalog.temporary_schema(&change.path) else { return Ok(()) };
    let mut dropped = Vec::new();
    for table in execution.catalog.tables().filter(|table| table.header.schema == schema.oid) {
        match table.on_commit {
            Some(OnCommit::DeleteRows) => change.empty(table).await?,
            Some(OnCommit::Drop) => dropped.push(Target::Object(table.oid())),
            Some(OnCommit::PreserveRows) | None => {}
        }
    }
    change.drop_targets(dropped, true).await
}

/// Drops the connection's temporary schema, with all that it holds.
pub async fn drop_temporary(execution: &Execution) -> Result<()> {
    let mut change = CatalogChange::new(execution);
    let backend = change.path.backend;
    change.editor.remove_all(|schema| schema.temporary_for == Some(backend)).await
}
