//! TRUNCATE, which empties tables and their indexes without reading a row.

use std::sync::Arc;

use bennu_pg::{Result, error};

use crate::catalog::{Privilege, Relation, Table};
use crate::ddl::change::CatalogChange;
use crate::syntax::QualifiedName;
use crate::syntax::ddl::SequenceOption;
use crate::write;

impl CatalogChange<'_> {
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
}
