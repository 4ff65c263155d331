//! A database: the schemas that one connection can reach. Roles are shared by all of a store's databases.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{DefaultGrant, Grant, Oid, Privilege, oids};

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

impl Database {
    /// Anyone may connect to it, and make temporary tables in it.
    pub fn new(oid: Oid, name: String, owner: Oid) -> Self {
        let grants = [Privilege::Temporary, Privilege::Connect].map(|it| Grant::new(oids::PUBLIC_ROLE, it)).into();
        Self { oid, name, owner, comment: None, grants, default_grants: Vec::new(), settings: InitialSettings::new() }
    }
}
