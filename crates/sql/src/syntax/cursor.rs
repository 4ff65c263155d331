//! DECLARE, FETCH, MOVE and CLOSE.

use bennu_pg::{Error, Result};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::Plannable;
use super::words::Words;
use crate::error::IntoSql;

#[derive(Debug)]
pub struct Declare {
    pub name: String,
    pub scroll: bool,
    pub hold: bool,
    pub query: Plannable,
}

#[derive(Debug)]
pub enum CursorCommand {
    Fetch { name: String, step: Step },
    Move { name: String, step: Step },
    Close(String),
    CloseAll,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// Every row on the way; backwards if negative.
    Through(i64),
    /// The one row at this distance.
    Relative(i64),
    /// The one row at this place, counted from the end if negative.
    Absolute(i64),
}

/// The count that ALL stands for.
const ALL: i64 = i64::MAX;

/// What follows DECLARE.
pub fn declare(parser: &mut Parser) -> Result<Declare> {
    let name = parser.name()?;
    let mut scroll = false;
    while !parser.eat("CURSOR") {
        if parser.eat("BINARY") {
            return Err(Error::unsupported("DECLARE BINARY").with_hint("Ask for binary results when you FETCH."));
        }
        let options = [("SCROLL", true), ("NO SCROLL", false), ("INSENSITIVE", scroll), ("ASENSITIVE", scroll)];
        scroll = parser.eat_one_of(&options).ok_or_else(|| parser.unexpected())?;
    }
    let hold = parser.eat_one_of(&[("WITH HOLD", true), ("WITHOUT HOLD", false)]).unwrap_or(false);
    parser.require("FOR")?;
    Ok(Declare { name, scroll, hold, query: Plannable::Query(parser.parse_query().sql()?) })
}

pub fn parse(parser: &mut Parser) -> Result<Option<CursorCommand>> {
    let command = if parser.eat("FETCH") {
        CursorCommand::Fetch { step: step(parser)?, name: source(parser)? }
    } else if parser.eat("MOVE") {
        CursorCommand::Move { step: step(parser)?, name: source(parser)? }
    } else if parser.eat("CLOSE") {
        if parser.eat("ALL") { CursorCommand::CloseAll } else { CursorCommand::Close(parser.name()?) }
    } else {
        return Ok(None);
    };
    Ok(Some(command))
}

fn step(parser: &mut Parser) -> Result<Step> {
    let named = [
        ("NEXT", Step::Through(1)),
        ("PRIOR", Step::Through(-1)),
        ("FIRST", Step::Absolute(1)),
        ("LAST", Step::Absolute(-1)),
    ];
    if let Some(step) = parser.eat_one_of(&named) {
        return Ok(step);
    }
    if parser.eat("ABSOLUTE") {
        return Ok(Step::Absolute(count(parser)?));
    }
    if parser.eat("RELATIVE") {
        return Ok(Step::Relative(count(parser)?));
    }
    let direction = parser.eat_one_of(&[("FORWARD", 1), ("BACKWARD", -1)]).unwrap_or(1);
    let rows = match parser.peek_token().token {
        Token::Number(..) | Token::Minus | Token::Plus => count(parser)?,
        _ if parser.eat("ALL") => ALL,
        _ => 1,
    };
    Ok(Step::Through(rows * direction))
}

fn count(parser: &mut Parser) -> Result<i64> {
    let negative = parser.consume_token(&Token::Minus);
    let _ = negative || parser.consume_token(&Token::Plus);
    let Token::Number(digits, _) = &parser.peek_token_ref().token else { return Err(parser.unexpected()) };
    let count: i64 = digits.parse().map_err(|_| parser.unexpected())?;
    parser.advance_token();
    Ok(if negative { -count } else { count })
}

fn source(parser: &mut Parser) -> Result<String> {
    let _ = parser.eat("FROM") || parser.eat("IN");
    parser.name()
}
