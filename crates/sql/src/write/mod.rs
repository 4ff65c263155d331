//! Writing rows: INSERT, UPSERT, UPDATE, DELETE, MERGE, FOR UPDATE, and the filling that COPY and DDL need.
//!
//! ```text
//! bind          a statement -> a query that finds its rows, and an operation
//! statement     runs the query, and feeds the operation. So does `load` for COPY, and `fill` feeds the writer for DDL
//! operation     locks each batch, and decides what becomes of each row
//! writer        changes the rows, and keeps the table's `rules`, each `index` and each `foreign_key`
//! storage       one of the store's tables. `for_update` only locks rows in it
//! ```
//!
//! What passes between them is a `batch` of rows.
//!
//! Invariant: a statement's queries read its snapshot and never its own writes, while the writer acts only on the
//! newest version of a row that it has locked. Rows pass through a batch at a time, so a statement of any size needs
//! little memory beyond what it returns.

mod batch;
mod bind;
mod fill;
mod for_update;
mod foreign_key;
mod index;
mod load;
mod operation;
mod rules;
mod statement;
mod storage;
mod writer;

pub use self::batch::Rows;
pub use self::bind::{CopyTarget, bind, is_updatable};
pub use self::fill::{fill_index, fill_table, validate};
pub use self::for_update::{LockedTable, Locking, lock_rows};
pub use self::foreign_key::{ConstraintModes, Deferred};
pub use self::index::verify_indexes;
pub use self::load::Load;
pub use self::rules::abbreviate;
pub use self::statement::{BoundWrite, refuse_under_scn};
