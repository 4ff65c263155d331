//! Writing rows: INSERT, UPSERT, UPDATE, DELETE, MERGE, FOR UPDATE, and the filling that COPY and DDL need.
//!
//! ```text
//! a query finds the rows  ->  insertion | change | merge | history  ->  writer  ->  the store
//!                             what to do with each row                  rules, indexes, foreign keys, RETURNING
//! ```
//!
//! Invariant: a statement's queries read its snapshot and never its own writes, while the writer acts only on the
//! newest version of a row that it has locked. Rows pass through a batch at a time, so a statement of any size needs
//! little memory beyond what it returns.

mod bind;
mod change;
mod children;
mod doubts;
mod duties;
mod fill;
mod formula;
mod history;
mod index;
mod insertion;
mod link;
mod load;
mod locking;
mod merge;
mod proposal;
mod rows;
mod rules;
mod statement;
mod storage;
mod verify;
mod violation;
mod writer;

pub use bind::bind;
pub(crate) use bind::{CopyTarget, from_item, is_updatable};
pub use doubts::{ConstraintModes, Deferred};
pub use fill::{fill_index, fill_table, validate};
pub(crate) use formula::project;
pub(crate) use load::Load;
pub use locking::{LockedTable, Locking, lock_rows};
pub(crate) use rows::Rows;
pub(crate) use statement::refuse_under_scn;
pub use statement::BoundWrite;
pub(crate) use verify::verify_indexes;
pub(crate) use violation::cut;
