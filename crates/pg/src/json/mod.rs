//! json and jsonb.
//!
//! Both are held as text. json is the text as it was given; jsonb is normalised, as PostgreSQL prints it: keys unique
//! and ordered by length then bytes, numbers in plain decimal, one space after each `,` and `:`. Any part of a
//! normalised text is normalised, so most operators slice and splice text and never build a tree.

mod document;
mod number;
mod tree;

pub use document::validate;
pub use tree::{comparable_key, normalize};

pub(crate) fn register(_: &mut crate::Routines) {}
