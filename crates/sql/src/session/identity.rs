//! Whom a connection acts for: its role, which SET ROLE may change, and its tenant.
//!
//! Invariant: no setting gives a connection a role that its login is not a member of, or frees it from the tenant of
//! its login.

use bennu_pg::{Result, bail, error};

use super::{Session, Settings};
use crate::catalog::{Oid, oids};

impl Session {
    /// The role whose privileges apply. If SET ROLE's is no longer to be had, they are only those that all roles have.
    pub(crate) fn current_role(&self) -> Oid {
        let Some(name) = &self.settings().role else { return self.role().oid };
        let catalog = self.catalog();
        let chosen = catalog.find_role(name).filter(|role| catalog.acts_as(self.role().oid, role.oid));
        chosen.map_or(oids::PUBLIC_ROLE, |role| role.oid)
    }

    /// `current_user`.
    pub(crate) fn current_user(&self) -> String {
        self.settings().role.clone().unwrap_or_else(|| self.user().to_owned())
    }

    /// The tenant that the login is tied to, or was when it logged in, or else that of the current role.
    pub(crate) fn fixed_tenant(&self) -> Option<String> {
        let catalog = self.catalog();
        let tenant_of = |role| catalog.role(role)?.tenant.clone();
        let of_login = tenant_of(self.role().oid).or_else(|| self.role().tenant.clone());
        of_login.or_else(|| tenant_of(self.current_role()))
    }

    pub fn tenant(&self) -> Option<String> {
        self.fixed_tenant().or_else(|| self.settings().tenant_id.clone())
    }

    /// Refuses a change of settings that would take a role or a tenant that the connection may not have.
    pub(super) fn check_identity(&self, before: &Settings, after: &Settings) -> Result<()> {
        if let Some(name) = after.role.as_ref().filter(|_| after.role != before.role) {
            let catalog = self.catalog();
            let role = catalog.find_role(name);
            let role = role.ok_or_else(|| error!(InvalidParameterValue, "role \"{name}\" does not exist"))?;
            if !catalog.acts_as(self.role().oid, role.oid) {
                bail!(InsufficientPrivilege, "permission denied to set role \"{name}\"");
            }
        }
        let fixed = if after.role == before.role { self.fixed_tenant() } else { self.role().tenant.clone() };
        if after.tenant_id != before.tenant_id && fixed.is_some() && after.tenant_id != fixed {
            bail!(InsufficientPrivilege, "permission denied to set parameter \"bennu.tenant_id\"");
        }
        Ok(())
    }
}
