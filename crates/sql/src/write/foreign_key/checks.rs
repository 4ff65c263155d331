//! Rows that may yet break a foreign key: tested at the end of their statement or, if it is deferred, at commit.
//!
//! Invariant: a check only says where to look, and is tested against the rows as they are then. So one that a later
//! statement or a ROLLBACK TO has overtaken is harmless, and none is dropped before its transaction ends.

use std::sync::Arc;

use bennu_pg::Result;
use bennu_store::RowLock;

use super::children::require_childless;
use super::link::Link;
use crate::execute::Execution;
use crate::write::batch::Rows;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Suspects {
    /// Children that lacked a parent.
    Orphans,
    /// Referenced values that parents gave up.
    Departed,
}

#[derive(Clone)]
struct PendingCheck {
    link: Arc<Link>,
    suspects: Suspects,
    parts: Vec<Rows>,
}

#[derive(Clone, Default)]
pub(super) struct PendingChecks(Vec<PendingCheck>);

impl PendingChecks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, link: &Arc<Link>, suspects: Suspects, mut rows: Rows) {
        rows.columns.truncate(match suspects {
            Suspects::Orphans => link.child.width(),
            Suspects::Departed => link.parent_columns.len(),
        });
        match self.0.iter_mut().find(|check| check.suspects == suspects && check.link.is_like(link)) {
            Some(check) => check.parts.push(rows),
            None => self.0.push(PendingCheck { link: link.clone(), suspects, parts: vec![rows] }),
        }
    }

    /// Ends a statement.
    pub async fn run_or_defer(self, execution: &Execution) -> Result<()> {
        let deferred = &execution.session.deferred;
        for check in self.0 {
            if deferred.defers(&check.link) {
                let mut kept = deferred.checks.lock();
                check.parts.into_iter().for_each(|rows| kept.add(&check.link, check.suspects, rows));
            } else {
                check.run(execution).await?;
            }
        }
        Ok(())
    }

    /// Runs those of earlier statements whose key `is_due`.
    pub async fn run_late(self, is_due: impl Fn(&Link) -> bool, execution: &Execution) -> Result<()> {
        for check in self.0 {
            if is_due(&check.link) {
                check.run_late(&execution.latest()).await?;
            }
        }
        Ok(())
    }
}

impl PendingCheck {
    async fn run(self, execution: &Execution) -> Result<()> {
        let Self { link, suspects, parts } = self;
        let Some(mut rows) = Rows::concat(parts)? else { return Ok(()) };
        if suspects == Suspects::Departed {
            let heirs = link.lock_parents(&rows, execution).await?;
            return require_childless(&link, &rows.filter(|row| !heirs.state(row).present)?, execution).await;
        }
        let locked = link.child.lock(&mut rows, RowLock::Covered, execution).await?;
        link.require_parents(&link.child.present(&link.child.newest(&locked, &rows)?)?, execution).await
    }

    /// Runs a check from an earlier statement, since which the tables may have been altered or dropped.
    async fn run_late(self, execution: &Execution) -> Result<()> {
        let Some(child) = execution.catalog.table(self.link.child.table.oid()) else { return Ok(()) };
        let Some((constraint, key)) = child.foreign_keys().find(|(it, _)| it.oid == self.link.oid) else {
            return Ok(());
        };
        match Link::new(child, constraint, key, &execution.catalog)? {
            link if link.is_like(&self.link) => Self { link: Arc::new(link), ..self }.run(execution).await,
            link => link.validate(execution).await,
        }
    }
}
