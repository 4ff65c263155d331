//! PostgreSQL's grammar of expressions: operators by precedence, then the terms between them.
//!
//! Invariant: it never backtracks over an expression, and chains of AND and OR come out as balanced trees.

use recursive::recursive;
use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{
    AccessExpr, ArrayElemTypeDef, BinaryOperator, CastKind, DataType, Expr, Subscript, UnaryOperator, Value,
    ValueWithSpan,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::call::{marker_call, word_term};
use super::{Parsed, is_one_of, marker};
use crate::syntax::words::Words;

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Level {
    Not,
    Is,
    Comparison,
    Like,
    Other,
    Sum,
    Product,
    Power,
    TimeZone,
    Collate,
    Sign,
}

pub(super) fn expression(parser: &mut Parser) -> Parsed<Expr> {
    chain(parser, Keyword::OR, BinaryOperator::Or, |parser| {
        chain(parser, Keyword::AND, BinaryOperator::And, |parser| tighter_than(parser, Level::Not))
    })
}

fn chain(
    parser: &mut Parser,
    word: Keyword,
    op: BinaryOperator,
    link: fn(&mut Parser) -> Parsed<Expr>,
) -> Parsed<Expr> {
    let first = link(parser)?;
    if !parser.peek_keyword(word) {
        return Ok(first);
    }
    let mut links = vec![first];
    while parser.parse_keyword(word) {
        links.push(link(parser)?);
    }
    let join = |left, right| Expr::BinaryOp { left: Box::new(left), op: op.clone(), right: Box::new(right) };
    Ok(crate::syntax::balanced(links, join).expect("a chain has a first link"))
}

/// An expression whose outermost operators all bind more tightly than `floor`.
#[recursive]
pub(super) fn tighter_than(parser: &mut Parser, floor: Level) -> Parsed<Expr> {
    let mut left = prefixed(parser)?;
    let mut previous = None;
    while let Some(level) = next_level(parser).filter(|level| *level > floor) {
        if level == Level::Comparison && previous == Some(level) && matches!(left, Expr::BinaryOp { .. }) {
            return parser.expected_ref("the end of a comparison", parser.peek_token_ref());
        }
        left = infix(parser, Box::new(left), level)?;
        previous = Some(level);
    }
    Ok(left)
}

fn operand(parser: &mut Parser, floor: Level) -> Parsed<Box<Expr>> {
    tighter_than(parser, floor).map(Box::new)
}

fn next_level(parser: &Parser) -> Option<Level> {
    const LIKE: &[&str] = &["between", "in", "like", "ilike"];
    let token = &parser.peek_token_ref().token;
    let Token::Word(word) = token else { return symbol(token).map(|(_, level)| level) };
    let second = &parser.peek_nth_token_ref(1).token;
    match word.keyword {
        Keyword::NOT => (is_one_of(second, LIKE) || is_one_of(second, &["similar"])).then_some(Level::Like),
        Keyword::SIMILAR => is_one_of(second, &["to"]).then_some(Level::Like),
        Keyword::OPERATOR => (*second == Token::LParen).then_some(Level::Other),
        Keyword::OVERLAPS => Some(Level::Other),
        Keyword::AT => parser.sees("AT TIME ZONE").then_some(Level::TimeZone),
        Keyword::COLLATE => Some(Level::Collate),
        _ if is_one_of(token, LIKE) => Some(Level::Like),
        _ => is_one_of(token, &["is", "isnull", "notnull"]).then_some(Level::Is),
    }
}

fn symbol(token: &Token) -> Option<(BinaryOperator, Level)> {
    use Token::*;
    Some(match token {
        Eq => (BinaryOperator::Eq, Level::Comparison),
        Neq => (BinaryOperator::NotEq, Level::Comparison),
        Lt => (BinaryOperator::Lt, Level::Comparison),
        LtEq => (BinaryOperator::LtEq, Level::Comparison),
        Gt => (BinaryOperator::Gt, Level::Comparison),
        GtEq => (BinaryOperator::GtEq, Level::Comparison),
        Plus => (BinaryOperator::Plus, Level::Sum),
        Minus => (BinaryOperator::Minus, Level::Sum),
        Mul => (BinaryOperator::Multiply, Level::Product),
        Div => (BinaryOperator::Divide, Level::Product),
        Mod => (BinaryOperator::Modulo, Level::Product),
        Caret => (BinaryOperator::PGExp, Level::Power),
        StringConcat
        | Ampersand
        | Pipe
        | Sharp
        | ShiftLeft
        | ShiftRight
        | Overlap
        | CaretAt
        | Tilde
        | TildeAsterisk
        | ExclamationMarkTilde
        | ExclamationMarkTildeAsterisk
        | DoubleTilde
        | DoubleTildeAsterisk
        | ExclamationMarkDoubleTilde
        | ExclamationMarkDoubleTildeAsterisk
        | Arrow
        | LongArrow
        | HashArrow
        | HashLongArrow
        | HashMinus
        | AtArrow
        | ArrowAt
        | AtQuestion
        | AtAt
        | Question
        | QuestionAnd
        | QuestionPipe
        | DoubleEq
        | Spaceship
        | TwoWayArrow => (BinaryOperator::Custom(token.to_string()), Level::Other),
        _ => return None,
    })
}

fn infix(parser: &mut Parser, left: Box<Expr>, level: Level) -> Parsed<Expr> {
    match level {
        Level::Is => test(parser, left),
        Level::Like => membership(parser, left),
        Level::TimeZone if parser.eat("AT TIME ZONE") => {
            Ok(Expr::AtTimeZone { timestamp: left, time_zone: operand(parser, level)? })
        }
        Level::Collate if parser.eat("COLLATE") => {
            Ok(Expr::Collate { expr: left, collation: parser.parse_object_name(false)? })
        }
        _ => {
            let op = operator(parser)?;
            match quantifier(parser) {
                Some(all) => quantified(parser, left, op, all),
                None => Ok(Expr::BinaryOp { left, op, right: operand(parser, level)? }),
            }
        }
    }
}

fn operator(parser: &mut Parser) -> Parsed<BinaryOperator> {
    if parser.eat("OVERLAPS") {
        return Ok(BinaryOperator::Overlaps);
    }
    let spelt_out = parser.eat("OPERATOR") && parser.consume_token(&Token::LParen);
    if spelt_out && parser.eat("pg_catalog") {
        parser.expect_token(&Token::Period)?;
    }
    let token = parser.next_token();
    let Some((op, _)) = symbol(&token.token) else { return parser.expected("an operator", token) };
    if !spelt_out {
        return Ok(op);
    }
    parser.expect_token(&Token::RParen)?;
    Ok(BinaryOperator::PGCustomBinaryOperator(vec![op.to_string()]))
}

/// Consumes ALL (true), or ANY or SOME (false).
fn quantifier(parser: &mut Parser) -> Option<bool> {
    parser.parse_one_of_keywords(&[Keyword::ALL, Keyword::ANY, Keyword::SOME]).map(|word| word == Keyword::ALL)
}

fn quantified(parser: &mut Parser, left: Box<Expr>, compare_op: BinaryOperator, all: bool) -> Parsed<Expr> {
    parser.expect_token(&Token::LParen)?;
    let right = Box::new(if sees_query(parser) { Expr::Subquery(parser.parse_query()?) } else { expression(parser)? });
    parser.expect_token(&Token::RParen)?;
    Ok(if all {
        Expr::AllOp { left, compare_op, right }
    } else {
        Expr::AnyOp { left, compare_op, right, is_some: false }
    })
}

fn test(parser: &mut Parser, left: Box<Expr>) -> Parsed<Expr> {
    type Test = fn(Box<Expr>) -> Expr;
    const TESTS: &[(&str, Test)] = &[
        ("IS NULL", Expr::IsNull),
        ("IS NOT NULL", Expr::IsNotNull),
        ("ISNULL", Expr::IsNull),
        ("NOTNULL", Expr::IsNotNull),
        ("IS TRUE", Expr::IsTrue),
        ("IS NOT TRUE", Expr::IsNotTrue),
        ("IS FALSE", Expr::IsFalse),
        ("IS NOT FALSE", Expr::IsNotFalse),
        ("IS UNKNOWN", Expr::IsUnknown),
        ("IS NOT UNKNOWN", Expr::IsNotUnknown),
    ];
    if let Some(test) = parser.eat_one_of(TESTS) {
        return Ok(test(left));
    }
    parser.expect_keyword_is(Keyword::IS)?;
    let test = if parser.eat("NOT") { Expr::IsNotDistinctFrom } else { Expr::IsDistinctFrom };
    parser.expect_keywords(&[Keyword::DISTINCT, Keyword::FROM])?;
    Ok(test(left, operand(parser, Level::Is)?))
}

/// IN, BETWEEN, and the pattern matches.
fn membership(parser: &mut Parser, expr: Box<Expr>) -> Parsed<Expr> {
    let negated = parser.eat("NOT");
    if parser.eat("IN") {
        parser.expect_token(&Token::LParen)?;
        let found = if sees_query(parser) {
            Expr::InSubquery { expr, subquery: parser.parse_query()?, negated }
        } else {
            Expr::InList { expr, list: list(parser)?, negated }
        };
        parser.expect_token(&Token::RParen)?;
        return Ok(found);
    }
    if parser.eat("BETWEEN") {
        let symmetric = parser.eat_one_of(&[("SYMMETRIC", true), ("ASYMMETRIC", false)]) == Some(true);
        let low = operand(parser, Level::Like)?;
        parser.expect_keyword_is(Keyword::AND)?;
        let high = operand(parser, Level::Like)?;
        if !symmetric {
            return Ok(Expr::Between { expr, negated, low, high });
        }
        let between = marker_call(marker::BETWEEN_SYMMETRIC, vec![*expr, *low, *high]);
        return Ok(if negated { Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(between) } } else { between });
    }
    if parser.eat("SIMILAR TO") {
        let pattern = operand(parser, Level::Like)?;
        return Ok(Expr::SimilarTo { negated, expr, pattern, escape_char: escape(parser)? });
    }
    let any_case = parser.expect_one_of_keywords(&[Keyword::LIKE, Keyword::ILIKE])? == Keyword::ILIKE;
    if let Some(all) = quantifier(parser) {
        let op = format!("{}~~{}", if negated { "!" } else { "" }, if any_case { "*" } else { "" });
        return quantified(parser, expr, BinaryOperator::Custom(op), all);
    }
    let (pattern, escape_char) = (operand(parser, Level::Like)?, escape(parser)?);
    Ok(if any_case {
        Expr::ILike { negated, any: false, expr, pattern, escape_char }
    } else {
        Expr::Like { negated, any: false, expr, pattern, escape_char }
    })
}

/// Makes room first, since a list that grew by doubling would leave as much memory again behind it.
fn list(parser: &mut Parser) -> Parsed<Vec<Expr>> {
    let ahead = (parser.index()..).map(|index| &parser.token_at(index).token);
    let plain = ahead.take_while(|token| !matches!(token, Token::LParen | Token::RParen | Token::EOF));
    let mut items = Vec::with_capacity(1 + plain.filter(|token| **token == Token::Comma).count());
    items.push(expression(parser)?);
    while parser.consume_token(&Token::Comma) {
        items.push(expression(parser)?);
    }
    Ok(items)
}

fn escape(parser: &mut Parser) -> Parsed<Option<ValueWithSpan>> {
    parser.eat("ESCAPE").then(|| parser.parse_value()).transpose()
}

fn prefixed(parser: &mut Parser) -> Parsed<Expr> {
    let (op, level) = match &parser.peek_token_ref().token {
        Token::Word(word) if word.keyword == Keyword::NOT => (UnaryOperator::Not, Level::Not),
        Token::Minus => (UnaryOperator::Minus, Level::Sign),
        Token::Plus => (UnaryOperator::Plus, Level::Sign),
        Token::Tilde => (UnaryOperator::BitwiseNot, Level::Other),
        Token::AtSign => (UnaryOperator::PGAbs, Level::Other),
        Token::PGSquareRoot => (UnaryOperator::PGSquareRoot, Level::Other),
        Token::PGCubeRoot => (UnaryOperator::PGCubeRoot, Level::Other),
        _ => return cast_term(parser),
    };
    parser.advance_token();
    let mut expr = operand(parser, level)?;
    if op == UnaryOperator::Minus && matches!(*expr, Expr::UnaryOp { .. }) {
        // Two minus signs in a row would print as the start of a comment.
        expr = Box::new(Expr::Nested(expr));
    }
    Ok(Expr::UnaryOp { op, expr })
}

fn cast_term(parser: &mut Parser) -> Parsed<Expr> {
    let term = term(parser)?;
    let mut expr = accesses(parser, term)?;
    while parser.consume_token(&Token::DoubleColon) {
        expr = cast(CastKind::DoubleColon, expr, data_type(parser)?);
    }
    Ok(expr)
}

pub(super) fn cast(kind: CastKind, expr: Expr, data_type: DataType) -> Expr {
    Expr::Cast { kind, expr: Box::new(expr), data_type, array: false, format: None }
}

pub(super) fn data_type(parser: &mut Parser) -> Parsed<DataType> {
    let data_type = parser.parse_data_type()?;
    let is_array = parser.parse_keyword(Keyword::ARRAY);
    Ok(if is_array { DataType::Array(ArrayElemTypeDef::SquareBracket(Box::new(data_type), None)) } else { data_type })
}

fn term(parser: &mut Parser) -> Parsed<Expr> {
    match &parser.peek_token_ref().token {
        Token::Word(_) => word_term(parser),
        Token::LParen => {
            parser.advance_token();
            let inner = if sees_query(parser) {
                Expr::Subquery(parser.parse_query()?)
            } else {
                match <[Expr; 1]>::try_from(parser.parse_comma_separated(expression)?) {
                    Ok([only]) => Expr::Nested(Box::new(only)),
                    Err(fields) => Expr::Tuple(fields),
                }
            };
            parser.expect_token(&Token::RParen)?;
            Ok(inner)
        }
        Token::Colon | Token::AtSign => parser.expected_ref("an expression", parser.peek_token_ref()),
        _ => literal(parser).map(Expr::Value),
    }
}

/// sqlparser prints a quote as it is when it follows a quote or a backslash. It prints an escape string correctly.
pub(super) fn literal(parser: &mut Parser) -> Parsed<ValueWithSpan> {
    let mut literal = parser.parse_value()?;
    if let Value::SingleQuotedString(text) = &mut literal.value
        && (text.contains("''") || text.contains("\\'"))
    {
        literal.value = Value::EscapedStringLiteral(std::mem::take(text));
    }
    Ok(literal)
}

/// Subscripts, slices and fields after a term.
fn accesses(parser: &mut Parser, root: Expr) -> Parsed<Expr> {
    let mut access_chain = Vec::new();
    loop {
        if parser.consume_token(&Token::LBracket) {
            access_chain.push(AccessExpr::Subscript(subscript(parser)?));
            parser.expect_token(&Token::RBracket)?;
        } else if !parser.consume_token(&Token::Period) {
            break;
        } else if parser.peek_token_ref().token == Token::Mul {
            access_chain.push(AccessExpr::Dot(Expr::Wildcard(AttachedToken(parser.next_token()))));
        } else {
            access_chain.push(AccessExpr::Dot(Expr::Identifier(parser.parse_identifier()?)));
        }
    }
    Ok(if access_chain.is_empty() { root } else { Expr::CompoundFieldAccess { root: Box::new(root), access_chain } })
}

fn subscript(parser: &mut Parser) -> Parsed<Subscript> {
    let bound = |parser: &mut Parser, end: Token| {
        (parser.peek_token_ref().token != end).then(|| expression(parser)).transpose()
    };
    match (bound(parser, Token::Colon)?, parser.consume_token(&Token::Colon)) {
        (Some(index), false) => Ok(Subscript::Index { index }),
        (lower_bound, _) => {
            Ok(Subscript::Slice { lower_bound, upper_bound: bound(parser, Token::RBracket)?, stride: None })
        }
    }
}

/// Whether a query fills the parentheses just opened: `(SELECT 1) UNION (SELECT 2)` is one, `(SELECT 1) + 1` is not.
fn sees_query(parser: &Parser) -> bool {
    let mut tokens = (parser.index()..)
        .map(|index| &parser.token_at(index).token)
        .filter(|token| !matches!(token, Token::Whitespace(_)))
        .take_while(|token| **token != Token::EOF)
        .peekable();
    let mut unclosed = std::iter::from_fn(|| tokens.next_if_eq(&&Token::LParen)).count();
    let starts_query = tokens.next().is_some_and(|token| {
        is_one_of(token, &["select", "with"]) || is_one_of(token, &["values"]) && tokens.peek() == Some(&&Token::LParen)
    });
    let mut depth = 0;
    while starts_query && unclosed > 0 {
        match tokens.next() {
            Some(Token::LParen) => depth += 1,
            Some(Token::RParen) if depth > 0 => depth -= 1,
            Some(Token::RParen) => {
                const CONTINUE: &[&str] = &["union", "intersect", "except", "order", "limit", "offset", "fetch"];
                if !tokens.peek().is_some_and(|next| **next == Token::RParen || is_one_of(next, CONTINUE)) {
                    return false;
                }
                unclosed -= 1;
            }
            Some(_) => {}
            None => break,
        }
    }
    starts_query
}
