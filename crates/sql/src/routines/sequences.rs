//! `nextval` and its kin, and what each connection remembers of the values that it was given.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::UInt32Type;
use bennu_pg::Type::{Bool, Int8};
use bennu_pg::{Call, Reg, Result, Routines, Type, bail, error};
use bennu_store::Counter;
use parking_lot::Mutex;

use crate::catalog::{Oid, Privilege, Relation, Sequence, Table};
use crate::execute::Execution;
use crate::session::Session;

/// Either lets a role take values.
const DRAWING: &[Privilege] = &[Privilege::Usage, Privilege::Update];

/// The answers to `currval` and `lastval`.
#[derive(Default)]
pub struct CurrentValues(Mutex<Given>);

#[derive(Default)]
struct Given {
    by_sequence: HashMap<Oid, i64>,
    last_sequence: Option<Oid>,
}

pub(super) fn register(routines: &mut Routines) {
    let regclass = || Type::Reg(Reg::Class);
    routines.function("nextval", [regclass()], Int8).volatile().columns(nextval);
    routines.function("currval", [regclass()], Int8).volatile().rows(currval);
    routines.function("lastval", [], Int8).volatile().rows(lastval);
    routines.function("setval", [regclass(), Int8, Bool], Int8).defaults(&["true"]).volatile().rows(setval);
}

/// The running statement, and a sequence on which its role has one of the privileges.
fn open(call: &Call, oid: Oid, any_of: &[Privilege]) -> Result<(Execution, Arc<Sequence>)> {
    let execution = call.session_as::<Session>()?.execution()?;
    let relation = execution.catalog.relation(oid);
    let relation = relation.ok_or_else(|| error!(UndefinedTable, "relation with OID {oid} does not exist"))?;
    let Relation::Sequence(sequence) = &relation else {
        bail!(WrongObjectType, "\"{}\" is not a sequence", relation.name());
    };
    let (catalog, role) = (execution.grants(), execution.session.current_role());
    let today = catalog.relation(oid).unwrap_or_else(|| relation.clone());
    // An identity column draws on its sequence for whoever may insert into it.
    let fills_identity = |(table, column): (&Arc<Table>, _)| {
        any_of == DRAWING && catalog.may_on_column(role, &Relation::Table(table.clone()), column, Privilege::Insert)
    };
    if !any_of.iter().any(|privilege| catalog.may(role, &today, *privilege))
        && !catalog.identity_of(sequence).is_some_and(fills_identity)
    {
        bail!(InsufficientPrivilege, "permission denied for sequence {}", relation.name());
    }
    Ok((execution, sequence.clone()))
}

/// Takes the values for all the rows that name one sequence in turn at once.
fn nextval(call: &Call) -> Result<ArrayRef> {
    let oids: Vec<Option<Oid>> = call.column(0)?.as_primitive::<UInt32Type>().iter().collect();
    let mut values = Int64Array::builder(oids.len());
    for run in oids.chunk_by(PartialEq::eq) {
        let Some(oid) = run[0] else {
            values.append_nulls(run.len());
            continue;
        };
        let (execution, sequence) = open(call, oid, DRAWING)?;
        execution.session.require_writable("nextval()")?;
        let taken = sequence.advance(&execution.transaction, run.len())?;
        values.append_slice(&taken);
        let current = execution.session.state::<CurrentValues>();
        let mut given = current.0.lock();
        given.by_sequence.extend(taken.last().map(|last| (oid, *last)));
        given.last_sequence = Some(oid);
    }
    Ok(Arc::new(values.finish()))
}

fn currval(call: &Call, oid: Oid) -> Result<i64> {
    let (execution, sequence) = open(call, oid, &[Privilege::Usage, Privilege::Select])?;
    let value = execution.session.state::<CurrentValues>().0.lock().by_sequence.get(&oid).copied();
    value.ok_or_else(|| {
        let name = &sequence.header.name;
        error!(ObjectNotInPrerequisiteState, "currval of sequence \"{name}\" is not yet defined in this session")
    })
}

fn lastval(call: &Call) -> Result<i64> {
    let session = call.session_as::<Session>()?;
    let last = session.state::<CurrentValues>().0.lock().last_sequence;
    match last.filter(|oid| session.catalog().sequence(*oid).is_some()) {
        Some(oid) => currval(call, oid),
        None => bail!(ObjectNotInPrerequisiteState, "lastval is not yet defined in this session"),
    }
}

fn setval(call: &Call, oid: Oid, value: i64, used: bool) -> Result<i64> {
    let (execution, sequence) = open(call, oid, &[Privilege::Update])?;
    execution.session.require_writable("setval()")?;
    let (name, min, max) = (&sequence.header.name, sequence.options.min, sequence.options.max);
    if !(min..=max).contains(&value) {
        bail!(NumericValueOutOfRange, "setval: value {value} is out of bounds for sequence \"{name}\" ({min}..{max})");
    }
    sequence.set(&execution.transaction, Counter { value, used })?;
    if used {
        execution.session.state::<CurrentValues>().0.lock().by_sequence.insert(oid, value);
    }
    Ok(value)
}
