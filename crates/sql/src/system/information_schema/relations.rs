//! Schemas, tables, columns, views and sequences.

use std::sync::Arc;

use bennu_pg::Result;

use super::measures::{bytes, fraction_digits, length, precision, radix, scale};
use super::yes_or_no;
use crate::catalog::{
    CheckOption, Column, ColumnDefault, Identity, Privilege, Relation, Schema, Sequence, SequenceOptions, View,
};
use crate::system::SystemTable;
use crate::system::names::COLLATIONS;
use crate::system::pg_catalog::kind;
use crate::system::table::system_table;
use crate::system::viewer::Viewer;
use crate::write::is_updatable;

pub(super) fn tables() -> Vec<SystemTable> {
    vec![
        system_table! { 13001 information_schema_catalog_name, |viewer| for name in [viewer.database()] =>
            catalog_name name = name,
        },
        system_table! { 13002 schemata, |viewer|
            for schema in viewer.catalog.schemas().filter(|it| may_use(viewer, it)) =>
            catalog_name name = viewer.database(), schema_name name = schema.name,
            schema_owner name = viewer.catalog.role_name(schema.owner), default_character_set_catalog name,
            default_character_set_schema name, default_character_set_name name, sql_path varchar,
        },
        system_table! { 13003 tables, |viewer| for table in viewer.tables_and_views() =>
            table_catalog name = viewer.database(), table_schema name = viewer.schema(table.schema()),
            table_name name = table.name(), table_type varchar = table_type(viewer, &table),
            self_referencing_column_name name, reference_generation varchar, user_defined_type_catalog name,
            user_defined_type_schema name, user_defined_type_name name,
            is_insertable_into varchar = yes_or_no(is_writable(viewer, &table)), is_typed varchar = "NO",
            commit_action varchar,
        },
        system_table! { 13004 columns, |viewer| for (table, column) in columns(viewer) =>
            table_catalog name = viewer.database(), table_schema name = viewer.schema(table.schema()),
            table_name name = table.name(), column_name name = column.label, ordinal_position int4 = column.number(),
            column_default varchar = default(viewer, &table, &column)?.filter(|_| column.generated().is_none()),
            is_nullable varchar = yes_or_no(column.nullable),
            data_type varchar = column.ty.element().map_or(column.ty.entry().sql_name, |_| "ARRAY"),
            character_maximum_length int4 = length(&column.ty), character_octet_length int4 = bytes(&column.ty),
            numeric_precision int4 = precision(&column.ty), numeric_precision_radix int4 = radix(&column.ty),
            numeric_scale int4 = scale(&column.ty), datetime_precision int4 = fraction_digits(&column.ty),
            interval_type varchar, interval_precision int4, character_set_catalog name, character_set_schema name,
            character_set_name name, collation_catalog name, collation_schema name, collation_name name,
            domain_catalog name, domain_schema name, domain_name name, udt_catalog name = viewer.database(),
            udt_schema name = "pg_catalog", udt_name name = column.ty.name(), scope_catalog name, scope_schema name,
            scope_name name, maximum_cardinality int4, dtd_identifier name = column.number(),
            is_self_referencing varchar = "NO", is_identity varchar = yes_or_no(column.identity.is_some()),
            identity_generation varchar = column.identity.map(Identity::words),
            identity_start varchar = identity(viewer, &column).map(|it| it.start),
            identity_increment varchar = identity(viewer, &column).map(|it| it.increment),
            identity_maximum varchar = identity(viewer, &column).map(|it| it.max),
            identity_minimum varchar = identity(viewer, &column).map(|it| it.min),
            identity_cycle varchar = yes_or_no(identity(viewer, &column).is_some_and(|it| it.cycle)),
            is_generated varchar = column.generated().map_or("NEVER", |_| "ALWAYS"),
            generation_expression varchar = default(viewer, &table, &column)?.filter(|_| column.generated().is_some()),
            is_updatable varchar = yes_or_no(is_writable(viewer, &table)),
        },
        system_table! { 13005 views, |viewer| for view in viewer.tables_and_views().filter(|it| kind(it) == 'v') =>
            table_catalog name = viewer.database(), table_schema name = viewer.schema(view.schema()),
            table_name name = view.name(), view_definition varchar = definition(viewer, &view)?,
            check_option varchar = check_option(&view),
            is_updatable varchar = yes_or_no(is_writable(viewer, &view)),
            is_insertable_into varchar = yes_or_no(is_writable(viewer, &view)), is_trigger_updatable varchar = "NO",
            is_trigger_deletable varchar = "NO", is_trigger_insertable_into varchar = "NO",
        },
        system_table! { 13006 view_table_usage, |viewer| for (view, table, _) in sources(viewer) =>
            view_catalog name = viewer.database(), view_schema name = viewer.schema(view.header.schema),
            view_name name = view.header.name, table_catalog name = viewer.database(),
            table_schema name = viewer.schema(table.schema()), table_name name = table.name(),
        },
        system_table! { 13007 view_column_usage, |viewer| for (view, table, column) in source_columns(viewer) =>
            view_catalog name = viewer.database(), view_schema name = viewer.schema(view.header.schema),
            view_name name = view.header.name, table_catalog name = viewer.database(),
            table_schema name = viewer.schema(table.schema()), table_name name = table.name(),
            column_name name = column.label,
        },
        system_table! { 13008 sequences, |viewer| for Sequence { header, options, .. } in sequences(viewer) =>
            sequence_catalog name = viewer.database(), sequence_schema name = viewer.schema(header.schema),
            sequence_name name = header.name, data_type varchar = options.ty.to_string(),
            numeric_precision int4 = precision(&options.ty), numeric_precision_radix int4 = 2, numeric_scale int4 = 0,
            start_value varchar = options.start, minimum_value varchar = options.min,
            maximum_value varchar = options.max, increment varchar = options.increment,
            cycle_option varchar = yes_or_no(options.cycle),
        },
        system_table! { 13009 character_sets, |viewer| for name in ["UTF8"] =>
            character_set_catalog name, character_set_schema name, character_set_name name = name,
            character_repertoire name = "UCS", form_of_use name = name,
            default_collate_catalog name = viewer.database(), default_collate_schema name = "pg_catalog",
            default_collate_name name = "C",
        },
        system_table! { 13010 collations, |viewer| for (_, name) in COLLATIONS =>
            collation_catalog name = viewer.database(), collation_schema name = "pg_catalog",
            collation_name name = name, pad_attribute varchar = "NO PAD",
        },
    ]
}

fn may_use(viewer: &Viewer, schema: &Schema) -> bool {
    [Privilege::Usage, Privilege::Create].into_iter().any(|it| viewer.catalog.may_use_schema(viewer.role(), schema, it))
}

fn table_type(viewer: &Viewer, table: &Relation) -> &'static str {
    match kind(table) {
        _ if viewer.catalog.is_temporary(table.schema()) => "LOCAL TEMPORARY",
        'v' => "VIEW",
        _ => "BASE TABLE",
    }
}

fn check_option(view: &Relation) -> String {
    let option = if let Relation::View(view) = view { view.check_option } else { None };
    option.map_or("none", CheckOption::word).to_uppercase()
}

fn is_writable(viewer: &Viewer, table: &Relation) -> bool {
    match table {
        Relation::View(view) => is_updatable(&mut viewer.binder(), view),
        other => matches!(other, Relation::Table(_)),
    }
}

fn columns(viewer: &Viewer) -> impl Iterator<Item = (Relation, Column)> {
    let columns = |table: Relation| table.columns().into_iter().map(move |column| (table.clone(), column));
    viewer.tables_and_views().flat_map(columns).filter(|(table, column)| viewer.sees_column(table, column))
}

fn default(viewer: &Viewer, table: &Relation, column: &Column) -> Result<Option<String>> {
    match table {
        Relation::Table(table) if column.default.is_some() => viewer.default_of(table, column),
        _ => Ok(None),
    }
}

fn identity<'a>(viewer: &'a Viewer, column: &Column) -> Option<&'a SequenceOptions> {
    let (Some(_), Some(ColumnDefault::Sequence(oid))) = (column.identity, &column.default) else { return None };
    viewer.catalog.sequence(*oid).map(|sequence| &sequence.options)
}

/// Only its owner is shown a view's query here.
fn definition(viewer: &Viewer, view: &Relation) -> Result<Option<String>> {
    match view {
        Relation::View(view) if viewer.catalog.acts_as(viewer.role(), view.header.owner) => {
            viewer.view_definition(view).map(Some)
        }
        _ => Ok(None),
    }
}

/// Each view, with each table or view of the role's own that it reads, and the columns that it uses.
fn sources(viewer: &Viewer) -> impl Iterator<Item = (&Arc<View>, Relation, Vec<Column>)> {
    let pairs = viewer.catalog.views().flat_map(|view| view.sources.iter().map(move |source| (view, source)));
    pairs.filter_map(|(view, source)| {
        let table = viewer.catalog.relation(source.oid).filter(|it| matches!(kind(it), 'r' | 'v'))?;
        let used = table.columns().into_iter().filter(|column| source.used.contains(&column.id)).collect();
        viewer.catalog.acts_as(viewer.role(), table.owner()).then_some((view, table, used))
    })
}

fn source_columns(viewer: &Viewer) -> impl Iterator<Item = (&Arc<View>, Relation, Column)> {
    sources(viewer).flat_map(|(view, table, used)| used.into_iter().map(move |column| (view, table.clone(), column)))
}

/// An identity column's sequence is part of the column.
fn sequences(viewer: &Viewer) -> impl Iterator<Item = &Sequence> {
    let is_listed = |it: &&Arc<Sequence>| {
        viewer.catalog.identity_of(it).is_none() && viewer.sees(&Relation::Sequence((*it).clone()))
    };
    viewer.catalog.sequences().filter(is_listed).map(Arc::as_ref)
}
