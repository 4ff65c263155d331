//! TRUNCATE and LOCK TABLE, which change no definition.

use std::sync::Arc;

use bennu_pg::{Result, bail, error};
use bennu_store::{TableLock, Wait};

use super::Change;
use crate::catalog::{Access, Extent, Privilege, Relation, Table};
use crate::error::IntoSql;
use crate::syntax::QualifiedName;
use crate::syntax::ddl::{LockStrength, SequenceOption};
use crate::write;

impl Change<'_> {
    pub async fn truncate(&mut self, names: &[QualifiedName], restart_identity: bool, cascade: bool) -> Result<()> {
        write::refuse_under_scn(self.execution)?;
        let catalog = self.catalog().clone();
        let mut tables =
            names.iter().map(|name| catalog.resolve_table(&self.path, name)).collect::<Result<Vec<_>>>()?;
        let mut next = 0;
        while let Some(parent) = tables.get(next).cloned() {
            for (child, ..) in catalog.references_to(parent.oid()) {
                if tables.iter().any(|table| table.oid() == child.oid()) {
                    continue;
                }
                let (child_name, parent_name) = (child.name(), parent.name());
                if !cascade {
                    return Err(error!(
                        FeatureNotSupported,
                        "cannot truncate a table referenced in a foreign key constraint"
                    )
                    .with_detail(format!("Table \"{child_name}\" references \"{parent_name}\"."))
                    .with_hint(format!(
                        "Truncate table \"{child_name}\" at the same time, or use TRUNCATE ... CASCADE."
                    )));
                }
                self.notice(format!("truncate cascades to table \"{child_name}\""));
                tables.push(child.clone());
            }
            next += 1;
        }
        for table in tables {
            self.check_privilege(&Relation::Table(table.clone()), Privilege::Truncate)?;
            self.check_not_tenant_of(&table)?;
            self.empty(&table).await?;
            if restart_identity {
                for sequence in self.catalog().sequences_of(table.oid()).cloned().collect::<Vec<_>>() {
                    self.alter_sequence(&sequence, &[SequenceOption::Restart(None)]).await?;
                }
            }
        }
        Ok(())
    }

    pub async fn empty(&self, table: &Arc<Table>) -> Result<()> {
        self.editor.empty(table).await?;
        for index in &table.indexes {
            self.editor.empty(&index.layout(table).entries).await?;
        }
        Ok(())
    }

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
