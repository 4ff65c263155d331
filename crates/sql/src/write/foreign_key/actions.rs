//! Referential actions: what CASCADE, SET NULL, SET DEFAULT and RESTRICT do about the children of parents that left.

use std::sync::Arc;

use arrow::array::{ArrayRef, new_null_array};
use bennu_pg::{CastContext, Result, cast_array, comparable_array, error};
use bennu_store::RowLock;

use super::children::{Children, LockedChildren, require_childless};
use super::duties::Duties;
use super::link::Link;
use crate::catalog::ReferentialAction;
use crate::execute::{Execution, evaluate_constant};
use crate::write::batch::{Expressions, Rows, sameness};
use crate::write::rules::{Rules, default_value};
use crate::write::storage::require_unchanged;
use crate::write::writer::RowWriter;

/// Parents whose referenced values are gone.
pub(super) struct Departure {
    pub link: Arc<Link>,
    pub action: ReferentialAction,
    pub is_deletion: bool,
    /// The old values and then, unless they were deleted, the new ones.
    pub parts: Vec<Rows>,
}

impl Duties {
    pub(super) async fn visit_children(&mut self, departure: Departure, execution: &Execution) -> Result<()> {
        let Departure { link, action, is_deletion, parts } = departure;
        let Some(values) = Rows::concat(parts)? else { return Ok(()) };
        if action == ReferentialAction::Restrict {
            return require_childless(&link, &values, execution).await;
        }
        let rowkeys = link.referenced.rowkeys(&link.referenced_key(&values))?;
        let mut children = Children::seek(&link, &values, &rowkeys, execution).await?;
        let deletes = action == ReferentialAction::Cascade && is_deletion;
        let rules = self.rules_of_child(&link, execution).await?;
        let mut writer = RowWriter::new(&rules, self, execution).postponing_clashes();
        let mode = if deletes { RowLock::Update } else { RowLock::NoKeyUpdate };
        while let Some(LockedChildren { mut locked, rows, parents }) = children.next(mode).await? {
            rows.positions.iter().try_for_each(|&position| require_unchanged(locked.state(position), execution))?;
            require_own_tenant(&link, &rows, execution)?;
            if deletes {
                writer.delete(&mut locked, rows).await?;
            } else {
                let assigned = assigned_values(&link, action, &values.take(&parents)?, execution)?;
                writer.update(&mut locked, rows, &link.child_columns, assigned).await?;
            }
        }
        writer.finish().await?;
        if action == ReferentialAction::SetDefault {
            // The default may be the very value that left.
            self.note(&link, ReferentialAction::NoAction, is_deletion, values);
        }
        Ok(())
    }

    async fn rules_of_child(&mut self, link: &Link, execution: &Execution) -> Result<Arc<Rules>> {
        let child = &link.child.table;
        if let Some(rules) = self.children.get(&child.oid()) {
            return Ok(rules.clone());
        }
        link.child.lock_table(execution).await?;
        let rules = Arc::new(Rules::bind(&mut execution.binder(), child)?);
        self.children.insert(child.oid(), rules.clone());
        Ok(rules)
    }
}

/// A table that tenants share may have children in every tenant. An action may change only those of the connection's.
fn require_own_tenant(link: &Link, children: &Rows, execution: &Execution) -> Result<()> {
    let Some((position, tenant)) = execution.binder().tenant_of(&link.child.table)? else { return Ok(()) };
    let own = comparable_array(&tenant.ty, &evaluate_constant(&tenant.expr)?.to_array()?)?;
    let same = sameness(&[comparable_array(&tenant.ty, &children.columns[position])?], &[own])?;
    if (0..children.len()).all(|row| same(row, 0)) {
        return Ok(());
    }
    let (name, parent) = (&link.name, link.parent.name());
    Err(error!(InsufficientPrivilege, "foreign key \"{name}\" would change rows of another tenant")
        .with_hint(format!("Change table \"{parent}\" on a connection that has no tenant.")))
}

/// What an action assigns to the children of these parents, one for each.
fn assigned_values(
    link: &Link,
    action: ReferentialAction,
    parents: &Rows,
    execution: &Execution,
) -> Result<Vec<ArrayRef>> {
    match action {
        ReferentialAction::Cascade => {
            let session = execution.session.as_pg();
            let new = link.pairs().zip(&parents.columns[link.parent_columns.len()..]);
            new.map(|((child, parent), new)| cast_array(new, &parent.ty, &child.ty, CastContext::Assignment, &session))
                .collect()
        }
        ReferentialAction::SetDefault => {
            let mut binder = execution.binder();
            let defaults =
                link.pairs().map(|(child, _)| default_value(&mut binder, child)).collect::<Result<Vec<_>>>()?;
            Expressions::constant(defaults)?.evaluate(parents, execution)
        }
        _ => Ok(link.pairs().map(|(child, _)| new_null_array(&child.ty.arrow_type(), parents.len())).collect()),
    }
}
