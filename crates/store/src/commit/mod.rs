//! Commits: their times, their records in the log, and the one thread that orders, syncs and publishes them.

mod clock;
mod counters;
mod log;
mod record;
mod validation;

pub(crate) use clock::CommitClock;
pub use counters::{Counter, CounterId};
pub(crate) use counters::{CounterValues, Counters};
pub use log::Durability;
pub(crate) use log::{Log, Submission, Tail};
pub(crate) use record::{Change, Commit, Record, Storage};
pub(crate) use validation::{ReadSet, Validators};
