//! What a role may do. A role has its own privileges and those of every role that it is a member of.
//!
//! Invariant: binding a statement lists each [`Access`] that it makes, and [`Catalog::authorize`] passes them all
//! before each run of it. So no plan, cached or direct, outlives a privilege.

use bennu_pg::{Result, bail};
use bennu_store::ColumnId;

use super::{Catalog, Column, Database, Grant, Oid, Privilege, Relation, Schema, oids};

/// One use of a relation by a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    pub relation: Oid,
    pub privilege: Privilege,
    pub extent: Extent,
    /// The view whose query makes it, with its owner's rights, unless the statement itself does.
    pub view: Option<Oid>,
}

/// How much of a relation a privilege must cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// As for `count(*)` and `_ts`.
    AnyColumn,
    Column(ColumnId),
    /// The family at this position, as for a dynamic column.
    Family(usize),
    Whole,
}

impl Catalog {
    pub fn is_superuser(&self, role: Oid) -> bool {
        self.role(role).is_some_and(|role| role.superuser)
    }

    /// Whether `role` is `group` or belongs to it, directly or not. Memberships have no cycles.
    pub fn is_member(&self, role: Oid, group: Oid) -> bool {
        let mut reached = vec![role];
        let mut next = 0;
        while let Some(&member) = reached.get(next) {
            let groups = self.role(member).into_iter().flat_map(|member| &member.member_of);
            let unseen: Vec<Oid> = groups.filter(|group| !reached.contains(group)).copied().collect();
            reached.extend(unseen);
            next += 1;
        }
        group == oids::PUBLIC_ROLE || reached.contains(&group)
    }

    /// Whether `role` has all the rights of `owner`.
    pub fn acts_as(&self, role: Oid, owner: Oid) -> bool {
        self.is_superuser(role) || self.is_member(role, owner)
    }

    /// Refuses accesses that a role may not make. `bound` is the catalog that they were found in, which may be older
    /// than this one, and speaks for the relations that have been dropped since.
    pub fn authorize(&self, role: Oid, accesses: &[Access], bound: &Self) -> Result<()> {
        let find = |oid| self.relation(oid).or_else(|| bound.relation(oid));
        for &Access { relation, privilege, extent, view } in accesses {
            let Some(relation) = find(relation) else { continue };
            if view.is_none() {
                self.check_usage(role, relation.schema())?;
            }
            let user = view.and_then(find).map_or(role, |view| view.owner());
            if !self.may(user, &relation, privilege) && !self.may_on_part(user, &relation, privilege, extent) {
                bail!(InsufficientPrivilege, "permission denied for {} {}", relation.kind(), relation.name());
            }
        }
        Ok(())
    }

    /// A view lends its owner's rights. If the owner has a tenant, they reach multi-tenant rows only for that tenant.
    pub fn authorize_tenant(
        &self,
        role: Oid,
        tenant: impl Fn() -> Option<String>,
        accesses: &[Access],
        bound: &Self,
    ) -> Result<()> {
        let find = |oid| self.relation(oid).or_else(|| bound.relation(oid));
        let is_shared = |access: &Access| {
            access.view.is_some() && bound.table(access.relation).is_some_and(|table| table.options.multi_tenant)
        };
        for view in accesses.iter().filter_map(|access| find(access.view?)) {
            let owners = self.role(view.owner()).and_then(|owner| owner.tenant.as_ref());
            if owners.is_some()
                && owners != tenant().as_ref()
                && !self.is_superuser(role)
                && accesses.iter().any(is_shared)
            {
                bail!(
                    InsufficientPrivilege,
                    "permission denied for view {}, whose owner is another tenant",
                    view.name()
                );
            }
        }
        Ok(())
    }

    pub fn check_usage(&self, role: Oid, schema: Oid) -> Result<()> {
        match self.schema(schema).filter(|schema| !self.may_use_schema(role, schema, Privilege::Usage)) {
            Some(schema) => bail!(InsufficientPrivilege, "permission denied for schema {}", schema.name),
            None => Ok(()),
        }
    }

    fn may_on_part(&self, role: Oid, relation: &Relation, privilege: Privilege, extent: Extent) -> bool {
        let mut held = self.held(role, relation.grants(), privilege);
        match (extent, relation) {
            (Extent::AnyColumn, _) => held.next().is_some(),
            (Extent::Column(id), Relation::Table(table)) => {
                table.column(id).is_some_and(|column| self.may_on_column(role, relation, column, privilege))
            }
            (Extent::Column(id), _) => held.any(|grant| grant.column == Some(id)),
            (Extent::Family(position), Relation::Table(table)) => {
                let family = table.families.get(position).map(|family| &family.name);
                held.any(|grant| grant.family.is_some() && grant.family.as_ref() == family)
            }
            (Extent::Family(_) | Extent::Whole, _) => false,
        }
    }

    pub fn may_use_database(&self, role: Oid, database: &Database, privilege: Privilege) -> bool {
        self.acts_as(role, database.owner) || self.held(role, &database.grants, privilege).next().is_some()
    }

    /// A temporary schema is open to its connection, whichever role that acts as, and no other can name it.
    pub fn may_use_schema(&self, role: Oid, schema: &Schema, privilege: Privilege) -> bool {
        schema.temporary_for.is_some()
            || self.acts_as(role, schema.owner)
            || self.held(role, &schema.grants, privilege).next().is_some()
    }

    /// Whether `role` has a privilege on the whole of a relation.
    pub fn may(&self, role: Oid, relation: &Relation, privilege: Privilege) -> bool {
        self.acts_as(role, relation.owner())
            || (matches!(relation, Relation::System(_)) && privilege == Privilege::Select)
            || self.held(role, relation.grants(), privilege).any(Grant::is_on_whole)
    }

    /// Whether `role` has a privilege on any part of a relation, as counting its rows takes SELECT to be.
    pub fn may_on_any_column(&self, role: Oid, relation: &Relation, privilege: Privilege) -> bool {
        self.may(role, relation, privilege) || self.may_on_part(role, relation, privilege, Extent::AnyColumn)
    }

    /// Whether `role` has a privilege on one column, through the column, its family or its relation.
    pub fn may_on_column(&self, role: Oid, relation: &Relation, column: &Column, privilege: Privilege) -> bool {
        self.may(role, relation, privilege) || self.held(role, relation.grants_on(column), privilege).next().is_some()
    }

    fn held<'a>(
        &'a self,
        role: Oid,
        grants: impl IntoIterator<Item = &'a Grant>,
        privilege: Privilege,
    ) -> impl Iterator<Item = &'a Grant> {
        grants.into_iter().filter(move |grant| grant.privilege == privilege && self.is_member(role, grant.grantee))
    }
}
