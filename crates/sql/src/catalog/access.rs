//! Databases and schemas, which hold relations, and the roles that own and use them.

use bennu_store::ColumnId;
use serde::{Deserialize, Serialize};

use super::Oid;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Database {
    pub oid: Oid,
    pub name: String,
    pub owner: Oid,
    pub comment: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schema {
    pub oid: Oid,
    pub name: String,
    pub owner: Oid,
    pub comment: Option<String>,
    pub grants: Vec<Grant>,
    /// The backend whose temporary relations the schema holds. It goes when that connection does.
    pub temporary_for: Option<i32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Role {
    pub oid: Oid,
    pub name: String,
    pub superuser: bool,
    pub login: bool,
    pub create_database: bool,
    pub create_role: bool,
    /// A SCRAM-SHA-256 verifier in PostgreSQL's text form, never the password itself.
    pub password: Option<String>,
    pub tenant: Option<String>,
    pub member_of: Vec<Oid>,
    pub comment: Option<String>,
}

impl Role {
    pub(super) fn superuser(name: &str) -> Self {
        let (oid, name) = (super::oids::SUPERUSER, name.to_owned());
        Self { oid, name, superuser: true, login: true, create_database: true, create_role: true, ..Self::default() }
    }
}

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
}

/// One privilege of one role: on the whole object, unless it names a column or a family.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub grantee: Oid,
    pub privilege: Privilege,
    pub column: Option<ColumnId>,
    pub family: Option<String>,
}
