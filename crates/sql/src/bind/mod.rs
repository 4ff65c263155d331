//! The binder: from a syntax tree to a DataFusion plan that has PostgreSQL's meaning.
//!
//! It resolves names against the catalog, asks [`Typing`] for every type, cast, operator and function, and turns
//! subqueries into joins. DataFusion's own SQL front end, type coercion and subquery rules are not involved.
//!
//! Invariant: within one statement no two plan columns have the same name. A table's columns are qualified by an alias
//! that is used once, and any other is called `name#n`. So an expression means the same wherever it is moved to.

mod access;
mod clause;
mod expression;
mod from;
mod marker;
mod plan;
mod query;
mod scope;
mod subquery;
mod type_names;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use bennu_pg::{CastContext, Error, Result, Type, Typed, Typing};
use datafusion::common::Column;
use datafusion::logical_expr::{Expr, LogicalPlan};
use sqlparser::ast;
use sqlparser::tokenizer::Span;

pub use clause::Clause;
pub use from::ScopedPlan;
pub use marker::has_subquery;
pub use plan::{conjunction, one_row};
pub use scope::{STAMP, Scope, ScopeColumn};
pub use type_names::type_of;

use self::clause::Level;
use self::query::Cte;
use crate::catalog::{Access, Catalog, Oid};
use crate::scan::Hint;
use crate::session::Session;

/// Binds one statement.
pub struct Binder {
    pub session: Arc<Session>,
    pub catalog: Arc<Catalog>,
    pub typing: Typing,
    /// The clauses being bound, outermost first: one for each query that encloses the current expression.
    levels: Vec<Level>,
    ctes: Vec<Cte>,
    /// The views being expanded, outermost first.
    views: Vec<Oid>,
    views_read: usize,
    /// The time as of which the view being expanded is read.
    as_of: Option<Expr>,
    /// The hints that were given for the views being expanded, which their one table takes.
    view_hints: Vec<Hint>,
    /// Aggregates that are written in a subquery but belong to an outer query, by the name that stands in for them.
    outer_aggregates: HashMap<Column, Expr>,
    table_aliases: HashSet<String>,
    names_given: usize,
    nodes_copied: usize,
    accesses: BTreeSet<Access>,
    /// Whether `*` leaves out the tenant column of a multi-tenant table.
    hides_tenant: bool,
    locks_rows: bool,
}

/// A plan with one field for each column, in order. The fields' names are internal.
#[derive(Clone, Debug)]
pub struct BoundQuery {
    pub plan: LogicalPlan,
    pub columns: Vec<OutputColumn>,
}

/// A column of a result, as a client sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct OutputColumn {
    pub name: String,
    pub ty: Type,
    pub origin: Option<Origin>,
}

/// The column of a table or view that an output shows unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub relation: Oid,
    /// Its `attnum`.
    pub column: i16,
}

/// One item of a select list.
#[derive(Clone, Debug)]
pub struct Target {
    pub name: String,
    pub value: Typed,
    pub origin: Option<Origin>,
}

/// What binding a whole statement found out about it.
pub struct Bindings {
    pub parameter_types: Vec<Type>,
    pub accesses: Vec<Access>,
    /// Whether it has FOR UPDATE or FOR SHARE.
    pub locks_rows: bool,
}

impl OutputColumn {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, origin: None }
    }
}

impl Target {
    pub fn column(&self) -> OutputColumn {
        OutputColumn { name: self.name.clone(), ty: self.value.ty.clone(), origin: self.origin }
    }
}

impl Binder {
    /// `parameter_types` are those that the client declared. The rest are inferred.
    pub fn new(session: Arc<Session>, catalog: Arc<Catalog>, parameter_types: &[Type]) -> Self {
        Self {
            typing: Typing::new(crate::routines::routines(), session.as_pg(), parameter_types.to_vec()),
            hides_tenant: session.tenant().is_some(),
            session,
            catalog,
            levels: Vec::new(),
            ctes: Vec::new(),
            views: Vec::new(),
            views_read: 0,
            as_of: None,
            view_hints: Vec::new(),
            outer_aggregates: HashMap::new(),
            table_aliases: HashSet::new(),
            names_given: 0,
            nodes_copied: 0,
            accesses: BTreeSet::new(),
            locks_rows: false,
        }
    }

    pub fn query(&mut self, query: &ast::Query) -> Result<BoundQuery> {
        self.query_for(query, &[])
    }

    /// A query whose first outputs are assigned to these columns.
    pub fn query_for(&mut self, query: &ast::Query, columns: &[OutputColumn]) -> Result<BoundQuery> {
        let mut rows = self.rows(query, columns)?;
        for (target, column) in rows.targets.iter_mut().zip(columns) {
            target.value = self.assign(target.value.clone(), column)?;
        }
        self.result(rows)
    }

    /// If the result [has a subquery](has_subquery), only [`Self::filter`] and [`Self::project`] can evaluate it.
    pub fn expression(&mut self, expr: &ast::Expr, scope: &Scope, clause: Clause) -> Result<Typed> {
        self.within(scope, clause, |binder| binder.value(expr))
    }

    /// An expression that must be boolean.
    pub fn condition(&mut self, expr: &ast::Expr, scope: &Scope, clause: Clause) -> Result<Expr> {
        self.within(scope, clause, |binder| binder.boolean(expr, clause.name()))
    }

    /// The select list of RETURNING.
    pub fn select_list(&mut self, items: &[ast::SelectItem], scope: &Scope) -> Result<Vec<Target>> {
        let targets = self.within(scope, Clause::Returning, |binder| binder.targets(items))?;
        self.known_targets(targets)
    }

    pub fn finish(self) -> Result<Bindings> {
        let parameter_types = self.typing.parameter_types()?;
        Ok(Bindings { parameter_types, accesses: self.accesses(), locks_rows: self.locks_rows })
    }

    /// The value, cast as a write to the column casts it.
    pub fn assign(&mut self, value: Typed, OutputColumn { name, ty, .. }: &OutputColumn) -> Result<Typed> {
        if !self.typing.can_cast(&value.ty, ty, CastContext::Assignment) {
            let (wanted, found) = (ty.plain(), value.ty.plain());
            return Err(bennu_pg::error!(
                DatatypeMismatch,
                "column \"{name}\" is of type {wanted} but expression is of type {found}"
            )
            .with_hint("You will need to rewrite or cast the expression."));
        }
        self.typing.cast(value, ty, CastContext::Assignment)
    }
}

/// Points an error at a piece of syntax, unless it already points at something within it.
fn at(error: Error, syntax: &impl ast::Spanned) -> Error {
    if error.position.is_some() { error } else { at_span(error, syntax.span()) }
}

fn at_span(error: Error, span: Span) -> Error {
    if span == Span::empty() { error } else { error.with_position(span.start.column as usize) }
}

/// Refuses the first of these clauses that is present. sqlparser reads many that only other databases have.
fn refuse<const N: usize>(clauses: [(bool, &str); N]) -> Result<()> {
    clauses.into_iter().find(|(present, _)| *present).map_or(Ok(()), |(_, name)| Err(Error::unsupported(name)))
}
