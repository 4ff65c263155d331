//! Where an expression stands, which decides the names that it sees and what it may contain.

use std::sync::Arc;

use bennu_pg::{Result, SortKey, bail};
use sqlparser::ast;

use super::{Binder, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clause {
    Select,
    From,
    JoinCondition,
    Where,
    GroupBy,
    Having,
    Filter,
    /// A window's keys and frame.
    Window,
    Limit,
    Values,
    Update,
    Returning,
    Default,
    Generated,
    Check,
    IndexExpression,
    IndexPredicate,
    /// An argument of a statement such as EXECUTE.
    Argument,
}

impl Clause {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Select => "SELECT",
            Self::From => "FROM",
            Self::JoinCondition => "JOIN/ON",
            Self::Where => "WHERE",
            Self::GroupBy => "GROUP BY",
            Self::Having => "HAVING",
            Self::Filter => "FILTER",
            Self::Window => "window definitions",
            Self::Limit => "LIMIT",
            Self::Values => "VALUES",
            Self::Update => "UPDATE",
            Self::Returning => "RETURNING",
            Self::Default => "DEFAULT expressions",
            Self::Generated => "column generation expressions",
            Self::Check => "check constraints",
            Self::IndexExpression => "index expressions",
            Self::IndexPredicate => "index predicates",
            Self::Argument => "a statement's arguments",
        }
    }

    pub(super) fn allow_aggregate(self) -> Result<()> {
        if !matches!(self, Self::Select | Self::Having | Self::Window) {
            bail!(GroupingError, "aggregate functions are not allowed in {}", self.name());
        }
        Ok(())
    }

    pub(super) fn allow_window(self) -> Result<()> {
        if self != Self::Select {
            bail!(WindowingError, "window functions are not allowed in {}", self.name());
        }
        Ok(())
    }

    pub(super) fn allow_set_function(self) -> Result<()> {
        if !matches!(self, Self::Select | Self::GroupBy | Self::Values | Self::Window) {
            bail!(FeatureNotSupported, "set-returning functions are not allowed in {}", self.name());
        }
        Ok(())
    }

    pub(super) fn allow_subquery(self) -> Result<()> {
        if self.is_stored() || self == Self::Argument {
            bail!(FeatureNotSupported, "cannot use subquery in {}", self.name());
        }
        Ok(())
    }

    /// Whether the catalog keeps the expression, to be evaluated on single rows.
    pub(super) fn is_stored(self) -> bool {
        matches!(self, Self::Default | Self::Generated | Self::Check | Self::IndexExpression | Self::IndexPredicate)
    }
}

/// The clause being bound in one query.
#[derive(Clone)]
pub(super) struct Level {
    pub scope: Scope,
    pub clause: Clause,
    /// The query's WINDOW clause.
    pub windows: Arc<[ast::NamedWindowDefinition]>,
    /// The order that a subquery in FROM gave the rows, which `array_agg` and its kin keep.
    pub order: Vec<SortKey>,
}

impl Level {
    pub fn new(scope: &Scope, clause: Clause) -> Self {
        Self { scope: scope.clone(), clause, windows: Arc::default(), order: Vec::new() }
    }
}

impl Binder {
    pub(super) fn within<T>(&mut self, scope: &Scope, clause: Clause, bind: impl FnOnce(&mut Self) -> T) -> T {
        self.at_level(Level::new(scope, clause), bind)
    }

    pub(super) fn at_level<T>(&mut self, level: Level, bind: impl FnOnce(&mut Self) -> T) -> T {
        self.levels.push(level);
        let bound = bind(self);
        self.levels.pop();
        bound
    }

    /// Binds another clause of the current query.
    pub(super) fn in_clause<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.levels.len() - 1;
        let interrupted = std::mem::replace(&mut self.levels[depth].clause, clause);
        let bound = bind(self);
        self.levels[depth].clause = interrupted;
        bound
    }

    pub(super) fn level(&self) -> &Level {
        self.levels.last().expect("expressions are bound within a clause")
    }
}
