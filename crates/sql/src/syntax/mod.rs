//! Text to syntax trees. Queries and expressions are sqlparser's trees; every other statement has a tree of Bennu's.
//!
//! Invariant: a [`Statement`] is one that Bennu knows. Nothing else gets past this module, inside EXPLAIN or PREPARE
//! either, so nothing that sqlparser accepts for other databases can reach a planner.

pub mod control;
pub mod copy;
pub mod cursor;
pub mod ddl;
mod depth;
pub mod dialect;
pub mod dynamic;
pub mod error;
mod names;
pub mod setting;
pub mod shape;
pub mod table_parameters;
mod tokens;
pub mod utility;
pub mod words;
pub mod write;

use bennu_pg::{Error, Result, SqlState};
pub use depth::balanced;
pub use names::{QualifiedName, from_item, to_ident};
use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};
pub use tokens::{check_length, tokenize, tokenize_watched};

use self::dialect::BennuDialect;
use self::words::Words;
use crate::error::IntoSql;

/// A subquery takes two levels, so this allows about a hundred of them, one inside the other.
const NESTING_MAX: usize = 256;

#[derive(Debug)]
pub enum Statement {
    Plannable(Plannable),
    Copy(Box<copy::Statement>),
    Ddl(Box<ddl::Ddl>),
    Control(control::Control),
    Setting(setting::Setting),
    SetConstraints(write::SetConstraints),
    Declare(cursor::Declare),
    Cursor(cursor::CursorCommand),
    Explain(utility::Explain),
    Prepare(utility::Prepare),
    Execute(utility::Execute),
    /// With no name, all.
    Deallocate(Option<String>),
    Discard(utility::Discard),
    /// Pools send it to reset a connection. There is never a LISTEN to undo.
    Unlisten,
    Upkeep(utility::Upkeep),
    Backup,
}

/// A statement that is bound to a plan, and may have parameters.
#[derive(Debug)]
pub enum Plannable {
    Query(Box<ast::Query>),
    Write(Box<write::Statement>),
}

impl Statement {
    /// The query or write in the statement, if it has one.
    pub fn plannable(&self) -> Option<&Plannable> {
        match self {
            Self::Plannable(plannable)
            | Self::Declare(cursor::Declare { query: plannable, .. })
            | Self::Explain(utility::Explain { subject: utility::Explained::Statement(plannable), .. }) => {
                Some(plannable)
            }
            _ => None,
        }
    }
}

/// PostgreSQL's statements that Bennu has nothing like, by their first words.
const UNSUPPORTED: [&str; 11] = [
    "CALL",
    "CLUSTER",
    "COMMIT PREPARED",
    "DO",
    "IMPORT FOREIGN SCHEMA",
    "LISTEN",
    "LOAD",
    "NOTIFY",
    "REFRESH MATERIALIZED VIEW",
    "ROLLBACK PREPARED",
    "SECURITY LABEL",
];

/// Whether the text must be kept out of logs and history. It goes by words, as a mistyped statement has no tree.
pub fn may_hold_password(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let mut pairs = text.split_whitespace().zip(text.split_whitespace().skip(1));
    text.contains("password")
        || text.contains('\'') && pairs.any(|pair| matches!(pair, ("create" | "alter", "role" | "user")))
}

/// Every statement among the tokens. One syntax error anywhere means that none of them runs.
pub fn parse(tokens: Vec<TokenWithSpan>) -> Result<Vec<Statement>> {
    parse_all(tokens, |parser| {
        let mut statements = Vec::new();
        loop {
            while parser.consume_token(&Token::SemiColon) {}
            if parser.at_statement_end() {
                return Ok(statements);
            }
            statements.push(statement(parser)?);
            if !parser.at_statement_end() {
                return Err(parser.unexpected());
            }
        }
    })
}

/// A query that the catalog stores as text.
pub fn parse_query(text: &str) -> Result<ast::Query> {
    parse_stored(text, |parser| Ok(*parser.parse_query().sql()?))
}

/// An expression that the catalog stores as text.
pub fn parse_expression(text: &str) -> Result<ast::Expr> {
    parse_stored(text, |parser| parser.parse_expr().sql())
}

pub fn without_parentheses(mut expression: &ast::Expr) -> &ast::Expr {
    while let ast::Expr::Nested(inner) = expression {
        expression = inner;
    }
    expression
}

/// Places in stored text would mean nothing to the client, so its tokens have none.
fn parse_stored<T>(text: &str, rule: impl FnOnce(&mut Parser) -> Result<T>) -> Result<T> {
    parse_all(tokenize(text)?.into_iter().map(|token| TokenWithSpan::wrap(token.token)).collect(), rule)
}

fn parse_all<T>(tokens: Vec<TokenWithSpan>, rule: impl FnOnce(&mut Parser) -> Result<T>) -> Result<T> {
    depth::check(&tokens)?;
    let end = tokens.last().map(|last| last.span.end);
    let mut parser = Parser::new(&BennuDialect).with_recursion_limit(NESTING_MAX).with_tokens_with_locations(tokens);
    let parsed = rule(&mut parser)
        .and_then(|tree| if parser.peek_token_ref().token == Token::EOF { Ok(tree) } else { Err(parser.unexpected()) });
    parsed.map_err(|error| {
        if error.state != SqlState::SyntaxError {
            return error;
        }
        let placed = match end {
            Some(end) if parser.at_statement_end() => error::at(error, end),
            _ => error,
        };
        dialect::unreadable_form(&parser.into_tokens()).unwrap_or(placed)
    })
}

fn statement(parser: &mut Parser) -> Result<Statement> {
    if let Some(name) = UNSUPPORTED.iter().find(|name| parser.sees(name)) {
        return Err(Error::unsupported(name));
    }
    Ok(if let Some(control) = control::parse(parser)? {
        Statement::Control(control)
    } else if let Some(statement) = utility::parse(parser)? {
        statement
    } else if let Some(command) = cursor::parse(parser)? {
        Statement::Cursor(command)
    } else if let Some(copy) = copy::parse(parser)? {
        Statement::Copy(Box::new(copy))
    } else if let Some(ddl) = ddl::parse(parser)? {
        Statement::Ddl(Box::new(ddl))
    } else if parser.eat("SET CONSTRAINTS") {
        Statement::SetConstraints(write::set_constraints(parser)?)
    } else if let Some(query) = ddl::show(parser)? {
        Statement::Plannable(Plannable::Query(Box::new(query)))
    } else if let Some(setting) = setting::parse(parser)? {
        Statement::Setting(setting)
    } else {
        let mut plannable = plannable(parser)?;
        let table = if let Plannable::Query(query) = &mut plannable { ddl::select_into(query)? } else { None };
        table.map_or(Statement::Plannable(plannable), |table| Statement::Ddl(Box::new(table)))
    })
}

fn plannable(parser: &mut Parser) -> Result<Plannable> {
    Ok(match write::parse(parser)? {
        Some(write) => Plannable::Write(Box::new(write)),
        None => Plannable::Query(parser.parse_query().sql()?),
    })
}
