//! Statements about other statements (EXPLAIN, PREPARE, EXECUTE), and upkeep.

use bennu_pg::{Error, Result, bail};
use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::words::Words;
use super::{Plannable, Statement, cursor, plannable, setting};
use crate::error::IntoSql;
use crate::syntax::QualifiedName;

#[derive(Debug)]
pub struct Explain {
    pub analyze: bool,
    pub verbose: bool,
    pub subject: Explained,
}

#[derive(Debug)]
pub enum Explained {
    Statement(Plannable),
    Prepared(Execute),
}

#[derive(Debug)]
pub struct Prepare {
    pub name: String,
    pub parameter_types: Vec<ast::DataType>,
    pub statement: std::sync::Arc<Statement>,
}

#[derive(Debug)]
pub struct Execute {
    pub name: String,
    pub arguments: Vec<ast::Expr>,
}

/// An empty list of tables means all of them.
#[derive(Debug)]
pub enum Upkeep {
    Checkpoint,
    Vacuum(Vec<QualifiedName>),
    Analyze(Vec<QualifiedName>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discard {
    All,
    Plans,
    Sequences,
    Temporary,
}

const DISCARDS: [(&str, Discard); 5] = [
    ("ALL", Discard::All),
    ("PLANS", Discard::Plans),
    ("SEQUENCES", Discard::Sequences),
    ("TEMP", Discard::Temporary),
    ("TEMPORARY", Discard::Temporary),
];

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    let statement = if parser.eat("EXPLAIN") {
        Statement::Explain(explain(parser)?)
    } else if parser.eat("DECLARE") {
        Statement::Declare(cursor::declare(parser)?)
    } else if parser.eat("PREPARE") {
        Statement::Prepare(prepare(parser)?)
    } else if parser.eat("EXECUTE") {
        Statement::Execute(execute(parser)?)
    } else if parser.eat("DEALLOCATE") {
        parser.eat("PREPARE");
        Statement::Deallocate(if parser.eat("ALL") { None } else { Some(parser.name()?) })
    } else if parser.eat("DISCARD") {
        Statement::Discard(parser.eat_one_of(&DISCARDS).ok_or_else(|| parser.unexpected())?)
    } else if parser.eat("UNLISTEN") {
        if !parser.consume_token(&Token::Mul) {
            parser.name()?;
        }
        Statement::Unlisten
    } else if parser.eat("BACKUP") {
        parser.require("TO STDOUT")?;
        Statement::Backup
    } else if parser.eat("CHECKPOINT") {
        Statement::Upkeep(Upkeep::Checkpoint)
    } else if parser.eat("VACUUM") {
        Statement::Upkeep(Upkeep::Vacuum(upkeep_tables(parser)?))
    } else if parser.eat("ANALYZE") || parser.eat("ANALYSE") || eat_update_statistics(parser) {
        Statement::Upkeep(Upkeep::Analyze(upkeep_tables(parser)?))
    } else {
        return Ok(None);
    };
    Ok(Some(statement))
}

/// A table may be called `statistics`.
fn eat_update_statistics(parser: &mut Parser) -> bool {
    let updates_that_table = parser.sees("UPDATE STATISTICS SET") || parser.sees("UPDATE STATISTICS AS");
    !updates_that_table
        && matches!(parser.peek_nth_token_ref(2).token, Token::Word(_))
        && parser.eat("UPDATE STATISTICS")
}

fn explain(parser: &mut Parser) -> Result<Explain> {
    let (mut analyze, mut verbose) = (false, false);
    for (name, value) in options(parser, &["analyze", "analyse", "verbose"])? {
        let enabled = !matches!(value.as_deref(), Some("off" | "false" | "0"));
        match name.as_str() {
            "analyze" | "analyse" => analyze = enabled,
            "verbose" => verbose = enabled,
            "format" if value.as_deref() == Some("text") => {}
            "format" => return Err(Error::unsupported(format!("EXPLAIN in format {}", value.unwrap_or_default()))),
            // Plans show no costs, and what ANALYZE measures is always shown.
            "costs" | "buffers" | "timing" | "summary" | "settings" | "wal" => {}
            _ => bail!(SyntaxError, "unrecognized EXPLAIN option \"{name}\""),
        }
    }
    let subject = if parser.eat("EXECUTE") {
        Explained::Prepared(execute(parser)?)
    } else {
        Explained::Statement(plannable(parser)?)
    };
    Ok(Explain { analyze, verbose, subject })
}

/// Options as `(name [value], ..)`, or else as the bare words that older syntax allows.
fn options(parser: &mut Parser, bare: &[&str]) -> Result<Vec<(String, Option<String>)>> {
    let starts_query = |token: &Token| match token {
        Token::Word(word) => ["select", "values", "with", "table"].iter().any(|it| word.value.eq_ignore_ascii_case(it)),
        _ => true,
    };
    if parser.peek_token_ref().token != Token::LParen || starts_query(&parser.peek_nth_token_ref(1).token) {
        return Ok(bare.iter().filter(|word| parser.eat(word)).map(|word| ((*word).to_owned(), None)).collect());
    }
    parser.parenthesized(|parser| {
        let name = parser.name()?;
        let has_value = !matches!(parser.peek_token_ref().token, Token::Comma | Token::RParen);
        Ok((name, has_value.then(|| setting::item(parser)).transpose()?))
    })
}

fn prepare(parser: &mut Parser) -> Result<Prepare> {
    if parser.sees("TRANSACTION") && matches!(parser.peek_nth_token_ref(1).token, Token::SingleQuotedString(_)) {
        return Err(Error::unsupported("PREPARE TRANSACTION"));
    }
    let name = parser.name()?;
    let parameter_types = optional_list(parser, |parser| parser.parse_data_type().sql())?;
    parser.require("AS")?;
    Ok(Prepare { name, parameter_types, statement: Statement::Plannable(plannable(parser)?).into() })
}

fn execute(parser: &mut Parser) -> Result<Execute> {
    Ok(Execute { name: parser.name()?, arguments: optional_list(parser, |parser| parser.parse_expr().sql())? })
}

fn optional_list<T>(parser: &mut Parser, item: impl FnMut(&mut Parser) -> Result<T>) -> Result<Vec<T>> {
    if parser.peek_token_ref().token == Token::LParen { parser.parenthesized(item) } else { Ok(Vec::new()) }
}

/// VACUUM always does the most that its options can ask for, and statistics are always current.
fn upkeep_tables(parser: &mut Parser) -> Result<Vec<QualifiedName>> {
    const KNOWN: [&str; 11] = [
        "full",
        "freeze",
        "verbose",
        "analyze",
        "analyse",
        "skip_locked",
        "index_cleanup",
        "process_toast",
        "truncate",
        "parallel",
        "disable_page_skipping",
    ];
    if let Some((name, _)) = options(parser, &KNOWN[..5])?.iter().find(|(name, _)| !KNOWN.contains(&name.as_str())) {
        bail!(SyntaxError, "unrecognized option \"{name}\"");
    }
    if parser.at_statement_end() {
        return Ok(Vec::new());
    }
    parser.list(|parser| {
        let table = QualifiedName::from_ast(&parser.parse_object_name(false).sql()?)?;
        optional_list(parser, |parser| parser.name())?;
        parser.eat_one_of(&[("ALL", ()), ("INDEX", ()), ("COLUMNS", ())]);
        if parser.sees("SET") {
            return Err(Error::unsupported("an option of UPDATE STATISTICS").with_hint("Statistics need no tuning."));
        }
        Ok(table)
    })
}
