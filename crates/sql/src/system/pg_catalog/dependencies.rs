//! `pg_depend`: what needs what. pg_dump orders a dump by it, and clients find a column's sequence through it.

use super::class;
use super::relations::{default_oid, defaults};
use crate::catalog::{Oid, Relation, Rule, View, ViewSource};
use crate::system::SystemTable;
use crate::system::table::system_table;
use crate::system::viewer::Viewer;

/// The dependent keeps the other from being dropped.
const NORMAL: char = 'n';
/// The dependent is dropped with the other.
const AUTOMATIC: char = 'a';
/// The dependent is part of the other.
const INTERNAL: char = 'i';

/// An object's catalog table and its OID there.
type Object = (Oid, Oid);

/// A dependent, how it depends, what it needs, and which column of that or 0.
type Dependency = (Object, char, Object, u32);

pub(super) fn tables() -> Vec<SystemTable> {
    vec![system_table! { 2608 pg_depend, |viewer| for (dependent, kind, needed, column) in dependencies(viewer) =>
        classid oid = dependent.0, objid oid = dependent.1, objsubid int4 = 0, refclassid oid = needed.0,
        refobjid oid = needed.1, refobjsubid int4 = column, deptype char = kind,
    }]
}

fn relation(oid: Oid) -> Object {
    (class::RELATION, oid)
}

fn dependencies(viewer: &Viewer) -> Vec<Dependency> {
    let mut all = Vec::new();
    for it in viewer.catalog.relations() {
        of_relation(viewer, it, &mut all);
    }
    for (table, column) in defaults(viewer) {
        let default = (class::DEFAULT, default_oid(table, column));
        let kind = if column.generated().is_some() { INTERNAL } else { AUTOMATIC };
        all.push((default, kind, relation(table.oid()), column.id.0));
        all.extend(column.default.iter().flat_map(|it| it.relations()).map(|&oid| (default, NORMAL, relation(oid), 0)));
    }
    for (table, it) in viewer.constraints() {
        let constraint = (class::CONSTRAINT, it.oid);
        all.extend(it.columns(table).iter().map(|id| (constraint, AUTOMATIC, relation(table.oid()), id.0)));
        match &it.rule {
            Rule::PrimaryKey { index } | Rule::Unique { index } => {
                all.push((relation(*index), INTERNAL, constraint, 0))
            }
            Rule::Check(check) => all.extend(check.relations.iter().map(|&oid| (constraint, NORMAL, relation(oid), 0))),
            Rule::ForeignKey(key) => {
                all.extend(key.parent_columns.iter().map(|id| (constraint, NORMAL, relation(key.parent), id.0)));
                all.extend(viewer.index_behind(it).map(|index| (constraint, NORMAL, relation(index), 0)));
            }
        }
    }
    all
}

fn of_relation(viewer: &Viewer, it: &Relation, all: &mut Vec<Dependency>) {
    let own = relation(it.oid());
    all.extend(it.header().map(|header| (own, NORMAL, (class::NAMESPACE, header.schema), 0)));
    match it {
        Relation::Sequence(sequence) => {
            let kind = if viewer.catalog.identity_of(sequence).is_some() { INTERNAL } else { AUTOMATIC };
            all.extend(sequence.owned_by.map(|(table, column)| (own, kind, relation(table), column.0)));
        }
        Relation::View(view) => {
            let rule = (class::RULE, it.oid());
            all.push((rule, INTERNAL, own, 0));
            for source in &view.sources {
                let columns = source.used.iter().map(|id| id.0).chain(source.used.is_empty().then_some(0));
                all.extend(columns.map(|column| (rule, NORMAL, relation(source.oid), column)));
                all.extend(grouping_key(viewer, view, source).map(|key| (rule, NORMAL, (class::CONSTRAINT, key), 0)));
            }
        }
        Relation::Index { table, oid } if table.constraint_of_index(*oid).is_none() => {
            let mut columns: Vec<_> =
                table.index(*oid).iter().flat_map(|it| it.columns_read()).map(|id| id.0).collect();
            columns.sort_unstable();
            columns.dedup();
            all.extend(columns.into_iter().map(|column| (own, AUTOMATIC, relation(table.oid()), column)));
        }
        Relation::Table(_) | Relation::Index { .. } | Relation::System(_) => {}
    }
}

/// A query that groups by a primary key may show the table's other columns, so a dump must add the key first. This is
/// the key of any table that a view could be using so.
fn grouping_key(viewer: &Viewer, view: &View, source: &ViewSource) -> Option<Oid> {
    let table = viewer.catalog.table(source.oid).filter(|_| view.text.contains("GROUP BY"))?;
    let uses_key_and_more =
        table.key.iter().all(|part| source.used.contains(&part.column)) && source.used.len() > table.key.len();
    table.primary_key().filter(|_| uses_key_and_more).map(|key| key.oid)
}
