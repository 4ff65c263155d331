//! Databases and schemas, which hold relations, and the roles that own and use them.

use std::collections::BTreeMap;

use bennu_store::ColumnId;
use serde::{Deserialize, Serialize};

use super::{Oid, oids};

/// Settings that a connection starts with, by name.
pub type InitialSettings = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Database {
    pub oid: Oid,
    pub name: String,
    pub owner: Oid,
    pub comment: Option<String>,
    pub grants: Vec<Grant>,
    pub default_grants: Vec<DefaultGrant>,
    pub settings: InitialSettings,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schema {
    pub oid: Oid,
    pub name: String,
    pub owner: Oid,
    pub comment: Option<String>,
    pub grants: Vec<Grant>,
    pub default_grants: Vec<DefaultGrant>,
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
    pub settings: InitialSettings,
    pub comment: Option<String>,
}

impl Database {
    /// Anyone may connect to it, and make temporary tables in it.
    pub fn new(oid: Oid, name: String, owner: Oid) -> Self {
        let grants = [Privilege::Temporary, Privilege::Connect].map(|it| Grant::new(oids::PUBLIC_ROLE, it)).into();
        Self { oid, name, owner, comment: None, grants, default_grants: Vec::new(), settings: InitialSettings::new() }
    }
}

impl Schema {
    pub fn new(oid: Oid, name: String, owner: Oid) -> Self {
        Self { oid, name, owner, comment: None, grants: Vec::new(), default_grants: Vec::new(), temporary_for: None }
    }
}

impl Role {
    pub(super) fn superuser(name: &str) -> Self {
        let (oid, name) = (oids::SUPERUSER, name.to_owned());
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
}

/// A grant on each table and view, or on each sequence, that a role goes on to create in a schema or database.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DefaultGrant {
    pub creator: Oid,
    pub on_sequences: bool,
    pub grant: Grant,
}
