//! A table's past as a relation: `versions`, `time_range`, `cells` and `changes`.

use bennu_pg::{CastContext, Error, Result, Type, bail};
use datafusion::logical_expr::{Expr, LogicalPlan};
use sqlparser::ast;

use super::ScopedPlan;
use super::hints::Hints;
use crate::bind::expression::Call;
use crate::bind::scope::ItemKind;
use crate::bind::{Binder, Clause, Scope, at, refuse};
use crate::catalog::Extent;
use crate::lateral::Unmatched;
use crate::scan::{Read, Source};
use crate::syntax::without_parentheses;

impl Binder {
    /// `None` if the call is of some other function.
    pub(super) fn history(&mut self, call: &Call, hints: &Hints) -> Result<Option<ScopedPlan>> {
        let name = call.name.as_str();
        let (table, mut read) = match (name, call.positional.as_slice()) {
            ("versions", [table]) => (table, Read::Versions),
            ("cells", [table]) => (table, Read::Cells),
            ("changes", [table, since]) => (table, Read::Changes { since: self.moment(since, "changes()")? }),
            ("time_range", [table, from, to]) => {
                let (from, to) = (self.moment(from, "time_range()")?, self.moment(to, "time_range()")?);
                (table, Read::TimeRange { from, to })
            }
            ("versions" | "cells", _) => bail!(UndefinedFunction, "function {name} takes a table's name"),
            ("changes", _) => bail!(UndefinedFunction, "function {name} takes a table's name and a time"),
            ("time_range", _) => bail!(UndefinedFunction, "function {name} takes a table's name and two times"),
            _ => return Ok(None),
        };
        refuse([(call.has_named_arguments(), "named arguments of a table's history")])?;
        let text = self.table_name(table)?;
        let table = self.catalog.resolve_text(&self.session.search_path(), &text)?.into_table()?;
        let shows_every_column = matches!(read, Read::Cells | Read::Changes { .. });
        self.depend(table.oid(), if shows_every_column { Extent::Whole } else { Extent::AnyColumn });
        let times = self.precompute(read.times_mut())?;
        let is_changes = matches!(read, Read::Changes { .. });
        let mut source = Source::new(table.clone(), read).with_hints(hints.for_table(table.name(), name));
        if let Some(time) = self.as_of.clone() {
            refuse([(is_changes, "FOR SYSTEM_TIME on a view of changes()")])?;
            source = source.with_as_of(time);
        }
        let relation = self.read_source(source, name, ItemKind::Query)?;
        self.read_at(times, relation).map(Some)
    }

    /// Reads a relation once its times, if they take subqueries, are known.
    pub(super) fn read_at(&mut self, times: Option<LogicalPlan>, relation: ScopedPlan) -> Result<ScopedPlan> {
        let Some(times) = times else { return Ok(relation) };
        Ok(ScopedPlan { plan: self.join_lateral(times, relation.plan, None, Unmatched::Dropped)?, ..relation })
    }

    /// The table decides the relation's columns, so it must be known before any parameter is.
    fn table_name(&mut self, argument: &ast::Expr) -> Result<String> {
        let written = match without_parentheses(argument) {
            ast::Expr::Cast { expr, .. } => expr,
            other => other,
        };
        let value = self.expression(written, &Scope::empty(), Clause::From)?;
        let unsupported = || at(Error::unsupported("naming a table by anything but a quoted literal"), argument);
        value.as_str().map(str::to_owned).ok_or_else(unsupported)
    }

    /// A timestamptz that a scan works out when it starts.
    pub(super) fn moment(&mut self, expr: &ast::Expr, construct: &str) -> Result<Expr> {
        let value = self.expression(expr, &Scope::empty(), Clause::From)?;
        if !self.typing.can_cast(&value.ty, &Type::Timestamptz, CastContext::Implicit) {
            let (wanted, found) = (Type::Timestamptz, value.ty.plain());
            bail!(DatatypeMismatch, "argument of {construct} must be type {wanted}, not type {found}");
        }
        Ok(self.typing.cast(value, &Type::Timestamptz, CastContext::Implicit).map_err(|error| at(error, expr))?.expr)
    }
}
