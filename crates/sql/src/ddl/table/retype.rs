//! Changing columns' types. One statement's changes share one rewrite, and a longer text type needs none.

use std::sync::Arc;

use bennu_pg::{CastContext, Error, Modifier, Result, Type, bail, error};
use bennu_store::ColumnId;
use sqlparser::ast;

use super::column;
use crate::bind::{Clause, type_of};
use crate::catalog::{Column, ColumnDefault, IndexTerm, Oid, Table};
use crate::ddl::change::CatalogChange;
use crate::ddl::drop::Target;
use crate::ddl::rows::{Conversion, Conversions};
use crate::syntax::ddl::{Retype, SequenceOption};
use crate::syntax::without_parentheses;
use crate::syntax::words::fold;
use crate::syntax::{parse_expression, to_ident};
use crate::write;

impl CatalogChange<'_> {
    pub async fn retype(&mut self, oid: Oid, changes: &[&Retype]) -> Result<()> {
        let old = self.table(oid)?;
        let (mut table, mut conversions) = (Table::clone(&old), Conversions::new());
        let mut needs_rewrite = false;
        for Retype { column, ty, using } in changes {
            let (column, ty) = (old.column_named(column.family.as_deref(), &column.name)?, type_of(ty)?);
            let is_cast = using.as_ref().is_none_or(|using| is_plain_cast(using, column, &ty));
            let sql = self.conversion(&old, column, &ty, using.as_ref())?;
            if conversions.insert(column.id, Conversion { sql, is_cast }).is_some() {
                bail!(FeatureNotSupported, "cannot alter type of column \"{}\" twice", column.label);
            }
            needs_rewrite |= !(is_cast && holds_every_value(&ty, &column.ty));
            table.column_mut(column.id)?.ty = ty;
            self.retype_default(&mut table, column).await?;
        }
        self.rebind_expressions(&mut table)?;
        if !needs_rewrite {
            return self.put_table(table).await.map(drop);
        }
        let changed: Vec<ColumnId> = conversions.keys().copied().collect();
        self.rewrite(table, conversions).await?;
        self.recheck_foreign_keys(oid, &changed).await
    }

    /// The SQL that gives a column's new value from the old row.
    fn conversion(&self, table: &Table, column: &Column, ty: &Type, using: Option<&ast::Expr>) -> Result<String> {
        let name = &column.label;
        column::check_storable(name, ty)?;
        if let Some(view) = self.catalog().views_using(table.oid(), column.id).next() {
            let detail = format!("{} depends on column \"{name}\"", self.title(Target::Object(view.header.oid)));
            return Err(
                error!(FeatureNotSupported, "cannot alter type of a column used by a view or rule").with_detail(detail)
            );
        }
        if table.columns.iter().filter_map(Column::generated).any(|from| from.columns.contains(&column.id)) {
            bail!(FeatureNotSupported, "cannot alter type of a column used by a generated column");
        }
        let itself = ast::Expr::Identifier(to_ident(name));
        let (conversion, value) = self.row_expression(table, using.unwrap_or(&itself), Clause::Check)?;
        if !self.binder().typing.can_cast(&value.ty, ty, CastContext::Assignment) {
            let error =
                error!(DatatypeMismatch, "column \"{name}\" cannot be cast automatically to type {}", ty.plain());
            return Err(error.with_hint(format!("You might need to specify \"USING {itself}::{ty}\".")));
        }
        Ok(if value.ty == Type::Unknown {
            format!("({})::{}", conversion.text, unlimited(ty))
        } else {
            conversion.text
        })
    }

    async fn recheck_foreign_keys(&mut self, oid: Oid, changed: &[ColumnId]) -> Result<()> {
        let (catalog, table) = (self.catalog().clone(), self.table(oid)?);
        let has_changed = |columns: &[ColumnId]| columns.iter().any(|id| changed.contains(id));
        let mut keys: Vec<_> =
            catalog.references_to(oid).filter(|(.., key)| has_changed(&key.parent_columns)).collect();
        keys.extend(
            table.foreign_keys().filter(|(_, key)| has_changed(&key.columns)).map(|(it, key)| (&table, it, key)),
        );
        for (child, constraint, key) in keys {
            self.check_key_types(child, &constraint.name, key)?;
            self.editor.put_table(child.clone(), None).await?;
            self.rebind_parent(constraint).await?;
            if constraint.validated {
                write::validate(&self.reader()?, child, constraint).await?;
            }
        }
        Ok(())
    }

    /// A default keeps the value that it had in the `old` column, so a bare literal gets that column's type.
    async fn retype_default(&mut self, table: &mut Table, old: &Column) -> Result<()> {
        let (id, column) = (old.id, table.column_mut(old.id)?.clone());
        let cannot_cast = |cause: Error| {
            let (name, ty) = (&column.label, column.ty.plain());
            error!(DatatypeMismatch, "default for column \"{name}\" cannot be cast automatically to type {ty}")
                .with_detail(&cause.message)
        };
        match &column.default {
            Some(ColumnDefault::Generated(value)) => {
                self.column_value(table, &column, &value.parse()?, Clause::Generated).map(drop).map_err(cannot_cast)
            }
            Some(ColumnDefault::Expression(default)) => {
                let mut written = default.parse()?;
                if self.row_expression(table, &written, Clause::Default)?.1.ty == Type::Unknown {
                    written = parse_expression(&format!("{written}::{}", unlimited(&old.ty)))?;
                }
                table.column_mut(id)?.default = self.default(table, &column, &written).map_err(cannot_cast)?;
                Ok(())
            }
            Some(ColumnDefault::Sequence(oid)) => match self.catalog().sequence(*oid).cloned() {
                Some(sequence) if column.identity.is_some() => {
                    let ty = ast::DataType::Custom(vec![ast::Ident::new(column.ty.name())].into(), Vec::new());
                    self.alter_sequence(&sequence, &[SequenceOption::As(ty)]).await
                }
                _ if !column.ty.is_integer() => {
                    let call = parse_expression(&format!("nextval('{oid}'::regclass)"))?;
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
        for (_, condition) in table.checks() {
            self.condition(table, &condition.parse()?, Clause::Check, "CHECK")?;
        }
        Ok(())
    }
}

/// The name of a type without its length. A bare `character` would have a length of one.
fn unlimited(ty: &Type) -> String {
    let name = ty.plain().to_string();
    if *ty.element().unwrap_or(ty).base() == Type::Bpchar { name.replace("character", "bpchar") } else { name }
}

/// Whether USING says only `column::ty`, as migrations do whether or not it is needed.
fn is_plain_cast(using: &ast::Expr, column: &Column, ty: &Type) -> bool {
    match without_parentheses(using) {
        ast::Expr::Identifier(name) => fold(name) == column.label,
        ast::Expr::Cast { expr, data_type, .. } => {
            type_of(data_type).is_ok_and(|cast| cast == *ty) && is_plain_cast(expr, column, ty)
        }
        _ => false,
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
