//! Names, comments and visibility, and the helpers that clients' queries on the catalogs lean on.

use bennu_pg::Type::{Bool, Char, Int2, Int2Vector, Int4, Int8, Name, Oid, OidVector, Text};
use bennu_pg::{Reg, Routines, SqlState, Type, bail};
use datafusion::common::ScalarValue;

use super::REGCLASS;
use crate::catalog::{Relation, oids};
use crate::syntax::dialect::{RESERVED, RESERVED_EXCEPT_FOR_FUNCTIONS};
use crate::system::comments::Comment;
use crate::system::pg_catalog::{DEFAULT_TABLESPACE, UTF8};
use crate::system::viewer::Viewer;
use crate::system::{object_name, object_oid};

pub(super) fn register(routines: &mut Routines) {
    register_names(routines);
    register_comments(routines);
    register_relations(routines);
    register_sets(routines);
}

fn register_names(routines: &mut Routines) {
    for (name, kind) in [
        ("to_regclass", Reg::Class),
        ("to_regtype", Reg::Type),
        ("to_regproc", Reg::Proc),
        ("to_regprocedure", Reg::Procedure),
        ("to_regnamespace", Reg::Namespace),
        ("to_regrole", Reg::Role),
        ("to_regcollation", Reg::Collation),
    ] {
        routines.function(name, [Text], Type::Reg(kind)).stable().rows(move |viewer: &Viewer, name: &str| {
            match object_oid(&viewer.catalog, &viewer.path, kind, name) {
                Err(error) if !matches!(error.state, SqlState::InvalidName | SqlState::SyntaxError) => Ok(None),
                found => found.map(Some),
            }
        });
    }
    // All of these are in pg_catalog, and no other schema can hide one.
    for (name, kind) in [
        ("pg_type_is_visible", Reg::Type),
        ("pg_opclass_is_visible", Reg::Type),
        ("pg_function_is_visible", Reg::Proc),
        ("pg_operator_is_visible", Reg::Oper),
        ("pg_collation_is_visible", Reg::Collation),
    ] {
        let is_visible =
            move |viewer: &Viewer, oid: u32| object_name(&viewer.catalog, &viewer.path, kind, oid).map(|_| true);
        routines.function(name, [Oid], Bool).stable().rows(is_visible);
    }
    // No OID names any of these.
    for name in [
        "pg_conversion_is_visible",
        "pg_opfamily_is_visible",
        "pg_statistics_obj_is_visible",
        "pg_ts_config_is_visible",
        "pg_ts_dict_is_visible",
        "pg_ts_parser_is_visible",
        "pg_ts_template_is_visible",
    ] {
        routines.function(name, [Oid], Bool).rows(|_: u32| None::<bool>);
    }
    routines.function("pg_get_userbyid", [Oid], Name).stable().rows(|viewer: &Viewer, oid: u32| {
        viewer.catalog.role(oid).map_or_else(|| format!("unknown (OID={oid})"), |role| role.name.clone())
    });
    routines.function("getdatabaseencoding", [], Name).rows(|| "UTF8");
    routines.function("pg_encoding_to_char", [Int4], Name).rows(|number: i32| if number == UTF8 { "UTF8" } else { "" });
    routines.function("pg_char_to_encoding", [Name], Int4).rows(|name: &str| {
        if ["utf8", "utf-8", "unicode"].contains(&name.to_lowercase().as_str()) { UTF8 } else { -1 }
    });
    routines
        .function("pg_tablespace_location", [Oid], Text)
        .rows(|oid: u32| [0, DEFAULT_TABLESPACE].contains(&oid).then_some(""));
}

fn register_comments(routines: &mut Routines) {
    fn first(comments: impl IntoIterator<Item = Comment>, wanted: impl Fn(&Comment) -> bool) -> Option<String> {
        comments.into_iter().find(wanted).map(|comment| comment.text)
    }
    fn class(viewer: &Viewer, name: &str) -> Option<u32> {
        viewer.catalog.relation_in(oids::PG_CATALOG, name).map(|table| table.oid())
    }
    routines
        .function("obj_description", [Oid], Text)
        .stable()
        .rows(|viewer: &Viewer, oid: u32| first(viewer.comments_on(oid), |it| it.column == 0));
    routines.function("obj_description", [Oid, Name], Text).stable().rows(|viewer: &Viewer, oid: u32, table: &str| {
        first(viewer.comments_on(oid), |it| it.column == 0 && Some(it.class) == class(viewer, table))
    });
    routines.function("col_description", [Oid, Int4], Text).stable().rows(|viewer: &Viewer, oid: u32, column: i32| {
        first(viewer.comments_on(oid), |it| i32::from(it.column) == column)
    });
    routines.function("shobj_description", [Oid, Name], Text).stable().rows(
        |viewer: &Viewer, oid: u32, table: &str| {
            first(viewer.shared_comments(), |it| it.object == oid && Some(it.class) == class(viewer, table))
        },
    );
}

fn register_relations(routines: &mut Routines) {
    routines.function("pg_table_is_visible", [Oid], Bool).stable().rows(|viewer: &Viewer, oid: u32| {
        viewer.catalog.relation(oid).map(|relation| viewer.catalog.is_visible(&viewer.path, &relation))
    });
    routines
        .function("pg_my_temp_schema", [], Oid)
        .stable()
        .rows(|viewer: &Viewer| viewer.catalog.temporary_schema(&viewer.path).map_or(0, |schema| schema.oid));
    routines
        .function("pg_is_other_temp_schema", [Oid], Bool)
        .stable()
        .rows(|viewer: &Viewer, oid: u32| viewer.is_others_temporary(oid));
    routines
        .function("pg_relation_is_publishable", [REGCLASS], Bool)
        .stable()
        .rows(|viewer: &Viewer, oid: u32| viewer.catalog.relation(oid).map(|_| false));
    routines.function("pg_sequence_last_value", [REGCLASS], Int8).volatile().rows(|viewer: &Viewer, oid: u32| {
        match viewer.catalog.resolve_text(&viewer.path, &oid.to_string())? {
            Relation::Sequence(sequence) => Ok(viewer.last_value(&sequence)),
            other => bail!(WrongObjectType, "\"{}\" is not a sequence", other.name()),
        }
    });
    routines
        .function("pg_index_column_has_property", [REGCLASS, Int4, Text], Bool)
        .stable()
        .rows(index_column_property);
}

fn index_column_property(viewer: &Viewer, index: u32, column: i32, property: &str) -> Option<bool> {
    let (_, index) = viewer.index(index)?;
    let key = index.keys.get(usize::try_from(column).ok()?.checked_sub(1)?)?;
    match property.to_lowercase().as_str() {
        "asc" => Some(!key.descending),
        "desc" => Some(key.descending),
        "nulls_first" => Some(key.nulls_first),
        "nulls_last" => Some(!key.nulls_first),
        "orderable" | "returnable" | "search_array" | "search_nulls" => Some(true),
        "distance_orderable" => Some(false),
        _ => None,
    }
}

fn register_sets(routines: &mut Routines) {
    // No table is a partition.
    routines
        .set_function("pg_partition_ancestors", [REGCLASS], REGCLASS)
        .column("relid")
        .rows(|_: u32| Vec::<u32>::new());

    let option = Type::record([("option_name", Text), ("option_value", Text)]);
    routines.set_function("pg_options_to_table", [Text.array()], option).rows(|options: Vec<Option<&str>>| {
        let split = |option: &str| match option.split_once('=') {
            Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
            None => (option.to_owned(), None),
        };
        options.into_iter().flatten().map(split).collect::<Vec<_>>()
    });

    let arrays = [Int2, Int4, Int8, Oid, Text].map(|element| (element.clone().array(), element));
    for (array, element) in [(Int2Vector, Int2), (OidVector, Oid)].into_iter().chain(arrays) {
        let numbered = |elements: Vec<Option<ScalarValue>>| elements.into_iter().zip(1_i32..).collect::<Vec<_>>();
        routines.set_function("_pg_expandarray", [array], Type::record([("x", element), ("n", Int4)])).rows(numbered);
    }

    let keyword =
        Type::record([("word", Text), ("catcode", Char), ("barelabel", Bool), ("catdesc", Text), ("baredesc", Text)]);
    routines.set_function("pg_get_keywords", [], keyword).rows(|| {
        let reserved = RESERVED.iter().map(|word| (*word, "R", false, "reserved", "requires AS"));
        let meaning = "reserved (can be function or type name)";
        let others = RESERVED_EXCEPT_FOR_FUNCTIONS.iter().map(|word| (*word, "T", true, meaning, "can be bare label"));
        let mut all: Vec<_> = reserved.chain(others).collect();
        all.sort_unstable();
        all
    });
}
