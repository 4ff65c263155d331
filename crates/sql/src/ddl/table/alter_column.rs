//! Adding and changing columns. Adding one rewrites the table only if its default differs by row.

use std::sync::Arc;

use bennu_pg::{Result, Typed, bail, error};
use bennu_store::value::Datum;
use datafusion::common::DFSchema;
use datafusion::logical_expr::Volatility;

use super::column;
use super::soundness::check_table;
use crate::bind::Clause;
use crate::catalog::{Column, ColumnDefault, Oid, Table};
use crate::ddl::change::CatalogChange;
use crate::ddl::drop::Target;
use crate::ddl::expression::{relabel, volatility};
use crate::ddl::rows::Conversions;
use crate::execute::Compiled;
use crate::syntax::ddl::{ColumnChange, ColumnDefinition, ColumnName};

impl CatalogChange<'_> {
    pub async fn add_column(&mut self, oid: Oid, definition: &ColumnDefinition, if_not_exists: bool) -> Result<()> {
        let mut table = self.draft(oid)?;
        let id = match column::declare(&mut table, &definition.name, definition) {
            Ok(id) => id,
            Err(error) => return self.skip_or_fail(if_not_exists && error.message.ends_with("already exists"), error),
        };
        if let Some(sequence) = self.define_default(&mut table, id, definition)? {
            self.editor.put(sequence).await?;
        }
        let column = table.column_mut(id)?.clone();
        match self.shared_value(&table, &column)? {
            None => self.rewrite(table, Conversions::new()).await?,
            Some(fill) => {
                check_table(self.catalog(), &table)?;
                let needs_empty_table = fill.is_null() && !column.nullable;
                // The rows are read as if the column were nullable, or the planner would take its word for it.
                table.column_mut(id)?.nullable |= needs_empty_table;
                self.editor.put_table(Arc::new(table), Some((id, fill))).await?;
                if needs_empty_table {
                    self.set_not_null(oid, &column).await?;
                }
            }
        }
        for constraint in &definition.constraints {
            self.add_constraint(oid, constraint).await?;
        }
        Ok(())
    }

    /// The value that a new column has in every old row, if it is the same for all.
    fn shared_value(&self, table: &Table, column: &Column) -> Result<Option<Datum>> {
        let value: Typed = match &column.default {
            None => return Ok(Some(Datum::Null)),
            Some(ColumnDefault::Expression(default)) => {
                self.column_value(table, column, &default.parse()?, Clause::Default)?.1
            }
            Some(_) => return Ok(None),
        };
        if volatility(&value) == Volatility::Volatile {
            return Ok(None);
        }
        let value = Compiled::new(value.expr, &DFSchema::empty())?.value(&self.latest())?.to_array()?;
        Datum::at(&value, 0).map(Some).map_err(bennu_pg::Error::internal)
    }

    pub async fn alter_column(&mut self, table: &Arc<Table>, name: &ColumnName, change: &ColumnChange) -> Result<()> {
        let column = table.column_named(name.family.as_deref(), &name.name)?;
        let (id, oid) = (column.id, table.oid());
        let subject = format!("column \"{}\" of relation \"{}\"", column.label, table.name());
        let sequence = match column.default {
            Some(ColumnDefault::Sequence(sequence)) if column.identity.is_some() => {
                self.catalog().sequence(sequence).cloned()
            }
            _ => None,
        };
        let mut draft = Table::clone(table);
        match (change, sequence) {
            (ColumnChange::Rename(name), _) => {
                column::check_name_is_free(table, column.family, name)?;
                draft.column_mut(id)?.name = name.clone();
                relabel(&mut draft)?;
            }
            (ColumnChange::Tuning(setting), _) => self.note_no_effect(setting),

            (ColumnChange::Default(_) | ColumnChange::Nullable(true), Some(_)) => {
                bail!(SyntaxError, "{subject} is an identity column")
            }
            (ColumnChange::Default(_), _) if column.generated().is_some() => {
                bail!(SyntaxError, "{subject} is a generated column")
            }
            (ColumnChange::Default(None), _) => draft.column_mut(id)?.default = None,
            (ColumnChange::Default(Some(written)), _) => {
                draft.column_mut(id)?.default = self.default(table, column, written)?
            }

            (ColumnChange::Nullable(wanted), _) if *wanted == column.nullable => return Ok(()),
            (ColumnChange::Nullable(false), _) => return self.set_not_null(oid, column).await,
            (ColumnChange::Nullable(true), _) if table.is_key(id) => {
                bail!(InvalidTableDefinition, "column \"{}\" is in a primary key", column.label)
            }
            (ColumnChange::Nullable(true), _) => draft.column_mut(id)?.nullable = true,

            (ColumnChange::AddIdentity(identity, options), _) => {
                if column.nullable || column.default.is_some() {
                    bail!(
                        ObjectNotInPrerequisiteState,
                        "{subject} must be NOT NULL and have no default before identity can be added"
                    );
                }
                let sequence = self.count_by_sequence(&mut draft, id, Some(*identity), options)?;
                self.editor.put(sequence).await?;
            }
            (ColumnChange::AlterIdentity(identity, options), Some(sequence)) => {
                self.alter_sequence(&sequence, options).await?;
                draft.column_mut(id)?.identity = identity.or(column.identity);
            }
            (ColumnChange::DropIdentity { .. }, Some(sequence)) => {
                *draft.column_mut(id)? = Column { default: None, identity: None, ..column.clone() };
                self.put_table(draft).await?;
                return self.drop_targets(vec![Target::Object(sequence.header.oid)], false).await;
            }
            (ColumnChange::AlterIdentity(..) | ColumnChange::DropIdentity { .. }, None) => {
                let skip = matches!(change, ColumnChange::DropIdentity { if_exists: true });
                return self
                    .skip_or_fail(skip, error!(ObjectNotInPrerequisiteState, "{subject} is not an identity column"));
            }
            (ColumnChange::DropExpression { if_exists }, _) if column.generated().is_none() => {
                return self.skip_or_fail(
                    *if_exists,
                    error!(ObjectNotInPrerequisiteState, "{subject} is not a stored generated column"),
                );
            }
            (ColumnChange::DropExpression { .. }, _) => draft.column_mut(id)?.default = None,
        }
        self.put_table(draft).await.map(drop)
    }

    async fn set_not_null(&mut self, oid: Oid, column: &Column) -> Result<()> {
        let table = self.table(oid)?;
        self.editor.lock_out_writers(&table).await?;
        self.check_no_nulls(&table, column).await?;
        let mut table = Arc::unwrap_or_clone(table);
        table.column_mut(column.id)?.nullable = false;
        // A rowkey encodes a nullable column differently.
        if table.is_key(column.id) {
            self.rewrite(table, Conversions::new()).await
        } else {
            self.put_table(table).await.map(drop)
        }
    }
}
