//! The options of a table and of its families, as the user set them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lifetime {
    Micros(i64),
    Forever,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Compression {
    None,
    Lz4,
    Zstd,
}

/// Options that a family may set for itself. `None` leaves the choice to the table, and then to the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FamilyOptions {
    pub versions: Option<u32>,
    pub min_versions: Option<u32>,
    pub compression: Option<Compression>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableOptions {
    /// 1 to 256.
    pub salt_buckets: Option<u16>,
    /// How long a row outlives its `_ts`.
    pub ttl: Lifetime,
    /// How far back reads by commit time reach.
    pub lookback: Lifetime,
    /// The first key column is the tenant.
    pub multi_tenant: bool,
    /// What a family has unless it says otherwise.
    pub families: FamilyOptions,
}

impl TableOptions {
    /// An hour is long enough to notice and undo a mistaken write, and keeps little dead data.
    pub const DEFAULT_LOOKBACK: Lifetime = Lifetime::Micros(3_600_000_000);
}

impl Default for TableOptions {
    fn default() -> Self {
        Self {
            salt_buckets: None,
            ttl: Lifetime::Forever,
            lookback: Self::DEFAULT_LOOKBACK,
            multi_tenant: false,
            families: FamilyOptions::default(),
        }
    }
}
