//! ALTER: the order in which its clauses run, and those that serve every kind of relation: name, schema and owner.

use bennu_pg::{Error, Result, bail, error};

use super::change::CatalogChange;
use crate::catalog::{Header, Object, Oid, Relation};
use crate::syntax::QualifiedName;
use crate::syntax::ddl::{Alteration, ColumnChange, ObjectKind, RuleDefinition};

/// As in PostgreSQL, a statement's clauses run in this order, whatever the order written. New types follow the drops.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pass {
    Drop,
    AddColumn,
    Change,
    AddKey,
    AddConstraint,
}

impl Pass {
    fn of(alteration: &Alteration) -> Self {
        match alteration {
            Alteration::DropColumn { .. } | Alteration::DropConstraint { .. } => Self::Drop,
            Alteration::Column(_, change) if change.is_drop() => Self::Drop,
            Alteration::AddColumn { .. } => Self::AddColumn,
            Alteration::AddConstraint(added) if !matches!(added.rule, RuleDefinition::ForeignKey(_)) => Self::AddKey,
            Alteration::AddConstraint(_) | Alteration::ValidateConstraint(_) => Self::AddConstraint,
            _ => Self::Change,
        }
    }
}

impl CatalogChange<'_> {
    pub async fn alter(
        &mut self,
        kind: ObjectKind,
        name: &QualifiedName,
        if_exists: bool,
        alterations: &[Alteration],
    ) -> Result<()> {
        if matches!(kind, ObjectKind::Schema | ObjectKind::Database | ObjectKind::Role) {
            return self.alter_namespace(kind, &name.name, alterations).await;
        }
        let Some(relation) = self.catalog().find_relation(&self.path, name)? else {
            return self.skip_or_fail(if_exists, error!(UndefinedTable, "relation \"{name}\" does not exist"));
        };
        // ALTER TABLE serves for every kind of relation, and pg_dump counts on that.
        if kind != ObjectKind::Table {
            kind.check(&relation)?;
        }
        self.check_owns(&relation)?;

        let (mut steps, mut retypes, mut options) = (Vec::new(), Vec::new(), Vec::new());
        for alteration in alterations {
            match alteration {
                Alteration::Tuning(clause) => self.note_no_effect(clause),
                Alteration::Options(some) => options.extend_from_slice(some),
                Alteration::Retype(retype) => retypes.push(&**retype),
                step => steps.push(step),
            }
        }
        steps.sort_by_key(|step| Pass::of(step));
        let (drops, others) = steps.split_at(steps.partition_point(|step| Pass::of(step) == Pass::Drop));
        for step in drops {
            self.alter_once(relation.oid(), step).await?;
        }
        if !retypes.is_empty() {
            self.retype(relation.clone().into_table()?.oid(), &retypes).await?;
        }
        for step in others {
            self.alter_once(relation.oid(), step).await?;
        }
        if options.is_empty() {
            return Ok(());
        }
        if let Relation::View(_) = relation {
            return Err(Error::unsupported("altering a view's options").with_hint("Use CREATE OR REPLACE VIEW."));
        }
        let Relation::Table(_) = relation else {
            return options.iter().try_for_each(|option| self.accept_tuning(option));
        };
        self.alter_options(relation.oid(), &options).await
    }

    async fn alter_once(&mut self, oid: Oid, alteration: &Alteration) -> Result<()> {
        let relation = &self.catalog().relation(oid).ok_or_else(|| Error::internal("an altered relation has gone"))?;
        match (relation, alteration) {
            (Relation::Index { table, oid }, Alteration::Rename(name)) => self.rename_index(table, *oid, name).await,
            (Relation::Index { .. }, _) => bail!(WrongObjectType, "index \"{}\" can only be renamed", relation.name()),
            (_, Alteration::Rename(name)) => {
                self.is_taken(relation.schema(), name, false)?;
                self.change_header(relation, |header| header.name = name.clone()).await
            }
            (_, Alteration::SetSchema(name)) => self.set_schema(relation, name).await,
            (_, Alteration::Owner(role)) => {
                let owner = self.new_owner(role)?;
                self.change_with_sequences(relation, |header| {
                    header.owner = owner;
                    header.grants.retain(|grant| grant.grantee != owner);
                })
                .await
            }
            (Relation::Sequence(sequence), Alteration::Sequence(options)) => {
                self.alter_sequence(sequence, options).await
            }
            (Relation::View(view), Alteration::Column(column, change)) => match &**change {
                ColumnChange::Rename(name) => self.rename_view_column(view, &column.name, name).await,
                _ => Err(Error::unsupported("any change to a view's column but RENAME")),
            },
            (Relation::Table(table), _) => self.alter_table(table, alteration).await,
            _ => bail!(WrongObjectType, "\"{}\" is not a table", relation.name()),
        }
    }

    async fn set_schema(&mut self, relation: &Relation, schema: &str) -> Result<()> {
        if self.catalog().is_temporary(relation.schema()) || schema.starts_with("pg_temp") {
            bail!(FeatureNotSupported, "cannot move objects into or out of temporary schemas");
        }
        if matches!(relation, Relation::Sequence(sequence) if sequence.owned_by.is_some()) {
            bail!(FeatureNotSupported, "cannot move an owned sequence into another schema");
        }
        let name = QualifiedName { schema: Some(schema.to_owned()), ..QualifiedName::bare(relation.name()) };
        let schema = self.creation_schema(&name, false).await?;
        self.change_with_sequences(relation, |header| header.schema = schema).await
    }

    /// A table's sequences keep its schema and its owner.
    async fn change_with_sequences(
        &mut self,
        relation: &Relation,
        change: impl Fn(&mut Header) + Send + Sync,
    ) -> Result<()> {
        let sequences = self.catalog().sequences_of(relation.oid()).cloned().map(Relation::Sequence);
        for relation in [relation.clone()].into_iter().chain(sequences).collect::<Vec<_>>() {
            self.change_header(&relation, &change).await?;
        }
        Ok(())
    }

    async fn change_header(&mut self, relation: &Relation, change: impl FnOnce(&mut Header) + Send) -> Result<()> {
        let Some(mut object) = Object::of_relation(relation) else { return Ok(()) };
        object.header_mut().into_iter().zip([change]).for_each(|(header, change)| change(header));
        self.editor.put(object).await
    }
}
