//! The name that PostgreSQL gives to an output that has no alias.

use bennu_pg::Type;
use recursive::recursive;
use sqlparser::ast::{self, AccessExpr, SelectItem, SetExpr};

use crate::bind::type_of;
use crate::syntax::dialect::marker;
use crate::syntax::words::fold;

const NAMELESS: &str = "?column?";

enum Label {
    /// A column's or function's name, which a cast or CASE around it keeps.
    Own(String),
    /// A type's name or `case`, which gives way to anything around it.
    Fallback(String),
}

pub(in crate::bind) fn label(expr: &ast::Expr) -> String {
    match figure(expr) {
        Some(Label::Own(name) | Label::Fallback(name)) => name,
        None => NAMELESS.to_owned(),
    }
}

#[recursive]
fn figure(expr: &ast::Expr) -> Option<Label> {
    use ast::Expr::*;
    let own = |name: &str| Some(Label::Own(name.to_owned()));
    let last = |name: &ast::ObjectName| name.0.last()?.as_ident().map(fold);
    let kept_or = |inner: Option<&ast::Expr>, fallback: Option<String>| match inner.and_then(figure) {
        kept @ Some(Label::Own(_)) => kept,
        _ => fallback.map(Label::Fallback),
    };
    match expr {
        Identifier(name) => Some(Label::Own(fold(name))),
        CompoundIdentifier(parts) => parts.last().map(fold).map(Label::Own),
        QualifiedWildcard(name, _) => last(name).map(Label::Own),
        CompoundFieldAccess { root, access_chain } => {
            let field = access_chain.iter().rev().find(|access| matches!(access, AccessExpr::Dot(_)));
            figure(if let Some(AccessExpr::Dot(field)) = field { field } else { root })
        }
        Function(function) => match last(&function.name)?.as_str() {
            marker::BETWEEN_SYMMETRIC => None,
            marker::NEXT_VALUE_FOR => own("nextval"),
            name => own(name),
        },
        Nested(inner) | Collate { expr: inner, .. } => figure(inner),
        Cast { expr, data_type, .. } => kept_or(Some(expr), type_label(data_type)),
        TypedString(literal) => kept_or(None, type_label(&literal.data_type)),
        Case { else_result, .. } => kept_or(else_result.as_deref(), Some("case".to_owned())),
        Subquery(query) => first_output(&query.body).map(Label::Own),
        Exists { .. } => own("exists"),
        Array(_) => own("array"),
        Tuple(_) => own("row"),
        Extract { .. } => own("extract"),
        Position { .. } => own("position"),
        AtTimeZone { .. } => own("timezone"),
        BinaryOp { op: ast::BinaryOperator::Overlaps, .. } => own("overlaps"),
        _ => None,
    }
}

fn type_label(name: &ast::DataType) -> Option<String> {
    let ty = if let ast::DataType::Interval { .. } = name { Type::Interval } else { type_of(name).ok()? };
    Some(if let Type::Array(element) = ty { element.name() } else { ty.name() })
}

#[recursive]
fn first_output(body: &SetExpr) -> Option<String> {
    match body {
        SetExpr::Select(select) => match select.projection.first()? {
            SelectItem::UnnamedExpr(expr) => Some(label(expr)),
            SelectItem::ExprWithAlias { alias, .. } => Some(fold(alias)),
            _ => None,
        },
        SetExpr::Query(query) => first_output(&query.body),
        SetExpr::SetOperation { left, .. } => first_output(left),
        _ => Some("column1".to_owned()),
    }
}
