//! Blocks: a few thousand rows of a run, each column stored by itself, and what is known of them unread.

use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use crate::column::Summary;
use crate::disk::Extent;
use crate::rowkey::Rowkey;
use crate::time::TimeBounds;
use crate::{ColumnId, Result, TableSpec, Timestamp};

/// A run's three lists of blocks, each sorted by rowkey.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Section {
    /// The rows that nothing in the run has ended: at most one of each key.
    Current,
    /// The rows that it has, kept for LOOKBACK and out of the present's way.
    Past,
    /// The keys of the rows that the run ended in lower layers, with the time of that as their commit.
    Shadows,
}

impl Section {
    pub const ALL: [Self; 3] = [Self::Current, Self::Past, Self::Shadows];

    /// The parts that a block stores, in order, before the table's columns. Shadows have no columns.
    pub fn system_parts(self) -> &'static [Part] {
        match self {
            // A rowkey is not stored: it is cheaper to encode it again from the key's columns.
            Self::Current | Self::Past => &[Part::Stamp, Part::OldestAge, Part::Commit, Part::Until, Part::History],
            Self::Shadows => &[Part::Commit, Part::Rowkey],
        }
    }

    /// All the parts that a block stores, in order.
    pub fn parts(self, spec: &TableSpec) -> Vec<Part> {
        let columns = spec.columns.iter().filter(|_| self != Self::Shadows).map(|column| Part::Column(column.id));
        self.system_parts().iter().copied().chain(columns).collect()
    }
}

/// One array of a set of stored rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Rowkey,
    Stamp,
    /// How much older than the row's stamp its oldest version is.
    OldestAge,
    Commit,
    Until,
    /// NULL where it is empty.
    History,
    Column(ColumnId),
}

impl Part {
    pub fn data_type(self, spec: &TableSpec) -> Result<DataType> {
        Ok(match self {
            Self::Rowkey => DataType::LargeBinary,
            Self::Stamp | Self::OldestAge | Self::Commit | Self::Until => DataType::Int64,
            Self::History => DataType::BinaryView,
            Self::Column(id) => spec.column(id)?.data_type.clone(),
        })
    }
}

/// Bounds on the times of some stored rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RowTimes {
    pub stamps: TimeBounds,
    pub oldest_version: Timestamp,
    pub commits: TimeBounds,
    /// As far as the rows' own layer knows.
    pub untils: TimeBounds,
}

impl RowTimes {
    /// Bounds on the stamps of the rows and of all their versions.
    pub fn versions(&self) -> TimeBounds {
        TimeBounds { least: self.oldest_version, greatest: self.stamps.greatest }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Block {
    pub rows: usize,
    pub first_key: Rowkey,
    pub last_key: Rowkey,
    pub times: RowTimes,
    /// One for each of the section's parts.
    pub extents: Vec<Extent>,
    /// One for each of the run's columns.
    pub summaries: Vec<Summary>,
}
