//! What a scan asks for.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};

use crate::column::Summary;
use crate::rowkey::{KeySpec, Span};
use crate::{ColumnId, FamilyId, Result, TableId, TimeRange, Timestamp};

#[derive(Clone)]
pub struct ScanRequest {
    pub table: TableId,
    pub mode: ReadMode,
    /// Reads the table as it was at this commit time, without the transaction's own writes. Goes with every mode but
    /// [`ReadMode::Changes`].
    pub as_of: Option<Timestamp>,
    /// The columns of each batch. With none, batches still carry their row count.
    pub fields: Vec<Field>,
    /// Applied exactly.
    pub keys: KeySet,
    /// Narrows `keys` further, by seeks. Applied exactly.
    pub pattern: Option<Arc<dyn KeyPattern>>,
    /// Keeps the output rows whose [`Field::Stamp`] lies in the range. Applied exactly, and skips blocks.
    pub time_range: TimeRange,
    /// Skips blocks by their least and greatest values. It need not be consulted.
    pub block_filter: Option<Arc<dyn BlockFilter>>,
    /// Applied exactly, before the other fields are decoded.
    pub row_filter: Option<Arc<dyn RowFilter>>,
    /// Of the rows that agree in this many leading key columns, any but the first and the last may be left out.
    pub ends_of_prefix: Option<usize>,
    /// Cells: dynamic cells outside this set may be left out.
    pub cells: Option<CellSet>,
    pub order: Order,
    /// Each cursor stops after this many rows.
    pub limit: Option<usize>,
}

impl ScanRequest {
    /// The present rows of the whole table, in any order.
    pub fn new(table: TableId, fields: Vec<Field>) -> Self {
        Self {
            table,
            mode: ReadMode::Rows,
            as_of: None,
            fields,
            keys: KeySet::all(),
            pattern: None,
            time_range: TimeRange::ALL,
            block_filter: None,
            row_filter: None,
            ends_of_prefix: None,
            cells: None,
            order: Order::Any,
            limit: None,
        }
    }
}

/// Rowkeys without their salt byte: the store finds the buckets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeySet {
    /// Sorted and disjoint.
    Spans(Vec<Span>),
    /// Whole keys, sorted and distinct. Each is sought in one bucket, and only in runs whose Bloom filter has it.
    Points(Vec<Vec<u8>>),
}

impl KeySet {
    pub fn all() -> Self {
        Self::Spans(vec![Span::all()])
    }

    /// The same keys as they are stored: sorted, disjoint spans, each within one salt bucket.
    pub(crate) fn stored_spans(&self, key: &KeySpec) -> Vec<Span> {
        match self {
            Self::Spans(spans) if key.salt_buckets.is_none() => spans.clone(),
            Self::Spans(spans) => {
                key.buckets().flat_map(|bucket| spans.iter().map(move |span| span.in_bucket(bucket))).collect()
            }
            Self::Points(points) => {
                let mut spans: Vec<_> = points.iter().map(|point| Span::prefix(&key.salted(point))).collect();
                spans.sort_unstable_by(|left, right| left.start.cmp(&right.start));
                spans
            }
        }
    }
}

/// Some names in some families.
#[derive(Clone, Debug)]
pub struct CellSet {
    pub families: Vec<FamilyId>,
    /// Of the names' bytes.
    pub names: Vec<Span>,
}

impl CellSet {
    /// The span that holds just this name.
    pub fn only(name: &[u8]) -> Span {
        Span { start: name.to_vec(), end: Some([name, &[0]].concat()) }
    }
}

/// What one row of a scan's output stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadMode {
    /// A row, with each cell's newest version.
    Rows,
    /// A row that has a stamp in the range, with each cell's newest version in the range.
    TimeRange(TimeRange),
    /// A row and one of its stamps, newest first, with the versions written at exactly that time.
    Versions,
    /// One version of one cell. Of the columns outside the key, only that cell's is not NULL.
    Cells,
    /// A row and a commit after `since` that changed it. A deleted row's columns, but for the key, are NULL.
    Changes { since: Timestamp },
}

/// A column of a scan's output.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    Column(ColumnId),
    /// `_ts`, as `Timestamp(Microsecond, "UTC")`.
    Stamp,
    /// Versions and cells: 1 for the newest, as `Int64`.
    Version,
    /// Versions and cells: whether this column has a version at this stamp, as `Boolean`.
    Written(ColumnId),
    /// A dynamic cell's value, as `BinaryView`.
    Dynamic(FamilyId, Arc<str>),
    /// Versions: the names of the family's dynamic cells that have a version at this stamp, as a list of `Utf8View`.
    WrittenDynamic(FamilyId),
    /// Cells: the [`ColumnId`] of the cell, as `UInt32`. NULL for a dynamic cell, and the next three for any other.
    CellColumn,
    /// Cells: the [`FamilyId`], as `UInt32`.
    CellFamily,
    /// Cells: the name, as `Utf8View`.
    CellName,
    /// Cells: the value, as `BinaryView`.
    CellValue,
    /// Changes: the commit time, as `Timestamp(Microsecond, "UTC")`.
    Commit,
    /// Changes: whether there was a row before the commit, as `Boolean`.
    ExistedBefore,
    /// Changes: whether there was a row after the commit, as `Boolean`.
    ExistsAfter,
    /// Changes: the column's value before the commit.
    Before(ColumnId),
}

impl Field {
    /// The column that the field tells of.
    pub(crate) fn column(&self) -> Option<ColumnId> {
        match self {
            Self::Column(id) | Self::Written(id) | Self::Before(id) => Some(*id),
            _ => None,
        }
    }
}

/// Key order ignores the salt byte, so it is the order of the key's columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Any,
    Forward,
    Reverse,
}

/// A set of rowkeys that no list of spans can give, such as those with a certain second column.
pub trait KeyPattern: Send + Sync {
    /// `key` is a whole rowkey without its salt byte.
    fn probe(&self, key: &[u8]) -> Probe;
}

/// What a [`KeyPattern`] says of one key, and of those that follow it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    pub matches: bool,
    /// The answer is the same for every later key that is less than this. `None` is past every key.
    pub until: Option<Vec<u8>>,
}

pub trait BlockFilter: Send + Sync {
    /// False only if no row of a block is wanted. `summary` gives `None` for a column of which nothing is known.
    fn may_match<'a>(&self, rows: usize, summary: &dyn Fn(ColumnId) -> Option<&'a Summary>) -> bool;
}

pub trait RowFilter: Send + Sync {
    /// The columns of the batches that [`Self::evaluate`] is given.
    fn fields(&self) -> &[Field];
    /// Which rows to keep. NULL drops a row. Wrap failures in [`Error::Filter`](crate::Error::Filter).
    fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanArray>;
    /// Whether no row can make it fail. Otherwise it is only ever given rows that the scan would hand on.
    fn is_infallible(&self) -> bool {
        false
    }
}

/// The work that a cursor has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScanCounters {
    /// Rows among the keys, in the memstores and in the blocks that were not skipped.
    pub rows_read: u64,
    pub blocks_read: u64,
    /// Blocks among the keys that their summaries or a Bloom filter ruled out.
    pub blocks_skipped: u64,
}
