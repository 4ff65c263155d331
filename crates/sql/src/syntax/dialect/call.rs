//! The terms of an expression that begin with a word: names, calls, typed literals, and SQL's forms with keywords.
//!
//! Forms such as `TRIM(LEADING 'x' FROM s)` become the plain calls that PostgreSQL turns them into.

use recursive::recursive;
use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{
    Array, CaseWhen, CastKind, DataType, DateTimeField, DuplicateTreatment, Expr, ExtractSyntax, Function, FunctionArg,
    FunctionArgExpr, FunctionArgOperator, FunctionArgumentClause, FunctionArgumentList, FunctionArguments, Ident,
    ObjectName, OrderByExpr, Query, TypedString, Value, WindowType,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::expression::{Level, cast, data_type, expression, tighter_than};
use super::{Parsed, RESERVED, RESERVED_EXCEPT_FOR_FUNCTIONS, is_one_of, marker};
use crate::syntax::words::Words;

/// Functions that are called without parentheses.
#[rustfmt::skip]
const BARE_FUNCTIONS: &[&str] = &[
    "current_catalog", "current_date", "current_role", "current_schema", "current_time", "current_timestamp",
    "current_user", "localtime", "localtimestamp", "session_user", "user",
];

/// Types whose names may go on after the first word, as in `timestamp(3) with time zone '..'`.
const LONG_TYPE_NAMES: &[&str] =
    &["char", "character", "decimal", "double", "interval", "numeric", "time", "timestamp", "timestamptz", "varchar"];

pub(super) fn word_term(parser: &mut Parser) -> Parsed<Expr> {
    let (first, second) = (&parser.peek_token_ref().token, &parser.peek_nth_token_ref(1).token);
    let keyword = if let Token::Word(word) = first { word.keyword } else { Keyword::NoKeyword };
    let is_call = *second == Token::LParen;
    match keyword {
        Keyword::NULL | Keyword::TRUE | Keyword::FALSE => return parser.parse_value().map(Expr::Value),
        Keyword::CASE => return case(parser),
        Keyword::ARRAY => return array(parser),
        // The statements that allow DEFAULT in place of a value look for this name.
        Keyword::DEFAULT => return parser.parse_identifier().map(Expr::Identifier),
        Keyword::NEXT | Keyword::CURRENT if parser.sees("NEXT VALUE FOR") || parser.sees("CURRENT VALUE FOR") => {
            return sequence_value(parser);
        }
        Keyword::CAST
        | Keyword::EXISTS
        | Keyword::EXTRACT
        | Keyword::OVERLAY
        | Keyword::POSITION
        | Keyword::SUBSTRING
        | Keyword::TRIM
            if is_call =>
        {
            let name = parser.parse_identifier()?;
            return in_parentheses(parser, |parser| keyword_form(parser, keyword, name));
        }
        _ => {}
    }
    if is_one_of(first, BARE_FUNCTIONS) {
        let name = ObjectName::from(parser.parse_identifier()?);
        return if is_call { call(parser, name) } else { Ok(Expr::Function(function(name, FunctionArguments::None))) };
    }
    if is_one_of(first, RESERVED) || !is_call && is_one_of(first, RESERVED_EXCEPT_FOR_FUNCTIONS) {
        return parser.expected_ref("an expression", parser.peek_token_ref());
    }
    if (is_string(second) || is_one_of(first, LONG_TYPE_NAMES) && (is_call || matches!(second, Token::Word(_))))
        && let Some(literal) = parser.maybe_parse(typed_literal)?
    {
        return Ok(literal);
    }
    name_or_call(parser)
}

fn is_string(token: &Token) -> bool {
    use Token::*;
    matches!(token, SingleQuotedString(_) | EscapedStringLiteral(_) | UnicodeStringLiteral(_) | DollarQuotedString(_))
}

fn typed_literal(parser: &mut Parser) -> Parsed<Expr> {
    let mut data_type = parser.parse_data_type()?;
    if !is_string(&parser.peek_token_ref().token) {
        return parser.expected_ref("a string", parser.peek_token_ref());
    }
    let value = super::expression::literal(parser)?;
    if let DataType::Interval { fields: fields @ None, precision } = &mut data_type {
        *fields = interval_fields(parser);
        if fields.is_some() {
            *precision = parser.parse_optional_precision()?;
        }
    }
    Ok(Expr::TypedString(TypedString { data_type, value, uses_odbc_syntax: false }))
}

fn interval_fields(parser: &mut Parser) -> Option<sqlparser::ast::IntervalFields> {
    use sqlparser::ast::IntervalFields::*;
    parser.eat_one_of(&[
        ("YEAR TO MONTH", YearToMonth),
        ("DAY TO HOUR", DayToHour),
        ("DAY TO MINUTE", DayToMinute),
        ("DAY TO SECOND", DayToSecond),
        ("HOUR TO MINUTE", HourToMinute),
        ("HOUR TO SECOND", HourToSecond),
        ("MINUTE TO SECOND", MinuteToSecond),
        ("YEAR", Year),
        ("MONTH", Month),
        ("DAY", Day),
        ("HOUR", Hour),
        ("MINUTE", Minute),
        ("SECOND", Second),
    ])
}

fn name_or_call(parser: &mut Parser) -> Parsed<Expr> {
    let mut parts = vec![parser.parse_identifier()?];
    while parser.consume_token(&Token::Period) {
        if parser.peek_token_ref().token == Token::Mul {
            return Ok(Expr::QualifiedWildcard(parts.into(), AttachedToken(parser.next_token())));
        }
        parts.push(parser.parse_identifier()?);
    }
    if parser.peek_token_ref().token == Token::LParen {
        return call(parser, parts.into());
    }
    Ok(<[Ident; 1]>::try_from(parts).map_or_else(Expr::CompoundIdentifier, |[name]| Expr::Identifier(name)))
}

fn call(parser: &mut Parser, name: ObjectName) -> Parsed<Expr> {
    let mut call = function(name, FunctionArguments::List(in_parentheses(parser, arguments)?));
    if parser.eat("WITHIN GROUP") {
        call.within_group = in_parentheses(parser, order_by)?;
    }
    if parser.sees("FILTER") && parser.peek_nth_token_ref(1).token == Token::LParen {
        parser.advance_token();
        let condition = in_parentheses(parser, |parser| after(parser, Keyword::WHERE))?;
        call.filter = Some(Box::new(condition));
    }
    if parser.eat("OVER") {
        call.over = Some(if parser.consume_token(&Token::LParen) {
            WindowType::WindowSpec(parser.parse_window_spec()?)
        } else {
            WindowType::NamedWindow(parser.parse_identifier()?)
        });
    }
    Ok(Expr::Function(call))
}

fn arguments(parser: &mut Parser) -> Parsed<FunctionArgumentList> {
    let mut list = argument_list(Vec::new());
    if parser.consume_token(&Token::Mul) {
        list.args.push(FunctionArg::Unnamed(FunctionArgExpr::Wildcard));
    } else if parser.peek_token_ref().token != Token::RParen {
        let treatments = [("DISTINCT", DuplicateTreatment::Distinct), ("ALL", DuplicateTreatment::All)];
        list.duplicate_treatment = parser.eat_one_of(&treatments);
        list.args = parser.parse_comma_separated(argument)?;
        if parser.peek_keyword(Keyword::ORDER) {
            list.clauses.push(FunctionArgumentClause::OrderBy(order_by(parser)?));
        }
    }
    Ok(list)
}

fn argument(parser: &mut Parser) -> Parsed<FunctionArg> {
    if !matches!(parser.peek_nth_token_ref(1).token, Token::RArrow | Token::Assignment) {
        return Ok(FunctionArg::Unnamed(FunctionArgExpr::Expr(expression(parser)?)));
    }
    let name = parser.parse_identifier()?;
    parser.advance_token();
    let arg = FunctionArgExpr::Expr(expression(parser)?);
    Ok(FunctionArg::Named { name, arg, operator: FunctionArgOperator::RightArrow })
}

fn order_by(parser: &mut Parser) -> Parsed<Vec<OrderByExpr>> {
    parser.expect_keywords(&[Keyword::ORDER, Keyword::BY])?;
    parser.parse_comma_separated(Parser::parse_order_by_expr)
}

/// What stands in the parentheses after one of SQL's keyword functions.
fn keyword_form(parser: &mut Parser, keyword: Keyword, name: Ident) -> Parsed<Expr> {
    match keyword {
        Keyword::EXISTS => Ok(Expr::Exists { subquery: parser.parse_query()?, negated: false }),
        Keyword::CAST => {
            let expr = expression(parser)?;
            parser.expect_keyword_is(Keyword::AS)?;
            Ok(cast(CastKind::Cast, expr, data_type(parser)?))
        }
        Keyword::EXTRACT => {
            let field = DateTimeField::Custom(parser.parse_identifier()?);
            Ok(Expr::Extract { field, syntax: ExtractSyntax::From, expr: Box::new(after(parser, Keyword::FROM)?) })
        }
        Keyword::POSITION => {
            let expr = Box::new(tighter_than(parser, Level::Like)?);
            Ok(Expr::Position { expr, r#in: Box::new(after(parser, Keyword::IN)?) })
        }
        Keyword::TRIM => {
            let sides = [("BOTH", "btrim"), ("LEADING", "ltrim"), ("TRAILING", "rtrim")];
            let name = Ident::with_span(name.span, parser.eat_one_of(&sides).unwrap_or("btrim"));
            parser.eat("FROM");
            let mut arguments = parser.parse_comma_separated(expression)?;
            if parser.eat("FROM") {
                arguments.insert(0, expression(parser)?);
            }
            Ok(plain_call(name, arguments))
        }
        _ => {
            let mut arguments = parser.parse_comma_separated(expression)?;
            let mut clause = |word| parser.eat(word).then(|| expression(parser)).transpose();
            let (placing, similar, escape) = (clause("PLACING")?, clause("SIMILAR")?, clause("ESCAPE")?);
            let (early_length, start, length) = (clause("FOR")?, clause("FROM")?, clause("FOR")?);
            let start = start.or_else(|| early_length.is_some().then(|| Expr::value(Value::Number("1".into(), false))));
            arguments.extend([placing, similar, escape, start, early_length, length].into_iter().flatten());
            Ok(plain_call(name, arguments))
        }
    }
}

fn case(parser: &mut Parser) -> Parsed<Expr> {
    let case_token = AttachedToken(parser.next_token());
    let operand = (!parser.peek_keyword(Keyword::WHEN)).then(|| expression(parser).map(Box::new)).transpose()?;
    let mut conditions = Vec::new();
    while conditions.is_empty() || parser.peek_keyword(Keyword::WHEN) {
        conditions.push(CaseWhen { condition: after(parser, Keyword::WHEN)?, result: after(parser, Keyword::THEN)? });
    }
    let else_result = parser.eat("ELSE").then(|| expression(parser).map(Box::new)).transpose()?;
    let end_token = AttachedToken(parser.expect_keyword(Keyword::END)?);
    Ok(Expr::Case { case_token, end_token, operand, conditions, else_result })
}

fn array(parser: &mut Parser) -> Parsed<Expr> {
    let name = parser.parse_identifier()?;
    if parser.peek_token_ref().token == Token::LParen {
        let query: Box<Query> = in_parentheses(parser, Parser::parse_query)?;
        return Ok(Expr::Function(function(name.into(), FunctionArguments::Subquery(query))));
    }
    elements(parser, true)
}

#[recursive]
fn elements(parser: &mut Parser, named: bool) -> Parsed<Expr> {
    let element = |parser: &mut Parser| match parser.peek_token_ref().token {
        Token::LBracket => elements(parser, false),
        _ => expression(parser),
    };
    parser.expect_token(&Token::LBracket)?;
    let elem = parser.parse_comma_separated0(element, Token::RBracket)?;
    parser.expect_token(&Token::RBracket)?;
    Ok(Expr::Array(Array { elem, named }))
}

/// Phoenix's `NEXT VALUE FOR s` and `CURRENT VALUE FOR s`.
fn sequence_value(parser: &mut Parser) -> Parsed<Expr> {
    let is_next = parser.eat_one_of(&[("NEXT VALUE FOR", true), ("CURRENT VALUE FOR", false)]) == Some(true);
    let sequence = vec![Expr::value(Value::SingleQuotedString(parser.parse_object_name(false)?.to_string()))];
    Ok(if is_next { marker_call(marker::NEXT_VALUE_FOR, sequence) } else { plain_call("currval".into(), sequence) })
}

fn in_parentheses<'a, T>(parser: &mut Parser<'a>, inner: impl FnOnce(&mut Parser<'a>) -> Parsed<T>) -> Parsed<T> {
    parser.expect_token(&Token::LParen)?;
    let found = inner(parser)?;
    parser.expect_token(&Token::RParen)?;
    Ok(found)
}

/// A keyword, and the expression after it.
fn after(parser: &mut Parser, keyword: Keyword) -> Parsed<Expr> {
    parser.expect_keyword_is(keyword)?;
    expression(parser)
}

pub(super) fn marker_call(marker: &str, arguments: Vec<Expr>) -> Expr {
    plain_call(Ident::with_quote('"', marker), arguments)
}

fn plain_call(name: Ident, arguments: Vec<Expr>) -> Expr {
    Expr::Function(function(name.into(), FunctionArguments::List(argument_list(arguments))))
}

fn argument_list(arguments: Vec<Expr>) -> FunctionArgumentList {
    let args = arguments.into_iter().map(|argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))).collect();
    FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }
}

fn function(name: ObjectName, args: FunctionArguments) -> Function {
    Function {
        name,
        args,
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    }
}
