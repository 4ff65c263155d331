//! Reading tables: from a table and its filters to rowkeys, blocks and batches.
//!
//! ```text
//!  Source        a table, and a way of reading it: the present, a time range, versions, cells, changes
//!    | pushdown  filters -> conditions on columns -> a tree of keys -> points, spans and seeks
//!    | path      the table or one of its indexes, whichever reads least
//!  Scan          all that is decided; run by ScanExec under DataFusion, or by DirectScan without it
//!    | shape     the store's fields -> the relation's columns
//! ```
//!
//! Invariant: a scan applies every filter that it is given. What the keys and the time range do not enforce exactly
//! is checked on each row, before the other columns are decoded.

mod direct;
mod dynamic;
mod ends;
mod estimate;
mod exec;
mod explain;
mod filter;
mod grouping;
mod index;
mod lookup;
mod order;
mod path;
mod plan;
mod pushdown;
mod reader;
mod shape;
mod source;

pub use direct::DirectScan;
pub use grouping::group_by_runs;
pub use order::use_key_order;
pub use path::Hint;
pub use shape::SourceColumn;
pub use source::{EmbeddedRead, Read, Source};
