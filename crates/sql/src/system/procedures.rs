//! The built-in functions and operators, with OIDs.
//!
//! They are numbered in order, so one release always gives the same OIDs, and the next may give others.

use std::sync::LazyLock;

use bennu_pg::{Routine, RoutineKind, Type, TypeEntry};

use crate::catalog::Oid;
use crate::routines::routines;

const FIRST_OID: Oid = 7_000;

/// What the names of a type's input, output, receive and send functions end in.
const IO_SUFFIXES: [&str; 4] = ["in", "out", "recv", "send"];

pub(super) struct Procedure {
    pub oid: Oid,
    pub name: String,
    pub parameters: Vec<Type>,
    pub result: Type,
    /// `None` for a type's I/O function, which drivers look up by name and SQL cannot call.
    pub routine: Option<&'static Routine>,
}

impl Procedure {
    /// In the order of their names, which is that of their OIDs.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Procedure>> = LazyLock::new(|| {
            let types = TypeEntry::all().iter().map(|entry| (entry.io_prefix, &entry.ty));
            let io = types.chain([("array_", &Type::AnyArray)]).flat_map(|(prefix, ty)| Procedure::io(prefix, ty));
            let mut all: Vec<_> = routines().iter().map(Procedure::of).chain(io).collect();
            all.sort_by_cached_key(|it| (it.name.clone(), it.parameters.iter().map(Type::oid).collect::<Vec<_>>()));
            (FIRST_OID..).zip(all).map(|(oid, procedure)| Procedure { oid, ..procedure }).collect()
        });
        &ALL
    }

    fn of(routine: &'static Routine) -> Self {
        let (parameters, result) = (routine.parameters.clone(), routine.result.clone());
        Self { oid: 0, name: routine.name.to_owned(), parameters, result, routine: Some(routine) }
    }

    fn io(prefix: &str, ty: &Type) -> impl Iterator<Item = Self> {
        let signatures = [(&Type::Text, ty), (ty, &Type::Text), (&Type::Bytea, ty), (ty, &Type::Bytea)];
        IO_SUFFIXES.into_iter().zip(signatures).map(move |(suffix, (from, to))| Self {
            oid: 0,
            name: format!("{prefix}{suffix}"),
            parameters: vec![from.clone()],
            result: to.clone(),
            routine: None,
        })
    }

    pub fn with_oid(oid: Oid) -> Option<&'static Self> {
        Self::all().get(oid.checked_sub(FIRST_OID)? as usize)
    }

    pub fn named(name: &str) -> &'static [Self] {
        let from = &Self::all()[Self::all().partition_point(|it| it.name.as_str() < name)..];
        &from[..from.partition_point(|it| it.name == name)]
    }

    pub fn is_operator(&self) -> bool {
        !self.name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
    }

    pub fn returns_set(&self) -> bool {
        self.routine.is_some_and(|routine| routine.kind == RoutineKind::SetReturning)
    }

    /// The types of its parameters, with `separator` between them.
    pub fn signature(&self, separator: &str) -> String {
        self.parameters.iter().map(Type::to_string).collect::<Vec<_>>().join(separator)
    }
}
