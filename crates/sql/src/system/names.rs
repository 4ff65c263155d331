//! `regclass` and its kin: an object's name from its OID, and back.

use bennu_pg::text::quote_identifier;
use bennu_pg::{Reg, Result, Type, bail, error};

use super::procedures::Procedure;
use crate::catalog::{Catalog, Oid, SearchPath};
use crate::syntax::QualifiedName;

const DEFAULT_COLLATION: Oid = 100;
const C_COLLATION: Oid = 950;

/// All of them sort text by its bytes.
pub(super) const COLLATIONS: [(Oid, &str); 3] = [(DEFAULT_COLLATION, "default"), (C_COLLATION, "C"), (951, "POSIX")];

/// No value here has these types, but tools name them to leave functions out of their lists.
const RESULT_TYPES: [(Oid, &str); 4] =
    [(2275, "cstring"), (2279, "trigger"), (2281, "internal"), (3838, "event_trigger")];

/// The collation of a type's values, or 0.
pub(super) fn collation_of(ty: &Type) -> Oid {
    match ty.entry().ty {
        Type::Name => C_COLLATION,
        Type::Text | Type::Varchar | Type::Bpchar | Type::NodeTree => DEFAULT_COLLATION,
        _ => 0,
    }
}

/// The name as SQL text, with a schema if the search path would not find it.
pub fn object_name(catalog: &Catalog, path: &SearchPath, kind: Reg, oid: Oid) -> Option<String> {
    let procedure = |is_operator| Procedure::with_oid(oid).filter(|it| it.is_operator() == is_operator);
    Some(match kind {
        Reg::Class => catalog.shortest_name(path, &catalog.relation(oid)?),
        Reg::Type => match RESULT_TYPES.iter().find(|ty| ty.0 == oid) {
            Some((_, name)) => (*name).to_owned(),
            None => Type::from_oid(oid)?.to_string(),
        },
        Reg::Namespace => quote_identifier(&catalog.schema(oid)?.name).into(),
        Reg::Role => quote_identifier(&catalog.role(oid)?.name).into(),
        Reg::Collation => format!("\"{}\"", COLLATIONS.iter().find(|collation| collation.0 == oid)?.1),
        Reg::Proc | Reg::Oper => match &procedure(kind == Reg::Oper)?.name {
            name if Procedure::named(name).len() > 1 => format!("pg_catalog.{name}"),
            name => name.clone(),
        },
        Reg::Procedure | Reg::Operator => {
            procedure(kind == Reg::Operator).map(|it| format!("{}({})", it.name, it.signature(",")))?
        }
        Reg::Config => return None,
    })
}

pub fn object_oid(catalog: &Catalog, path: &SearchPath, kind: Reg, text: &str) -> Result<Oid> {
    let name = || QualifiedName::parse(text);
    let bare_name = || match name()? {
        QualifiedName { schema: None, name, .. } => Ok(name),
        _ => Err(error!(InvalidName, "invalid name syntax")),
    };
    match kind {
        Reg::Class => Ok(catalog.resolve(path, &name()?)?.oid()),
        Reg::Type => match RESULT_TYPES.iter().find(|ty| ty.1 == text.trim_start_matches("pg_catalog.")) {
            Some((oid, _)) => Ok(*oid),
            None => Ok(Type::parse(text)?.oid()),
        },
        Reg::Namespace => Ok(catalog.schema_named(path, &bare_name()?)?.oid),
        Reg::Role => Ok(catalog.role_named(&bare_name()?)?.oid),
        Reg::Collation => {
            let name = name()?.name;
            let found = COLLATIONS.iter().find(|collation| collation.1 == name).map(|collation| collation.0);
            found.ok_or_else(|| error!(UndefinedObject, "collation \"{name}\" for encoding \"UTF8\" does not exist"))
        }
        Reg::Proc | Reg::Procedure => procedure_oid("function", text, kind == Reg::Procedure),
        Reg::Oper | Reg::Operator => procedure_oid("operator", text, kind == Reg::Operator),
        Reg::Config => bail!(UndefinedObject, "text search configuration \"{text}\" does not exist"),
    }
}

fn procedure_oid(noun: &str, text: &str, has_signature: bool) -> Result<Oid> {
    let (name, types) = match text.trim_end().strip_suffix(')').and_then(|text| text.split_once('(')) {
        Some((name, types)) if has_signature => {
            let types = types.split(',').map(str::trim).filter(|ty| !ty.is_empty() && !ty.eq_ignore_ascii_case("none"));
            (name, Some(types.map(|ty| Ok(Type::parse(ty)?.oid())).collect::<Result<Vec<_>>>()?))
        }
        None if has_signature => bail!(InvalidTextRepresentation, "expected a left parenthesis"),
        _ => (text, None),
    };
    let name = QualifiedName::parse(name)?;
    let is_built_in = name.schema.as_ref().is_none_or(|schema| schema == "pg_catalog");
    let fits =
        |it: &&Procedure| types.as_ref().is_none_or(|types| it.parameters.iter().map(Type::oid).eq(types.clone()));
    match Procedure::named(&name.name).iter().filter(fits).collect::<Vec<_>>()[..] {
        [only] if is_built_in => Ok(only.oid),
        [_, _, ..] if is_built_in => bail!(AmbiguousFunction, "more than one {noun} named \"{text}\""),
        _ => bail!(UndefinedFunction, "{noun} \"{text}\" does not exist"),
    }
}
