//! What foreign keys leave for the end of a statement: children whose parent may yet arrive, and parents that left.
//!
//! Actions run first, and may add duties of their own. They queue rather than recurse, so a cascade can be any depth.
//! Children are sought among the newest commits at every isolation level: the parent's lock has already waited for
//! each transaction that was adding one.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use arrow::array::{ArrayRef, new_null_array};
use bennu_pg::{CastContext, Result, Typed, cast_array};
use bennu_store::rowkey::Rowkeys;
use bennu_store::{LockedRows, RowLock};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, lit};
use futures::TryStreamExt;

use super::formula::Expressions;
use super::link::{Link, equal_values};
use super::rows::{Rows, has_null, sameness, take_all};
use super::rules::{Rules, default_value};
use super::storage::require_unchanged;
use super::writer::RowWriter;
use crate::catalog::{Oid, ReferentialAction};
use crate::execute::{Execution, Query};
use crate::scan::{Read, Source};

/// Up to this many departed parents, children are sought by value, which may use a key or an index. Past it, reading
/// the child table once is about as quick.
const SOUGHT_VALUES_MAX: usize = 4096;

#[derive(Default)]
pub(super) struct Duties {
    /// Whether the statement has several writes, of which a later one may bring a missing parent.
    is_compound: bool,
    orphans: Vec<(Arc<Link>, Rows)>,
    actions: VecDeque<Departure>,
    checks: VecDeque<Departure>,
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
            orphans if self.is_compound || link.is_to_itself() => self.orphans.push((link.clone(), orphans)),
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
        let queue = if action == ReferentialAction::NoAction { &mut self.checks } else { &mut self.actions };
        match queue.iter_mut().find(|queued| Arc::ptr_eq(&queued.link, link) && queued.is_deletion == is_deletion) {
            Some(queued) => queued.parts.push(values),
            None => queue.push_back(Departure { link: link.clone(), action, is_deletion, parts: vec![values] }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.orphans.is_empty() && self.actions.is_empty() && self.checks.is_empty()
    }

    pub async fn discharge(mut self, execution: &Execution) -> Result<()> {
        self.is_compound = true;
        while let Some(departure) = self.actions.pop_front().or_else(|| self.checks.pop_front()) {
            self.visit_children(departure, &execution.latest()).await?;
        }
        for (link, mut suspects) in self.orphans {
            let locked = link.child.lock(&mut suspects, RowLock::Covered, execution).await?;
            let suspects = link.child.present(&link.child.newest(&locked, &suspects)?)?;
            let orphans = link.orphans(&suspects, execution).await?;
            if !orphans.is_empty() {
                return Err(link.no_parent(&orphans, execution));
            }
        }
        Ok(())
    }

    async fn visit_children(&mut self, departure: Departure, execution: &Execution) -> Result<()> {
        let Departure { link, action, is_deletion, parts } = departure;
        let Some(mut values) = Rows::concat(parts)? else { return Ok(()) };
        if action == ReferentialAction::NoAction {
            let heirs = link.lock_parents(&values, execution).await?;
            values = values.filter(|row| !heirs.state(row).present)?;
        }
        if values.is_empty() {
            return Ok(());
        }
        let rowkeys = link.referenced.rowkeys(&link.referenced_key(&values))?;
        let mut children = Children::seek(&link, &values, &rowkeys, execution).await?;
        if matches!(action, ReferentialAction::NoAction | ReferentialAction::Restrict) {
            // A shared lock waits for a transaction that is deleting the child, or giving it another parent.
            return match children.next(RowLock::Share).await? {
                Some(found) => Err(link.still_referenced(&values, found.parents[0], execution)),
                None => Ok(()),
            };
        }

        let deletes = action == ReferentialAction::Cascade && is_deletion;
        let rules = self.rules_of_child(&link, execution).await?;
        let mut writer = RowWriter::new(&rules, self, execution).postponing_clashes();
        let mode = if deletes { RowLock::Update } else { RowLock::NoKeyUpdate };
        while let Some(Found { mut locked, rows, parents }) = children.next(mode).await? {
            rows.positions.iter().try_for_each(|&position| require_unchanged(locked.state(position), execution))?;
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

/// The children of some parents, a batch at a time.
struct Children<'a> {
    link: &'a Link,
    execution: &'a Execution,
    /// Each parent's index, by its referenced rowkey.
    parents: HashMap<&'a [u8], usize>,
    candidates: datafusion::execution::SendableRecordBatchStream,
}

struct Found {
    locked: LockedRows,
    rows: Rows,
    /// The index of each row's parent.
    parents: Vec<usize>,
}

impl<'a> Children<'a> {
    async fn seek(link: &'a Link, values: &Rows, rowkeys: &'a Rowkeys, execution: &'a Execution) -> Result<Self> {
        let mut binder = execution.binder();
        let mut plan = Source::new(link.child.table.clone(), Read::Present).ignoring_settings().plan("child")?;
        let columns = plan.schema().columns();
        if values.len() <= SOUGHT_VALUES_MAX {
            for (pair, (child, parent)) in link.pairs().enumerate() {
                let sought = equal_values(&values.columns[pair], &parent.ty, &child.ty, execution)?;
                let typed = |expr| Typed { expr, ty: child.ty.clone() };
                let list = (0..sought.len()).map(|row| Ok(typed(lit(ScalarValue::try_from_array(&sought, row)?))));
                let column = typed(Expr::Column(columns[link.child_columns[pair]].clone()));
                let condition = binder.typing.in_list(column, list.collect::<Result<_>>()?, false)?;
                plan = binder.filter(plan, condition.expr)?;
            }
        }
        let parents = (0..values.len()).map(|row| (rowkeys.value(row), row)).collect();
        Ok(Self { link, execution, parents, candidates: Query::new(plan).run(execution).await? })
    }

    /// Locks some children, and gives those that are still children then. The batch is never empty.
    async fn next(&mut self, mode: RowLock) -> Result<Option<Found>> {
        let child = &self.link.child;
        while let Some(batch) = self.candidates.try_next().await? {
            let (mut rows, _) = self.children_among(&Rows::of(batch))?;
            if rows.is_empty() {
                continue;
            }
            let locked = child.lock(&mut rows, mode, self.execution).await?;
            let (rows, parents) = self.children_among(&child.present(&child.newest(&locked, &rows)?)?)?;
            if !rows.is_empty() {
                return Ok(Some(Found { locked, rows, parents }));
            }
        }
        Ok(None)
    }

    fn children_among(&self, rows: &Rows) -> Result<(Rows, Vec<usize>)> {
        let wanted = self.link.wanted_values(rows, self.execution)?;
        let rowkeys = self.link.referenced.rowkeys(&self.link.referenced_key(&wanted))?;
        let family = |(at, &row): (usize, &usize)| Some((row, *self.parents.get(rowkeys.value(at))?));
        let (children, parents): (Vec<usize>, Vec<usize>) =
            wanted.positions.iter().enumerate().filter_map(family).unzip();
        Ok((rows.take(&children)?, parents))
    }
}
