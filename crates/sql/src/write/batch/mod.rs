//! A batch of rows in the hands of a write, and expressions over it. Nothing here knows of tables or locks.
//!
//! Invariant: however rows are chosen, cut or joined, each keeps its number in the statement's input.

mod formula;
mod rows;
mod runs;
mod slot;

pub use self::formula::{Expressions, Formula};
pub use self::rows::{Rows, has_null, sameness, take_all};
pub use self::runs::{Keyed, distinct_runs};
pub use self::slot::{Slot, anonymous, numbered, read_as};
