//! Bennu's versioned column-family store on sled.
#![allow(unused)]

pub mod column;
mod error;
mod options;
mod read;
pub mod rowkey;
mod spec;
mod store;
mod time;
mod transaction;
pub mod value;

pub use error::{Error, Result};
pub use options::Options;
pub use read::{
    BlockFilter, Cursor, Field, KeyPattern, KeySet, Order, Probe, ReadMode, RowFilter, ScanCounters, ScanRequest,
    TableStatistics, TableVersion, View,
};
pub use spec::{ColumnId, ColumnSpec, FamilyId, FamilySpec, TableId, TableSpec};
pub use store::{Store, Verification};
pub use time::{Clock, ManualClock, SystemClock, TimeRange, Timestamp};
pub use transaction::{
    Counter, CounterId, Durability, Erasure, Isolation, LockedRows, Put, RowLock, RowState, Savepoint, TableLock,
    Transaction, Wait,
};
