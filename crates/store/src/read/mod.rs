//! Reading: views, and the cursors that scan them.
//!
//! A scan flows one way. A `source` selects the visible stored rows of one section of one layer, a block at a time.
//! `output` turns a selection into the rows that the request's mode asks for, decoding only what it needs. A `walk`
//! takes from its sources in turn, or merges them if order is wanted. Flushes and compactions are walks too.

mod changes;
mod count;
mod cursor;
mod dynamic;
mod estimate;
mod lines;
mod output;
mod pattern;
mod prefix;
mod request;
mod source;
mod view;
mod walk;

pub(crate) use count::Count;
pub use cursor::Cursor;
pub(crate) use cursor::to_batch;
pub use estimate::TableStatistics;
pub(crate) use lines::{Line, LineBuilder, schema_of, stamp_array};
pub use request::{
    BlockFilter, CellSet, Field, KeyPattern, KeySet, Order, Probe, ReadMode, RowFilter, ScanCounters, ScanRequest,
};
pub use view::{TableVersion, View};
pub(crate) use walk::{Plan, Shape};
