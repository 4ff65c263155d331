//! DROP, of whole objects and of a table's parts, and what goes with them.
//!
//! Everything that can be dropped is a [`Target`]. Some of its dependents are parts of it and go quietly, as a
//! column's index does. The others, such as a view of it, stop the statement unless it says CASCADE.

mod dependents;

use std::collections::HashSet;
use std::sync::Arc;

use bennu_pg::{Error, Result, SqlState, bail, error};
use bennu_store::ColumnId;

use self::dependents::dependents;
use super::change::CatalogChange;
use super::expression::relabel;
use super::rows::Conversions;
use crate::catalog::{Catalog, Object, Oid, Relation, Rule};
use crate::syntax::QualifiedName;
use crate::syntax::ddl::ObjectKind;

/// The parts of a table come with its OID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Object(Oid),
    Column(Oid, ColumnId),
    Default(Oid, ColumnId),
    Constraint(Oid, Oid),
    Index(Oid, Oid),
}

impl CatalogChange<'_> {
    pub async fn drop_named(
        &mut self,
        kind: ObjectKind,
        names: &[QualifiedName],
        if_exists: bool,
        cascade: bool,
    ) -> Result<()> {
        let mut targets = Vec::new();
        for name in names {
            match kind {
                ObjectKind::Database => self.drop_database(&name.name, if_exists, cascade).await?,
                ObjectKind::Role => self.drop_role(&name.name, if_exists).await?,
                ObjectKind::Schema => targets.extend(self.schema_target(&name.name, if_exists)?),
                _ => targets.extend(self.relation_target(kind, name, if_exists)?),
            }
        }
        self.drop_targets(targets, cascade).await
    }

    fn schema_target(&self, name: &str, if_exists: bool) -> Result<Option<Target>> {
        let schema = match self.catalog().schema_named(&self.path, name) {
            Ok(schema) => schema,
            Err(missing) => return self.skip_or_fail(if_exists, missing).map(|()| None),
        };
        self.check_owner(schema.owner, "schema", name)?;
        if Catalog::is_system_schema(schema.oid) {
            bail!(
                DependentObjectsStillExist,
                "cannot drop schema {name} because it is required by the database system"
            );
        }
        Ok(Some(Target::Object(schema.oid)))
    }

    fn relation_target(&self, kind: ObjectKind, name: &QualifiedName, if_exists: bool) -> Result<Option<Target>> {
        let Some(relation) = self.catalog().find_relation(&self.path, name)? else {
            let state = if kind == ObjectKind::Index { SqlState::UndefinedObject } else { SqlState::UndefinedTable };
            let no_schema =
                name.schema.as_ref().and_then(|schema| self.catalog().schema_named(&self.path, schema).err());
            let missing = no_schema
                .unwrap_or_else(|| Error::new(state, format!("{} \"{}\" does not exist", kind.word(), name.name)));
            return self.skip_or_fail(if_exists, missing).map(|()| None);
        };
        kind.check(&relation)?;
        self.check_owns(&relation)?;
        let (target, whole) = match &relation {
            Relation::Index { table, oid } => {
                let constraint = table.constraint_of_index(*oid);
                (
                    Target::Index(table.oid(), *oid),
                    constraint.map(|constraint| Target::Constraint(table.oid(), constraint.oid)),
                )
            }
            Relation::Sequence(sequence) => {
                let column =
                    self.catalog().identity_of(sequence).map(|(table, column)| Target::Column(table.oid(), column.id));
                (Target::Object(relation.oid()), column)
            }
            _ => (Target::Object(relation.oid()), None),
        };
        match whole.map(|whole| self.title(whole)) {
            None => Ok(Some(target)),
            Some(whole) => Err(error!(
                DependentObjectsStillExist,
                "cannot drop {} because {whole} requires it",
                self.title(target)
            )
            .with_hint(format!("You can drop {whole} instead."))),
        }
    }

    pub async fn drop_targets(&mut self, named: Vec<Target>, cascade: bool) -> Result<()> {
        let mut doomed = named.clone();
        let mut seen: HashSet<Target> = doomed.iter().copied().collect();
        let mut uses: Vec<(Target, Target)> = Vec::new();
        let mut parts = seen.clone();
        let mut next = 0;
        while let Some(&target) = doomed.get(next) {
            let dependents = dependents(self.catalog(), target);
            uses.extend(dependents.users.iter().filter(|user| !seen.contains(user)).map(|user| (*user, target)));
            parts.extend(&dependents.parts);
            doomed.extend(
                dependents.parts.into_iter().chain(dependents.users).filter(|dependent| seen.insert(*dependent)),
            );
            next += 1;
        }
        let goes_anyway = |user: &Target| {
            parts.contains(user) || user.table().is_some_and(|table| seen.contains(&Target::Object(table)))
        };
        uses.retain(|(user, _)| !goes_anyway(user));
        self.announce(&named, &uses, cascade)?;
        let mut tables = doomed.iter().filter_map(|target| self.catalog().table(target.object()));
        tables.try_for_each(|table| self.check_not_tenant_of(table))?;

        for &target in doomed.iter().rev() {
            if target.table().is_none_or(|table| !seen.contains(&Target::Object(table))) {
                self.remove(target).await?;
            }
        }
        Ok(())
    }

    /// Says what else will go, or without CASCADE refuses.
    fn announce(&self, named: &[Target], uses: &[(Target, Target)], cascade: bool) -> Result<()> {
        let lines = |line: &dyn Fn(String, String) -> String| {
            uses.iter().map(|(user, used)| line(self.title(*user), self.title(*used))).collect::<Vec<_>>().join("\n")
        };
        if uses.is_empty() {
            return Ok(());
        }
        if !cascade {
            let refusal = match named {
                [only] => format!("cannot drop {} because other objects depend on it", self.title(*only)),
                _ => "cannot drop desired object(s) because other objects depend on them".into(),
            };
            return Err(Error::new(SqlState::DependentObjectsStillExist, refusal)
                .with_detail(lines(&|user, used| format!("{user} depends on {used}")))
                .with_hint("Use DROP ... CASCADE to drop the dependent objects too."));
        }
        let cascades = lines(&|user, _| format!("drop cascades to {user}"));
        match uses.len() {
            1 => self.notice(cascades),
            count => self
                .report(error!(SuccessfulCompletion, "drop cascades to {count} other objects").with_detail(cascades)),
        }
        Ok(())
    }

    /// Drops one target, whose dependents have gone.
    async fn remove(&mut self, target: Target) -> Result<()> {
        let (before, mut table) = match (target, self.catalog().object(target.object())) {
            (Target::Object(_), Some(object)) => {
                self.editor.remove(&object).await?;
                let Object::Table(table) = &object else { return Ok(()) };
                for (constraint, _) in table.foreign_keys() {
                    self.rebind_parent(constraint).await?;
                }
                return Ok(());
            }
            (_, Some(Object::Table(table))) => (table.clone(), Arc::unwrap_or_clone(table)),
            _ => return Ok(()),
        };
        match target {
            Target::Object(_) => {}
            Target::Index(_, oid) => table.indexes.retain(|index| index.oid != oid),
            Target::Default(_, id) => table.column_mut(id)?.default = None,
            Target::Column(_, id) => {
                table.columns.retain(|column| column.id != id);
                table.header.grants.retain(|grant| grant.column != Some(id));
                relabel(&mut table)?;
            }
            Target::Constraint(_, oid) => {
                table.constraints.retain(|constraint| constraint.oid != oid);
                for constraint in before.constraints.iter().filter(|constraint| constraint.oid == oid) {
                    if let Rule::PrimaryKey { .. } = constraint.rule {
                        table.key_by_row_id();
                        return self.rewrite(table, Conversions::new()).await;
                    }
                    if let Rule::ForeignKey(key) = &constraint.rule
                        && key.parent != table.oid()
                    {
                        self.rebind_parent(constraint).await?;
                    }
                }
            }
        }
        self.editor.put(table).await
    }

    /// What messages call a target.
    pub fn title(&self, target: Target) -> String {
        let catalog = self.catalog();
        let relation = |oid| match catalog.relation(oid) {
            Some(relation) => format!("{} {}", relation.kind(), catalog.shortest_name(&self.path, &relation)),
            None => format!("schema {}", catalog.schema_name(oid)),
        };
        let column =
            |table, id| catalog.table(table).and_then(|table| table.column(id)).map_or("", |column| &column.label);
        match target {
            Target::Object(oid) | Target::Index(_, oid) => relation(oid),
            Target::Column(table, id) => format!("column {} of {}", column(table, id), relation(table)),
            Target::Default(table, id) => {
                format!("default value for column {} of {}", column(table, id), relation(table))
            }
            Target::Constraint(table, oid) => {
                let mut constraints = catalog.table(table).into_iter().flat_map(|table| &table.constraints);
                let name =
                    constraints.find(|constraint| constraint.oid == oid).map_or("", |constraint| &constraint.name);
                format!("constraint {name} on {}", relation(table))
            }
        }
    }
}

impl Target {
    /// The object that it is, or is part of.
    fn object(self) -> Oid {
        match self {
            Self::Object(oid)
            | Self::Column(oid, _)
            | Self::Default(oid, _)
            | Self::Constraint(oid, _)
            | Self::Index(oid, _) => oid,
        }
    }

    /// The table that it is part of.
    fn table(self) -> Option<Oid> {
        (!matches!(self, Self::Object(_))).then(|| self.object())
    }
}
