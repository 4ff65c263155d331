//! json and jsonb.
//!
//! Both are held as text. json is the text as it was given; jsonb is normalised, as PostgreSQL prints it: keys unique
//! and ordered by length then bytes, numbers in plain decimal, one space after each `,` and `:`. Any part of a
//! normalised text is normalised, so most operators slice and splice text and never build a tree.
//!
//! Invariant: the text is valid, and a jsonb's is normalised. That text is what is stored.

mod build;
mod document;
mod edit;
mod inspect;
mod number;
mod path;
mod record;
mod tree;

pub use build::to_jsonb;
pub(crate) use document::{Document, Kind, validate};
pub(crate) use path::normalize_path;
pub(crate) use tree::{comparable_key, normalize};

use crate::Routines;

pub(crate) fn register(routines: &mut Routines) {
    build::register(routines);
    edit::register(routines);
    inspect::register(routines);
    path::register(routines);
}

/// An argument of type `text[]`.
type Texts<'a> = Vec<Option<&'a str>>;
