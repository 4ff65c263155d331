//! Stored expressions: defaults, checks, and the keys and conditions of indexes.
//!
//! Invariant: the text binds the same under any search path and after any rename. It names columns by their bare
//! labels, which renaming a column rewrites, and relations by OID, as in `nextval('16390')`.

use std::ops::ControlFlow;

use bennu_pg::Result;
use bennu_store::ColumnId;
use serde::{Deserialize, Serialize};
use sqlparser::ast::{self, Expr, VisitMut, VisitorMut};

use super::Oid;
use crate::syntax;
use crate::syntax::dialect::marker;
use crate::syntax::words::fold;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expression {
    pub text: String,
    /// The columns of its table that it reads.
    pub columns: Vec<ColumnId>,
    /// The relations, usually sequences, that it names.
    pub relations: Vec<Oid>,
}

impl Expression {
    /// The syntax tree, to be bound in the scope of one row of the table.
    pub fn parse(&self) -> Result<Expr> {
        syntax::parse_expression(&self.text)
    }

    /// What PostgreSQL calls it in an index's name: its function, or `expr`.
    pub fn title(&self) -> &str {
        let name = self.text.split_once('(').map_or("", |(name, _)| name);
        let is_call =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
        if is_call && self.text.ends_with(')') { name } else { "expr" }
    }
}

/// Replaces each string literal that names a relation: one cast to regclass, or given to a function that takes one.
pub fn map_relation_names(tree: &mut impl VisitMut, map: impl FnMut(&str) -> Result<String>) -> Result<()> {
    tree.visit(&mut RelationNames(map)).break_value().map_or(Ok(()), Err)
}

struct RelationNames<F>(F);

impl<F: FnMut(&str) -> Result<String>> RelationNames<F> {
    fn literal(&mut self, expression: &mut Expr) -> ControlFlow<bennu_pg::Error> {
        if let Expr::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(text), .. }) = expression {
            match self.0(text) {
                Ok(mapped) => *text = mapped,
                Err(error) => return ControlFlow::Break(error),
            }
        }
        ControlFlow::Continue(())
    }

    fn call(&mut self, name: &ast::ObjectName, arguments: &mut [ast::FunctionArg]) -> ControlFlow<bennu_pg::Error> {
        const TAKE_A_RELATION: [&str; 8] =
            ["nextval", "currval", "setval", marker::NEXT_VALUE_FOR, "versions", "time_range", "cells", "changes"];
        let name = name.0.last().and_then(ast::ObjectNamePart::as_ident).map(fold).unwrap_or_default();
        match arguments.first_mut() {
            Some(ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(first))) if TAKE_A_RELATION.contains(&&*name) => {
                self.literal(first)
            }
            _ => ControlFlow::Continue(()),
        }
    }
}

impl<F: FnMut(&str) -> Result<String>> VisitorMut for RelationNames<F> {
    type Break = bennu_pg::Error;

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Self::Break> {
        match expression {
            Expr::Cast { expr, data_type, .. } if data_type.to_string().to_lowercase().ends_with("regclass") => {
                self.literal(expr)
            }
            Expr::Function(ast::Function { name, args: ast::FunctionArguments::List(list), .. }) => {
                self.call(name, &mut list.args)
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_table_factor(&mut self, factor: &mut ast::TableFactor) -> ControlFlow<Self::Break> {
        match factor {
            ast::TableFactor::Table { name, args: Some(arguments), .. } => self.call(name, &mut arguments.args),
            ast::TableFactor::Function { name, args, .. } => self.call(name, args),
            _ => ControlFlow::Continue(()),
        }
    }
}
