//! Commits: their times, their records in the log, and their way from a transaction to a snapshot.
//!
//! ```text
//! each committer, in turn    validate -> take a time -> join the group -> write the memstores            staging
//! the log's thread           write the group as one record -> sync -> publish -> free locks, answer      log
//! ```
//!
//! The two overlap: while one group waits for the disk, the next is staged. Staged rows are already in the memstores,
//! but no reader sees their times until the snapshot that has them is published.

mod clock;
mod committer;
mod counters;
mod log;
mod record;
mod staging;
mod validation;

pub(crate) use clock::CommitClock;
pub(crate) use committer::Committer;
pub use committer::Durability;
pub use counters::{Counter, CounterId};
pub(crate) use counters::{CounterValues, Counters};
pub(crate) use log::{Log, Written};
pub(crate) use record::{Change, Commit, Record, Storage};
pub(crate) use staging::{Backlog, Staged, Submission};
pub(crate) use validation::{ReadSet, Validators};
