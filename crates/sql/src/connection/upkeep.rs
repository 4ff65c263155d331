//! The statements that look after the store: BACKUP, CHECKPOINT, VACUUM and ANALYZE.

use std::sync::Arc;

use bennu_pg::{Result, bail, error};

use super::outcome::{CopyOut, Outflow};
use super::{Connection, Outcome, Tag};
use crate::catalog::{Relation, Table};
use crate::error::IntoSql;
use crate::syntax::QualifiedName;
use crate::syntax::utility::Upkeep;

impl Connection {
    pub(super) async fn backup(&mut self) -> Result<Outcome> {
        self.require_own_transaction("BACKUP")?;
        let engine = self.session.engine();
        if !engine.newest_catalog(self.session.database()).await?.is_superuser(self.session.current_role()) {
            bail!(InsufficientPrivilege, "must be a superuser to make a backup");
        }
        if self.session.tenant().is_some() {
            bail!(InsufficientPrivilege, "a tenant cannot make a backup, which holds the rows of others");
        }
        let outflow = Outflow::Backup(engine.store().backup().await.sql()?.into());
        Ok(Outcome::CopyOut(CopyOut { outflow, interrupt: self.interrupt() }))
    }

    pub(super) async fn upkeep(&mut self, upkeep: &Upkeep) -> Result<Tag> {
        let store = self.session.engine().store().clone();
        let catalog = self.session.engine().newest_catalog(self.session.database()).await?;
        let role = self.session.current_role();
        let tag = match upkeep {
            Upkeep::Checkpoint if !catalog.is_superuser(role) => {
                bail!(InsufficientPrivilege, "must be superuser to do CHECKPOINT")
            }
            Upkeep::Checkpoint => {
                store.checkpoint().await.sql()?;
                "CHECKPOINT"
            }
            Upkeep::Vacuum(names) => {
                self.require_own_transaction("VACUUM")?;
                let mut tables = self.tables_named(names).await?;
                match names.is_empty() {
                    true if catalog.is_superuser(role) => store.vacuum(None).await.sql()?,
                    true => tables.extend(catalog.tables().cloned()),
                    false => {}
                }
                for table in tables {
                    if !catalog.acts_as(role, table.header.owner) && !catalog.acts_as(role, catalog.database().owner) {
                        let name = table.name();
                        self.warn(error!(
                            Warning,
                            "skipping \"{name}\" --- only table or database owner can vacuum it"
                        ));
                        continue;
                    }
                    for storage in table.indexes.iter().map(|index| index.storage).chain([table.storage]) {
                        store.vacuum(Some(storage)).await.sql()?;
                    }
                }
                "VACUUM"
            }
            // Statistics come from the blocks' own summaries, and so are never stale.
            Upkeep::Analyze(names) => {
                self.tables_named(names).await?;
                "ANALYZE"
            }
        };
        Ok(Tag::Command(tag))
    }

    /// Takes no snapshot, which would keep VACUUM from dropping what it could.
    async fn tables_named(&mut self, names: &[QualifiedName]) -> Result<Vec<Arc<Table>>> {
        let catalog = if self.is_in_block() {
            self.begin_execution(Arc::default()).await?.catalog.clone()
        } else {
            self.session.engine().newest_catalog(self.session.database()).await?
        };
        let mut tables = Vec::new();
        for name in names {
            match catalog.resolve(&self.session.search_path(), name)? {
                Relation::Table(table) => tables.push(table),
                _ => self.warn(error!(Warning, "skipping \"{name}\", which stores no rows")),
            }
        }
        Ok(tables)
    }
}
