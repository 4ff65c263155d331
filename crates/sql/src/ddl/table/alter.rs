//! ALTER TABLE's single clauses, and the options of a table that exists.

use std::sync::Arc;

use bennu_pg::{Result, bail};

use super::constraint::constraint_mut;
use crate::catalog::{Oid, Rule, Table};
use crate::ddl::change::CatalogChange;
use crate::ddl::drop::Target;
use crate::syntax::ddl::{Alteration, TableOption};

impl CatalogChange<'_> {
    pub async fn alter_table(&mut self, table: &Arc<Table>, alteration: &Alteration) -> Result<()> {
        let oid = table.oid();
        match alteration {
            Alteration::AddColumn { column, if_not_exists } => self.add_column(oid, column, *if_not_exists).await,
            Alteration::Column(name, change) => self.alter_column(table, name, change).await,
            Alteration::AddConstraint(definition) => self.add_constraint(oid, definition).await,
            Alteration::ValidateConstraint(name) => self.validate_constraint(oid, name).await,
            Alteration::DropColumn { name, if_exists, cascade } => {
                match table.column_named(name.family.as_deref(), &name.name) {
                    Ok(column) => self.drop_targets(vec![Target::Column(oid, column.id)], *cascade).await,
                    Err(error) => {
                        self.skip_or_fail(*if_exists && error.state == bennu_pg::SqlState::UndefinedColumn, error)
                    }
                }
            }
            Alteration::DropConstraint { name, if_exists, cascade } => {
                match constraint_mut(&mut self.draft(oid)?, name) {
                    Ok(constraint) => self.drop_targets(vec![Target::Constraint(oid, constraint.oid)], *cascade).await,
                    Err(missing) => self.skip_or_fail(*if_exists, missing),
                }
            }
            Alteration::ConstraintTiming(name, timing) => {
                let mut draft = self.draft(oid)?;
                let constraint = constraint_mut(&mut draft, name)?;
                let Rule::ForeignKey(key) = &mut constraint.rule else {
                    bail!(WrongObjectType, "constraint \"{name}\" is not a foreign key constraint");
                };
                key.timing = *timing;
                let constraint = constraint.clone();
                self.editor.put(draft).await?;
                self.rebind_parent(&constraint).await
            }
            Alteration::RenameConstraint { from, to } => {
                if table.constraint(to).is_some() {
                    bail!(DuplicateObject, "constraint \"{to}\" for relation \"{}\" already exists", table.name());
                }
                let mut draft = self.draft(oid)?;
                let constraint = constraint_mut(&mut draft, from)?;
                constraint.name = to.clone();
                match constraint.index() {
                    Some(index) => self.rename_index(table, index, to).await,
                    None => self.editor.put(draft).await,
                }
            }
            _ => bail!(WrongObjectType, "\"{}\" is not a sequence", table.name()),
        }
    }

    pub async fn alter_options(&mut self, oid: Oid, options: &[TableOption]) -> Result<()> {
        let (old, mut table) = (self.table(oid)?, self.draft(oid)?);
        self.apply_options(&mut table, options, false)?;
        let table = self.put_table(table).await?;
        for index in &table.indexes {
            // From now on its copies of that column will be trusted.
            if index.columns_read().any(|id| old.expires(id) && !table.expires(id)) {
                self.refill(&table, index).await?;
            }
        }
        Ok(())
    }

    /// An index and the constraint that it enforces have one name.
    pub async fn rename_index(&mut self, table: &Table, oid: Oid, name: &str) -> Result<()> {
        self.is_taken(table.header.schema, name, false)?;
        let mut table = table.clone();
        for constraint in table.constraints.iter_mut().filter(|constraint| constraint.index() == Some(oid)) {
            constraint.name = name.to_owned();
        }
        for index in table.indexes.iter_mut().filter(|index| index.oid == oid) {
            Arc::make_mut(index).name = name.to_owned();
        }
        self.editor.put(table).await
    }
}
