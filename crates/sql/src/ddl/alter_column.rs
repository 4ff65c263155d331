//! Adding and changing columns. Only a new type, or a default that differs by row, rewrites the table.

use std::sync::Arc;

use bennu_pg::{CastContext, Modifier, Result, SqlState, Type, Typed, bail, error};
use bennu_store::ColumnId;
use bennu_store::value::Datum;
use datafusion::common::DFSchema;
use datafusion::logical_expr::Volatility;
use sqlparser::ast;

use super::constraint::check_table;
use super::drop::Target;
use super::expression::{relabel, volatility};
use super::rows::Conversions;
use super::{Change, column};
use crate::bind::{Clause, type_of};
use crate::catalog::{Column, ColumnDefault, IndexTerm, Oid, Rule, Table, View, to_ident};
use crate::execute::Compiled;
use crate::syntax::ddl::{ColumnChange, ColumnDefinition, ColumnName, SequenceOption};
use crate::write;

impl Change<'_> {
    pub async fn add_column(&mut self, oid: Oid, definition: &ColumnDefinition, if_not_exists: bool) -> Result<()> {
        let mut table = self.draft(oid)?;
        let id = match column::declare(&mut table, definition) {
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
            (ColumnChange::Retype { ty, using }, _) => {
                return self.retype(table, column, type_of(ty)?, using.as_ref()).await;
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

    async fn retype(&mut self, old: &Arc<Table>, column: &Column, ty: Type, using: Option<&ast::Expr>) -> Result<()> {
        let (id, name) = (column.id, &column.label);
        column::check_storable(name, &ty)?;
        if let Some(view) = self.catalog().views_using(old.oid(), id).next() {
            let detail = format!("{} depends on column \"{name}\"", self.title(Target::Object(view.header.oid)));
            return Err(
                error!(FeatureNotSupported, "cannot alter type of a column used by a view or rule").with_detail(detail)
            );
        }
        if old.columns.iter().filter_map(Column::generated).any(|from| from.columns.contains(&id)) {
            bail!(FeatureNotSupported, "cannot alter type of a column used by a generated column");
        }
        let itself = ast::Expr::Identifier(to_ident(name));
        let (conversion, value) = self.row_expression(old, using.unwrap_or(&itself), Clause::Check)?;
        if !self.binder().typing.can_cast(&value.ty, &ty, CastContext::Assignment) {
            let error =
                error!(DatatypeMismatch, "column \"{name}\" cannot be cast automatically to type {}", ty.plain());
            return Err(error.with_hint(format!("You might need to specify \"USING {itself}::{ty}\".")));
        }

        let mut table = Table::clone(old);
        table.column_mut(id)?.ty = ty.clone();
        self.retype_default(&mut table, id).await?;
        self.rebind_expressions(&mut table)?;
        if using.is_none() && holds_every_value(&ty, &column.ty) {
            return self.put_table(table).await.map(drop);
        }
        self.rewrite(table, Conversions::from([(id, conversion.text)])).await?;

        let catalog = self.catalog().clone();
        let table = self.table(old.oid())?;
        let from_it = table
            .foreign_keys()
            .filter(|(_, key)| key.columns.contains(&id))
            .map(|(constraint, key)| (&table, constraint, key));
        let to_it = catalog.references_to(table.oid()).filter(|(_, _, key)| key.parent_columns.contains(&id));
        for (child, constraint, key) in from_it.chain(to_it).collect::<Vec<_>>() {
            self.check_key_types(child, &constraint.name, key)?;
            self.editor.put_table(child.clone(), None).await?;
            self.rebind_parent(constraint).await?;
            if constraint.validated {
                write::validate(&self.reader()?, child, constraint).await?;
            }
        }
        Ok(())
    }

    async fn retype_default(&mut self, table: &mut Table, id: ColumnId) -> Result<()> {
        let column = table.column_mut(id)?.clone();
        match &column.default {
            Some(ColumnDefault::Expression(default) | ColumnDefault::Generated(default)) => {
                let clause = if column.generated().is_some() { Clause::Generated } else { Clause::Default };
                self.column_value(table, &column, &default.parse()?, clause).map(drop).map_err(|error| {
                    let (name, ty) = (&column.label, column.ty.plain());
                    let refusal = format!("default for column \"{name}\" cannot be cast automatically to type {ty}");
                    bennu_pg::Error::new(SqlState::DatatypeMismatch, refusal).with_detail(&error.message)
                })
            }
            Some(ColumnDefault::Sequence(oid)) => match self.catalog().sequence(*oid).cloned() {
                Some(sequence) if column.identity.is_some() => {
                    let ty = ast::DataType::Custom(vec![ast::Ident::new(column.ty.name())].into(), Vec::new());
                    self.alter_sequence(&sequence, &[SequenceOption::As(ty)]).await
                }
                _ if !column.ty.is_integer() => {
                    let call = crate::syntax::parse_expression(&format!("nextval('{oid}'::regclass)"))?;
                    table.column_mut(id)?.default = self.default(table, &column, &call)?;
                    Ok(())
                }
                _ => Ok(()),
            },
            Some(ColumnDefault::RowId) | None => Ok(()),
        }
    }

    /// Checks that a table's expressions still bind, and works out the types of its indexes' again.
    fn rebind_expressions(&self, table: &mut Table) -> Result<()> {
        let mut indexes = table.indexes.clone();
        for index in indexes.iter_mut().map(Arc::make_mut) {
            for key in &mut index.keys {
                if let IndexTerm::Expression(expression, _) = &key.term {
                    key.term = self.index_term(table, &expression.parse()?)?;
                }
            }
            if let Some(predicate) = &index.predicate {
                self.condition(table, &predicate.parse()?, Clause::IndexPredicate, "WHERE")?;
            }
        }
        table.indexes = indexes;
        for constraint in &table.constraints {
            if let Rule::Check(condition) = &constraint.rule {
                self.condition(table, &condition.parse()?, Clause::Check, "CHECK")?;
            }
        }
        Ok(())
    }

    pub async fn rename_view_column(&mut self, view: &View, from: &str, to: &str) -> Result<()> {
        let mut view = view.clone();
        if view.columns.iter().any(|column| column.name == to) {
            bail!(DuplicateColumn, "column \"{to}\" of relation \"{}\" already exists", view.header.name);
        }
        let column = view.columns.iter_mut().find(|column| column.name == from);
        column.ok_or_else(|| error!(UndefinedColumn, "column \"{from}\" does not exist"))?.name = to.to_owned();
        self.editor.put(view).await
    }
}

/// Whether every stored value of `old` is, byte for byte, a value of `new`.
fn holds_every_value(new: &Type, old: &Type) -> bool {
    let is_text = |ty: &Type| matches!(ty.base(), Type::Text | Type::Varchar);
    match (new.modifier(), old.modifier()) {
        _ if !is_text(new) || !is_text(old) => new == old,
        (Some(Modifier::Length(longer)), Some(Modifier::Length(shorter))) => longer >= shorter,
        (limit, _) => limit.is_none(),
    }
}
