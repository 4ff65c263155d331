//! Counters, which belong to no transaction and never roll back.
//!
//! Invariant: every log record carries the counters that have changed since the record before it. So a value that was
//! handed out before a commit is on disk with that commit.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CounterId(pub u64);

/// A sequence's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counter {
    pub value: i64,
    /// Whether `value` has been handed out.
    pub used: bool,
}

/// All counters, as in the manifest, or those that changed, as in a log record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CounterValues {
    last_unique_id: i64,
    /// `None` for one that was dropped.
    counters: BTreeMap<CounterId, Option<Counter>>,
}

impl CounterValues {
    pub fn overlay(&mut self, changes: Self) {
        self.last_unique_id = changes.last_unique_id;
        for (id, counter) in changes.counters {
            self.set(id, counter);
        }
    }

    fn get(&self, id: CounterId) -> Option<Counter> {
        self.counters.get(&id).copied().flatten()
    }

    fn set(&mut self, id: CounterId, counter: Option<Counter>) {
        match counter {
            Some(_) => self.counters.insert(id, counter),
            None => self.counters.remove(&id),
        };
    }
}

pub(crate) struct Counters(Mutex<State>);

struct State {
    values: CounterValues,
    unlogged: BTreeSet<CounterId>,
    /// Their last states. An older snapshot may still name one, which must not then pass for new.
    dropped: BTreeMap<CounterId, Option<Counter>>,
}

impl Counters {
    pub fn new(values: CounterValues) -> Self {
        Self(Mutex::new(State { values, unlogged: BTreeSet::new(), dropped: BTreeMap::new() }))
    }

    pub fn unique_ids(&self, count: usize) -> Range<i64> {
        let last = &mut self.0.lock().values.last_unique_id;
        *last += count as i64;
        *last + 1 - count as i64..*last + 1
    }

    pub fn get(&self, id: CounterId) -> Option<Counter> {
        let state = self.0.lock();
        state.dropped.get(&id).copied().unwrap_or(state.values.get(id))
    }

    pub fn update<T, E>(
        &self,
        id: CounterId,
        update: impl FnOnce(Option<Counter>) -> Result<(Counter, T), E>,
    ) -> Result<Result<T, E>> {
        let mut state = self.0.lock();
        if state.dropped.contains_key(&id) {
            return Err(Error::CounterDropped);
        }
        Ok(update(state.values.get(id)).map(|(counter, result)| {
            state.values.set(id, Some(counter));
            state.unlogged.insert(id);
            result
        }))
    }

    pub fn all(&self) -> CounterValues {
        self.0.lock().values.clone()
    }

    /// Unique ids do not count: only a commit, which has a record anyway, makes one matter.
    pub fn any_unlogged(&self) -> bool {
        !self.0.lock().unlogged.is_empty()
    }

    /// Drops some counters, and gives the changes for the next log record.
    pub fn take_unlogged(&self, dropping: &[CounterId]) -> CounterValues {
        let State { values, unlogged, dropped } = &mut *self.0.lock();
        for &id in dropping {
            dropped.insert(id, values.get(id));
            values.set(id, None);
            unlogged.insert(id);
        }
        let counters = std::mem::take(unlogged).into_iter().map(|id| (id, values.get(id))).collect();
        CounterValues { last_unique_id: values.last_unique_id, counters }
    }
}
