//! Deferred foreign keys: SET CONSTRAINTS, and the checks that a transaction keeps until its commit.

use std::collections::HashMap;

use bennu_pg::{Result, bail};
use parking_lot::Mutex;

use super::checks::PendingChecks;
use super::link::Link;
use crate::catalog::{Constraint, Oid, Rule, Timing};
use crate::execute::Execution;
use crate::syntax::QualifiedName;
use crate::syntax::write::SetConstraints;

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
    pub(super) checks: Mutex<PendingChecks>,
}

impl Deferred {
    pub fn is_empty(&self) -> bool {
        self.checks.lock().is_empty()
    }

    /// Ends the transaction.
    pub fn clear(&self) {
        *self.modes.lock() = ConstraintModes::default();
        *self.checks.lock() = PendingChecks::default();
    }

    /// Tests everything that was put off.
    pub async fn before_commit(&self, execution: &Execution) -> Result<()> {
        self.run(|_| true, execution).await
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
        self.run(|link| !self.defers(link), execution).await
    }

    pub(super) fn defers(&self, link: &Link) -> bool {
        let modes = self.modes.lock();
        let chosen = modes.named.get(&link.oid).copied().or(modes.all);
        link.key.timing != Timing::NotDeferrable && chosen.unwrap_or(link.key.timing == Timing::Deferred)
    }

    async fn run(&self, is_due: impl Fn(&Link) -> bool, execution: &Execution) -> Result<()> {
        let checks = self.checks.lock().clone();
        checks.run_late(is_due, execution).await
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
