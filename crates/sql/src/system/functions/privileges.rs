//! `has_table_privilege` and its kin, and the functions of access control lists.
//!
//! Each takes an optional role, an object, and a list of privileges of which any one will do. Roles and objects are
//! given by name or by OID.

use bennu_pg::Type::{AclItem, Bool, Char, Int2, Name, Oid, Text};
use bennu_pg::{Error, Reg, Rest, Result, Routines, Type, bail, error};
use datafusion::common::ScalarValue;

use crate::catalog::{self, Privilege, Relation, oids};
use crate::system::viewer::Viewer;
use crate::system::{acl, object_name, object_oid};

/// Whether a role has the privilege with a letter on the object that the arguments name. `None` if there is none such.
type Test = fn(&Viewer, catalog::Oid, &[ScalarValue], char) -> Result<Option<bool>>;

pub(super) fn register(routines: &mut Routines) {
    let objects = || vec![vec![Text], vec![Oid]];
    let columns = vec![vec![Text, Text], vec![Text, Int2], vec![Oid, Text], vec![Oid, Int2]];
    let functions: [(&str, Vec<Vec<Type>>, &str, Test); 9] = [
        ("has_table_privilege", objects(), acl::OF_TABLE, on_relation),
        ("has_sequence_privilege", objects(), acl::OF_SEQUENCE, on_relation),
        ("has_any_column_privilege", objects(), acl::OF_COLUMN, on_columns),
        ("has_column_privilege", columns, acl::OF_COLUMN, on_columns),
        ("has_schema_privilege", objects(), acl::OF_SCHEMA, on_schema),
        ("has_database_privilege", objects(), acl::OF_DATABASE, on_database),
        ("has_function_privilege", objects(), "X", |viewer, _, it, _| built_in(viewer, Reg::Procedure, &it[0])),
        ("has_type_privilege", objects(), "U", |viewer, _, it, _| built_in(viewer, Reg::Type, &it[0])),
        ("pg_has_role", vec![vec![Name], vec![Oid]], "UM", in_role),
    ];
    for (name, objects, letters, test) in functions {
        for object in objects {
            for role in [None, Some(Name), Some(Oid)] {
                let names_role = role.is_some();
                let parameters: Vec<_> = role.into_iter().chain(object.clone()).chain([Text]).collect();
                routines.function(name, parameters, Bool).stable().rows(
                    move |viewer: &Viewer, all: Rest<ScalarValue>| {
                        has_privilege(viewer, &all.0, names_role, letters, test)
                    },
                );
            }
        }
    }

    let default = |viewer: &Viewer, kind: &str, owner: u32| acl::default(&viewer.catalog, kind, owner);
    routines.function("acldefault", [Char, Oid], AclItem.array()).stable().rows(default);
    let grant = Type::record([("grantor", Oid), ("grantee", Oid), ("privilege_type", Text), ("is_grantable", Bool)]);
    routines.set_function("aclexplode", [AclItem.array()], grant).stable().rows(
        |viewer: &Viewer, list: Vec<Option<&str>>| {
            let items = list.into_iter().flatten().map(|item| acl::explode(&viewer.catalog, item));
            items.collect::<Result<Vec<_>>>().map(|grants| grants.concat())
        },
    );
}

/// An object as an argument names it.
enum Key<'a> {
    Name(&'a str),
    Number(i64),
}

impl<'a> Key<'a> {
    fn of(value: &'a ScalarValue) -> Result<Self> {
        match value {
            ScalarValue::Utf8View(Some(name)) => Ok(Self::Name(name)),
            ScalarValue::UInt32(Some(oid)) => Ok(Self::Number((*oid).into())),
            ScalarValue::Int16(Some(column)) => Ok(Self::Number((*column).into())),
            other => Err(Error::internal(format_args!("{other:?} names no object"))),
        }
    }
}

fn oid_of(value: &ScalarValue, look_up: impl FnOnce(&str) -> Result<catalog::Oid>) -> Result<catalog::Oid> {
    match Key::of(value)? {
        Key::Name(name) => look_up(name),
        Key::Number(oid) => oid.try_into().map_err(Error::internal),
    }
}

fn has_privilege(
    viewer: &Viewer,
    arguments: &[ScalarValue],
    names_role: bool,
    letters: &str,
    test: Test,
) -> Result<Option<bool>> {
    let named =
        |name: &str| if name == "public" { Ok(oids::PUBLIC_ROLE) } else { Ok(viewer.catalog.role_named(name)?.oid) };
    let role = if names_role { oid_of(&arguments[0], named)? } else { viewer.role() };
    let [object @ .., ScalarValue::Utf8View(Some(wanted))] = &arguments[usize::from(names_role)..] else {
        return Err(Error::internal("a list of privileges is not text"));
    };
    let mut held = Some(false);
    for wanted in wanted.split(',').map(str::trim) {
        let upper = wanted.to_uppercase();
        let word = upper.trim_end_matches(" WITH GRANT OPTION").trim_end_matches(" WITH ADMIN OPTION");
        let words = acl::PRIVILEGES.iter().map(|it| (it.0, it.1)).chain([('T', "TEMP"), ('M', "MEMBER")]);
        let letter = words.into_iter().find(|it| it.1 == word && letters.contains(it.0)).map(|it| it.0);
        let letter =
            letter.ok_or_else(|| error!(InvalidParameterValue, "unrecognized privilege type: \"{wanted}\""))?;
        let answer = test(viewer, role, object, if word == upper { letter } else { PASS_ON })?;
        held = held.zip(answer).map(|(earlier, answer)| earlier || answer);
    }
    Ok(held)
}

/// Stands for any privilege WITH GRANT OPTION, which only owners have.
const PASS_ON: char = '*';

fn privilege(letter: char) -> Option<Privilege> {
    acl::PRIVILEGES.iter().find(|it| it.0 == letter)?.2
}

fn relation(viewer: &Viewer, value: &ScalarValue) -> Result<Option<Relation>> {
    Ok(viewer.catalog.relation(oid_of(value, |name| object_oid(&viewer.catalog, &viewer.path, Reg::Class, name))?))
}

fn on_relation(viewer: &Viewer, role: u32, object: &[ScalarValue], letter: char) -> Result<Option<bool>> {
    Ok(relation(viewer, &object[0])?.map(|relation| match privilege(letter) {
        Some(privilege) => viewer.catalog.may(role, &relation, privilege),
        None => viewer.catalog.acts_as(role, relation.owner()),
    }))
}

/// On the column that is named, or else on any.
fn on_columns(viewer: &Viewer, role: u32, object: &[ScalarValue], letter: char) -> Result<Option<bool>> {
    let (Some(relation), Some(privilege)) = (relation(viewer, &object[0])?, privilege(letter)) else {
        return on_relation(viewer, role, object, letter);
    };
    let may = |column| viewer.catalog.may_on_column(role, &relation, column, privilege);
    let columns = relation.columns();
    Ok(match object.get(1).map(Key::of).transpose()? {
        None => Some(columns.iter().any(may)),
        Some(Key::Number(number)) => columns.iter().find(|column| i64::from(column.number()) == number).map(may),
        Some(Key::Name(name)) => match columns.iter().find(|column| column.label == name) {
            Some(column) => Some(may(column)),
            None => bail!(UndefinedColumn, "column \"{name}\" of relation \"{}\" does not exist", relation.name()),
        },
    })
}

fn on_schema(viewer: &Viewer, role: u32, object: &[ScalarValue], letter: char) -> Result<Option<bool>> {
    let oid = oid_of(&object[0], |name| Ok(viewer.catalog.schema_named(&viewer.path, name)?.oid))?;
    Ok(viewer.catalog.schema(oid).map(|schema| match privilege(letter) {
        Some(privilege) => viewer.catalog.may_use_schema(role, schema, privilege),
        None => viewer.catalog.acts_as(role, schema.owner),
    }))
}

fn on_database(viewer: &Viewer, role: u32, object: &[ScalarValue], letter: char) -> Result<Option<bool>> {
    let oid = oid_of(&object[0], |name| Ok(viewer.catalog.database_named(name)?.oid))?;
    let database = viewer.catalog.databases().find(|database| database.oid == oid);
    Ok(database.map(|database| match privilege(letter) {
        Some(privilege) => viewer.catalog.may_use_database(role, database, privilege),
        None => viewer.catalog.acts_as(role, database.owner),
    }))
}

fn in_role(viewer: &Viewer, role: u32, object: &[ScalarValue], letter: char) -> Result<Option<bool>> {
    let group = oid_of(&object[0], |name| Ok(viewer.catalog.role_named(name)?.oid))?;
    Ok(Some(viewer.catalog.is_superuser(role) || (letter != PASS_ON && viewer.catalog.is_member(role, group))))
}

/// Every role may use every function and type.
fn built_in(viewer: &Viewer, kind: Reg, object: &ScalarValue) -> Result<Option<bool>> {
    let oid = oid_of(object, |name| object_oid(&viewer.catalog, &viewer.path, kind, name))?;
    Ok(object_name(&viewer.catalog, &viewer.path, kind, oid).map(|_| true))
}
