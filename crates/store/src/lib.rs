//! Bennu's versioned column-family store on sled.
//!
//! ```text
//! transaction --- lock            a transaction's private writes, and what keeps other writers off them
//!      |
//!   commit  ------------ disk     commits are staged in turn, then logged, synced and published in groups
//!      |                  |
//!    table --- layer -----+       a snapshot's tables, each a stack of memstores and runs of column blocks
//!      |         |
//!    read      upkeep             views and scans; checkpoints, compaction and recovery
//! ```
//!
//! [`value`], [`rowkey`] and [`mod@column`] are the stored forms of what these pass around.

pub mod column;
mod commit;
pub mod disk;
mod error;
mod inspection;
mod layer;
mod lock;
mod options;
mod read;
pub mod rowkey;
mod store;
mod table;
mod time;
mod transaction;
mod upkeep;
pub mod value;

pub use commit::{Counter, CounterId, Durability};
pub use error::{Error, Result};
pub use inspection::{CacheStatistics, UpkeepStatistics};
pub use lock::{RowLock, TableLock, Wait};
pub use options::Options;
pub use read::{
    BlockFilter, CellSet, Cursor, Field, KeyPattern, KeySet, Order, Probe, ReadMode, RowFilter, ScanCounters,
    ScanRequest, TableStatistics, TableVersion, View,
};
pub use store::Store;
pub use table::{CellId, ColumnId, ColumnSpec, FamilyId, FamilySpec, TableId, TableSpec};
pub use time::{Clock, ManualClock, SystemClock, TimeRange, Timestamp};
pub use transaction::{DynamicPut, Erasure, Isolation, LockedRows, Put, RowState, Savepoint, Transaction};
pub use upkeep::{Backup, Verification};
