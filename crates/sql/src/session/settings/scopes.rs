//! How long a changed setting lasts: to the end of the transaction, or beyond its commit.

use std::sync::Arc;

use bennu_pg::{Result, Session};

use super::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Transaction,
    Connection,
}

/// RESET returns a connection to the present, even if its connection string put it in the past.
const CLEARED_BY_RESET: [&str; 2] = ["bennu.as_of", "bennu.current_scn"];

/// A rollback, whole or to a savepoint, restores an earlier value of this.
#[derive(Clone, Debug)]
pub struct Scopes {
    pub in_force: Arc<Settings>,
    after_commit: Arc<Settings>,
    /// What RESET returns to: the defaults, under the connection string's settings.
    initial: Arc<Settings>,
}

impl Scopes {
    pub fn starting_from(initial: Arc<Settings>) -> Self {
        Self { in_force: initial.clone(), after_commit: initial.clone(), initial }
    }

    /// With no `value`, resets the setting.
    pub fn set(&mut self, name: &str, value: Option<&str>, scope: Scope, session: &Arc<dyn Session>) -> Result<()> {
        let name = name.to_ascii_lowercase();
        let initial = || self.initial.get(&name).ok().filter(|_| !CLEARED_BY_RESET.contains(&name.as_str()));
        let value = value.or_else(initial).unwrap_or_default();
        self.in_force = self.in_force.with(&name, value, session)?;
        if scope == Scope::Transaction || name.starts_with("transaction_") {
            return Ok(());
        }
        self.after_commit = self.after_commit.with(&name, value, session)?;
        if let Some(mode) = name.strip_prefix("default_").filter(|mode| mode.starts_with("transaction_")) {
            self.after_commit = self.after_commit.with(mode, value, session)?;
        }
        Ok(())
    }

    /// The running transaction keeps its modes.
    pub fn reset_all(&mut self, session: &Arc<dyn Session>) -> Result<()> {
        let running = std::mem::replace(self, Self::starting_from(self.initial.clone())).in_force;
        CLEARED_BY_RESET.iter().try_for_each(|name| self.set(name, None, Scope::Connection, session))?;
        self.adopt_modes(&running, session)
    }

    /// Gives the running transaction the isolation level and read-only mode of other settings.
    pub fn adopt_modes(&mut self, other: &Settings, session: &Arc<dyn Session>) -> Result<()> {
        let modes = ["transaction_isolation", "transaction_read_only", "transaction_deferrable"];
        modes.iter().try_for_each(|mode| self.set(mode, Some(other.get(mode)?), Scope::Transaction, session))
    }

    pub fn commit(&mut self) {
        self.in_force = self.after_commit.clone();
    }
}
