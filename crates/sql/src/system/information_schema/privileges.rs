//! Roles and what they have been granted. A role sees the grants that it holds or has made.

use super::yes_or_no;
use crate::catalog::{Column, Grant, Oid, Relation, oids};
use crate::system::table::system_table;
use crate::system::viewer::Viewer;
use crate::system::{SystemTable, acl};

macro_rules! table_grants {
    ($oid:literal $name:ident, $with_public:literal) => {
        system_table! { $oid $name, |viewer| for (table, grantee, word) in on_tables(viewer, $with_public) =>
            grantor name = role_name(viewer, table.owner()), grantee name = role_name(viewer, grantee),
            table_catalog name = viewer.database(), table_schema name = viewer.schema(table.schema()),
            table_name name = table.name(), privilege_type varchar = word,
            is_grantable varchar = yes_or_no(grantee == table.owner()),
            with_hierarchy varchar = yes_or_no(word == "SELECT"),
        }
    };
}

pub(super) fn tables() -> Vec<SystemTable> {
    vec![
        table_grants!(13040 table_privileges, true),
        table_grants!(13041 role_table_grants, false),
        system_table! { 13042 column_privileges, |viewer| for (table, column, grantee, word) in on_columns(viewer) =>
            grantor name = role_name(viewer, table.owner()), grantee name = role_name(viewer, grantee),
            table_catalog name = viewer.database(), table_schema name = viewer.schema(table.schema()),
            table_name name = table.name(), column_name name = column.label, privilege_type varchar = word,
            is_grantable varchar = yes_or_no(grantee == table.owner()),
        },
        system_table! { 13043 enabled_roles, |viewer|
            for role in viewer.catalog.roles().filter(|it| viewer.catalog.acts_as(viewer.role(), it.oid)) =>
            role_name name = role.name,
        },
        system_table! { 13044 applicable_roles, |viewer| for (member, group) in memberships(viewer) =>
            grantee name = role_name(viewer, member), role_name name = role_name(viewer, group),
            is_grantable varchar = "NO",
        },
    ]
}

fn role_name(viewer: &Viewer, role: Oid) -> &str {
    if role == oids::PUBLIC_ROLE { "PUBLIC" } else { viewer.catalog.role_name(role) }
}

fn memberships(viewer: &Viewer) -> impl Iterator<Item = (Oid, Oid)> {
    viewer.memberships().filter(|(member, _)| viewer.catalog.acts_as(viewer.role(), *member))
}

/// Who holds each of these privileges: the owner, and then the grantees.
fn holders(viewer: &Viewer, table: &Relation, letters: &str, grants: &[&Grant]) -> Vec<(Oid, &'static str)> {
    let mut held = Vec::new();
    for (word, privilege) in acl::privileges(letters) {
        let grantees = grants.iter().filter(|grant| grant.privilege == privilege).map(|grant| grant.grantee);
        for holder in [table.owner()].into_iter().chain(grantees) {
            let is_seen = [table.owner(), holder].iter().any(|role| viewer.catalog.acts_as(viewer.role(), *role));
            if is_seen && !held.contains(&(holder, word)) {
                held.push((holder, word));
            }
        }
    }
    held
}

fn on_whole(table: &Relation) -> impl Iterator<Item = &Grant> {
    table.grants().iter().filter(|grant| grant.is_on_whole())
}

fn users_tables(viewer: &Viewer) -> impl Iterator<Item = &Relation> {
    viewer.catalog.relations().filter(|it| matches!(it, Relation::Table(_) | Relation::View(_)))
}

/// Unless `with_public`, a grant to every role is shown only to the role that made it.
fn on_tables(viewer: &Viewer, with_public: bool) -> impl Iterator<Item = (&Relation, Oid, &'static str)> {
    users_tables(viewer).flat_map(move |table| {
        let with_public = with_public || viewer.catalog.acts_as(viewer.role(), table.owner());
        let grants: Vec<_> =
            on_whole(table).filter(|grant| with_public || grant.grantee != oids::PUBLIC_ROLE).collect();
        let held = holders(viewer, table, acl::OF_TABLE, &grants);
        held.into_iter().map(move |(holder, word)| (table, holder, word))
    })
}

fn on_columns(viewer: &Viewer) -> impl Iterator<Item = (&Relation, Column, Oid, &'static str)> {
    let columns = users_tables(viewer).flat_map(|table| table.columns().into_iter().map(move |column| (table, column)));
    columns.flat_map(|(table, column)| {
        let grants: Vec<_> = on_whole(table).chain(table.grants_on(&column)).collect();
        let held = holders(viewer, table, acl::OF_COLUMN, &grants);
        held.into_iter().map(move |(holder, word)| (table, column.clone(), holder, word))
    })
}
