//! What depends on each thing that can be dropped. It only reads the catalog.

use bennu_store::ColumnId;

use super::Target;
use crate::catalog::{Catalog, Object, Oid, Relation, Rule, Table};
use crate::ddl::view::added_columns;

#[derive(Default)]
pub(super) struct Dependents {
    /// They go quietly.
    pub parts: Vec<Target>,
    /// They go only by CASCADE.
    pub users: Vec<Target>,
}

pub(super) fn dependents(catalog: &Catalog, target: Target) -> Dependents {
    let keys_through = |table: Oid, index: Option<Oid>| {
        let keys = catalog.references_to(table).filter(|(_, _, key)| key.parent_index == index);
        keys.map(|(child, constraint, _)| Target::Constraint(child.oid(), constraint.oid)).collect()
    };
    match (target, target.table().and_then(|oid| catalog.table(oid))) {
        (Target::Object(oid), _) => of_object(catalog, oid),
        (Target::Column(_, id), Some(table)) => of_column(catalog, table, id),
        (Target::Index(table, index), _) => Dependents { parts: Vec::new(), users: keys_through(table, Some(index)) },
        (Target::Constraint(_, oid), Some(table)) => {
            match table.constraints.iter().find(|constraint| constraint.oid == oid).map(|constraint| &constraint.rule) {
                Some(Rule::PrimaryKey { .. }) => {
                    Dependents { parts: Vec::new(), users: keys_through(table.oid(), None) }
                }
                Some(Rule::Unique { index }) => {
                    Dependents { parts: vec![Target::Index(table.oid(), *index)], users: Vec::new() }
                }
                _ => Dependents::default(),
            }
        }
        _ => Dependents::default(),
    }
}

fn of_object(catalog: &Catalog, oid: Oid) -> Dependents {
    let mut found = Dependents::default();
    if let Some(Relation::View(view)) = catalog.relation(oid) {
        found.parts.extend(added_columns(catalog, &view).map(|(table, column)| Target::Column(table, column)));
    }
    for dependent in catalog.dependents(oid) {
        match &dependent {
            Object::Sequence(sequence) if sequence.owned_by.is_some() => {
                found.parts.push(Target::Object(dependent.oid()))
            }
            Object::Table(table) if table.header.schema != oid => {
                let uses_it = |rule: &Rule| match rule {
                    Rule::ForeignKey(key) => key.parent == oid,
                    Rule::Check(condition) => condition.relations.contains(&oid),
                    Rule::PrimaryKey { .. } | Rule::Unique { .. } => false,
                };
                let constraints = table.constraints.iter().filter(|constraint| uses_it(&constraint.rule));
                found.users.extend(constraints.map(|constraint| Target::Constraint(table.oid(), constraint.oid)));
                let columns = table
                    .columns
                    .iter()
                    .filter(|column| column.default.iter().any(|default| default.relations().contains(&oid)));
                found.users.extend(columns.map(|column| Target::Default(table.oid(), column.id)));
            }
            _ => found.users.push(Target::Object(dependent.oid())),
        }
    }
    found
}

fn of_column(catalog: &Catalog, table: &Table, id: ColumnId) -> Dependents {
    let oid = table.oid();
    let constraints = table.constraints.iter().filter(|constraint| {
        let index = constraint.index().and_then(|index| table.index(index));
        constraint.columns(table).contains(&id) || index.is_some_and(|index| index.include.contains(&id))
    });
    let indexes = table.indexes.iter().filter(|index| index.columns_read().any(|read| read == id));
    let sequences = catalog.sequences().filter(|sequence| sequence.owned_by == Some((oid, id)));
    let parts = (constraints.map(|constraint| Target::Constraint(oid, constraint.oid)))
        .chain(indexes.map(|index| Target::Index(oid, index.oid)))
        .chain(sequences.map(|sequence| Target::Object(sequence.header.oid)))
        .chain([Target::Default(oid, id)]);

    let generated =
        table.columns.iter().filter(|column| column.generated().is_some_and(|from| from.columns.contains(&id)));
    let users = (catalog.views_using(oid, id).map(|view| Target::Object(view.header.oid)))
        .chain(generated.map(|column| Target::Column(oid, column.id)));
    Dependents { parts: parts.collect(), users: users.collect() }
}
