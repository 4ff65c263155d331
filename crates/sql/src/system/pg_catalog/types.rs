//! What is built in: types, casts, collations, functions and operators.

use bennu_pg::{CastContext, Category, RoutineKind, Type, TypeEntry};
use datafusion::logical_expr::Volatility;

use crate::catalog::Oid;
use crate::catalog::oids::{PG_CATALOG, SUPERUSER};
use crate::system::SystemTable;
use crate::system::names::{COLLATIONS, collation_of};
use crate::system::procedures::Procedure;
use crate::system::rows::{unless_empty, vector};
use crate::system::table::system_table;
use crate::system::viewer::Viewer;

/// The language of every function.
const INTERNAL: Oid = 12;
const FIRST_CAST: Oid = 10_000;

pub(super) fn tables() -> Vec<SystemTable> {
    vec![
        system_table! { 1247 pg_type, |_| for ty in types() =>
            oid oid = ty.oid(), typname name = ty.name(), typnamespace oid = PG_CATALOG, typowner oid = SUPERUSER,
            typlen int2 = ty.length(), typbyval bool = Layout::of(&ty).by_value,
            typtype char = if matches!(ty.entry().category, Category::Pseudo | Category::Unknown) { 'p' } else { 'b' },
            typcategory char = char::from(ty.category() as u8), typispreferred bool = ty.is_preferred(),
            typisdefined bool = true, typdelim char = ',', typrelid oid = 0, typsubscript regproc = 0,
            typelem oid = if ty == Type::Name { Type::Char.oid() } else { ty.element().map_or(0, Type::oid) },
            typarray oid = if let Type::Array(_) = ty { 0 } else { ty.entry().array_oid },
            typinput regproc = io(&ty, "in"), typoutput regproc = io(&ty, "out"), typreceive regproc = io(&ty, "recv"),
            typsend regproc = io(&ty, "send"), typmodin regproc = 0, typmodout regproc = 0, typanalyze regproc = 0,
            typalign char = Layout::of(&ty).alignment, typstorage char = Layout::of(&ty).storage,
            typnotnull bool = false, typbasetype oid = 0, typtypmod int4 = -1, typndims int4 = 0,
            typcollation oid = collation_of(&ty), typdefaultbin pg_node_tree, typdefault text, typacl _aclitem,
        },
        system_table! { 2605 pg_cast, |viewer| for (oid, (from, to, context)) in (FIRST_CAST..).zip(casts(viewer)) =>
            oid oid = oid, castsource oid = from, casttarget oid = to, castfunc oid = 0, castcontext char = context,
            castmethod char = 'f',
        },
        system_table! { 3456 pg_collation, |_| for (oid, name) in COLLATIONS =>
            oid oid = oid, collname name = name, collnamespace oid = PG_CATALOG, collowner oid = SUPERUSER,
            collprovider char = if name == "default" { 'd' } else { 'c' }, collisdeterministic bool = true,
            collencoding int4 = -1, collcollate text = Some(name).filter(|name| *name != "default"),
            collctype text = Some(name).filter(|name| *name != "default"), colliculocale text, collversion text,
        },
        system_table! { 2612 pg_language, |_| for oid in [INTERNAL] =>
            oid oid = oid, lanname name = "internal", lanowner oid = SUPERUSER, lanispl bool = false,
            lanpltrusted bool = false, lanplcallfoid oid = 0, laninline oid = 0, lanvalidator oid = 0, lanacl _aclitem,
        },
        system_table! { 1255 pg_proc, |_| for it in Procedure::all().iter().filter(|it| !it.is_operator()) =>
            oid oid = it.oid, proname name = it.name, pronamespace oid = PG_CATALOG, proowner oid = SUPERUSER,
            prolang oid = INTERNAL, procost float4 = 1, prorows float4 = if it.returns_set() { 1000 } else { 0 },
            provariadic oid = it.routine.filter(|it| it.variadic).and(it.parameters.last()).map_or(0, Type::oid),
            prosupport regproc = 0, prokind char = kind(it), prosecdef bool = false, proleakproof bool = false,
            proisstrict bool, proretset bool = it.returns_set(), provolatile char = volatility(it),
            proparallel char = 's', pronargs int2 = it.parameters.len(),
            pronargdefaults int2 = it.routine.map_or(0, |it| it.defaults.len()), prorettype oid = it.result.oid(),
            proargtypes oidvector = vector(it.parameters.iter().map(Type::oid)), proallargtypes _oid,
            proargmodes _char, proargnames _text = it.routine.and_then(|it| unless_empty(it.parameter_names)),
            proargdefaults pg_node_tree, protrftypes _oid, prosrc text = it.name, probin text, prosqlbody pg_node_tree,
            proconfig _text, proacl _aclitem,
        },
        system_table! { 2617 pg_operator, |_| for it in Procedure::all().iter().filter(|it| it.is_operator()) =>
            oid oid = it.oid, oprname name = it.name, oprnamespace oid = PG_CATALOG, oprowner oid = SUPERUSER,
            oprkind char = if it.parameters.len() == 1 { 'l' } else { 'b' }, oprcanmerge bool = it.name == "=",
            oprcanhash bool = it.name == "=", oprleft oid = it.parameters.iter().rev().nth(1).map_or(0, Type::oid),
            oprright oid = it.parameters.last().map_or(0, Type::oid), oprresult oid = it.result.oid(), oprcom oid = 0,
            oprnegate oid = 0, oprcode regproc = it.oid, oprrest regproc = 0, oprjoin regproc = 0,
        },
    ]
}

/// How PostgreSQL lays a type out. Clients compare a column's with its type's, and some size their buffers by it.
pub(super) struct Layout {
    pub by_value: bool,
    pub alignment: char,
    pub storage: char,
}

impl Layout {
    pub fn of(ty: &Type) -> Self {
        let alignment = match (ty.length(), ty.entry().length) {
            (_, 8) => 'd',
            _ if ty.entry().ty == Type::Interval => 'd',
            (1 | 16 | 64 | -2, _) => 'c',
            (2, _) => 's',
            _ => 'i',
        };
        let storage = match ty.base() {
            Type::Numeric => 'm',
            Type::Int2Vector | Type::OidVector => 'p',
            _ if ty.length() == -1 => 'x',
            _ => 'p',
        };
        Self { by_value: (1..=8).contains(&ty.length()), alignment, storage }
    }
}

fn types() -> impl Iterator<Item = Type> {
    let arrays = TypeEntry::all().iter().filter(|entry| entry.array_oid != 0).map(|entry| entry.ty.clone().array());
    TypeEntry::all().iter().map(|entry| entry.ty.clone()).chain(arrays)
}

fn io(ty: &Type, suffix: &str) -> Oid {
    let prefix = if let Type::Array(_) = ty { "array_" } else { ty.entry().io_prefix };
    Procedure::named(&format!("{prefix}{suffix}")).first().map_or(0, |function| function.oid)
}

fn casts(viewer: &Viewer) -> impl Iterator<Item = (Oid, Oid, char)> {
    const CONTEXTS: [(CastContext, char); 3] =
        [(CastContext::Implicit, 'i'), (CastContext::Assignment, 'a'), (CastContext::Explicit, 'e')];
    let typing = viewer.binder().typing;
    let real = || TypeEntry::all().iter().filter(|it| !matches!(it.category, Category::Pseudo | Category::Unknown));
    let pairs = real().flat_map(move |from| real().filter(|to| to.oid != from.oid).map(move |to| (from, to)));
    pairs.filter_map(move |(from, to)| {
        let (_, letter) = CONTEXTS.into_iter().find(|(context, _)| typing.can_cast(&from.ty, &to.ty, *context))?;
        Some((from.oid, to.oid, letter))
    })
}

fn kind(procedure: &Procedure) -> char {
    match procedure.routine.map(|routine| routine.kind) {
        Some(RoutineKind::Aggregate | RoutineKind::OrderedSet) => 'a',
        Some(RoutineKind::Window) => 'w',
        Some(RoutineKind::Scalar | RoutineKind::SetReturning) | None => 'f',
    }
}

fn volatility(procedure: &Procedure) -> char {
    match procedure.routine.map(|routine| routine.volatility) {
        Some(Volatility::Immutable) => 'i',
        Some(Volatility::Stable) | None => 's',
        Some(Volatility::Volatile) => 'v',
    }
}
