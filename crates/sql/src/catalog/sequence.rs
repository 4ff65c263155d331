//! A sequence's definition. How far it has counted is not transactional, so that is a counter of the store.

use bennu_pg::{Result, Type, bail};
use bennu_store::{ColumnId, Counter, CounterId, Transaction};
use serde::{Deserialize, Serialize};

use super::{Header, Oid};
use crate::error::IntoSql;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sequence {
    pub header: Header,
    pub options: SequenceOptions,
    /// Names the counter. RESTART takes a new one, so that rolling it back finds the old one untouched.
    pub counter: Oid,
    /// The table and column that it is dropped with.
    pub owned_by: Option<(Oid, ColumnId)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SequenceOptions {
    pub ty: Type,
    pub start: i64,
    pub increment: i64,
    pub min: i64,
    pub max: i64,
    pub cache: i64,
    pub cycle: bool,
}

impl Sequence {
    pub fn counter_id(&self) -> CounterId {
        CounterId(self.counter.into())
    }

    pub fn state(&self, transaction: &Transaction) -> Counter {
        transaction.counter(self.counter_id()).unwrap_or(self.unused())
    }

    /// Takes the next `count` values, for good: a rollback does not give them back.
    pub fn advance(&self, transaction: &Transaction, count: usize) -> Result<Vec<i64>> {
        self.update(transaction, |mut state| {
            let mut values = Vec::with_capacity(count);
            for _ in 0..count {
                state = Counter { value: if state.used { self.after(state.value)? } else { state.value }, used: true };
                values.push(state.value);
            }
            Ok((state, values))
        })
    }

    pub fn set(&self, transaction: &Transaction, state: Counter) -> Result<()> {
        self.update(transaction, |_| Ok((state, ())))
    }

    /// A counter that was never used stands at the start. After this, a new start does not move it.
    pub fn pin(&self, transaction: &Transaction) -> Result<()> {
        self.update(transaction, |state| Ok((state, ())))
    }

    fn update<T>(&self, transaction: &Transaction, step: impl FnOnce(Counter) -> Result<(Counter, T)>) -> Result<T> {
        transaction.update_counter(self.counter_id(), |state| step(state.unwrap_or(self.unused()))).sql()?
    }

    fn unused(&self) -> Counter {
        Counter { value: self.options.start, used: false }
    }

    fn after(&self, value: i64) -> Result<i64> {
        let SequenceOptions { increment, min, max, cycle, .. } = self.options;
        let (which, limit, first) = if increment > 0 { ("maximum", max, min) } else { ("minimum", min, max) };
        match value.checked_add(increment).filter(|next| (min..=max).contains(next)) {
            Some(next) => Ok(next),
            None if cycle => Ok(first),
            None => {
                let name = &self.header.name;
                bail!(SequenceGeneratorLimitExceeded, "nextval: reached {which} value of sequence \"{name}\" ({limit})")
            }
        }
    }
}
