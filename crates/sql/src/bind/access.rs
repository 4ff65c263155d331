//! What a statement may see: the privileges that it needs, and the tenant that it is confined to.
//!
//! Invariant: every read of a table is made by `read_source`, which confines it, and every name that is resolved to a
//! relation or a column is noted as an [`Access`].

use bennu_pg::{Error, Result, Typed};
use datafusion::logical_expr::LogicalPlan;

use super::{Binder, ScopeColumn};
use crate::catalog::{Access, Extent, Oid, Privilege, Table, View};

impl Binder {
    /// Notes a privilege that the statement needs, or within a view, that the view's owner needs.
    pub fn require(&mut self, relation: Oid, privilege: Privilege, extent: Extent) {
        self.accesses.insert(Access { relation, privilege, extent, view: self.views.last().copied() });
    }

    /// Notes a read, unless it is by one of a table's own checks, indexes or generated columns.
    pub(super) fn depend(&mut self, relation: Oid, extent: Extent) {
        if !self.levels.last().is_some_and(|level| level.clause.is_stored()) {
            self.require(relation, Privilege::Select, extent);
        }
    }

    pub fn accesses(&self) -> Vec<Access> {
        self.accesses.iter().copied().collect()
    }

    /// Binds a part of a view's query.
    pub fn within_view<T>(&mut self, view: &View, bind: impl FnOnce(&mut Self) -> T) -> T {
        let hid_tenant = std::mem::replace(&mut self.hides_tenant, view.hides_tenant);
        self.views.push(view.header.oid);
        let bound = bind(self);
        self.views.pop();
        self.hides_tenant = hid_tenant;
        bound
    }

    /// If the table is multi-tenant and the connection is a tenant's: the tenant column's position, and its value.
    pub fn tenant_of(&self, table: &Table) -> Result<Option<(usize, Typed)>> {
        let Some((column, tenant)) = table.tenant_column().and_then(|it| Some((it, self.session.tenant()?))) else {
            return Ok(None);
        };
        let value = Typed::literal(column.ty.read_text(&tenant, &self.session.as_pg())?, column.ty.clone());
        Ok(table.position(column.id).map(|position| (position, value)))
    }

    /// Keeps a read of a table to the tenant's rows. The tenant leads the rowkey and every index, so the condition
    /// becomes the bounds of the scan, and no other expression meets another tenant's row.
    pub(super) fn confine(
        &mut self,
        plan: LogicalPlan,
        table: &Table,
        columns: &mut [ScopeColumn],
    ) -> Result<LogicalPlan> {
        let Some(tenant) = table.tenant_column() else { return Ok(plan) };
        let Some(column) = columns.iter_mut().find(|column| column.label == tenant.label) else {
            return Err(Error::internal("a read of a multi-tenant table lacks the tenant"));
        };
        column.hidden = self.hides_tenant;
        let Some((_, value)) = self.tenant_of(table)? else { return Ok(plan) };
        let condition = self.typing.in_list(column.value(), vec![value], false)?;
        self.filter(plan, condition.expr)
    }

    pub fn hides_tenant(&self) -> bool {
        self.hides_tenant
    }

    /// Whether a view's column shows a table's tenant column, which a tenant does not see.
    pub(super) fn is_hidden_tenant(&self, column: &ScopeColumn) -> bool {
        let is_tenant = |origin: super::Origin| {
            let tenant = self.catalog.table(origin.relation).and_then(|table| table.tenant_column());
            tenant.is_some_and(|tenant| tenant.number() == origin.column)
        };
        self.hides_tenant && column.origin.is_some_and(is_tenant)
    }
}
