//! Foreign keys.
//!
//! A child that is written locks its parent at once, through the key's [`Link`]. All else is among the statement's
//! [`Duties`], which wait for its end: first the `actions` on the `children` of parents that left, then the `checks`.
//! A check of a `deferred` key waits for the commit.
//!
//! Invariant: a child holds a lock on its parent's rowkey until its transaction ends, and a parent that leaves looks
//! for children only once it holds that rowkey. So of two such transactions, the later sees what the earlier did.

mod actions;
mod checks;
mod children;
mod deferred;
mod duties;
mod link;

pub use self::deferred::{ConstraintModes, Deferred};
pub use self::duties::Duties;
pub use self::link::Link;
