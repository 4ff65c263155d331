//! Indexes and constraints.

use bennu_pg::{Result, Type, TypeEntry};
use bennu_store::ColumnId;

use super::{BTREE, HEAP};
use crate::catalog::{
    Constraint, Expression, Index, IndexKey, IndexTerm, Oid, ReferentialAction, Rule, Table, Timing, oids,
};
use crate::system::SystemTable;
use crate::system::definition::{Speller, Style};
use crate::system::names::collation_of;
use crate::system::rows::{unless_empty, vector};
use crate::system::table::system_table;
use crate::system::viewer::Viewer;

pub(super) fn tables() -> Vec<SystemTable> {
    vec![
        system_table! { 2610 pg_index, |viewer| for (table, index) in viewer.indexes() =>
            indexrelid oid = index.oid, indrelid oid = table.oid(),
            indnatts int2 = index.keys.len() + index.include.len(), indnkeyatts int2 = index.keys.len(),
            indisunique bool = index.unique, indnullsnotdistinct bool = index.nulls_equal,
            indisprimary bool = table.index(index.oid).is_none(), indisexclusion bool = false,
            indimmediate bool = true, indisclustered bool = false, indisvalid bool = true, indcheckxmin bool = false,
            indisready bool = true, indislive bool = true, indisreplident bool = false,
            indkey int2vector = vector(index.keys.iter().map(column_number).chain(numbers(&index.include))),
            indcollation oidvector = vector(key_types(table, &index).iter().map(collation_of)),
            indclass oidvector = vector(key_types(table, &index).iter().map(operator_class)),
            indoption int2vector = vector(index.keys.iter().map(order_flags)),
            indexprs pg_node_tree = spelt(viewer, table, index.keys.iter().filter_map(expression))?,
            indpred pg_node_tree = spelt(viewer, table, &index.predicate)?,
        },
        system_table! { 2606 pg_constraint, |viewer| for (table, constraint) in viewer.constraints() =>
            oid oid = constraint.oid, conname name = constraint.name, connamespace oid = table.header.schema,
            contype char = kind(constraint), condeferrable bool = constraint.timing() != Timing::NotDeferrable,
            condeferred bool = constraint.timing() == Timing::Deferred,
            convalidated bool = constraint.validated, conrelid oid = table.oid(), contypid oid = 0,
            conindid oid = viewer.index_behind(constraint).unwrap_or(0), conparentid oid = 0,
            confrelid oid = constraint.foreign_key().map_or(0, |key| key.parent),
            confupdtype char = constraint.foreign_key().map_or(' ', |key| action(key.on_update)),
            confdeltype char = constraint.foreign_key().map_or(' ', |key| action(key.on_delete)),
            confmatchtype char = constraint.foreign_key().map_or(' ', |key| if key.match_full { 'f' } else { 's' }),
            conislocal bool = true, coninhcount int4 = 0, connoinherit bool = kind(constraint) != 'c',
            conkey _int2 = unless_empty(numbers(&constraint.columns(table))),
            confkey _int2 = constraint.foreign_key().and_then(|key| unless_empty(numbers(&key.parent_columns))),
            conpfeqop _oid, conppeqop _oid, conffeqop _oid, confdelsetcols _int2, conexclop _oid,
            conbin pg_node_tree = spelt(viewer, table, constraint.check())?,
        },
        system_table! { 2601 pg_am, |_| for (oid, name, kind) in [(HEAP, "heap", 't'), (BTREE, "btree", 'i')] =>
            oid oid = oid, amname name = name, amhandler regproc = 0, amtype char = kind,
        },
        // Each type has one order, and its class has the type's OID.
        system_table! { 2616 pg_opclass, |_|
            for entry in TypeEntry::all().iter().filter(|it| operator_class(&it.ty) == it.oid) =>
            oid oid = entry.oid, opcmethod oid = BTREE, opcname name = format!("{}_ops", entry.name),
            opcnamespace oid = oids::PG_CATALOG, opcowner oid = oids::SUPERUSER, opcfamily oid = 0,
            opcintype oid = entry.oid, opcdefault bool = true, opckeytype oid = 0,
        },
    ]
}

impl Viewer {
    /// The index of a key, or of the key that a foreign key refers to.
    pub fn index_behind(&self, constraint: &Constraint) -> Option<Oid> {
        let Some(key) = constraint.foreign_key() else { return constraint.index() };
        key.parent_index.or_else(|| self.catalog.table(key.parent)?.primary_key()?.index())
    }
}

fn spelt<'a>(
    viewer: &Viewer,
    table: &Table,
    expressions: impl IntoIterator<Item = &'a Expression>,
) -> Result<Option<String>> {
    let texts = expressions.into_iter().map(|it| Speller::new(viewer, Some(table), Style::Plain).stored(it));
    Ok(unless_empty(texts.collect::<Result<Vec<_>>>()?).map(|texts| texts.join(", ")))
}

fn numbers(columns: &[ColumnId]) -> impl Iterator<Item = u32> {
    columns.iter().map(|id| id.0)
}

/// 0 for an expression.
fn column_number(key: &IndexKey) -> u32 {
    if let IndexTerm::Column(id) = key.term { id.0 } else { 0 }
}

fn expression(key: &IndexKey) -> Option<&Expression> {
    if let IndexTerm::Expression(expression, _) = &key.term { Some(expression) } else { None }
}

fn order_flags(key: &IndexKey) -> u8 {
    u8::from(key.descending) | u8::from(key.nulls_first) << 1
}

fn key_types(table: &Table, index: &Index) -> Vec<Type> {
    index.columns(table).into_iter().take(index.keys.len()).map(|column| column.ty).collect()
}

fn operator_class(ty: &Type) -> Oid {
    match ty.base() {
        Type::Varchar => Type::Text.oid(),
        Type::Array(_) => Type::AnyArray.oid(),
        other => other.oid(),
    }
}

fn kind(constraint: &Constraint) -> char {
    match constraint.rule {
        Rule::PrimaryKey { .. } => 'p',
        Rule::Unique { .. } => 'u',
        Rule::Check(_) => 'c',
        Rule::ForeignKey(_) => 'f',
    }
}

fn action(action: ReferentialAction) -> char {
    match action {
        ReferentialAction::NoAction => 'a',
        ReferentialAction::Restrict => 'r',
        ReferentialAction::Cascade => 'c',
        ReferentialAction::SetNull => 'n',
        ReferentialAction::SetDefault => 'd',
    }
}
