//! Fixing the times in a definition.
//!
//! A query reads `'2026-01-01'` in its connection's zone, and `'today'` on the day that it runs. A definition must mean
//! the same to every connection on every day, so such a string is stored as the exact value that it had when written.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::ControlFlow;

use bennu_pg::{Result, Type};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, Volatility};
use sqlparser::ast::{self, Value};

use crate::ddl::change::CatalogChange;

impl CatalogChange<'_> {
    /// Respells the strings of `tree` that its `bound` expressions would read anew at each run. Says if any changed.
    pub fn fix_times(&self, tree: &mut impl ast::VisitMut, bound: &[Expr]) -> Result<bool> {
        let session = self.execution.session.as_pg();
        let mut exact = HashMap::new();
        for expression in bound {
            expression.apply(|part| {
                if let Some((text, ty)) = read_at_each_run(part) {
                    let value = ty.to_text(&ty.read_text(text, &session)?, &session)?;
                    exact.extend(value.filter(|value| value != text).map(|value| (text.to_owned(), value)));
                }
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        // `'now'::text::date` asks in so many words to be read at each run.
        let _ = ast::visit_expressions_mut(tree, |part| {
            if let ast::Expr::Cast { expr, data_type: ast::DataType::Text, .. } = part
                && let ast::Expr::Value(ast::ValueWithSpan { value: Value::SingleQuotedString(text), .. }) = &**expr
            {
                exact.remove(text);
            }
            ControlFlow::<Infallible>::Continue(())
        });
        let mut changed = false;
        let _ = ast::visit_expressions_mut(tree, |part| {
            if let ast::Expr::Value(literal) | ast::Expr::TypedString(ast::TypedString { value: literal, .. }) = part
                && let Value::SingleQuotedString(text) = &mut literal.value
                && let Some(value) = exact.get(text)
            {
                (*text, changed) = (value.clone(), true);
            }
            ControlFlow::<Infallible>::Continue(())
        });
        Ok(changed)
    }
}

/// The string and the type, if the expression casts a string to a time in a way that depends on the connection.
fn read_at_each_run(expression: &Expr) -> Option<(&str, Type)> {
    let Expr::ScalarFunction(call) = expression else { return None };
    let ([argument], Volatility::Stable) = (call.args.as_slice(), call.func.signature().volatility) else {
        return None;
    };
    // A cast is named for its type.
    let ty = Type::parse(call.name()).ok()?.plain();
    let is_time = matches!(ty.element().unwrap_or(&ty), Type::Timestamptz | Type::Timestamp | Type::Date | Type::Time);
    Some((argument.as_literal()?.try_as_str()??, ty)).filter(|_| is_time)
}
