//! The dynamic columns of `FROM t(m.extra INTEGER)`, which reach the tree as arguments that are casts of names.

use sqlparser::ast::{DataType, Expr, FunctionArg, FunctionArgExpr};

use super::words::fold;

pub struct Definition<'a> {
    pub family: Option<String>,
    pub name: String,
    /// The family and the name, as they were written.
    pub reference: &'a Expr,
    pub data_type: &'a DataType,
}

impl<'a> Definition<'a> {
    pub fn of(argument: &'a FunctionArg) -> Option<Self> {
        let FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Cast { expr, data_type, .. })) = argument else {
            return None;
        };
        let (family, name) = match &**expr {
            Expr::Identifier(name) => (None, fold(name)),
            Expr::CompoundIdentifier(parts) if parts.len() == 2 => (Some(fold(&parts[0])), fold(&parts[1])),
            _ => return None,
        };
        Some(Self { family, name, reference: expr, data_type })
    }
}
