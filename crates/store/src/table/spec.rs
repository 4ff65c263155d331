//! What the store knows of a table: its key, its columns by family, and how long it keeps the past.
//!
//! Everything is named by id, so renaming costs nothing. A table must never reuse the id of a dropped column.

use std::fmt;
use std::time::Duration;

use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use crate::column::Compression;
use crate::rowkey::KeySpec;
use crate::value::Datum;
use crate::{Error, Result};

/// Ids from 2^40 on are the store's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ColumnId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FamilyId(pub u32);

impl fmt::Display for TableId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableSpec {
    /// Used only to name the table in reports of damage.
    pub name: String,
    /// The key's columns, in the order of the parts of `key`.
    pub key_columns: Vec<ColumnId>,
    pub key: KeySpec,
    /// All columns, those of the key included. The store keeps them in the order of their ids.
    pub columns: Vec<ColumnSpec>,
    /// A family that is not listed has [`FamilySpec::new`]'s options, and no dynamic cells.
    pub families: Vec<FamilySpec>,
    /// A row is gone once its `_ts` is this old. `None` is forever.
    pub ttl: Option<Duration>,
    /// How far back in commit time the table can be read. `None` is forever.
    pub lookback: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnSpec {
    pub id: ColumnId,
    /// A key column has no versions, and takes only its compression from its family.
    pub family: FamilyId,
    #[serde(with = "stored_type")]
    pub data_type: DataType,
    /// The value of rows that are older than the column. Unless NULL, it counts as written at each row's `_ts`.
    pub fill: Datum,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FamilySpec {
    pub id: FamilyId,
    /// The most versions that a cell keeps; at least 1.
    pub versions: u32,
    /// The newest versions of each cell that `ttl` spares.
    pub min_versions: u32,
    /// A version is gone once its stamp is this old. `None` is forever.
    pub ttl: Option<Duration>,
    pub compression: Compression,
}

impl FamilySpec {
    /// One version, kept forever.
    pub fn new(id: FamilyId) -> Self {
        Self { id, versions: 1, min_versions: 0, ttl: None, compression: Compression::default() }
    }
}

impl TableSpec {
    pub fn family(&self, id: FamilyId) -> FamilySpec {
        self.families.iter().find(|family| family.id == id).cloned().unwrap_or_else(|| FamilySpec::new(id))
    }

    /// Where a column stands in a spec that the store has sorted.
    pub(crate) fn position(&self, id: ColumnId) -> Result<usize> {
        let found = self.columns.binary_search_by_key(&id, |column| column.id);
        found.map_err(|_| Error::Internal(format!("table {} has no column {}", self.name, id.0)))
    }

    pub(crate) fn column(&self, id: ColumnId) -> Result<&ColumnSpec> {
        Ok(&self.columns[self.position(id)?])
    }

    pub(crate) fn is_key(&self, id: ColumnId) -> bool {
        self.key_columns.contains(&id)
    }
}

/// Stores an Arrow type as a [`ValueType`], whose form no library is free to change.
mod stored_type {
    use arrow::datatypes::DataType;
    use serde::ser::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::value::ValueType;

    pub fn serialize<S: Serializer>(data_type: &DataType, serializer: S) -> Result<S::Ok, S::Error> {
        ValueType::try_from(data_type).map_err(S::Error::custom)?.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<DataType, D::Error> {
        Ok(ValueType::deserialize(deserializer)?.data_type())
    }
}
