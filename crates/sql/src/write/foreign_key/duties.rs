//! What foreign keys leave for the end of a statement: children whose parent may yet arrive, and parents that left.
//!
//! Actions run first, and may add duties of their own. They queue rather than recurse, so a cascade can be any depth.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use bennu_pg::Result;

use super::actions::Departure;
use super::checks::{PendingChecks, Suspects};
use super::link::Link;
use crate::catalog::{Oid, ReferentialAction};
use crate::execute::Execution;
use crate::write::batch::{Rows, has_null, sameness, take_all};
use crate::write::rules::Rules;

#[derive(Default)]
pub struct Duties {
    /// Whether the statement has several writes, of which a later one may bring a missing parent.
    is_compound: bool,
    actions: VecDeque<Departure>,
    checks: PendingChecks,
    /// The rules of the tables that actions have changed.
    pub(super) children: HashMap<Oid, Arc<Rules>>,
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
                self.checks.add(link, Suspects::Orphans, orphans);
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

    pub(super) fn note(&mut self, link: &Arc<Link>, action: ReferentialAction, is_deletion: bool, values: Rows) {
        if values.is_empty() {
            return;
        }
        if action == ReferentialAction::NoAction {
            return self.checks.add(link, Suspects::Departed, values);
        }
        let queue = &mut self.actions;
        match queue.iter_mut().find(|queued| Arc::ptr_eq(&queued.link, link) && queued.is_deletion == is_deletion) {
            Some(queued) => queued.parts.push(values),
            None => queue.push_back(Departure { link: link.clone(), action, is_deletion, parts: vec![values] }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.actions.is_empty() && self.checks.is_empty()
    }

    pub async fn discharge(mut self, execution: &Execution) -> Result<()> {
        self.is_compound = true;
        while let Some(departure) = self.actions.pop_front() {
            self.visit_children(departure, &execution.latest()).await?;
        }
        self.checks.run_or_defer(&execution.latest()).await
    }
}
