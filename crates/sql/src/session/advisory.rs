//! Advisory locks: locks on numbers that mean something only to applications. Migration tools take them.

use bennu_pg::{Result, bail};
use parking_lot::Mutex;

use super::settings::Scope;
use crate::catalog::Oid;

/// Bounds the memory that `SELECT pg_advisory_lock(id) FROM a_large_table` can take, and the cost of a search.
const HOLDS_MAX: usize = 10_000;

/// One bigint and two integers name different locks, whatever their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    One(i64),
    Two(i32, i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hold {
    pub database: Oid,
    pub key: Key,
    pub process_id: i32,
    pub shared: bool,
    pub scope: Scope,
}

impl Hold {
    fn conflicts_with(&self, other: &Self) -> bool {
        (self.database, self.key) == (other.database, other.key)
            && self.process_id != other.process_id
            && !(self.shared && other.shared)
    }
}

/// A lock that is taken twice is held twice.
#[derive(Debug, Default)]
pub struct AdvisoryLocks(Mutex<Vec<Hold>>);

impl AdvisoryLocks {
    pub fn try_take(&self, wanted: Hold) -> Result<bool> {
        let mut holds = self.0.lock();
        if holds.iter().any(|hold| hold.conflicts_with(&wanted)) {
            return Ok(false);
        }
        if holds.len() >= HOLDS_MAX {
            bail!(OutOfMemory, "at most {HOLDS_MAX} advisory locks can be held at once");
        }
        holds.push(wanted);
        Ok(true)
    }

    /// Whether it was held.
    pub fn release(&self, held: Hold) -> bool {
        let mut holds = self.0.lock();
        holds.iter().position(|hold| *hold == held).map(|place| holds.swap_remove(place)).is_some()
    }

    pub fn release_all(&self, process_id: i32, scope: Scope) {
        self.0.lock().retain(|hold| (hold.process_id, hold.scope) != (process_id, scope));
    }
}
