//! FOR UPDATE and FOR SHARE: which tables' rows a query locks, and how.

use bennu_pg::{Error, Result, bail};
use bennu_store::RowLock;
use datafusion::logical_expr::{Expr, LogicalPlan};
use sqlparser::ast::{self, LockType, NonBlock};

use super::limit::Limit;
use crate::bind::marker::has_subquery;
use crate::bind::scope::ItemKind;
use crate::bind::subquery::is_correlated;
use crate::bind::{Binder, Scope, conjunction};
use crate::catalog::QualifiedName;
use crate::write::{self, LockedTable, Locking};

impl Binder {
    /// Locks each row as it passes. `conditions` chose the rows, and must still hold if a row changed meanwhile.
    pub(super) fn lock(
        &mut self,
        plan: LogicalPlan,
        scope: &Scope,
        clauses: &[ast::LockClause],
        conditions: Vec<Expr>,
        limit: &Limit,
    ) -> Result<LogicalPlan> {
        let named = |clause: &ast::LockClause| Ok(clause.of.as_ref().map(QualifiedName::from_ast).transpose()?.map(|name| name.name));
        let names: Vec<Option<String>> = clauses.iter().map(named).collect::<Result<_>>()?;
        if let Some(name) = names.iter().flatten().find(|name| scope.items.iter().all(|item| item.name != **name)) {
            bail!(UndefinedTable, "relation \"{name}\" in FOR UPDATE or FOR SHARE clause not found in FROM clause");
        }
        let mut tables = Vec::new();
        for item in &scope.items {
            let applies = |(_, name): &(_, &Option<String>)| name.as_ref().is_none_or(|name| *name == item.name);
            let (applying, named): (Vec<&ast::LockClause>, Vec<_>) = clauses.iter().zip(&names).filter(applies).unzip();
            let table = match &item.kind {
                _ if applying.is_empty() => continue,
                ItemKind::Table(_) if item.nullable => {
                    bail!(FeatureNotSupported, "FOR UPDATE and FOR SHARE cannot be applied to the nullable side of an outer join")
                }
                ItemKind::Table(table) => table.clone(),
                ItemKind::Computed | ItemKind::ScalarFunction if named.iter().all(|name| name.is_none()) => continue,
                _ => return Err(Error::unsupported(format_args!("locking the rows of \"{}\", which is not a table", item.name))),
            };
            let waits = |wait| applying.iter().any(|clause| clause.nonblock == Some(wait));
            let exclusive = applying.iter().any(|clause| clause.lock_type == LockType::Update);
            tables.push(LockedTable {
                columns: item.columns.iter().take(table.columns.len() + 1).map(|column| column.column.clone()).collect(),
                strength: if exclusive { RowLock::Exclusive } else { RowLock::Shared },
                wait: [NonBlock::Nowait, NonBlock::SkipLocked].into_iter().find(|wait| waits(*wait)),
                table,
            });
        }
        if tables.is_empty() {
            return Ok(plan);
        }
        if !crate::bind::subquery::outer_references(&plan, &[]).is_empty() {
            return Err(Error::unsupported("FOR UPDATE or FOR SHARE in a correlated subquery"));
        }
        self.locks_rows = true;
        let known = |count: &Option<Expr>| count.clone().filter(|count| !has_subquery(count) && !is_correlated(count));
        let recheck = (!conditions.is_empty()).then(|| conjunction(conditions));
        write::lock_rows(self, plan, Locking { tables, recheck, limit: known(&limit.count), offset: known(&limit.offset) })
    }
}
