//! COMMENT. It never waits for a table's writers.

use std::sync::Arc;

use bennu_pg::{Result, bail, error};

use super::change::CatalogChange;
use super::table::constraint_mut;
use crate::catalog::{Column, Database, Object, Relation, Role, Schema, Table, View};
use crate::syntax::QualifiedName;
use crate::syntax::ddl::{CommentTarget, ObjectKind};

impl CatalogChange<'_> {
    pub async fn comment(&mut self, target: &CommentTarget, comment: Option<String>) -> Result<()> {
        let object = match target {
            CommentTarget::Object(kind, name) => self.commented(*kind, name, comment)?,
            CommentTarget::Column(names) => self.with_column_comment(names, comment)?,
            CommentTarget::Constraint { name, table } => {
                let mut table = Arc::unwrap_or_clone(self.owned_table(table)?);
                constraint_mut(&mut table, name)?.comment = comment;
                table.into()
            }
        };
        self.editor.describe(object).await
    }

    fn commented(&self, kind: ObjectKind, name: &QualifiedName, comment: Option<String>) -> Result<Object> {
        if matches!(kind, ObjectKind::Schema | ObjectKind::Database | ObjectKind::Role) {
            return Ok(match self.owned_namespace(kind, &name.name)? {
                Object::Schema(schema) => Schema { comment, ..Schema::clone(&schema) }.into(),
                Object::Database(database) => Database { comment, ..Database::clone(&database) }.into(),
                Object::Role(role) => Role { comment, ..Role::clone(&role) }.into(),
                relation => relation,
            });
        }
        let relation = self.catalog().resolve(&self.path, name)?;
        kind.check(&relation)?;
        self.check_owns(&relation)?;
        if let Relation::Index { table, oid } = &relation {
            let mut table = Table::clone(table);
            match table.indexes.iter_mut().find(|index| index.oid == *oid) {
                Some(index) => Arc::make_mut(index).comment = comment,
                None => table.key_index_comment = comment,
            }
            return Ok(table.into());
        }
        let mut object =
            Object::of_relation(&relation).ok_or_else(|| error!(WrongObjectType, "\"{name}\" takes no comment"))?;
        if let Some(header) = object.header_mut() {
            header.comment = comment;
        }
        Ok(object)
    }

    fn with_column_comment(&self, names: &[String], comment: Option<String>) -> Result<Object> {
        let (relation, column) = self.dotted_column(names)?;
        self.check_owns(&relation)?;
        match &relation {
            Relation::Table(table) => {
                let mut table = Table::clone(table);
                table.column_mut(column.id)?.comment = comment;
                Ok(table.into())
            }
            Relation::View(view) => {
                let mut view = View::clone(view);
                view.columns
                    .iter_mut()
                    .filter(|named| named.name == column.name)
                    .for_each(|named| named.comment = comment.clone());
                Ok(view.into())
            }
            _ => bail!(WrongObjectType, "cannot set comment on relation \"{}\"", relation.name()),
        }
    }

    /// Resolves `[schema.]relation.[family.]column`. A schema's name wins over a relation's.
    pub fn dotted_column(&self, names: &[String]) -> Result<(Relation, Column)> {
        let relation_named =
            |parts: &[String]| self.catalog().resolve(&self.path, &QualifiedName::from_parts(parts.to_vec())?);
        let Some((name, before @ [_, ..])) = names.split_last() else {
            bail!(SyntaxError, "column name must be qualified")
        };
        let (relation, family) = match (relation_named(before), before) {
            (Err(error), [table @ .., family]) => (relation_named(table).map_err(|_| error)?, Some(family.as_str())),
            (relation, _) => (relation?, None),
        };
        let column = match &relation {
            Relation::Table(table) => table.find_column(family, name)?.cloned(),
            _ => relation.columns().into_iter().find(|column| column.name == *name && family.is_none()),
        };
        let missing =
            || error!(UndefinedColumn, "column \"{name}\" of relation \"{}\" does not exist", relation.name());
        let column = column.ok_or_else(missing)?;
        Ok((relation, column))
    }
}
