//! LOCK TABLE. A view stands for the tables that it reads.

use bennu_pg::{Result, bail};
use bennu_store::{TableLock, Wait};

use super::change::CatalogChange;
use crate::catalog::{Access, Extent, Privilege, Relation};
use crate::error::IntoSql;
use crate::syntax::QualifiedName;
use crate::syntax::ddl::LockStrength;

impl CatalogChange<'_> {
    /// Readers never wait and need no protection, since a snapshot keeps a dropped table too.
    pub async fn lock(&self, names: &[QualifiedName], strength: LockStrength, nowait: bool) -> Result<()> {
        let wait = if nowait { Wait::Never } else { self.execution.session.settings().lock_wait() };
        let mut relations =
            names.iter().rev().map(|name| self.catalog().resolve(&self.path, name)).collect::<Result<Vec<_>>>()?;
        let mode = match strength {
            LockStrength::Read => None,
            LockStrength::Write => Some(TableLock::Write),
            LockStrength::Share => Some(TableLock::Share),
            LockStrength::Exclusive => Some(TableLock::Exclusive),
        };
        for relation in &relations {
            self.check_privilege(relation, if mode.is_none() { Privilege::Select } else { Privilege::Update })?;
        }
        while let Some(relation) = relations.pop() {
            match (&relation, mode) {
                (Relation::Table(table), Some(mode)) => {
                    if mode != TableLock::Write {
                        self.check_not_tenant_of(table)?;
                    }
                    self.execution.transaction.lock_table(table.storage, mode, wait).await.sql()?
                }
                (Relation::View(view), Some(_)) => {
                    let sources = view.sources.iter().filter_map(|source| self.catalog().relation(source.oid));
                    for source in sources.filter(|source| matches!(source, Relation::Table(_) | Relation::View(_))) {
                        let (relation, view) = (source.oid(), Some(view.header.oid));
                        let access = Access { relation, privilege: Privilege::Update, extent: Extent::Whole, view };
                        self.catalog().authorize(self.role, &[access], self.catalog())?;
                        relations.push(source);
                    }
                }
                (Relation::Index { .. } | Relation::Sequence(_), _) => {
                    bail!(WrongObjectType, "cannot lock relation \"{}\"", relation.name())
                }
                _ => {}
            }
        }
        Ok(())
    }
}
