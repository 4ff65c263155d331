//! The names under which a statement's expressions see its destination's row.
//!
//! Invariant: an expression that leaves here reads only the table's columns, whichever view's columns it named.

use std::collections::HashMap;

use bennu_pg::{Result, Typed};
use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::Expr;
use sqlparser::ast;

use super::{Destination, Through};
use crate::bind::{Binder, Clause, Scope, ScopeColumn};
use crate::write::rules::row_scope;

/// A scope for the user's expressions, some of whose columns may stand for a view's expressions.
pub struct Names {
    pub scope: Scope,
    meanings: HashMap<Column, Expr>,
}

impl Destination {
    /// The names of its own row.
    pub fn names(&self, binder: &mut Binder) -> Result<Names> {
        self.names_over(binder, &self.name, &self.row().columns())
    }

    /// The same columns under another name, for a row that is held in other plan columns.
    pub fn names_over(&self, binder: &mut Binder, name: &str, row: &[Column]) -> Result<Names> {
        let Some(Through { view, columns }) = &self.view else {
            let scope = self.table_names(name, row).scope;
            let hidden = self.tenant.filter(|_| binder.hides_tenant());
            return Ok(Names::of(hidden.iter().fold(scope, |scope, &tenant| scope.hiding(&row[tenant]))));
        };
        let moved = self.row().columns().into_iter().zip(row.iter().cloned().map(Expr::Column)).collect();
        let (mut shown, mut meanings) = (Vec::new(), HashMap::new());
        for ((number, column), value) in (1..).zip(&view.columns).zip(columns) {
            let stand_in = binder.fresh(&column.name);
            meanings.insert(stand_in.clone(), substitute(value.expr.clone(), &moved)?);
            let mut column =
                ScopeColumn::of_view(column, value.ty.clone(), stand_in).stored_in(view.header.oid, number);
            column.hidden = binder.hides_tenant() && self.is_tenant(self.position_of(&value.expr));
            shown.push(column);
        }
        Ok(Names { scope: Scope::of_columns(name, shown), meanings })
    }

    /// The table's own names, whatever views it is seen through.
    pub fn table_names(&self, name: &str, row: &[Column]) -> Names {
        Names::of(row_scope(&self.table, name, row))
    }
}

impl Names {
    pub fn of(scope: Scope) -> Self {
        Self { scope, meanings: HashMap::new() }
    }

    /// Both sets of names at once.
    pub fn join(mut self, other: Self) -> Result<Self> {
        self.meanings.extend(other.meanings);
        Ok(Self { scope: self.scope.join(other.scope)?, ..self })
    }

    /// An expression bound in the scope, as one over real columns.
    pub fn resolve(&self, expr: Expr) -> Result<Expr> {
        if self.meanings.is_empty() { Ok(expr) } else { substitute(expr, &self.meanings) }
    }

    pub fn value(&self, binder: &mut Binder, expr: &ast::Expr, clause: Clause) -> Result<Typed> {
        let value = binder.expression(expr, &self.scope, clause)?;
        Ok(Typed::new(self.resolve(value.expr)?, value.ty))
    }

    pub fn condition(&self, binder: &mut Binder, expr: &ast::Expr) -> Result<Expr> {
        self.resolve(binder.condition(expr, &self.scope, Clause::Where)?)
    }
}

fn substitute(expr: Expr, meanings: &HashMap<Column, Expr>) -> Result<Expr> {
    let replaced = expr.transform_up(|part| {
        Ok(part
            .try_as_col()
            .and_then(|column| meanings.get(column))
            .cloned()
            .map_or(Transformed::no(part), Transformed::yes))
    });
    Ok(replaced?.data)
}
