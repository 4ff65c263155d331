//! WITH. A CTE that is read once becomes part of its reader's plan; one that is read more often is computed once.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::Schema;
use bennu_pg::{Result, Type, Typed, bail};
use datafusion::catalog::cte_worktable::CteWorkTable;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{LogicalPlan, RecursiveQuery, TableSource};
use sqlparser::ast::{self, CteAsMaterialized, SetExpr, SetOperator, SetQuantifier};

use super::Rows;
use crate::bind::plan::{columns_of, extend, is_volatile, named};
use crate::bind::scope::ItemKind;
use crate::bind::subquery::{outer_references, shared};
use crate::bind::{Binder, OutputColumn, ScopedPlan, Target, at_span, refuse};
use crate::optimize::physical::ROW_IDENTITY;
use crate::syntax::words::fold;

pub(in crate::bind) struct Cte {
    name: String,
    definition: Definition,
}

enum Definition {
    Rows(Rows),
    /// A write that has no RETURNING.
    Silent,
    /// Within its own first term, where it has no rows yet.
    Starting,
    /// Within its own recursive term, where it is the rows of the previous round.
    Recurring {
        rounds: Arc<dyn TableSource>,
        columns: Vec<OutputColumn>,
        depth: usize,
        is_read: bool,
    },
}

impl Binder {
    /// Defines CTEs for whatever is bound next.
    pub fn with(&mut self, with: &ast::With) -> Result<()> {
        self.define_all(with, |_| usize::MAX)
    }

    /// Defines a CTE whose plan was made elsewhere.
    pub fn define_cte(&mut self, name: String, plan: LogicalPlan, columns: Vec<OutputColumn>) {
        let targets = targets_over(&plan, columns);
        self.ctes.push(Cte { name, definition: Definition::Rows(Rows::new(plan, targets)) });
    }

    /// Names a write that returns nothing, so that reading it is refused.
    pub fn define_silent_cte(&mut self, name: String) {
        self.ctes.push(Cte { name, definition: Definition::Silent });
    }

    /// Afterwards forgets the CTEs that `bind` defined.
    pub fn in_own_with_scope<T>(&mut self, bind: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.ctes.len();
        let bound = bind(self);
        self.ctes.truncate(outer);
        bound
    }

    pub(super) fn with_counted(&mut self, query: &ast::Query) -> Result<()> {
        let Some(with) = &query.with else { return Ok(()) };
        let mentions = mentions(query);
        self.define_all(with, |name| mentions.get(name).copied().unwrap_or(0))
    }

    /// `mentions` may count too many readers of a name, but not too few.
    fn define_all(&mut self, with: &ast::With, mentions: impl Fn(&str) -> usize) -> Result<()> {
        let first = self.ctes.len();
        for cte in definition_order(with)? {
            let name = fold(&cte.alias.name);
            if self.ctes[first..].iter().any(|earlier| earlier.name == name) {
                bail!(DuplicateAlias, "WITH query name \"{name}\" specified more than once");
            }
            let (rows, own_mentions) =
                if with.recursive { self.recursive_cte(&name, cte)? } else { (self.rows(&cte.query, &[])?, 0) };
            let mut rows = self.materialized(rows)?;
            rename(&mut rows.targets, &name, &cte.alias)?;
            let is_shared = match cte.materialized {
                Some(CteAsMaterialized::Materialized) => true,
                Some(CteAsMaterialized::NotMaterialized) => is_volatile(&rows.plan),
                None => mentions(&name) > own_mentions + 1 || is_volatile(&rows.plan),
            };
            if outer_references(&rows.plan, &[]).is_empty() && is_shared {
                rows = Rows { plan: shared(&name, rows.plan)?, is_sorted: false, ..rows };
            }
            self.ctes.push(Cte { name, definition: Definition::Rows(rows) });
        }
        Ok(())
    }

    /// A CTE of WITH RECURSIVE, and how often it names itself.
    fn recursive_cte(&mut self, name: &str, cte: &ast::Cte) -> Result<(Rows, usize)> {
        self.in_own_with_scope(|binder| {
            binder.ctes.push(Cte { name: name.to_owned(), definition: Definition::Starting });
            binder.recursive_rows(binder.ctes.len() - 1, cte)
        })
    }

    fn recursive_rows(&mut self, place: usize, cte: &ast::Cte) -> Result<(Rows, usize)> {
        let query = &*cte.query;
        let has_ending = query.order_by.is_some()
            || query.limit_clause.is_some()
            || query.fetch.is_some()
            || !query.locks.is_empty();
        let (SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right }, false) =
            (&*query.body, has_ending)
        else {
            return Ok((self.rows(query, &[])?, 0));
        };
        self.with_counted(query)?;
        let start = self.body(left, &[])?;
        let name = self.ctes[place].name.clone();
        let mut targets = start.targets.clone();
        rename(&mut targets, &name, &cte.alias)?;
        let column = |target: Target| OutputColumn::new(target.name, target.value.ty.for_column().plain());
        let columns: Vec<OutputColumn> = targets.into_iter().map(column).collect();
        let (types, table): (Vec<Type>, _) =
            (columns.iter().map(|column| column.ty.clone()).collect(), self.fresh(&name).name);
        let mut fields: Vec<_> = columns.iter().map(|column| self.fresh_field(&column.name, &column.ty).0).collect();
        let is_distinct = *set_quantifier != SetQuantifier::All;
        let needs_identity = is_distinct && !types.iter().all(Type::is_own_comparable);
        fields.extend(needs_identity.then(|| self.fresh_field("identity", &Type::Bytea).0));
        let rounds = provider_as_source(Arc::new(CteWorkTable::new(&table, Arc::new(Schema::new(fields)))));
        let depth = self.levels.len();
        self.ctes[place].definition = Definition::Recurring { rounds, columns: columns.clone(), depth, is_read: false };

        let step = self.body(right, &[])?;
        if !matches!(self.ctes[place].definition, Definition::Recurring { is_read: true, .. }) {
            return Ok((self.set_operation(vec![start, step], SetOperator::Union, *set_quantifier)?, 0));
        }
        refuse([(
            !matches!(set_quantifier, SetQuantifier::All | SetQuantifier::Distinct | SetQuantifier::None),
            "UNION BY NAME",
        )])?;
        self.check_recursive_types(&name, &types, &step)?;
        let mut term = |rows| {
            let (plan, values) = self.branch(rows, &types)?;
            let plan = self.project(plan, values)?;
            if needs_identity { self.with_identity(plan, &types) } else { Ok(plan) }.map(Arc::new)
        };
        let recursion = RecursiveQuery::try_new(table, term(start)?, term(step)?, is_distinct)?;
        let plan = LogicalPlan::RecursiveQuery(recursion);
        let targets = targets_over(&plan, columns);
        Ok((Rows::new(plan, targets), 1))
    }

    /// Adds the column that is the same for just the rows that are equal.
    fn with_identity(&mut self, term: LogicalPlan, types: &[Type]) -> Result<LogicalPlan> {
        let values = columns_of(&term).into_iter().zip(types).map(|(value, ty)| Typed::new(value, ty.clone()));
        let row = self.row(values.collect())?;
        let identity = self.comparable(row)?;
        extend(term, vec![named(identity, &self.fresh(ROW_IDENTITY))])
    }

    fn check_recursive_types(&self, name: &str, types: &[Type], step: &Rows) -> Result<()> {
        if step.targets.len() != types.len() {
            bail!(SyntaxError, "each UNION query must have the same number of columns");
        }
        for (number, (ty, target)) in (1..).zip(types.iter().zip(&step.targets)) {
            let overall = self.typing.common_type("UNION", [ty, &target.value.ty])?.plain();
            if overall != *ty {
                bail!(
                    DatatypeMismatch,
                    "recursive query \"{name}\" column {number} has type {ty} in non-recursive term but type {overall} overall"
                );
            }
        }
        Ok(())
    }

    /// The CTE of this name, as an item in FROM.
    pub(in crate::bind) fn read_cte(&mut self, name: &str) -> Result<Option<ScopedPlan>> {
        let Some(cte) = self.ctes.iter_mut().rev().find(|cte| cte.name == name) else { return Ok(None) };
        let kind =
            if let Definition::Recurring { .. } = cte.definition { ItemKind::Recurring } else { ItemKind::Computed };
        let rows = match &mut cte.definition {
            Definition::Rows(rows) => rows.clone(),
            Definition::Silent => bail!(FeatureNotSupported, "WITH query \"{name}\" does not have a RETURNING clause"),
            Definition::Starting => {
                bail!(
                    InvalidRecursion,
                    "recursive query \"{name}\" does not have the form non-recursive-term UNION [ALL] recursive-term"
                )
            }
            Definition::Recurring { is_read: true, .. } => {
                bail!(InvalidRecursion, "recursive reference to query \"{name}\" must not appear more than once")
            }
            Definition::Recurring { depth, .. }
                if self.levels[*depth..].iter().any(|level| level.clause != crate::bind::Clause::From) =>
            {
                bail!(InvalidRecursion, "recursive reference to query \"{name}\" must not appear within a subquery")
            }
            Definition::Recurring { rounds, columns, is_read, .. } => {
                *is_read = true;
                let (rounds, columns) = (rounds.clone(), columns.clone());
                let plan = self.scan(name, rounds)?;
                let targets = targets_over(&plan, columns);
                Rows::new(plan, targets)
            }
        };
        let mut relation = self.relation(rows, name)?;
        relation.scope = relation.scope.of_kind(kind);
        Ok(Some(relation))
    }
}

/// How often each bare name stands as a relation in the query.
fn mentions(query: &ast::Query) -> HashMap<String, usize> {
    let mut mentions = HashMap::new();
    let ControlFlow::<Infallible>::Continue(()) = ast::visit_relations(query, |name| {
        if let [ast::ObjectNamePart::Identifier(name)] = name.0.as_slice() {
            *mentions.entry(fold(name)).or_default() += 1;
        }
        ControlFlow::Continue(())
    });
    mentions
}

/// Under RECURSIVE a CTE may read later ones, which are then defined before it.
fn definition_order(with: &ast::With) -> Result<Vec<&ast::Cte>> {
    if !with.recursive {
        return Ok(with.cte_tables.iter().collect());
    }
    let mut waiting: Vec<_> =
        with.cte_tables.iter().map(|cte| (cte, fold(&cte.alias.name), mentions(&cte.query))).collect();
    let mut order = Vec::new();
    while !waiting.is_empty() {
        let ready = waiting
            .iter()
            .position(|(_, name, read)| waiting.iter().all(|(_, other, _)| other == name || !read.contains_key(other)));
        let Some(ready) = ready else {
            bail!(FeatureNotSupported, "mutual recursion between WITH items is not implemented")
        };
        order.push(waiting.remove(ready).0);
    }
    Ok(order)
}

fn targets_over(plan: &LogicalPlan, columns: Vec<OutputColumn>) -> Vec<Target> {
    let target = |(column, value): (OutputColumn, _)| Target {
        name: column.name,
        value: Typed::new(value, column.ty),
        origin: column.origin,
    };
    columns.into_iter().zip(columns_of(plan)).map(target).collect()
}

fn rename(targets: &mut [Target], name: &str, alias: &ast::TableAlias) -> Result<()> {
    let (available, given) = (targets.len(), alias.columns.len());
    if given > available {
        let error = bennu_pg::error!(
            InvalidColumnReference,
            "WITH query \"{name}\" has {available} columns available but {given} columns specified"
        );
        return Err(at_span(error, alias.name.span));
    }
    targets.iter_mut().zip(&alias.columns).for_each(|(target, column)| target.name = fold(&column.name));
    Ok(())
}
