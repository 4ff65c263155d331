//! The syntax of MERGE.

use bennu_pg::{Result, bail};
use sqlparser::ast::{Expr, ObjectName, TableWithJoins};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::{Action, Assignment, Overriding, Target, assignments, changed_target, overriding};
use crate::error::IntoSql;
use crate::syntax::words::Words;

#[derive(Debug, Clone, PartialEq)]
pub struct Merge {
    pub source: TableWithJoins,
    pub condition: Expr,
    pub arms: Vec<Arm>,
}

/// One WHEN clause.
#[derive(Debug, Clone, PartialEq)]
pub struct Arm {
    pub is_matched: bool,
    pub condition: Option<Expr>,
    pub effect: Effect,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Nothing,
    Update(Vec<Assignment>),
    Delete,
    /// No values is DEFAULT VALUES.
    Insert {
        columns: Vec<ObjectName>,
        overriding: Option<Overriding>,
        values: Vec<Expr>,
    },
}

/// Reads what follows the verb.
pub(super) fn parse(parser: &mut Parser) -> Result<(Target, Action)> {
    parser.require("INTO")?;
    let target = changed_target(parser)?;
    parser.require("USING")?;
    let source = parser.parse_table_and_joins().sql()?;
    parser.require("ON")?;
    let condition = parser.parse_expr().sql()?;
    let mut arms: Vec<Arm> = Vec::new();
    while arms.is_empty() || parser.sees("WHEN") {
        let arm = arm(parser)?;
        if arms.iter().any(|earlier| earlier.is_matched == arm.is_matched && earlier.condition.is_none()) {
            bail!(SyntaxError, "unreachable WHEN clause specified after unconditional WHEN clause");
        }
        arms.push(arm);
    }
    if parser.sees("RETURNING") {
        return Err(parser.unexpected());
    }
    Ok((target, Action::Merge(Box::new(Merge { source, condition, arms }))))
}

fn arm(parser: &mut Parser) -> Result<Arm> {
    parser.require("WHEN")?;
    let is_matched = !parser.eat("NOT");
    parser.require("MATCHED")?;
    let condition = parser.eat("AND").then(|| parser.parse_expr().sql()).transpose()?;
    parser.require("THEN")?;
    let effect = if parser.eat("DO NOTHING") {
        Effect::Nothing
    } else if !is_matched {
        insert(parser)?
    } else if parser.eat("DELETE") {
        Effect::Delete
    } else {
        parser.require("UPDATE SET")?;
        Effect::Update(assignments(parser)?)
    };
    Ok(Arm { is_matched, condition, effect })
}

fn insert(parser: &mut Parser) -> Result<Effect> {
    parser.require("INSERT")?;
    if parser.eat("DEFAULT VALUES") {
        return Ok(Effect::Insert { columns: Vec::new(), overriding: None, values: Vec::new() });
    }
    let columns = match parser.peek_token_ref().token {
        Token::LParen => parser.parenthesized(|parser| parser.parse_object_name(false).sql())?,
        _ => Vec::new(),
    };
    let overriding = parser.eat("OVERRIDING").then(|| overriding(parser)).transpose()?;
    parser.require("VALUES")?;
    Ok(Effect::Insert { columns, overriding, values: parser.parenthesized(|parser| parser.parse_expr().sql())? })
}
