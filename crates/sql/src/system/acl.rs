//! Grants as PostgreSQL's access control lists: `grantee=privileges/grantor`, one item for each grantee.
//!
//! The grantor is always the owner. An object with no grants has a NULL list, which stands for the owner's own rights.

use std::collections::BTreeSet;

use bennu_pg::{Result, error};

use super::rows::unless_empty;
use crate::catalog::{Catalog, Column, Database, DefaultGrant, Grant, Oid, Privilege, Relation, Schema, oids};

/// Each privilege's letter and word, in the order that PostgreSQL writes them.
pub(super) const PRIVILEGES: [(char, &str, Option<Privilege>); 12] = [
    ('a', "INSERT", Some(Privilege::Insert)),
    ('r', "SELECT", Some(Privilege::Select)),
    ('w', "UPDATE", Some(Privilege::Update)),
    ('d', "DELETE", Some(Privilege::Delete)),
    ('D', "TRUNCATE", Some(Privilege::Truncate)),
    ('x', "REFERENCES", Some(Privilege::References)),
    ('t', "TRIGGER", Some(Privilege::Trigger)),
    ('X', "EXECUTE", None),
    ('U', "USAGE", Some(Privilege::Usage)),
    ('C', "CREATE", Some(Privilege::Create)),
    ('T', "TEMPORARY", Some(Privilege::Temporary)),
    ('c', "CONNECT", Some(Privilege::Connect)),
];

/// The letters of all the privileges that each kind of object has.
pub(super) const OF_TABLE: &str = "arwdDxt";
pub(super) const OF_COLUMN: &str = "arwx";
pub(super) const OF_SEQUENCE: &str = "rwU";
pub(super) const OF_SCHEMA: &str = "UC";
pub(super) const OF_DATABASE: &str = "CTc";

/// The words and privileges that these letters stand for.
pub(super) fn privileges(letters: &str) -> impl Iterator<Item = (&'static str, Privilege)> {
    PRIVILEGES.into_iter().filter(|it| letters.contains(it.0)).filter_map(|(_, word, it)| Some((word, it?)))
}

pub(super) fn of_relation(catalog: &Catalog, relation: &Relation) -> Option<Vec<String>> {
    let header = relation.header()?;
    let all = if matches!(relation, Relation::Sequence(_)) { OF_SEQUENCE } else { OF_TABLE };
    with_owner(catalog, header.owner, all, header.grants.iter().filter(|it| it.is_on_whole()))
}

pub(super) fn of_schema(catalog: &Catalog, schema: &Schema) -> Option<Vec<String>> {
    // A client takes a NULL list on `public` for the default, in which every role may use it.
    let owner_alone =
        || (schema.oid == oids::PUBLIC_SCHEMA).then(|| vec![item(catalog, schema.owner, OF_SCHEMA, schema.owner)]);
    with_owner(catalog, schema.owner, OF_SCHEMA, schema.grants.iter()).or_else(owner_alone)
}

pub(super) fn of_database(catalog: &Catalog, database: &Database) -> Result<Option<Vec<String>>> {
    let mut list = items(catalog, database.owner, database.grants.iter().filter(|it| it.grantee != database.owner));
    let after_public = usize::from(database.grants.first().is_some_and(|it| it.grantee == oids::PUBLIC_ROLE));
    list.insert(after_public, item(catalog, database.owner, OF_DATABASE, database.owner));
    Ok((list != default(catalog, "d", database.owner)?).then_some(list))
}

/// What a role's new relations are granted.
pub(super) struct Defaults {
    pub creator: Oid,
    /// 0 for the whole database.
    pub schema: Oid,
    pub on_sequences: bool,
    pub list: Vec<String>,
}

/// A database's defaults replace the owner's list, and a schema's add to it.
pub(super) fn defaults(catalog: &Catalog) -> Vec<Defaults> {
    let of_schemas = catalog.schemas().map(|schema| (schema.oid, &schema.default_grants));
    let mut all: Vec<Defaults> = Vec::new();
    for (schema, grants) in [(0, &catalog.database().default_grants)].into_iter().chain(of_schemas) {
        let key = |it: &DefaultGrant| (it.creator, it.on_sequences);
        for (creator, on_sequences) in grants.iter().map(key).collect::<BTreeSet<_>>() {
            let grants = grants.iter().filter(|it| key(it) == (creator, on_sequences)).map(|it| &it.grant);
            let list = match schema {
                0 => with_owner(catalog, creator, if on_sequences { OF_SEQUENCE } else { OF_TABLE }, grants),
                _ => Some(items(catalog, creator, grants)),
            };
            all.extend(list.map(|list| Defaults { creator, schema, on_sequences, list }));
        }
    }
    all
}

pub(super) fn of_column(catalog: &Catalog, relation: &Relation, column: &Column) -> Option<Vec<String>> {
    unless_empty(items(catalog, relation.owner(), relation.grants_on(column)))
}

fn with_owner<'a>(
    catalog: &Catalog,
    owner: Oid,
    all: &str,
    grants: impl Iterator<Item = &'a Grant>,
) -> Option<Vec<String>> {
    let mut list = unless_empty(items(catalog, owner, grants.filter(|grant| grant.grantee != owner)))?;
    list.insert(0, item(catalog, owner, all, owner));
    Some(list)
}

fn items<'a>(catalog: &Catalog, owner: Oid, grants: impl Iterator<Item = &'a Grant>) -> Vec<String> {
    let mut held: Vec<(Oid, Vec<Option<Privilege>>)> = Vec::new();
    for grant in grants {
        match held.iter_mut().find(|(grantee, _)| *grantee == grant.grantee) {
            Some((_, privileges)) => privileges.push(Some(grant.privilege)),
            None => held.push((grant.grantee, vec![Some(grant.privilege)])),
        }
    }
    let letters = |held: &[_]| PRIVILEGES.iter().filter(|it| held.contains(&it.2)).map(|it| it.0).collect::<String>();
    held.iter().map(|(grantee, held)| item(catalog, *grantee, &letters(held), owner)).collect()
}

fn item(catalog: &Catalog, grantee: Oid, letters: &str, grantor: Oid) -> String {
    let name = |role| match catalog.role_name(role) {
        name if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => name.to_owned(),
        name => format!("\"{}\"", name.replace('"', "\"\"")),
    };
    format!("{}={letters}/{}", name(grantee), name(grantor))
}

/// `acldefault`: the list that NULL stands for, for a kind of object given by PostgreSQL's letter.
pub(super) fn default(catalog: &Catalog, kind: &str, owner: Oid) -> Result<Vec<String>> {
    let (everyone, owners) = match kind {
        "c" => ("", ""),
        "r" => ("", OF_TABLE),
        "s" => ("", OF_SEQUENCE),
        "n" => ("", OF_SCHEMA),
        "d" => ("Tc", OF_DATABASE),
        "f" => ("X", "X"),
        "l" | "T" => ("U", "U"),
        "F" | "S" => ("", "U"),
        "L" => ("", "rw"),
        "t" => ("", "C"),
        "p" => ("", "sA"),
        _ => return Err(error!(InvalidParameterValue, "unrecognized object type abbreviation: {kind}")),
    };
    let held = [(oids::PUBLIC_ROLE, everyone), (owner, owners)].into_iter().filter(|(_, letters)| !letters.is_empty());
    Ok(held.map(|(grantee, letters)| item(catalog, grantee, letters, owner)).collect())
}

/// `aclexplode`: the grantor, the grantee and the word of each privilege in an item, and whether it may be passed on.
pub(super) fn explode(catalog: &Catalog, item: &str) -> Result<Vec<(Oid, Oid, &'static str, bool)>> {
    let mut quoted = false;
    let parts = item.split(|character| {
        quoted ^= character == '"';
        !quoted && matches!(character, '=' | '/')
    });
    let [grantee, letters, grantor] = parts.collect::<Vec<_>>()[..] else {
        return Err(error!(InvalidTextRepresentation, "invalid access control item \"{item}\""));
    };
    let role = |name: &str| {
        let name = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')).unwrap_or(name).replace("\"\"", "\"");
        if name.is_empty() { Ok(oids::PUBLIC_ROLE) } else { catalog.role_named(&name).map(|role| role.oid) }
    };
    let (grantor, grantee) = (role(grantor)?, role(grantee)?);
    let held = PRIVILEGES.iter().filter(|it| letters.contains(it.0));
    Ok(held.map(|(letter, word, _)| (grantor, grantee, *word, letters.contains(&format!("{letter}*")))).collect())
}
