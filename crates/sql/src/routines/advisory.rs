//! `pg_advisory_lock` and its kin.

use std::time::Instant;

use bennu_pg::Type::{Bool, Int4, Int8, Void};
use bennu_pg::{Call, Result, Routines, bail, error};

use super::{VOID, session, wait_until};
use crate::session::{Hold, Key, Scope, Session, Severity};

pub(super) fn register(routines: &mut Routines) {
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
