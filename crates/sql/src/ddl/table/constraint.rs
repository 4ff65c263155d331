//! Adding and validating constraints.

use std::sync::Arc;

use bennu_pg::{CastContext, Result, Type, bail, error};
use bennu_store::ColumnId;

use crate::bind::Clause;
use crate::catalog::{Constraint, ForeignKey, Index, IndexKey, KeyPart, Oid, Privilege, Relation, Rule, Table};
use crate::ddl::change::CatalogChange;
use crate::ddl::expression::refuse_stamp_in_index;
use crate::ddl::rows::Conversions;
use crate::syntax::ddl::{ColumnName, ConstraintDefinition, KeyColumn, References, RuleDefinition};
use crate::write;

impl CatalogChange<'_> {
    /// Adds a constraint to a definition, without looking at any row.
    pub fn define_constraint(&self, table: &mut Table, definition: &ConstraintDefinition) -> Result<Constraint> {
        if let Some(name) = definition.name.as_ref().filter(|name| table.constraint(name).is_some()) {
            if matches!(definition.rule, RuleDefinition::Unique { .. }) {
                self.is_taken(table.header.schema, name, false)?;
            }
            bail!(DuplicateObject, "constraint \"{name}\" for relation \"{}\" already exists", table.name());
        }
        let name = |table: &Table, columns: &[ColumnId], label: &str| {
            let names: Vec<_> = columns.iter().filter_map(|id| Some(table.column(*id)?.name.as_str())).collect();
            definition.name.clone().unwrap_or_else(|| self.choose_name(table, &names, label))
        };
        let (name, rule) = match &definition.rule {
            RuleDefinition::PrimaryKey(key) => {
                let ids = key_columns(table, &key.iter().map(|part| part.name.clone()).collect::<Vec<_>>())?;
                let part = |(column, &KeyColumn { descending, row_timestamp, .. })| KeyPart {
                    column,
                    descending,
                    row_timestamp,
                };
                set_key(table, ids.iter().copied().zip(key).map(part).collect())?;
                for (id, _) in ids.into_iter().zip(key).filter(|(_, part)| part.nullable) {
                    table.column_mut(id)?.nullable = true;
                }
                (self.key_name(table, name(table, &[], "pkey")), Rule::PrimaryKey { index: self.editor.new_oid()? })
            }
            RuleDefinition::Unique { columns, include, nulls_equal } => {
                refuse_stamp_in_index(columns.iter().chain(include).map(|column| &column.name))?;
                let (columns, include) = (key_columns(table, columns)?, key_columns(table, include)?);
                let name = name(table, &[columns.as_slice(), &include].concat(), "key");
                let keys = columns.iter().map(|id| IndexKey::column(*id, false)).collect();
                let index = Index::new(self.editor.new_oid()?, name.clone(), keys);
                let rule = Rule::Unique { index: index.oid };
                table.indexes.push(Arc::new(Index { unique: true, nulls_equal: *nulls_equal, include, ..index }));
                (name, rule)
            }
            RuleDefinition::OfIndex { index, primary } => self.adopt_index(table, index, *primary, definition)?,
            RuleDefinition::Check(written) => {
                let (condition, _) = self.condition(table, written, Clause::Check, "CHECK")?;
                let only_column = if condition.columns.len() == 1 { &condition.columns[..] } else { &[] };
                (name(table, only_column, "check"), Rule::Check(condition))
            }
            RuleDefinition::ForeignKey(references) => {
                let key = self.foreign_key(table, references)?;
                (name(table, &key.columns, "fkey"), Rule::ForeignKey(key))
            }
        };
        let constraint =
            Constraint { validated: !definition.not_valid, ..Constraint::new(self.editor.new_oid()?, name, rule) };
        if definition.not_valid && constraint.index().is_some() {
            bail!(FeatureNotSupported, "PRIMARY KEY and UNIQUE constraints cannot be marked NOT VALID");
        }
        if let Rule::ForeignKey(key) = &constraint.rule {
            self.check_key_types(table, &constraint.name, key)?;
        }
        table.constraints.push(constraint.clone());
        Ok(constraint)
    }

    /// In Phoenix a key's name belongs to its table, and most are called `pk`. Here it is an index's, unique in its
    /// schema.
    fn key_name(&self, table: &Table, wanted: String) -> String {
        let Some(Relation::Index { table: other, oid }) = self.catalog().relation_in(table.header.schema, &wanted)
        else {
            return wanted;
        };
        if other.primary_key().is_none_or(|key| key.index() != Some(oid)) {
            return wanted;
        }
        let name = self.choose_name(table, &[], "pkey");
        self.notice(format!("\"{wanted}\" is the key of table \"{}\", so this one is called \"{name}\"", other.name()));
        name
    }

    /// Makes a unique index a constraint's. As the primary key's, it gives way to the rowkey.
    fn adopt_index(
        &self,
        table: &mut Table,
        name: &str,
        primary: bool,
        definition: &ConstraintDefinition,
    ) -> Result<(String, Rule)> {
        let Some(position) = table.indexes.iter().position(|index| index.name == name) else {
            bail!(UndefinedObject, "index \"{name}\" does not exist");
        };
        let mut index = Arc::unwrap_or_clone(table.indexes.remove(position));
        let Some(columns) = index.plain_columns().filter(|_| index.unique && index.predicate.is_none()) else {
            bail!(WrongObjectType, "\"{name}\" is not a unique index of plain columns and every row");
        };
        let is_referenced = self.catalog().references_to(table.oid()).any(|it| it.2.parent_index == Some(index.oid));
        if table.constraint_of_index(index.oid).is_some() || (primary && is_referenced) {
            bail!(ObjectNotInPrerequisiteState, "index \"{name}\" is already associated with a constraint");
        }
        index.name = definition.name.clone().unwrap_or(index.name);
        if !primary {
            let adopted = (index.name.clone(), Rule::Unique { index: index.oid });
            table.indexes.insert(position, Arc::new(index));
            return Ok(adopted);
        }
        let part =
            |(column, key): (ColumnId, &IndexKey)| KeyPart { descending: key.descending, ..KeyPart::ascending(column) };
        set_key(table, columns.into_iter().zip(&index.keys).map(part).collect())?;
        Ok((index.name, Rule::PrimaryKey { index: self.editor.new_oid()? }))
    }

    /// Adds a constraint to a table that may have rows.
    pub async fn add_constraint(&mut self, table: Oid, definition: &ConstraintDefinition) -> Result<()> {
        let mut table = self.draft(table)?;
        let constraint = self.define_constraint(&mut table, definition)?;
        if let Rule::PrimaryKey { .. } = constraint.rule {
            return self.rewrite(table, Conversions::new()).await;
        }
        let table = self.put_table(table).await?;
        self.rebind_parent(&constraint).await?;
        match constraint.index().and_then(|oid| table.index(oid)) {
            Some(_) if matches!(definition.rule, RuleDefinition::OfIndex { .. }) => Ok(()),
            Some(index) => self.fill_index(&table, index).await,
            None if constraint.validated => write::validate(&self.reader()?, &table, &constraint).await,
            None => Ok(()),
        }
    }

    pub async fn validate_constraint(&mut self, table: Oid, name: &str) -> Result<()> {
        let mut table = self.draft(table)?;
        let constraint = constraint_mut(&mut table, name)?;
        if constraint.index().is_some() {
            bail!(WrongObjectType, "constraint \"{name}\" is not a foreign key or check constraint");
        }
        constraint.validated = true;
        let constraint = constraint.clone();
        let table = self.put_table(table).await?;
        self.rebind_parent(&constraint).await?;
        write::validate(&self.reader()?, &table, &constraint).await
    }

    /// Those who write a foreign key's parent must learn of the key, or of its going.
    pub async fn rebind_parent(&mut self, constraint: &Constraint) -> Result<()> {
        let Rule::ForeignKey(key) = &constraint.rule else { return Ok(()) };
        match self.catalog().table(key.parent).cloned() {
            Some(parent) => self.editor.put_table(parent, None).await,
            None => Ok(()),
        }
    }

    fn foreign_key(&self, table: &Table, references: &References) -> Result<ForeignKey> {
        let parent = self.catalog().resolve(&self.path, &references.parent)?;
        let Relation::Table(stored) = &parent else {
            bail!(WrongObjectType, "referenced relation \"{}\" is not a table", parent.name());
        };
        self.check_privilege(&parent, Privilege::References)?;
        let parent = stored;
        self.check_not_tenant_of(parent)?;
        if parent.on_commit.is_some() != table.on_commit.is_some() {
            let kind = if table.on_commit.is_some() { "temporary" } else { "permanent" };
            bail!(InvalidTableDefinition, "constraints on {kind} tables may reference only {kind} tables");
        }
        let columns = key_columns(table, &references.columns)?;
        let primary_key = parent.primary_key().map(|key| key.columns(parent));
        let parent_columns = match (key_columns(parent, &references.parent_columns)?, &primary_key) {
            (named, _) if !named.is_empty() => named,
            (_, Some(key)) => key.clone(),
            (_, None) => bail!(UndefinedObject, "there is no primary key for referenced table \"{}\"", parent.name()),
        };
        let same = |unique: &Vec<ColumnId>| {
            unique.len() == parent_columns.len() && unique.iter().all(|id| parent_columns.contains(id))
        };
        let parent_index = if primary_key.as_ref().is_some_and(same) {
            None
        } else {
            let fits = |index: &&Arc<Index>| {
                index.unique && index.predicate.is_none() && index.plain_columns().as_ref().is_some_and(same)
            };
            let index = parent.indexes.iter().find(fits).ok_or_else(|| {
                let name = parent.name();
                error!(
                    InvalidForeignKey,
                    "there is no unique constraint matching given keys for referenced table \"{name}\""
                )
            })?;
            Some(index.oid)
        };
        if columns.len() != parent_columns.len() {
            bail!(InvalidForeignKey, "number of referencing and referenced columns for foreign key disagree");
        }
        let &References { match_full, on_delete, on_update, timing, .. } = references;
        Ok(ForeignKey {
            columns,
            parent: parent.oid(),
            parent_columns,
            parent_index,
            match_full,
            on_delete,
            on_update,
            timing,
        })
    }

    pub fn check_key_types(&self, table: &Table, name: &str, key: &ForeignKey) -> Result<()> {
        let parent = self.table(key.parent)?;
        let pairs = key.columns.iter().zip(&key.parent_columns);
        for (from, to) in pairs.filter_map(|(from, to)| table.column(*from).zip(parent.column(*to))) {
            let both = |test: fn(&Type) -> bool| test(&from.ty) && test(&to.ty);
            if !both(Type::is_integer) && !self.binder().typing.can_cast(&from.ty, &to.ty, CastContext::Implicit) {
                let (from_type, to_type) = (from.ty.plain(), to.ty.plain());
                let detail = format!(
                    "Key columns \"{}\" and \"{}\" are of incompatible types: {from_type} and {to_type}.",
                    from.label, to.label
                );
                return Err(error!(DatatypeMismatch, "foreign key constraint \"{name}\" cannot be implemented")
                    .with_detail(detail));
            }
        }
        Ok(())
    }
}

pub fn constraint_mut<'a>(table: &'a mut Table, name: &str) -> Result<&'a mut Constraint> {
    let missing = error!(UndefinedObject, "constraint \"{name}\" of relation \"{}\" does not exist", table.name());
    table.constraints.iter_mut().find(|constraint| constraint.name == name).ok_or(missing)
}

fn key_columns(table: &Table, names: &[ColumnName]) -> Result<Vec<ColumnId>> {
    let mut ids = Vec::new();
    for name in names {
        let column = table.find_column(name.family.as_deref(), &name.name)?;
        let id = column.ok_or_else(|| error!(UndefinedColumn, "column \"{name}\" named in key does not exist"))?.id;
        if ids.contains(&id) {
            bail!(DuplicateColumn, "column \"{name}\" appears twice in a key");
        }
        ids.push(id);
    }
    Ok(ids)
}

/// Replaces a table's hidden row id by a key.
pub(super) fn set_key(table: &mut Table, key: Vec<KeyPart>) -> Result<()> {
    if table.primary_key().is_some() {
        bail!(InvalidTableDefinition, "multiple primary keys for table \"{}\" are not allowed", table.name());
    }
    table.columns.retain(|column| !column.is_row_id());
    for part in &key {
        table.column_mut(part.column)?.nullable = false;
    }
    table.key = key;
    Ok(())
}
