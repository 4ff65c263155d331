//! What a function may ask of the connection that runs it.
//!
//! Bound expressions hold their session and ask it at each execution, so a cached statement sees today's settings.

use std::any::Any;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::datetime::TimeZone;
use crate::{Random, Reg, Result, error};

/// Times are microseconds since 1970 in UTC.
pub trait Session: Any + Send + Sync {
    fn time_zone(&self) -> TimeZone;

    fn transaction_time(&self) -> i64;

    fn statement_time(&self) -> i64;

    fn clock_time(&self) -> i64;

    /// Above zero, floats are written in the fewest digits that read back exactly.
    fn extra_float_digits(&self) -> i32;

    /// The name of a catalog object, quoted and qualified as the search path requires.
    /// Built-in types are named without asking.
    fn object_name(&self, kind: Reg, oid: u32) -> Option<String>;

    /// The OID of the catalog object with this name, as SQL would spell it.
    /// Numbers and built-in types are resolved without asking.
    fn object_oid(&self, kind: Reg, name: &str) -> Result<u32>;

    /// What `random` draws from, and `setseed` sets.
    fn random(&self) -> Arc<Random>;

    /// Fails once the running statement is cancelled. Long loops inside one function call ask from time to time.
    fn check_cancelled(&self) -> Result<()> {
        Ok(())
    }
}

/// A session for work outside any connection: default settings, the system clock and an empty catalog.
#[derive(Debug)]
pub struct DetachedSession {
    time_zone: TimeZone,
    started: i64,
    random: Arc<Random>,
}

impl DetachedSession {
    /// `started` is the time of its one transaction and statement.
    pub fn new(time_zone: TimeZone, started: i64) -> Self {
        Self { time_zone, started, random: Arc::default() }
    }
}

impl Default for DetachedSession {
    fn default() -> Self {
        Self::new(TimeZone::utc(), system_time())
    }
}

impl Session for DetachedSession {
    fn time_zone(&self) -> TimeZone {
        self.time_zone.clone()
    }

    fn transaction_time(&self) -> i64 {
        self.started
    }

    fn statement_time(&self) -> i64 {
        self.started
    }

    fn clock_time(&self) -> i64 {
        system_time()
    }

    fn extra_float_digits(&self) -> i32 {
        1
    }

    fn random(&self) -> Arc<Random> {
        self.random.clone()
    }

    fn object_name(&self, _: Reg, _: u32) -> Option<String> {
        None
    }

    fn object_oid(&self, kind: Reg, name: &str) -> Result<u32> {
        Err(match kind {
            Reg::Class => error!(UndefinedTable, "relation \"{name}\" does not exist"),
            Reg::Type => error!(UndefinedObject, "type \"{name}\" does not exist"),
            _ => error!(UndefinedObject, "object \"{name}\" does not exist"),
        })
    }
}

fn system_time() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_micros() as i64)
}
