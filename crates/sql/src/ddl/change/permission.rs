//! Who may change what. Each check fails as PostgreSQL's does.

use std::sync::Arc;

use bennu_pg::{Result, bail};

use super::CatalogChange;
use crate::catalog::{Access, Extent, Oid, Privilege, Relation, Table};
use crate::syntax::QualifiedName;
use crate::syntax::ddl::RoleName;

impl CatalogChange<'_> {
    /// A table that the role may change.
    pub fn owned_table(&self, name: &QualifiedName) -> Result<Arc<Table>> {
        let relation = self.catalog().resolve(&self.path, name)?;
        self.check_owns(&relation)?;
        relation.into_table()
    }

    pub fn check_owns(&self, relation: &Relation) -> Result<()> {
        match relation {
            Relation::System(_) => relation.clone().into_table().map(drop),
            _ => self.check_owner(relation.owner(), relation.kind(), relation.name()),
        }?;
        match relation {
            Relation::Table(table) | Relation::Index { table, .. } => self.check_not_tenant_of(table),
            _ => Ok(()),
        }
    }

    /// What changes a whole table would reach the rows of other tenants.
    pub fn check_not_tenant_of(&self, table: &Table) -> Result<()> {
        if table.options.multi_tenant && self.execution.session.tenant().is_some() {
            bail!(InsufficientPrivilege, "a tenant cannot change the multi-tenant table \"{}\"", table.name());
        }
        Ok(())
    }

    pub fn check_database_privilege(&self, privilege: Privilege) -> Result<()> {
        let database = self.catalog().database();
        if !self.catalog().may_use_database(self.role, database, privilege) {
            bail!(InsufficientPrivilege, "permission denied for database {}", database.name);
        }
        Ok(())
    }

    pub fn check_owner(&self, owner: Oid, kind: &str, name: &str) -> Result<()> {
        if !self.catalog().acts_as(self.role, owner) {
            bail!(InsufficientPrivilege, "must be owner of {kind} {name}");
        }
        Ok(())
    }

    pub fn check_privilege(&self, relation: &Relation, privilege: Privilege) -> Result<()> {
        let access = Access { relation: relation.oid(), privilege, extent: Extent::Whole, view: None };
        self.catalog().authorize(self.role, &[access], self.catalog())
    }

    pub fn role_named(&self, name: &RoleName) -> Result<Oid> {
        match name {
            RoleName::Current => Ok(self.role),
            RoleName::Named(name) if name == "pg_database_owner" => Ok(self.catalog().database().owner),
            RoleName::Named(name) => self.catalog().role_named(name).map(|role| role.oid),
        }
    }

    /// A role that the current one may give an object to.
    pub fn new_owner(&self, name: &RoleName) -> Result<Oid> {
        let owner = self.role_named(name)?;
        if !self.catalog().acts_as(self.role, owner) {
            bail!(InsufficientPrivilege, "must be member of role \"{}\"", self.catalog().role_name(owner));
        }
        Ok(owner)
    }
}
