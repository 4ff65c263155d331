//! GRANT and REVOKE. They never wait for a table's writers, and bind the next statement of every connection.
//!
//! Invariant: only an object's owner grants on it, and the owner's own rights are not among its grants.

use std::sync::Arc;

use bennu_pg::{Result, bail, error};

use crate::catalog::{DefaultGrant, Grant, Header, Object, Oid, Privilege, Relation, oids};
use crate::ddl::change::CatalogChange;
use crate::session::Severity;
use crate::syntax::ddl::{GrantScope, GrantTarget, Grants, ObjectKind, RoleName};

impl CatalogChange<'_> {
    pub async fn grant(&mut self, statement: &Grants) -> Result<()> {
        if let GrantTarget::Roles(groups) = &statement.target {
            return self.change_memberships(groups, &statement.grantees, statement.granting).await;
        }
        let grantees = statement.grantees.iter().map(|name| self.grantee(name)).collect::<Result<Vec<_>>>()?;
        if let GrantTarget::Future { kind, creators, schemas } = &statement.target {
            return self.grant_by_default(statement, *kind, creators, schemas, &grantees).await;
        }
        for oid in self.granted_objects(&statement.target)? {
            let Some(mut object) = self.catalog().object(oid) else { continue };
            if !self.may_grant_on(&object, statement.granting)? {
                continue;
            }
            let owner = object.owner();
            let mut named = self.named_grants(statement, kind_of(&object), object.relations().first(), &grantees)?;
            named.retain(|grant| Some(grant.grantee) != owner);
            if let Some(grants) = object.grants_mut() {
                apply(grants, named, statement.granting);
            }
            self.editor.describe(object).await?;
        }
        Ok(())
    }

    /// ALTER DEFAULT PRIVILEGES.
    async fn grant_by_default(
        &mut self,
        statement: &Grants,
        kind: ObjectKind,
        creators: &[RoleName],
        schemas: &[String],
        grantees: &[Oid],
    ) -> Result<()> {
        let grants = self.named_grants(statement, kind, None, grantees)?;
        let mut named = Vec::new();
        for creator in if creators.is_empty() { &[RoleName::Current] } else { creators } {
            let (creator, on_sequences) = (self.new_owner(creator)?, kind == ObjectKind::Sequence);
            named.extend(grants.iter().map(|grant| DefaultGrant { creator, on_sequences, grant: grant.clone() }));
        }
        let schemas = schemas.iter().map(|name| self.catalog().schema_named(&self.path, name).map(|found| found.oid));
        let mut holders = schemas.collect::<Result<Vec<_>>>()?;
        if holders.is_empty() {
            holders.push(self.catalog().database().oid);
        }
        for holder in holders {
            let Some(mut object) = self.catalog().object(holder) else { continue };
            let defaults = match &mut object {
                Object::Schema(schema) => &mut Arc::make_mut(schema).default_grants,
                Object::Database(database) => &mut Arc::make_mut(database).default_grants,
                _ => continue,
            };
            defaults.retain(|default| !named.contains(default));
            defaults.extend(named.iter().filter(|_| statement.granting).cloned());
            self.editor.describe(object).await?;
        }
        Ok(())
    }

    /// A new relation's header, with the privileges that its owner grants by default.
    pub fn header(&self, schema: Oid, name: String, owner: Oid, is_sequence: bool) -> Result<Header> {
        let of_schema = self.catalog().schema(schema).into_iter().flat_map(|schema| &schema.default_grants);
        let defaults = self.catalog().database().default_grants.iter().chain(of_schema);
        let applying = defaults.filter(|default| default.creator == owner && default.on_sequences == is_sequence);
        let mut header = Header::new(self.editor.new_oid()?, schema, name, owner);
        let granted = applying.map(|default| default.grant.clone()).filter(|grant| grant.grantee != owner);
        apply(&mut header.grants, granted.collect(), true);
        Ok(header)
    }

    fn grantee(&self, name: &RoleName) -> Result<Oid> {
        match name {
            RoleName::Named(name) if name == "public" => Ok(oids::PUBLIC_ROLE),
            _ => self.role_named(name),
        }
    }

    fn granted_objects(&self, target: &GrantTarget) -> Result<Vec<Oid>> {
        let catalog = self.catalog();
        let schemas = |names: &[String]| -> Result<Vec<Oid>> {
            names.iter().map(|name| Ok(catalog.schema_named(&self.path, name)?.oid)).collect()
        };
        match target {
            GrantTarget::Schemas(names) => schemas(names),
            GrantTarget::Databases(names) => names.iter().map(|name| Ok(catalog.database_named(name)?.oid)).collect(),
            GrantTarget::Relations(names) => {
                let relation = |name| match catalog.resolve(&self.path, name)? {
                    index @ Relation::Index { .. } => bail!(WrongObjectType, "\"{}\" is an index", index.name()),
                    system @ Relation::System(_) => system.into_table().map(|table| table.oid()),
                    relation => Ok(relation.oid()),
                };
                names.iter().map(relation).collect()
            }
            GrantTarget::AllInSchemas(kind, names) => {
                let schemas = schemas(names)?;
                let held = catalog.relations().filter(|relation| schemas.contains(&relation.schema()));
                Ok(held.filter_map(Object::of_relation).filter(|it| kind_of(it) == *kind).map(|it| it.oid()).collect())
            }
            GrantTarget::Roles(_) | GrantTarget::Future { .. } => Ok(Vec::new()),
        }
    }

    /// As in PostgreSQL, one who has some privilege on the object is only warned that it cannot pass any on.
    fn may_grant_on(&self, object: &Object, granting: bool) -> Result<bool> {
        let catalog = self.catalog();
        if object.owner().is_some_and(|owner| catalog.acts_as(self.role, owner)) {
            return object.relations().iter().try_for_each(|relation| self.check_owns(relation)).map(|()| true);
        }
        let name = object.name();
        if !object.grants().iter().any(|grant| catalog.is_member(self.role, grant.grantee)) {
            bail!(InsufficientPrivilege, "permission denied for {} {name}", kind_of(object).word());
        }
        let warning = if granting {
            error!(PrivilegeNotGranted, "no privileges were granted for \"{name}\"")
        } else {
            error!(PrivilegeNotRevoked, "no privileges could be revoked for \"{name}\"")
        };
        self.execution.session.notice(Severity::Warning, warning);
        Ok(false)
    }

    /// Each single privilege that a statement names.
    fn named_grants(
        &self,
        statement: &Grants,
        kind: ObjectKind,
        relation: Option<&Relation>,
        grantees: &[Oid],
    ) -> Result<Vec<Grant>> {
        let mut grants = Vec::new();
        for (written, scopes) in &statement.privileges {
            let (fitting, subject) = match kind {
                _ if !scopes.is_empty() => (Privilege::OF_COLUMNS, "column"),
                ObjectKind::Sequence => (Privilege::OF_SEQUENCES, "sequence"),
                ObjectKind::Schema => (Privilege::OF_SCHEMAS, "schema"),
                ObjectKind::Database => (Privilege::OF_DATABASES, "database"),
                _ => (Privilege::OF_TABLES, "table"),
            };
            if let Some(misfit) = written.filter(|written| !fitting.contains(written)) {
                let word = format!("{misfit:?}").to_uppercase();
                bail!(InvalidGrantOperation, "invalid privilege type {word} for {subject}");
            }
            for &privilege in written.as_ref().map_or(fitting, std::slice::from_ref) {
                for whole in grantees.iter().map(|grantee| Grant::new(*grantee, privilege)) {
                    for scope in scopes {
                        grants.push(narrowed(whole.clone(), relation, scope)?);
                    }
                    grants.extend(scopes.is_empty().then_some(whole));
                }
            }
        }
        Ok(grants)
    }
}

/// Views take the privileges of tables.
fn kind_of(object: &Object) -> ObjectKind {
    match object {
        Object::Database(_) => ObjectKind::Database,
        Object::Role(_) => ObjectKind::Role,
        Object::Schema(_) => ObjectKind::Schema,
        Object::Table(_) | Object::View(_) => ObjectKind::Table,
        Object::Sequence(_) => ObjectKind::Sequence,
    }
}

fn narrowed(grant: Grant, relation: Option<&Relation>, scope: &GrantScope) -> Result<Grant> {
    match (relation, scope) {
        (Some(Relation::Table(table)), GrantScope::Column(name)) => {
            Ok(Grant { column: Some(table.column_named(name.family.as_deref(), &name.name)?.id), ..grant })
        }
        (Some(Relation::Table(table)), GrantScope::Family(family)) if table.find_family(family).is_some() => {
            Ok(Grant { family: Some(family.clone()), ..grant })
        }
        (Some(view @ Relation::View(_)), GrantScope::Column(name)) => {
            match view.columns().iter().find(|column| column.name == name.to_string()) {
                Some(column) => Ok(Grant { column: Some(column.id), ..grant }),
                None => bail!(UndefinedColumn, "column \"{name}\" of relation \"{}\" does not exist", view.name()),
            }
        }
        (Some(relation), GrantScope::Family(family)) => {
            bail!(UndefinedColumn, "relation \"{}\" has no column family \"{family}\"", relation.name())
        }
        _ => bail!(InvalidGrantOperation, "column privileges are only valid for relations"),
    }
}

/// Revoking a privilege on the whole of a relation revokes it on each column too.
fn apply(grants: &mut Vec<Grant>, named: Vec<Grant>, granting: bool) {
    for grant in named {
        if !granting {
            grants.retain(|held| *held != grant && Grant::new(held.grantee, held.privilege) != grant);
        } else if !grants.contains(&grant) {
            grants.push(grant);
        }
    }
}
