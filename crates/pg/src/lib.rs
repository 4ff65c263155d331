//! PostgreSQL's types, casts, operators and functions as DataFusion extensions. It knows no storage and no SQL syntax.
//!
//! - [`Type`] names a type and fixes its Arrow form. [`ColumnBuilder`] and [`ColumnEncoder`] read and write its text
//!   and binary forms.
//! - [`Typing`] builds DataFusion expressions that have PostgreSQL's meaning: it resolves overloads, inserts casts and
//!   infers the types of parameters.
//! - [`Routines`] is the table of operators and functions that it chooses from.
//! - [`Error`] is the error of every layer from here up.
//!
//! | Modules | Hold |
//! |---|---|
//! | `types`, `form` | The types, and their text and binary forms |
//! | `numeric`, `datetime`, `json` | The values that Arrow has no arithmetic or syntax for |
//! | `typing`, `cast`, `compare` | What binding asks: overloads, common types, casts and comparisons |
//! | `routine`, `session`, `limits` | How a function is declared, what it may ask, and how much it may make |
//! | `math`, `text`, `array`, `aggregate`, and `datetime` and `json` again | The functions, each family in its `register` |

mod aggregate;
mod array;
mod cast;
mod compare;
pub mod datetime;
mod error;
mod form;
pub mod json;
mod limits;
mod math;
mod numeric;
mod routine;
mod session;
pub mod text;
mod types;
mod typing;

pub use aggregate::{AggregateCall, Exclusion, SortKey, Window};
pub use cast::{CastContext, cast_array};
pub use compare::{Comparison, ConstantList, Membership, Operand, Place, Quantifier, comparable_array};
pub use error::{Error, ErrorFields, Result, SqlState};
pub use form::{ColumnBuilder, ColumnEncoder, Format, parse_bool, utf8};
pub use math::Random;
pub use numeric::Numeric;
pub use routine::{
    Argument, Arguments, Call, Column, Declaration, Output, Primitive, Rest, Routine, RoutineKind, Routines,
    RowClosure, RowFunction,
};
pub use session::{DetachedSession, Session};
pub use types::{Category, Modifier, Reg, Type, TypeEntry};
pub use typing::{RowSet, Typed, Typing};
