//! What a role may do. A role has its own privileges and those of every role that it is a member of.

use super::{Catalog, Column, Grant, Oid, Privilege, Relation, Schema, oids};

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

    pub fn may_use_schema(&self, role: Oid, schema: &Schema, privilege: Privilege) -> bool {
        self.acts_as(role, schema.owner) || self.held(role, &schema.grants, privilege).next().is_some()
    }

    /// Whether `role` has a privilege on the whole of a relation.
    pub fn may(&self, role: Oid, relation: &Relation, privilege: Privilege) -> bool {
        let grants = relation.header().map_or(&[][..], |header| &header.grants);
        self.acts_as(role, relation.owner())
            || (matches!(relation, Relation::System(_)) && privilege == Privilege::Select)
            || self.held(role, grants, privilege).any(|grant| grant.column.is_none() && grant.family.is_none())
    }

    /// Whether `role` has a privilege on one column, through the column, its family or its relation.
    pub fn may_on_column(&self, role: Oid, relation: &Relation, column: &Column, privilege: Privilege) -> bool {
        let family = match relation {
            Relation::Table(table) if !table.is_key(column.id) => Some(&table.family_of(column).name),
            _ => None,
        };
        let covers =
            |grant: &Grant| grant.column == Some(column.id) || (family.is_some() && grant.family.as_ref() == family);
        self.may(role, relation, privilege)
            || relation.header().is_some_and(|header| self.held(role, &header.grants, privilege).any(covers))
    }

    fn held<'a>(&'a self, role: Oid, grants: &'a [Grant], privilege: Privilege) -> impl Iterator<Item = &'a Grant> {
        grants.iter().filter(move |grant| grant.privilege == privilege && self.is_member(role, grant.grantee))
    }
}
