//! The functions that read or act on a connection.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bennu_pg::Type::{Bool, Float8, Int4, Int8, Name, Text, Timestamptz, Void};
use bennu_pg::{Call, Error, Result, Routines, bail, error};
use tokio::runtime::{Handle, RuntimeFlavor};

use super::advisory::{Hold, Key};
use super::settings::{SERVER_VERSION, Scope};
use super::{Interrupt, Session, Severity};

/// How often a function that waits looks at what it waits for, and for a cancel.
const WAIT_STEP: Duration = Duration::from_millis(5);

/// The one value of the type `void`.
const VOID: &str = "";

pub fn register(routines: &mut Routines) {
    register_identity(routines);
    register_settings(routines);
    register_control(routines);
    register_advisory_locks(routines);
}

fn session(call: &Call) -> Result<Arc<Session>> {
    let session: Arc<dyn std::any::Any + Send + Sync> = call.session().clone();
    session.downcast().map_err(|_| Error::unsupported("calling this function outside a connection"))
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

/// Functions are synchronous, so this holds its thread, once the runtime has moved its other tasks elsewhere.
fn wait_until(call: &Call, mut done: impl FnMut() -> Result<bool>) -> Result<&'static str> {
    let mut wait = || {
        while !done()? {
            call.session().check_cancelled()?;
            std::thread::sleep(WAIT_STEP);
        }
        Ok(VOID)
    };
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(wait),
        _ => wait(),
    }
}

fn register_advisory_locks(routines: &mut Routines) {
    use Scope::{Connection, Transaction};
    /// Declares a function for both forms of key.
    macro_rules! keyed {
        ($name:expr, $result:expr, $shared:expr, $scope:expr, $act:expr) => {
            let act = move |call: &Call, key| {
                let session = session(call)?;
                let (database, process_id) = (session.database(), session.process_id());
                $act(call, &session, Hold { database, key, process_id, shared: $shared, scope: $scope })
            };
            routines
                .function($name, [Int8], $result)
                .volatile()
                .rows(move |call: &Call, key: i64| act(call, Key::One(key)));
            let by_pair = move |call: &Call, high: i32, low: i32| act(call, Key::Two(high, low));
            routines.function($name, [Int4, Int4], $result).volatile().rows(by_pair);
        };
    }
    for (waiting, trying, shared, scope) in [
        ("pg_advisory_lock", "pg_try_advisory_lock", false, Connection),
        ("pg_advisory_lock_shared", "pg_try_advisory_lock_shared", true, Connection),
        ("pg_advisory_xact_lock", "pg_try_advisory_xact_lock", false, Transaction),
        ("pg_advisory_xact_lock_shared", "pg_try_advisory_xact_lock_shared", true, Transaction),
    ] {
        keyed!(waiting, Void, shared, scope, lock);
        keyed!(trying, Bool, shared, scope, try_lock);
    }
    for (name, shared) in [("pg_advisory_unlock", false), ("pg_advisory_unlock_shared", true)] {
        keyed!(name, Bool, shared, Connection, unlock);
    }
    routines.function("pg_advisory_unlock_all", [], Void).volatile().rows(|call: &Call| {
        session(call).map(|it| it.engine().advisory_locks().release_all(it.process_id(), Connection)).map(|()| VOID)
    });
}

fn try_lock(_: &Call, session: &Session, hold: Hold) -> Result<bool> {
    session.engine().advisory_locks().try_take(hold)
}

fn lock(call: &Call, session: &Session, hold: Hold) -> Result<&'static str> {
    let (started, timeout) = (Instant::now(), session.settings().lock_timeout);
    wait_until(call, || {
        if timeout.is_some_and(|timeout| started.elapsed() > timeout) {
            bail!(LockNotAvailable, "canceling statement due to lock timeout");
        }
        try_lock(call, session, hold)
    })
}

fn unlock(_: &Call, session: &Session, hold: Hold) -> Result<bool> {
    let held = session.engine().advisory_locks().release(hold);
    if !held {
        session.notice(Severity::Warning, error!(Warning, "you don't own this advisory lock"));
    }
    Ok(held)
}
