//! The functions that read a session or act on one: who it is, its settings, sleeping and signalling.

use std::time::Instant;

use bennu_pg::Type::{Bool, Float8, Int4, Name, Text, Timestamptz, Void};
use bennu_pg::{Call, Result, Routines, bail, error};

use super::{session, wait_until};
use crate::session::{Interrupt, SERVER_VERSION, Scope, Severity};

pub(super) fn register(routines: &mut Routines) {
    register_identity(routines);
    register_settings(routines);
    register_control(routines);
}

fn register_identity(routines: &mut Routines) {
    routines.function("version", [], Text).rows(|_: &Call| format!("PostgreSQL {SERVER_VERSION}"));
    routines.function("pg_is_in_recovery", [], Bool).rows(|_: &Call| false);
    routines.function("pg_backend_pid", [], Int4).stable().rows(|call: &Call| session(call).map(|it| it.process_id()));
    routines
        .function("session_user", [], Name)
        .stable()
        .rows(|call: &Call| session(call).map(|it| it.user().to_owned()));
    for name in ["current_user", "current_role", "user", "getpgusername"] {
        routines.function(name, [], Name).stable().rows(|call: &Call| session(call).map(|it| it.current_user()));
    }
    for name in ["current_database", "current_catalog"] {
        let database = |call: &Call| session(call).map(|it| it.database_name().to_owned());
        routines.function(name, [], Name).stable().rows(database);
    }
    routines.function("current_schemas", [Bool], Name.array()).stable().rows(schemas);
    let first_schema = |call: &Call| schemas(call, false).map(|names| names.into_iter().next());
    routines.function("current_schema", [], Name).stable().rows(first_schema);
    let query = |call: &Call| session(call).map(|it| it.activity().statement.to_string());
    routines.function("current_query", [], Text).volatile().rows(query);
    let started = |call: &Call| session(call).map(|it| it.engine().started().0);
    routines.function("pg_postmaster_start_time", [], Timestamptz).stable().rows(started);
}

fn schemas(call: &Call, implicit: bool) -> Result<Vec<String>> {
    let session = session(call)?;
    let catalog = session.catalog();
    Ok(catalog.searched_schemas(&session.search_path(), implicit).iter().map(|schema| schema.name.clone()).collect())
}

fn register_settings(routines: &mut Routines) {
    routines
        .function("pg_client_encoding", [], Name)
        .stable()
        .rows(|call: &Call| setting(call, "client_encoding", false));
    routines.function("current_setting", [Text, Bool], Text).defaults(&["false"]).stable().rows(setting);
    routines.function("set_config", [Text, Text, Bool], Text).volatile().rows(
        |call: &Call, name: &str, value: Option<&str>, local: Option<bool>| {
            session(call)?.set(
                name,
                value,
                if local == Some(true) { Scope::Transaction } else { Scope::Connection },
            )?;
            setting(call, name, false)
        },
    );
}

fn setting(call: &Call, name: &str, missing_ok: bool) -> Result<Option<String>> {
    match session(call)?.settings().get(name) {
        Err(_) if missing_ok => Ok(None),
        found => found.map(|value| Some(value.to_owned())),
    }
}

fn register_control(routines: &mut Routines) {
    routines.function("pg_sleep", [Float8], Void).volatile().rows(|call: &Call, seconds: f64| {
        let started = Instant::now();
        wait_until(call, || Ok(started.elapsed().as_secs_f64() >= seconds || seconds.is_nan()))
    });
    for (name, act) in
        [("pg_cancel_backend", Interrupt::cancel as fn(&_)), ("pg_terminate_backend", Interrupt::terminate)]
    {
        routines
            .function(name, [Int4], Bool)
            .volatile()
            .rows(move |call: &Call, target: i32| signal(call, target, act));
    }
}

fn signal(call: &Call, process_id: i32, act: fn(&Interrupt)) -> Result<bool> {
    let caller = session(call)?;
    let Some(target) = caller.engine().sessions().into_iter().find(|it| it.process_id() == process_id) else {
        caller.notice(Severity::Warning, error!(Warning, "PID {process_id} is not a connection"));
        return Ok(false);
    };
    if !caller.role().superuser && caller.role().oid != target.role().oid {
        bail!(InsufficientPrivilege, "must be a superuser or the same role to signal another connection");
    }
    act(&target.interrupt);
    Ok(true)
}
