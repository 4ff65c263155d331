//! Privileges, and the grants of them that objects carry. What they add up to is in `privileges`.

use bennu_store::ColumnId;
use serde::{Deserialize, Serialize};

use super::Oid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Privilege {
    Insert,
    Select,
    Update,
    Delete,
    Truncate,
    References,
    Trigger,
    Usage,
    Create,
    Temporary,
    Connect,
}

/// What ALL stands for.
impl Privilege {
    pub const OF_TABLES: &[Self] =
        &[Self::Insert, Self::Select, Self::Update, Self::Delete, Self::Truncate, Self::References, Self::Trigger];
    pub const OF_COLUMNS: &[Self] = &[Self::Insert, Self::Select, Self::Update, Self::References];
    pub const OF_SEQUENCES: &[Self] = &[Self::Select, Self::Update, Self::Usage];
    pub const OF_SCHEMAS: &[Self] = &[Self::Usage, Self::Create];
    pub const OF_DATABASES: &[Self] = &[Self::Create, Self::Temporary, Self::Connect];
}

/// One privilege of one role: on the whole object, unless it names a column or a family.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub grantee: Oid,
    pub privilege: Privilege,
    pub column: Option<ColumnId>,
    pub family: Option<String>,
}

impl Grant {
    pub fn new(grantee: Oid, privilege: Privilege) -> Self {
        Self { grantee, privilege, column: None, family: None }
    }

    /// Whether it names neither a column nor a family.
    pub fn is_on_whole(&self) -> bool {
        self.column.is_none() && self.family.is_none()
    }
}

/// A grant on each table and view, or on each sequence, that a role goes on to create in a schema or database.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DefaultGrant {
    pub creator: Oid,
    pub on_sequences: bool,
    pub grant: Grant,
}
