//! What foreign keys leave for the end of a statement: children whose parent may yet arrive, and parents that left.
//!
//! Actions run first, and may add duties of their own. They queue rather than recurse, so a cascade can be any depth.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use arrow::array::{ArrayRef, new_null_array};
use bennu_pg::{CastContext, Result, cast_array, comparable_array, error};
use bennu_store::RowLock;

use super::children::{Children, Found, require_childless};
use super::doubts::{Doubts, Suspects};
use super::formula::Expressions;
use super::link::Link;
use super::rows::{Rows, has_null, sameness, take_all};
use super::rules::{Rules, default_value};
use super::storage::require_unchanged;
use super::writer::RowWriter;
use crate::catalog::{Oid, ReferentialAction};
use crate::execute::{Execution, evaluate_constant};

#[derive(Default)]
pub(super) struct Duties {
    /// Whether the statement has several writes, of which a later one may bring a missing parent.
    is_compound: bool,
    actions: VecDeque<Departure>,
    doubts: Doubts,
    children: HashMap<Oid, Arc<Rules>>,
}

/// Parents whose referenced values are gone.
struct Departure {
    link: Arc<Link>,
    action: ReferentialAction,
    is_deletion: bool,
    /// The old values and then, unless they were deleted, the new ones.
    parts: Vec<Rows>,
}

impl Duties {
    pub fn new(is_compound: bool) -> Self {
        Self { is_compound, ..Self::default() }
    }

    /// Checks the rows `after` whose values for the foreign key are new. Rows pair by position.
    pub async fn require_parents(
        &mut self,
        link: &Arc<Link>,
        before: Option<&Rows>,
        after: &Rows,
        execution: &Execution,
    ) -> Result<()> {
        let changed = match before {
            None => after.clone(),
            Some(before) => {
                let same = sameness(&before.pick(&link.child_columns), &after.pick(&link.child_columns))?;
                after.filter(|row| {
                    !before.positions.binary_search(&after.positions[row]).is_ok_and(|was| same(was, row))
                })?
            }
        };
        match Box::pin(link.orphans(&changed, execution)).await? {
            orphans if orphans.is_empty() => {}
            orphans if self.is_compound || link.is_to_itself() || execution.session.deferred.defers(link) => {
                self.doubts.add(link, Suspects::Orphans, orphans);
            }
            orphans => return Err(link.no_parent(&orphans, execution)),
        }
        Ok(())
    }

    /// Notes the referenced values that the rows `before` no longer have. Rows pair by position.
    pub fn note_departures(&mut self, rules: &Rules, before: &Rows, after: Option<&Rows>) -> Result<()> {
        for link in &rules.children {
            let old = before.with(before.pick(&link.parent_columns));
            let old = old.filter(|row| !has_null(&old.columns, row))?;
            let Some(after) = after else {
                self.note(link, link.key.on_delete, true, old);
                continue;
            };
            let successor = |rows: &Rows, row: usize| after.positions.binary_search(&rows.positions[row]).ok();
            let new = after.pick(&link.parent_columns);
            let same = sameness(&old.columns, &new)?;
            self.note(link, link.key.on_delete, true, old.filter(|row| successor(&old, row).is_none())?);

            let changed = old.filter(|row| successor(&old, row).is_some_and(|next| !same(row, next)))?;
            let successors: Vec<usize> = (0..changed.len()).filter_map(|row| successor(&changed, row)).collect();
            self.note(link, link.key.on_update, false, changed.beside(&take_all(&new, &successors)?));
        }
        Ok(())
    }

    fn note(&mut self, link: &Arc<Link>, action: ReferentialAction, is_deletion: bool, values: Rows) {
        if values.is_empty() {
            return;
        }
        if action == ReferentialAction::NoAction {
            return self.doubts.add(link, Suspects::Departed, values);
        }
        let queue = &mut self.actions;
        match queue.iter_mut().find(|queued| Arc::ptr_eq(&queued.link, link) && queued.is_deletion == is_deletion) {
            Some(queued) => queued.parts.push(values),
            None => queue.push_back(Departure { link: link.clone(), action, is_deletion, parts: vec![values] }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.actions.is_empty() && self.doubts.is_empty()
    }

    pub async fn discharge(mut self, execution: &Execution) -> Result<()> {
        self.is_compound = true;
        while let Some(departure) = self.actions.pop_front() {
            self.visit_children(departure, &execution.latest()).await?;
        }
        self.doubts.resolve_or_defer(&execution.latest()).await
    }

    async fn visit_children(&mut self, departure: Departure, execution: &Execution) -> Result<()> {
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
        while let Some(Found { mut locked, rows, parents }) = children.next(mode).await? {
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
