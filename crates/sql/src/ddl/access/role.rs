//! Creating, altering and dropping roles, and their memberships.
//!
//! Invariant: no role can give any role, itself included, more than it has, or free one from its tenant unless it is
//! free itself.

use std::sync::Arc;

use bennu_pg::{Result, bail, error};

use crate::catalog::{Object, Oid, Role, oids};
use crate::ddl::change::CatalogChange;
use crate::ddl::drop::Target;
use crate::session::Severity;
use crate::syntax::ddl::{RoleName, RoleOption};

const VERIFIER_PREFIX: &str = "SCRAM-SHA-256$";

impl CatalogChange<'_> {
    pub async fn create_role(&mut self, name: &str, options: &[RoleOption]) -> Result<()> {
        self.check_manages_roles("create role")?;
        check_role_name(name)?;
        let oid = self.editor.new_oid()?;
        self.put_role(Role { oid, name: name.to_owned(), ..Role::default() }, options).await
    }

    pub async fn alter_role(&mut self, name: &RoleName, options: &[RoleOption]) -> Result<()> {
        let role = self.role_at(self.role_named(name)?)?;
        let is_personal = |option: &RoleOption| matches!(option, RoleOption::Password(_) | RoleOption::Setting(_));
        if role.oid != self.role || !options.iter().all(is_personal) {
            self.check_manages(&role, "alter role")?;
        }
        self.put_role(Arc::unwrap_or_clone(role), options).await
    }

    async fn put_role(&mut self, mut role: Role, options: &[RoleOption]) -> Result<()> {
        let (could_log_in, tenant_before) = (role.login, role.tenant.clone());
        for option in options {
            match option {
                RoleOption::Superuser(_) if !self.catalog().is_superuser(self.role) => {
                    if role.superuser || matches!(option, RoleOption::Superuser(true)) {
                        bail!(InsufficientPrivilege, "must be superuser to create superusers");
                    }
                }
                RoleOption::Superuser(flag) => role.superuser = *flag,
                RoleOption::Login(flag) => role.login = *flag,
                RoleOption::CreateDatabase(flag) => role.create_database = *flag,
                RoleOption::CreateRole(flag) => role.create_role = *flag,
                RoleOption::Password(password) => role.password = self.verifier(password.as_deref()),
                RoleOption::Tenant(Some(tenant)) if tenant.is_empty() => {
                    bail!(InvalidParameterValue, "a role's TENANT cannot be empty")
                }
                RoleOption::Tenant(tenant) => role.tenant = tenant.clone(),
                RoleOption::Setting(change) => self.change_setting(&mut role.settings, change)?,
                RoleOption::InRoles(_) | RoleOption::Members(_) => {}
            }
        }
        if role.oid == oids::SUPERUSER && !(role.superuser && role.login && role.tenant.is_none()) {
            bail!(InsufficientPrivilege, "\"{}\" must stay a superuser that can log in, of no tenant", role.name);
        }
        let is_open = self.catalog().role(oids::SUPERUSER).is_some_and(|first| first.password.is_none());
        if is_open && role.login && !could_log_in {
            let warning = error!(Warning, "the superuser has no password, so any local user can log in as it")
                .with_hint("Give it one with ALTER ROLE bennu PASSWORD '...'.");
            self.execution.session.notice(Severity::Warning, warning);
        }
        if role.tenant != tenant_before {
            for member in self.catalog().roles().filter(|member| member.member_of.contains(&role.oid)) {
                check_same_tenant(member, &role)?;
            }
            for group in &role.member_of {
                self.admit(&role, *group).await?;
            }
        }
        let itself = [RoleName::Named(role.name.clone())];
        self.editor.put(role).await?;
        for option in options {
            match option {
                RoleOption::InRoles(groups) => self.change_memberships(groups, &itself, true).await?,
                RoleOption::Members(members) => self.change_memberships(&itself, members, true).await?,
                _ => {}
            }
        }
        Ok(())
    }

    /// A client such as psql's `\password` sends the verifier, so that the password never leaves it.
    fn verifier(&self, password: Option<&str>) -> Option<String> {
        match password? {
            "" => {
                self.notice("empty string is not a valid password, clearing password");
                None
            }
            verifier if verifier.starts_with(VERIFIER_PREFIX) => Some(verifier.to_owned()),
            password => Some(postgres_protocol::password::scram_sha_256(password.as_bytes())),
        }
    }

    pub async fn change_memberships(&mut self, groups: &[RoleName], members: &[RoleName], joining: bool) -> Result<()> {
        for group in groups {
            let group = self.role_at(self.role_named(group)?)?;
            self.check_manages(&group, "grant or revoke role")?;
            for member in members {
                let mut member = Arc::unwrap_or_clone(self.role_at(self.role_named(member)?)?);
                let (name, of) = (&member.name, &group.name);
                match (joining, member.member_of.contains(&group.oid)) {
                    (true, _) if self.catalog().is_member(group.oid, member.oid) => {
                        bail!(InvalidGrantOperation, "role \"{of}\" is a member of role \"{name}\"")
                    }
                    (true, true) => self.notice(format!("role \"{name}\" is already a member of role \"{of}\"")),
                    (true, false) => {
                        self.admit(&member, group.oid).await?;
                        member.member_of.push(group.oid);
                    }
                    (false, true) => member.member_of.retain(|oid| *oid != group.oid),
                    (false, false) => {
                        let warning = error!(Warning, "role \"{name}\" is not a member of role \"{of}\"");
                        self.execution.session.notice(Severity::Warning, warning);
                    }
                }
                self.editor.put(member).await?;
            }
        }
        Ok(())
    }

    /// Checks one membership. The group is written again, so that its tenant cannot change unseen in the meantime.
    async fn admit(&mut self, member: &Role, group: Oid) -> Result<()> {
        let group = self.role_at(group)?;
        check_same_tenant(member, &group)?;
        self.editor.put(Arc::unwrap_or_clone(group)).await
    }

    pub async fn drop_role(&mut self, name: &str, if_exists: bool) -> Result<()> {
        self.check_manages_roles("drop role")?;
        let role = match self.catalog().role_named(name) {
            Ok(role) => role.clone(),
            Err(missing) => return self.skip_or_fail(if_exists, missing),
        };
        self.check_manages(&role, "drop role")?;
        if role.oid == self.role || role.oid == self.execution.session.role().oid {
            bail!(ObjectInUse, "current user cannot be dropped");
        }
        if role.oid == oids::SUPERUSER {
            bail!(DependentObjectsStillExist, "cannot drop role {name} because it is required by the database system");
        }
        let members = self.catalog().roles().filter(|member| member.member_of.contains(&role.oid));
        for mut member in members.map(|member| Role::clone(member)).collect::<Vec<_>>() {
            member.member_of.retain(|oid| *oid != role.oid);
            self.editor.put(member).await?;
        }
        // Removing it first waits for those who are giving it something, in any database.
        self.editor.remove(&Object::Role(role.clone())).await?;
        match self.holdings(role.oid).await? {
            holdings if holdings.is_empty() => Ok(()),
            holdings => Err(error!(
                DependentObjectsStillExist,
                "role \"{name}\" cannot be dropped because some objects depend on it"
            )
            .with_detail(holdings.join("\n"))),
        }
    }

    /// What a role owns or has privileges on, a line for each object.
    async fn holdings(&self, role: Oid) -> Result<Vec<String>> {
        let describe = |object: &Object| {
            let title = match object {
                Object::Database(database) => format!("database {}", database.name),
                _ => self.title(Target::Object(object.oid())),
            };
            format!("{} {title}", if object.owner() == Some(role) { "owner of" } else { "privileges for" })
        };
        let mut lines: Vec<String> = self.catalog().dependents(role).iter().map(describe).collect();
        for database in self.catalog().databases().filter(|other| other.oid != self.catalog().database().oid) {
            let dependents = self.editor.latest_catalog(database.oid).await?.dependents(role);
            match dependents.iter().filter(|object| !object.is_shared()).count() {
                0 => {}
                1 => lines.push(format!("1 object in database {}", database.name)),
                count => lines.push(format!("{count} objects in database {}", database.name)),
            }
        }
        Ok(lines)
    }

    /// REASSIGN OWNED, or with no heir DROP OWNED, which also revokes the roles' privileges.
    pub async fn release_owned(&mut self, roles: &[RoleName], heir: Option<&RoleName>, cascade: bool) -> Result<()> {
        let heir = heir.map(|heir| self.new_owner(heir)).transpose()?;
        let mut dropped = Vec::new();
        for role in roles {
            let role = self.new_owner(role)?;
            if role == oids::SUPERUSER {
                bail!(DependentObjectsStillExist, "the objects of the first superuser are required by the system");
            }
            for mut object in self.catalog().dependents(role) {
                match (heir, object.owner() == Some(role)) {
                    (Some(heir), true) => object.set_owner(heir),
                    (Some(_), false) => continue,
                    (None, true) if !object.is_shared() => dropped.push(Target::Object(object.oid())),
                    (None, _) => object.forget_grantee(role),
                }
                self.editor.describe(object).await?;
            }
        }
        self.drop_targets(dropped, cascade).await
    }

    fn role_at(&self, oid: Oid) -> Result<Arc<Role>> {
        self.catalog().role(oid).cloned().ok_or_else(|| error!(UndefinedObject, "role {oid} has been dropped"))
    }

    /// Only a superuser manages a superuser, or a role that can become one.
    pub fn check_manages(&self, role: &Role, action: &str) -> Result<()> {
        self.check_manages_roles(action)?;
        let catalog = self.catalog();
        let is_mighty = catalog.roles().any(|group| group.superuser && catalog.is_member(role.oid, group.oid));
        if is_mighty && !catalog.is_superuser(self.role) {
            bail!(InsufficientPrivilege, "must be superuser to alter superusers");
        }
        Ok(())
    }

    fn check_manages_roles(&self, action: &str) -> Result<()> {
        let may = self.catalog().role(self.role).is_some_and(|role| role.superuser || role.create_role);
        if !may || self.execution.session.fixed_tenant().is_some() {
            bail!(InsufficientPrivilege, "permission denied to {action}");
        }
        Ok(())
    }
}

/// A member inherits its group's privileges but not its tenant, so it would use them on the rows of others.
fn check_same_tenant(member: &Role, group: &Role) -> Result<()> {
    if group.tenant.is_none() || member.tenant == group.tenant {
        return Ok(());
    }
    let (name, of) = (&member.name, &group.name);
    Err(error!(InvalidGrantOperation, "role \"{name}\" cannot be a member of role \"{of}\" without having its TENANT")
        .with_hint("Give the member that TENANT first, or grant the privileges through a role that has none."))
}

pub fn check_role_name(name: &str) -> Result<()> {
    if name == "public" || name == "none" || name.starts_with("pg_") {
        bail!(ReservedName, "role name \"{name}\" is reserved");
    }
    Ok(())
}
