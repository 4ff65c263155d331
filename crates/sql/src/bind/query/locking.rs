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
use crate::catalog::{Extent, Privilege};
use crate::syntax::dialect::marker;
use crate::syntax::words::fold;
use crate::write::{self, LockedTable, Locking};

/// One locking clause.
struct Lock {
    strength: RowLock,
    /// `None` if it is for every table.
    item: Option<String>,
    wait: Option<NonBlock>,
}

impl Lock {
    fn of(clause: &ast::LockClause) -> Self {
        let mut parts =
            clause.of.iter().flat_map(|name| &name.0).filter_map(|part| part.as_ident()).map(fold).peekable();
        let strength = match (clause.lock_type, parts.next_if(|part| part == marker::WEAKER_LOCK)) {
            (LockType::Update, None) => RowLock::Update,
            (LockType::Update, Some(_)) => RowLock::NoKeyUpdate,
            (LockType::Share, None) => RowLock::Share,
            (LockType::Share, Some(_)) => RowLock::KeyShare,
        };
        Self { strength, item: parts.next(), wait: clause.nonblock }
    }
}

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
        let clauses: Vec<Lock> = clauses.iter().map(Lock::of).collect();
        let mut names = clauses.iter().filter_map(|clause| clause.item.as_ref());
        if let Some(name) = names.find(|name| scope.items.iter().all(|item| item.name != **name)) {
            bail!(UndefinedTable, "relation \"{name}\" in FOR UPDATE or FOR SHARE clause not found in FROM clause");
        }
        let mut tables = Vec::new();
        for item in &scope.items {
            let applying: Vec<_> =
                clauses.iter().filter(|clause| clause.item.as_ref().is_none_or(|name| *name == item.name)).collect();
            let Some(strength) = applying.iter().map(|clause| clause.strength).max() else { continue };
            let table = match &item.kind {
                ItemKind::Table(_) if item.nullable => {
                    bail!(
                        FeatureNotSupported,
                        "FOR UPDATE and FOR SHARE cannot be applied to the nullable side of an outer join"
                    )
                }
                ItemKind::Table(table) if item.columns.len() > table.columns.len() + 1 => {
                    return Err(Error::unsupported("locking rows that are read with dynamic columns")
                        .with_hint("Lock them first, and read the dynamic columns in the next statement."));
                }
                ItemKind::Table(table) => table.clone(),
                ItemKind::Computed | ItemKind::ScalarFunction
                    if applying.iter().all(|clause| clause.item.is_none()) =>
                {
                    continue;
                }
                _ => {
                    return Err(Error::unsupported(format_args!(
                        "locking the rows of \"{}\", which is not a table",
                        item.name
                    )));
                }
            };
            self.require(table.oid(), Privilege::Update, Extent::AnyColumn);
            let waits = |wait| applying.iter().any(|clause| clause.wait == Some(wait));
            tables.push(LockedTable {
                columns: item
                    .columns
                    .iter()
                    .take(table.columns.len() + 1)
                    .map(|column| column.column.clone())
                    .collect(),
                strength,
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
        write::lock_rows(
            self,
            plan,
            Locking { tables, recheck, limit: known(&limit.count), offset: known(&limit.offset) },
        )
    }
}
