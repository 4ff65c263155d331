//! Pushdown: a pure function from filters to the rowkeys that may satisfy them.
//!
//! ```text
//! tenant IN ('a', 'b') AND day > 6.5 AND amount > 0         key (tenant, day, id)
//!
//! Predicates    the filters' shape, once for each statement; constants are still expressions
//! Condition     tenant in {'a', 'b'}    day in [7, ..)    amount in (0, ..)
//! KeyTree       'a' -> [7, ..) -> any id      'b' -> [7, ..) -> any id
//! Selection     two spans of bytes; `amount > 0` is left to check
//! ```
//!
//! Invariant: each step keeps every row that the filters accept, and says whether it keeps no others. A check on
//! rows cannot bring back one that a span missed, so whatever is in doubt is widened.

mod condition;
mod key_tree;
mod like;
mod predicate;
mod selection;
mod subject;
mod values;
mod whole_key;

pub use condition::Condition;
pub use key_tree::{KeyTree, Narrowing};
pub use predicate::Predicates;
pub use selection::{Pattern, Selection};
pub(super) use subject::sorted_column;
pub use values::{Cut, ValueSet};
pub use whole_key::WholeKey;
