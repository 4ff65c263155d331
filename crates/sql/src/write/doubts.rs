//! Rows that may yet break a foreign key: tested at the end of their statement or, if it is deferred, at commit.
//!
//! Invariant: a doubt only says where to look, and is tested against the rows as they are then. So one that a later
//! statement or a ROLLBACK TO has overtaken is harmless, and none is dropped before its transaction ends.

use std::collections::HashMap;
use std::sync::Arc;

use bennu_pg::{Result, bail};
use bennu_store::RowLock;
use parking_lot::Mutex;

use super::children::require_childless;
use super::fill::validate;
use super::link::Link;
use super::rows::Rows;
use crate::catalog::{Constraint, Oid, Rule, Timing};
use crate::execute::Execution;
use crate::syntax::QualifiedName;
use crate::syntax::write::SetConstraints;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Suspects {
    /// Children that lacked a parent.
    Orphans,
    /// Referenced values that parents gave up.
    Departed,
}

#[derive(Clone)]
struct Doubt {
    link: Arc<Link>,
    suspects: Suspects,
    parts: Vec<Rows>,
}

#[derive(Clone, Default)]
pub(super) struct Doubts(Vec<Doubt>);

impl Doubts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, link: &Arc<Link>, suspects: Suspects, mut rows: Rows) {
        rows.columns.truncate(match suspects {
            Suspects::Orphans => link.child.width(),
            Suspects::Departed => link.parent_columns.len(),
        });
        match self.0.iter_mut().find(|doubt| doubt.suspects == suspects && doubt.link.is_like(link)) {
            Some(doubt) => doubt.parts.push(rows),
            None => self.0.push(Doubt { link: link.clone(), suspects, parts: vec![rows] }),
        }
    }

    /// Ends a statement.
    pub async fn resolve_or_defer(self, execution: &Execution) -> Result<()> {
        let deferred = &execution.session.deferred;
        for doubt in self.0 {
            if deferred.defers(&doubt.link) {
                let mut kept = deferred.doubts.lock();
                doubt.parts.into_iter().for_each(|rows| kept.add(&doubt.link, doubt.suspects, rows));
            } else {
                doubt.resolve(execution).await?;
            }
        }
        Ok(())
    }
}

impl Doubt {
    async fn resolve(self, execution: &Execution) -> Result<()> {
        let Self { link, suspects, parts } = self;
        let Some(mut rows) = Rows::concat(parts)? else { return Ok(()) };
        if suspects == Suspects::Departed {
            let heirs = link.lock_parents(&rows, execution).await?;
            return require_childless(&link, &rows.filter(|row| !heirs.state(row).present)?, execution).await;
        }
        let locked = link.child.lock(&mut rows, RowLock::Covered, execution).await?;
        let orphans = link.orphans(&link.child.present(&link.child.newest(&locked, &rows)?)?, execution).await?;
        if orphans.is_empty() { Ok(()) } else { Err(link.no_parent(&orphans, execution)) }
    }

    /// Resolves a doubt from an earlier statement, since which the tables may have been altered or dropped.
    async fn resolve_late(self, execution: &Execution) -> Result<()> {
        let Some(child) = execution.catalog.table(self.link.child.table.oid()) else { return Ok(()) };
        let Some((constraint, key)) = child.foreign_keys().find(|(it, _)| it.oid == self.link.oid) else {
            return Ok(());
        };
        match Link::new(child, constraint, key, &execution.catalog)? {
            link if link.is_like(&self.link) => Self { link: Arc::new(link), ..self }.resolve(execution).await,
            _ => validate(execution, child, constraint).await,
        }
    }
}

/// What SET CONSTRAINTS has said in a transaction: whether to defer all foreign keys, and then single ones.
#[derive(Clone, Default)]
pub struct ConstraintModes {
    all: Option<bool>,
    named: HashMap<Oid, bool>,
}

/// What a connection's open transaction has put off until its commit.
#[derive(Default)]
pub struct Deferred {
    pub modes: Mutex<ConstraintModes>,
    doubts: Mutex<Doubts>,
}

impl Deferred {
    pub fn is_empty(&self) -> bool {
        self.doubts.lock().is_empty()
    }

    /// Ends the transaction.
    pub fn clear(&self) {
        *self.modes.lock() = ConstraintModes::default();
        *self.doubts.lock() = Doubts::default();
    }

    /// Tests everything that was put off.
    pub async fn before_commit(&self, execution: &Execution) -> Result<()> {
        self.resolve(|_| true, execution).await
    }

    /// SET CONSTRAINTS. What it makes immediate is tested at once.
    pub async fn set(&self, statement: &SetConstraints, execution: &Execution) -> Result<()> {
        if statement.names.is_empty() {
            *self.modes.lock() = ConstraintModes { all: Some(statement.deferred), named: HashMap::new() };
        }
        for name in &statement.names {
            let name = QualifiedName::from_ast(name)?;
            for constraint in constraints_named(&name, execution)? {
                let is_deferrable =
                    matches!(&constraint.rule, Rule::ForeignKey(key) if key.timing != Timing::NotDeferrable);
                if statement.deferred && !is_deferrable {
                    bail!(WrongObjectType, "constraint \"{}\" is not deferrable", name.name);
                }
                self.modes.lock().named.insert(constraint.oid, statement.deferred);
            }
        }
        self.resolve(|link| !self.defers(link), execution).await
    }

    pub(super) fn defers(&self, link: &Link) -> bool {
        let modes = self.modes.lock();
        let chosen = modes.named.get(&link.oid).copied().or(modes.all);
        link.key.timing != Timing::NotDeferrable && chosen.unwrap_or(link.key.timing == Timing::Deferred)
    }

    async fn resolve(&self, is_due: impl Fn(&Link) -> bool, execution: &Execution) -> Result<()> {
        let Doubts(doubts) = self.doubts.lock().clone();
        for doubt in doubts {
            if is_due(&doubt.link) {
                doubt.resolve_late(&execution.latest()).await?;
            }
        }
        Ok(())
    }
}

/// All the constraints of that name in the first schema that has any.
fn constraints_named<'a>(name: &QualifiedName, execution: &'a Execution) -> Result<Vec<&'a Constraint>> {
    let (catalog, path) = (&execution.catalog, execution.session.search_path());
    catalog.check_database(name)?;
    let schemas = match &name.schema {
        Some(schema) => vec![catalog.schema_named(&path, schema)?],
        None => catalog.searched_schemas(&path, true),
    };
    for schema in schemas {
        let tables = catalog.tables().filter(|table| table.header.schema == schema.oid);
        let named: Vec<_> = tables.filter_map(|table| table.constraint(&name.name)).collect();
        if !named.is_empty() {
            return Ok(named);
        }
    }
    bail!(UndefinedObject, "constraint \"{}\" does not exist", name.name)
}
