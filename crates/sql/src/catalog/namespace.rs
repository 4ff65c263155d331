//! Databases and schemas, which hold relations.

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
