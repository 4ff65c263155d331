//! A schema: one namespace of relations within a database.

use serde::{Deserialize, Serialize};

use super::{DefaultGrant, Grant, Oid};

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

impl Schema {
    pub fn new(oid: Oid, name: String, owner: Oid) -> Self {
        Self { oid, name, owner, comment: None, grants: Vec::new(), default_grants: Vec::new(), temporary_for: None }
    }
}
