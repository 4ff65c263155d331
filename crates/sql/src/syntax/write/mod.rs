//! The syntax of INSERT, UPSERT, UPDATE, DELETE and MERGE, and of a WITH clause that holds one of them.
//!
//! sqlparser reads the expressions and queries inside. The statements themselves are read here, since its own know
//! neither Phoenix's forms nor all of PostgreSQL's, and accept many clauses of other databases.

pub mod merge;

use bennu_pg::{Error, Result};
use sqlparser::ast::{
    AssignmentTarget, Cte, DataType, Expr, Ident, ObjectName, OrderByExpr, Query, SelectItem, TableAlias,
    TableAliasColumnDef, TableWithJoins, With, helpers::attached_token::AttachedToken,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{IsOptional, Parser};
use sqlparser::tokenizer::{Token, Whitespace};

use super::ddl::Pieces;
use super::words::Words;
use crate::error::IntoSql;

/// A statement that writes rows, itself or in its WITH clause.
#[derive(Debug, Clone, PartialEq)]
pub struct Statement {
    pub with: Vec<CommonTable>,
    pub body: Body,
}

/// One item of a WITH clause.
#[derive(Debug, Clone, PartialEq)]
pub enum CommonTable {
    /// A clause of just one query, RECURSIVE if the whole clause is.
    Query(With),
    Write {
        name: Ident,
        columns: Vec<Ident>,
        statement: Box<Statement>,
    },
}

impl CommonTable {
    pub fn name(&self) -> Option<&Ident> {
        match self {
            Self::Query(with) => with.cte_tables.first().map(|only| &only.alias.name),
            Self::Write { name, .. } => Some(name),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Body {
    Write(Box<Write>),
    /// A query over writing WITH items.
    Query(Box<Query>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Write {
    /// The text of each `/*+ .. */` that follows the verb.
    pub hints: Vec<String>,
    pub target: Target,
    pub action: Action,
    pub returning: Option<Vec<SelectItem>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    pub name: ObjectName,
    /// The argument of `versions(..)` or `cells(..)`.
    pub argument: Option<Expr>,
    pub alias: Option<Ident>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Insert(Insert),
    Update(Update),
    Delete(Delete),
    Merge(Box<merge::Merge>),
}

/// INSERT or UPSERT.
#[derive(Debug, Clone, PartialEq)]
pub struct Insert {
    pub columns: Vec<InsertColumn>,
    pub overriding: Option<Overriding>,
    /// `None` is DEFAULT VALUES.
    pub source: Option<Box<Query>>,
    pub present: Present,
}

#[derive(Debug, Clone, PartialEq)]
pub struct InsertColumn {
    pub name: ObjectName,
    /// Given for a dynamic column.
    pub data_type: Option<DataType>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overriding {
    SystemValue,
    UserValue,
}

/// What becomes of a row that is already there.
#[derive(Debug, Clone, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a statement has few, and sqlparser's expressions are large")]
pub enum Present {
    /// INSERT
    Refuse,
    /// INSERT .. ON CONFLICT
    OnConflict { arbiter: Option<Arbiter>, update: Option<ConflictUpdate> },
    /// UPSERT
    Overwrite,
    /// UPSERT .. ON DUPLICATE KEY IGNORE
    Ignore,
    /// UPSERT .. ON DUPLICATE KEY UPDATE, or UPDATE_ONLY when missing rows are not inserted
    Assign { assignments: Vec<Assignment>, insert_missing: bool },
}

/// Names the unique indexes on which an INSERT may conflict.
#[derive(Debug, Clone, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a statement has few, and sqlparser's expressions are large")]
pub enum Arbiter {
    Constraint(Ident),
    Inferred { keys: Vec<Expr>, predicate: Option<Expr> },
}

#[derive(Debug, Clone, PartialEq)]
pub struct ConflictUpdate {
    pub assignments: Vec<Assignment>,
    pub condition: Option<Expr>,
}

/// One item of a SET list.
#[derive(Debug, Clone, PartialEq)]
pub struct Assignment {
    pub target: AssignmentTarget,
    /// Present if it assigns one element of an array.
    pub subscript: Option<Expr>,
    pub value: Expr,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Update {
    pub assignments: Vec<Assignment>,
    pub from: Vec<TableWithJoins>,
    pub condition: Option<Expr>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Delete {
    pub using: Vec<TableWithJoins>,
    pub condition: Option<Expr>,
    pub order_by: Vec<OrderByExpr>,
    pub limit: Option<Expr>,
}

/// SET CONSTRAINTS
#[derive(Debug, Clone, PartialEq)]
pub struct SetConstraints {
    /// Empty for ALL.
    pub names: Vec<ObjectName>,
    pub deferred: bool,
}

/// Reads what follows SET CONSTRAINTS.
pub fn set_constraints(parser: &mut Parser) -> Result<SetConstraints> {
    let names = if parser.eat("ALL") { Vec::new() } else { parser.list(|it| it.parse_object_name(false).sql())? };
    let deferred = parser.eat_one_of(&[("DEFERRED", true), ("IMMEDIATE", false)]).ok_or_else(|| parser.unexpected())?;
    Ok(SetConstraints { names, deferred })
}

/// Reads a writing statement, or nothing if another kind of statement begins here.
pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    if parser.sees("WITH") && with_clause_writes(parser) {
        parser.advance_token();
        let recursive = parser.eat("RECURSIVE");
        let with = parser.list(|parser| common_table(parser, recursive))?;
        let body = match write(parser)? {
            Some(write) => Body::Write(write),
            None => Body::Query(parser.parse_query().sql()?),
        };
        return Ok(Some(Statement { with, body }));
    }
    Ok(write(parser)?.map(|write| Statement { with: Vec::new(), body: Body::Write(write) }))
}

/// Whether a verb of writing stands as an item of the WITH clause that begins here, or after it.
fn with_clause_writes(parser: &Parser) -> bool {
    let tokens = (parser.index()..).map(|index| &parser.token_at(index).token);
    let (mut depth, mut follows_parenthesis) = (0_usize, false);
    for token in tokens.filter(|token| !matches!(token, Token::Whitespace(_))) {
        match token {
            Token::EOF | Token::SemiColon => break,
            Token::RParen if depth == 0 => break,
            Token::RParen => depth -= 1,
            Token::LParen => depth += 1,
            _ if follows_parenthesis && depth <= 1 && is_verb(token) => return true,
            _ => {}
        }
        follows_parenthesis = matches!(token, Token::LParen | Token::RParen);
    }
    false
}

fn is_verb(token: &Token) -> bool {
    ["insert", "upsert", "update", "delete", "merge"].iter().any(|verb| is_word(token, verb))
}

fn is_word(token: &Token, word: &str) -> bool {
    matches!(token, Token::Word(found) if found.quote_style.is_none() && found.value.eq_ignore_ascii_case(word))
}

fn common_table(parser: &mut Parser, recursive: bool) -> Result<CommonTable> {
    use sqlparser::ast::CteAsMaterialized::{Materialized, NotMaterialized};

    let name = parser.parse_identifier().sql()?;
    let columns = parser.parse_parenthesized_column_list(IsOptional::Optional, false).sql()?;
    parser.require("AS")?;
    let materialized = match parser.eat("NOT MATERIALIZED") {
        true => Some(NotMaterialized),
        false => parser.eat("MATERIALIZED").then_some(Materialized),
    };
    parser.expect_token(&Token::LParen).sql()?;
    if let Some(statement) = parse(parser)? {
        parser.expect_token(&Token::RParen).sql()?;
        return Ok(CommonTable::Write { name, columns, statement: Box::new(statement) });
    }
    let query = parser.parse_query().sql()?;
    let closing_paren_token = parser.expect_token(&Token::RParen).sql()?.into();
    let columns = columns.into_iter().map(|name| TableAliasColumnDef { name, data_type: None }).collect();
    let alias = TableAlias { explicit: false, name, columns, at: None };
    let cte = Cte { alias, query, from: None, materialized, closing_paren_token };
    Ok(CommonTable::Query(With { with_token: AttachedToken::empty(), recursive, cte_tables: vec![cte] }))
}

fn write(parser: &mut Parser) -> Result<Option<Box<Write>>> {
    if !is_verb(&parser.peek_token_ref().token) {
        return Ok(None);
    }
    let verb = parser.next_token().token;
    let hints = hints(parser);
    let (target, action) = if is_word(&verb, "update") {
        update(parser)?
    } else if is_word(&verb, "delete") {
        delete(parser)?
    } else if is_word(&verb, "merge") {
        merge::parse(parser)?
    } else {
        insert(parser, is_word(&verb, "upsert"))?
    };
    let returning = parser.eat("RETURNING").then(|| parser.parse_projection().sql()).transpose()?;
    Ok(Some(Box::new(Write { hints, target, action, returning })))
}

fn hints(parser: &Parser) -> Vec<String> {
    let blanks = (parser.index()..).map_while(|index| match &parser.token_at(index).token {
        Token::Whitespace(blank) => Some(blank),
        _ => None,
    });
    let hint = |blank: &Whitespace| match blank {
        Whitespace::MultiLineComment(comment) => comment.strip_prefix('+').map(str::to_owned),
        _ => None,
    };
    blanks.filter_map(hint).collect()
}

fn insert(parser: &mut Parser, upsert: bool) -> Result<(Target, Action)> {
    parser.require("INTO")?;
    let name = parser.parse_object_name(false).sql()?;
    let has_argument = matches!(
        parser.peek_tokens_ref().map(|token| &token.token),
        [Token::LParen, Token::SingleQuotedString(_) | Token::Placeholder(_)]
    );
    let argument = has_argument.then(|| parser.parse_parenthesized(Parser::parse_expr).sql()).transpose()?;
    let alias = parser.eat("AS").then(|| parser.parse_identifier().sql()).transpose()?;

    let columns = match begins_column_list(parser) {
        true => parser.parenthesized(insert_column)?,
        false => Vec::new(),
    };
    let overriding = parser.eat("OVERRIDING").then(|| overriding(parser)).transpose()?;
    let source = match columns.is_empty() && parser.eat("DEFAULT VALUES") {
        true => None,
        false => Some(parser.parse_query().sql()?),
    };
    let present = if upsert { on_duplicate_key(parser)? } else { on_conflict(parser)? };
    Ok((Target { name, argument, alias }, Action::Insert(Insert { columns, overriding, source, present })))
}

/// Tells `(a, b)` from a query in parentheses.
fn begins_column_list(parser: &Parser) -> bool {
    match parser.peek_tokens_ref().map(|token| &token.token) {
        [Token::LParen, Token::Word(word), next] => match word.keyword {
            Keyword::SELECT | Keyword::WITH | Keyword::TABLE => false,
            Keyword::VALUES => *next != Token::LParen,
            _ => true,
        },
        _ => false,
    }
}

fn insert_column(parser: &mut Parser) -> Result<InsertColumn> {
    let name = parser.parse_object_name(false).sql()?;
    let is_typed = matches!(parser.peek_token_ref().token, Token::Word(_));
    Ok(InsertColumn { name, data_type: is_typed.then(|| parser.column_type()).transpose()? })
}

fn overriding(parser: &mut Parser) -> Result<Overriding> {
    let kind = parser.expect_one_of_keywords(&[Keyword::SYSTEM, Keyword::USER]).sql()?;
    parser.require("VALUE")?;
    Ok(if kind == Keyword::SYSTEM { Overriding::SystemValue } else { Overriding::UserValue })
}

fn on_conflict(parser: &mut Parser) -> Result<Present> {
    if !parser.eat("ON") {
        return Ok(Present::Refuse);
    }
    parser.require("CONFLICT")?;
    let arbiter = if parser.eat("ON CONSTRAINT") {
        Some(Arbiter::Constraint(parser.parse_identifier().sql()?))
    } else if parser.peek_token_ref().token == Token::LParen {
        let keys = parser.parenthesized(|parser| parser.parse_expr().sql())?;
        Some(Arbiter::Inferred { keys, predicate: condition(parser)? })
    } else {
        None
    };
    parser.require("DO")?;
    let update = match parser.expect_one_of_keywords(&[Keyword::NOTHING, Keyword::UPDATE]).sql()? {
        Keyword::NOTHING => None,
        _ => {
            parser.require("SET")?;
            Some(ConflictUpdate { assignments: assignments(parser)?, condition: condition(parser)? })
        }
    };
    Ok(Present::OnConflict { arbiter, update })
}

fn on_duplicate_key(parser: &mut Parser) -> Result<Present> {
    if !parser.eat("ON") {
        return Ok(Present::Overwrite);
    }
    parser.require("DUPLICATE KEY")?;
    if parser.eat("IGNORE") {
        return Ok(Present::Ignore);
    }
    let insert_missing = parser.eat("UPDATE");
    if !insert_missing && !parser.eat("UPDATE_ONLY") {
        return Err(parser.unexpected());
    }
    Ok(Present::Assign { assignments: assignments(parser)?, insert_missing })
}

fn update(parser: &mut Parser) -> Result<(Target, Action)> {
    let target = changed_target(parser)?;
    parser.require("SET")?;
    let assignments = assignments(parser)?;
    let from = tables_after(parser, "FROM")?;
    Ok((target, Action::Update(Update { assignments, from, condition: condition(parser)? })))
}

fn delete(parser: &mut Parser) -> Result<(Target, Action)> {
    parser.require("FROM")?;
    let target = changed_target(parser)?;
    let using = tables_after(parser, "USING")?;
    let condition = condition(parser)?;
    let order_by = match parser.eat("ORDER BY") {
        true => parser.parse_comma_separated(Parser::parse_order_by_expr).sql()?,
        false => Vec::new(),
    };
    let limit = if parser.eat("LIMIT") { parser.parse_limit().sql()? } else { None };
    Ok((target, Action::Delete(Delete { using, condition, order_by, limit })))
}

/// The target of UPDATE, DELETE or MERGE. No table inherits from another, so ONLY and `*` both mean the table itself.
fn changed_target(parser: &mut Parser) -> Result<Target> {
    const CLAUSES: [Keyword; 6] =
        [Keyword::SET, Keyword::USING, Keyword::WHERE, Keyword::ORDER, Keyword::LIMIT, Keyword::RETURNING];

    parser.eat("ONLY");
    let name = parser.parse_object_name(false).sql()?;
    let _ = parser.consume_token(&Token::Mul);
    let has_argument = parser.peek_token_ref().token == Token::LParen;
    let argument = has_argument.then(|| parser.parse_parenthesized(Parser::parse_expr).sql()).transpose()?;
    let has_alias = parser.eat("AS")
        || matches!(&parser.peek_token_ref().token, Token::Word(word) if !CLAUSES.contains(&word.keyword));
    Ok(Target { name, argument, alias: has_alias.then(|| parser.parse_identifier().sql()).transpose()? })
}

fn tables_after(parser: &mut Parser, word: &str) -> Result<Vec<TableWithJoins>> {
    match parser.eat(word) {
        true => parser.parse_comma_separated(Parser::parse_table_and_joins).sql(),
        false => Ok(Vec::new()),
    }
}

fn assignments(parser: &mut Parser) -> Result<Vec<Assignment>> {
    parser.list(|parser| {
        let target = parser.parse_assignment_target().sql()?;
        let has_subscript = matches!(target, AssignmentTarget::ColumnName(_)) && parser.consume_token(&Token::LBracket);
        let subscript = has_subscript.then(|| subscript(parser)).transpose()?;
        parser.expect_token(&Token::Eq).sql()?;
        Ok(Assignment { target, subscript, value: parser.parse_expr().sql()? })
    })
}

/// Reads what follows an opening bracket.
fn subscript(parser: &mut Parser) -> Result<Expr> {
    let index = parser.parse_expr().sql()?;
    match parser.peek_tokens_ref().map(|token| &token.token) {
        [Token::Colon, _] | [Token::RBracket, Token::LBracket] => {
            Err(Error::unsupported("assignment to a slice or through several subscripts"))
        }
        _ => parser.expect_token(&Token::RBracket).sql().map(|_| index),
    }
}

pub(super) fn condition(parser: &mut Parser) -> Result<Option<Expr>> {
    if parser.sees("WHERE CURRENT OF") {
        return Err(Error::unsupported("WHERE CURRENT OF"));
    }
    parser.eat("WHERE").then(|| parser.parse_expr().sql()).transpose()
}
