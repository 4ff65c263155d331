//! Schemas, relations and their columns.

use std::collections::HashSet;

use bennu_pg::text::quote_identifier;
use bennu_pg::{Result, Type};
use bennu_store::ColumnId;

use super::types::Layout;
use super::{BTREE, HEAP, class};
use crate::catalog::{Column, ColumnDefault, Identity, Oid, Relation, Table, oids};
use crate::system::definition::options;
use crate::system::names::collation_of;
use crate::system::rows::unless_empty;
use crate::system::table::system_table;
use crate::system::viewer::Viewer;
use crate::system::{SystemTable, acl};

/// The unit of `relpages`, which the setting `block_size` reports.
const PAGE_BYTES: u64 = 8192;

pub(super) fn tables() -> Vec<SystemTable> {
    vec![
        system_table! { 2615 pg_namespace, |viewer| for schema in viewer.catalog.schemas() =>
            oid oid = schema.oid, nspname name = schema.name, nspowner oid = schema.owner,
            nspacl _aclitem = acl::of_schema(&viewer.catalog, schema),
        },
        // Without this row, pg_dump would grant the use of pg_catalog anew in every dump.
        system_table! { 3394 pg_init_privs, |viewer| for schema in viewer.catalog.schema(oids::PG_CATALOG).iter() =>
            objoid oid = schema.oid, classoid oid = class::NAMESPACE, objsubid int4 = 0, privtype char = 'i',
            initprivs _aclitem = acl::of_schema(&viewer.catalog, schema),
        },
        system_table! { 1259 pg_class, |viewer| for (relation, is_linked) in with_links(viewer) =>
            oid oid = relation.oid(), relname name = relation.name(), relnamespace oid = relation.schema(),
            reltype oid = 0, reloftype oid = 0, relowner oid = relation.owner(),
            relam oid = match kind(&relation) { 'r' => HEAP, 'i' => BTREE, _ => 0 },
            relfilenode oid = if kind(&relation) == 'v' { 0 } else { relation.oid() }, reltablespace oid = 0,
            relpages int4 = viewer.bytes(&relation)?.unsigned_abs().div_ceil(PAGE_BYTES),
            reltuples float4 = estimated_rows(viewer, &relation)?, relallvisible int4 = 0, reltoastrelid oid = 0,
            relhasindex bool = table(&relation).is_some_and(|table| table.index_oids().next().is_some()),
            relisshared bool = false,
            relpersistence char = if viewer.catalog.is_temporary(relation.schema()) { 't' } else { 'p' },
            relkind char = kind(&relation), relnatts int2 = attributes(&relation).len(),
            relchecks int2 = table(&relation).map_or(0, |table| table.checks().count()),
            relhasrules bool = matches!(relation, Relation::View(_)), relhastriggers bool = is_linked,
            relhassubclass bool = false, relrowsecurity bool = false, relforcerowsecurity bool = false,
            relispopulated bool = true, relreplident char = if table(&relation).is_some() { 'd' } else { 'n' },
            relispartition bool = false, relrewrite oid = 0, relfrozenxid xid = 0, relminmxid xid = 0,
            relacl _aclitem = acl::of_relation(&viewer.catalog, &relation),
            reloptions _text = unless_empty(options(&relation).into_iter().chain(family_members(&relation))),
            relpartbound pg_node_tree,
        },
        system_table! { 1249 pg_attribute, |viewer|
            for Attribute { relation, column, is_dropped } in viewer.relations().flat_map(|it| attributes(&it)) =>
            attrelid oid = relation.oid(), attname name = column.label,
            atttypid oid = if is_dropped { 0 } else { column.ty.oid() },
            attstattarget int4 = if is_dropped { 0 } else { -1 }, attlen int2 = column.ty.length(),
            attnum int2 = column.number(), attndims int4 = i32::from(matches!(column.ty, Type::Array(_))),
            attcacheoff int4 = -1, atttypmod int4 = column.ty.typmod(), attbyval bool = Layout::of(&column.ty).by_value,
            attalign char = Layout::of(&column.ty).alignment, attstorage char = Layout::of(&column.ty).storage,
            attcompression char = "", attnotnull bool = !column.nullable || matches!(relation, Relation::Sequence(_)),
            atthasdef bool = has_default(&column), atthasmissing bool = false,
            attidentity char = column.identity.map_or("", |it| if it == Identity::Always { "a" } else { "d" }),
            attgenerated char = column.generated().map_or("", |_| "s"), attisdropped bool = is_dropped,
            attislocal bool = true, attinhcount int4 = 0, attcollation oid = collation_of(&column.ty),
            attacl _aclitem = acl::of_column(&viewer.catalog, &relation, &column).filter(|_| !is_dropped),
            attoptions _text, attfdwoptions _text, attmissingval _text,
        },
        system_table! { 2604 pg_attrdef, |viewer| for (table, column) in defaults(viewer) =>
            oid oid = default_oid(table, column), adrelid oid = table.oid(), adnum int2 = column.number(),
            adbin pg_node_tree = viewer.default_of(table, column)?,
        },
        system_table! { 2224 pg_sequence, |viewer|
            for (oid, options) in viewer.catalog.sequences().map(|it| (it.header.oid, &it.options)) =>
            seqrelid oid = oid, seqtypid oid = options.ty.oid(), seqstart int8 = options.start,
            seqincrement int8 = options.increment, seqmax int8 = options.max, seqmin int8 = options.min,
            seqcache int8 = options.cache, seqcycle bool = options.cycle,
        },
        // A view's query is its rule, which has the view's OID.
        system_table! { 2618 pg_rewrite, |viewer| for view in viewer.catalog.views() =>
            oid oid = view.header.oid, rulename name = "_RETURN", ev_class oid = view.header.oid, ev_type char = '1',
            ev_enabled char = 'O', is_instead bool = true, ev_qual pg_node_tree = "<>",
            ev_action pg_node_tree = viewer.view_definition(view)?,
        },
        system_table! { 2609 pg_description, |viewer| for comment in viewer.comments() =>
            objoid oid = comment.object, classoid oid = comment.class, objsubid int4 = comment.column,
            description text = comment.text,
        },
    ]
}

/// `relkind`.
pub(in crate::system) fn kind(relation: &Relation) -> char {
    match relation {
        Relation::Table(_) => 'r',
        Relation::View(_) => 'v',
        Relation::Sequence(_) => 'S',
        Relation::Index { .. } => 'i',
        Relation::System(table) if table.is_view() => 'v',
        Relation::System(_) => 'r',
    }
}

fn table(relation: &Relation) -> Option<&Table> {
    if let Relation::Table(table) = relation { Some(table) } else { None }
}

/// `family.columns=a,b` for each family but the default. A dump can say which family a column is in only as an option.
fn family_members(relation: &Relation) -> impl Iterator<Item = String> {
    let families = table(relation).into_iter().flat_map(|table| (1..table.families.len()).map(move |it| (table, it)));
    families.map(|(table, family)| {
        let labels = table.columns.iter().filter(|it| it.family == family).map(|it| quote_identifier(&it.label));
        format!("{}.columns={}", table.families[family].name, labels.collect::<Vec<_>>().join(","))
    })
}

/// Each relation, and whether it is at either end of a foreign key. PostgreSQL enforces those by triggers, so clients
/// look for them only where `relhastriggers` is set.
pub(super) fn with_links(viewer: &Viewer) -> impl Iterator<Item = (Relation, bool)> {
    let ends =
        viewer.catalog.tables().flat_map(|table| table.foreign_keys().flat_map(|(_, key)| [table.oid(), key.parent]));
    let linked: HashSet<Oid> = ends.collect();
    viewer.relations().map(move |relation| (relation.clone(), linked.contains(&relation.oid())))
}

/// -1 for unknown.
fn estimated_rows(viewer: &Viewer, relation: &Relation) -> Result<i64> {
    let statistics = match relation {
        Relation::Sequence(_) => return Ok(1),
        Relation::Index { table, oid } if table.index(*oid).is_none() => {
            viewer.statistics(&Relation::Table(table.clone()))?
        }
        _ => viewer.statistics(relation)?,
    };
    Ok(statistics.and_then(|it| it.rows.try_into().ok()).unwrap_or(-1))
}

struct Attribute {
    relation: Relation,
    column: Column,
    is_dropped: bool,
}

/// The columns, with a stand-in for each dropped one: clients expect no gap in their numbers.
fn attributes(relation: &Relation) -> Vec<Attribute> {
    let attribute = |column, is_dropped| Attribute { relation: relation.clone(), column, is_dropped };
    let Relation::Table(table) = relation else {
        return relation.columns().into_iter().map(|column| attribute(column, false)).collect();
    };
    let numbered = |number| match table.column(ColumnId(number)) {
        Some(column) => attribute(column.clone(), false),
        None => {
            attribute(Column::new(ColumnId(number), format!("........pg.dropped.{number}........"), Type::Int4), true)
        }
    };
    (1..=table.last_column.0).map(numbered).collect()
}

fn has_default(column: &Column) -> bool {
    column.identity.is_none() && !matches!(column.default, None | Some(ColumnDefault::RowId))
}

pub(super) fn defaults(viewer: &Viewer) -> impl Iterator<Item = (&Table, &Column)> {
    viewer
        .catalog
        .tables()
        .flat_map(|table| table.columns.iter().filter(|it| has_default(it)).map(move |it| (&**table, it)))
}

/// A default has no OID in the catalog. A column's number fits in the 11 bits below its table's OID.
pub(super) fn default_oid(table: &Table, column: &Column) -> Oid {
    table.oid().rotate_left(11) ^ column.id.0
}
