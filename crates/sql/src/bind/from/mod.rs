//! FROM: tables, views, subqueries and functions, joined from left to right.

mod dynamic;
mod function;
mod hints;
mod history;
mod join;
mod sample;
mod table;

use std::sync::Arc;

use bennu_pg::{Error, Result, SortKey, error};
use datafusion::common::{JoinType, TableReference};
use datafusion::logical_expr::{Expr, LogicalPlan, TableScanBuilder, TableSource};
use recursive::recursive;
use sqlparser::ast::{self, TableFactor};

use self::hints::Hints;
use super::expression::Call;
use super::plan::one_row;
use super::{Binder, Clause, Scope, at, at_span, refuse};

/// Rows, and the names that their columns go by.
#[derive(Clone)]
pub struct ScopedPlan {
    pub plan: LogicalPlan,
    pub scope: Scope,
    /// The order that a subquery gave its rows.
    pub(super) order: Vec<SortKey>,
    /// The conditions of the inner joins that made the rows.
    pub conditions: Vec<Expr>,
}

impl ScopedPlan {
    pub fn new(plan: LogicalPlan, scope: Scope) -> Self {
        Self { plan, scope, order: Vec::new(), conditions: Vec::new() }
    }
}

/// What an item in FROM may depend on besides its own text.
#[derive(Clone, Copy)]
struct Context<'a> {
    /// The items before it, which LATERAL and a function's arguments can see.
    earlier: &'a Scope,
    hints: &'a Hints,
}

impl Binder {
    /// Joins the items of a FROM list to the rows of `first`, which they cannot refer to.
    pub fn from(&mut self, first: Option<ScopedPlan>, items: &[ast::TableWithJoins]) -> Result<ScopedPlan> {
        match (first, self.comma_joined(items, &Hints::default())?) {
            (Some(first), Some(rest)) => self.join(first, rest, JoinType::Inner, &ast::JoinConstraint::None),
            (first, rest) => Ok(first.or(rest).unwrap_or_else(|| ScopedPlan::new(one_row(), Scope::empty()))),
        }
    }

    pub(super) fn select_from(&mut self, select: &ast::Select) -> Result<ScopedPlan> {
        let hints = Hints::of(select.optimizer_hints.iter().map(|comment| &comment.text));
        let relation =
            self.comma_joined(&select.from, &hints)?.unwrap_or_else(|| ScopedPlan::new(one_row(), Scope::empty()));
        self.report_unused(hints);
        Ok(relation)
    }

    fn comma_joined(&mut self, items: &[ast::TableWithJoins], hints: &Hints) -> Result<Option<ScopedPlan>> {
        let mut joined: Option<ScopedPlan> = None;
        for item in items {
            let earlier = joined.as_ref().map(|joined| joined.scope.clone()).unwrap_or_default();
            let next = self.join_tree(item, Context { earlier: &earlier, hints })?;
            joined = Some(match joined {
                Some(joined) => self.join(joined, next, JoinType::Inner, &ast::JoinConstraint::None)?,
                None => next,
            });
        }
        Ok(joined)
    }

    #[recursive]
    fn join_tree(&mut self, tree: &ast::TableWithJoins, context: Context) -> Result<ScopedPlan> {
        let mut joined = self.item(&tree.relation, context)?;
        for join in &tree.joins {
            let (kind, constraint) = join::kind_of(&join.join_operator)?;
            let earlier = context.earlier.clone().join(joined.scope.clone())?;
            let right = self.item(&join.relation, Context { earlier: &earlier, ..context })?;
            joined = self.join(joined, right, kind, constraint)?;
        }
        Ok(joined)
    }

    fn item(&mut self, item: &TableFactor, context: Context) -> Result<ScopedPlan> {
        // sqlparser takes a string for an alias, even an empty one.
        if let TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Function { alias: Some(alias), .. }
        | TableFactor::UNNEST { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. }
        | TableFactor::NestedJoin { alias: Some(alias), .. } = item
            && alias.name.quote_style == Some('\'')
        {
            return Err(at_span(error!(SyntaxError, "syntax error at or near \"{}\"", alias.name), alias.name.span));
        }
        self.unplaced_item(item, context).map_err(|error| at(error, item))
    }

    fn unplaced_item(&mut self, item: &TableFactor, context: Context) -> Result<ScopedPlan> {
        let (relation, alias) = match item {
            TableFactor::Table { name, alias, args, with_hints, version, with_ordinality, sample, .. } => {
                refuse([(!with_hints.is_empty(), "WITH (..) after a table")])?;
                let arguments = args.as_ref().map(|args| args.args.as_slice());
                if let Some(arguments) = arguments.filter(|arguments| !self.has_dynamic_columns(name, arguments)) {
                    refuse([
                        (version.is_some(), "FOR SYSTEM_TIME on a function"),
                        (sample.is_some(), "TABLESAMPLE on a function"),
                    ])?;
                    return self.function_item(Call::new(name, arguments)?, *with_ordinality, alias.as_ref(), context);
                }
                refuse([(*with_ordinality, "WITH ORDINALITY on a table")])?;
                let table = table::Reference {
                    name,
                    alias: alias.as_ref(),
                    version: version.as_ref(),
                    dynamic: arguments.unwrap_or(&[]),
                };
                let relation = self.named_relation(table, context.hints)?;
                (sample.iter().try_fold(relation, |relation, sample| self.sample(relation, sample))?, alias)
            }
            TableFactor::Function { name, args, with_ordinality, alias, .. } => {
                return self.function_item(Call::new(name, args)?, *with_ordinality, alias.as_ref(), context);
            }
            TableFactor::UNNEST { array_exprs, with_ordinality, alias, with_offset, .. } => {
                refuse([(*with_offset, "WITH OFFSET")])?;
                let call = Call::with_arguments("unnest", array_exprs.iter().collect());
                return self.function_item(call, *with_ordinality, alias.as_ref(), context);
            }
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                refuse([(sample.is_some(), "TABLESAMPLE on a subquery")])?;
                let visible = if *lateral { context.earlier } else { &Scope::empty() };
                let rows = self.within(visible, Clause::From, |binder| binder.rows(subquery, &[]))?;
                (self.relation(rows, "")?, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => (self.join_tree(table_with_joins, context)?, alias),
            _ => return Err(Error::unsupported(format_args!("{item} in FROM"))),
        };
        Ok(ScopedPlan { scope: relation.scope.aliased(alias.as_ref())?, ..relation })
    }

    /// A qualifier for a table's columns that nothing else in the statement has.
    pub(super) fn table_alias(&mut self, name: &str) -> TableReference {
        let mut alias = name.to_owned();
        while !self.table_aliases.insert(alias.clone()) {
            self.names_given += 1;
            alias = format!("{name}_{}", self.names_given);
        }
        TableReference::bare(alias)
    }

    pub(super) fn scan(&mut self, name: &str, source: Arc<dyn TableSource>) -> Result<LogicalPlan> {
        Ok(LogicalPlan::TableScan(TableScanBuilder::new(self.table_alias(name), source).build()?))
    }
}
