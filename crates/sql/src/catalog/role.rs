//! Roles, which belong to the store and so to all of its databases.
//!
//! Invariant: memberships have no cycles, and every member of a role with a tenant has that tenant.

use serde::{Deserialize, Serialize};

use super::{InitialSettings, Oid, oids};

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

impl Role {
    pub(super) fn superuser(name: &str) -> Self {
        let (oid, name) = (oids::SUPERUSER, name.to_owned());
        Self { oid, name, superuser: true, login: true, create_database: true, create_role: true, ..Self::default() }
    }
}
