//! The syntax of COPY: today's list of options, and the older words that drivers still send.
//!
//! Both are read into one list of named options. What the names and values mean is decided when the statement is bound.

use bennu_pg::Result;
use sqlparser::ast::{Expr, ObjectName, Query};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::error::unexpected;
use super::words::Words;
use super::write::{self, condition};
use crate::error::IntoSql;

#[derive(Debug, Clone, PartialEq)]
pub struct Statement {
    pub transfer: Transfer,
    pub endpoint: Endpoint,
    pub options: Vec<CopyOption>,
}

impl Statement {
    /// Whether a read-only transaction must refuse it.
    pub fn writes(&self) -> bool {
        matches!(self.transfer, Transfer::IntoTable { .. } | Transfer::OutOfWrite(_))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Transfer {
    IntoTable { table: ObjectName, columns: Vec<ObjectName>, condition: Option<Box<Expr>> },
    OutOfTable { table: ObjectName, columns: Vec<ObjectName> },
    OutOfQuery(Box<Query>),
    OutOfWrite(write::Statement),
}

/// The other end of the transfer. Only the client is ever served, so a file's or program's name is not kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Endpoint {
    Client,
    File,
    Program,
}

#[derive(Debug, Clone, PartialEq)]
pub struct CopyOption {
    /// In lower case.
    pub name: String,
    pub value: OptionValue,
}

#[derive(Debug, Clone, PartialEq)]
pub enum OptionValue {
    Absent,
    Text(String),
    AllColumns,
    Columns(Vec<String>),
}

/// Reads a COPY statement, or nothing if another kind of statement begins here.
pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    if !parser.eat("COPY") {
        return Ok(None);
    }
    let mut options = Vec::new();
    if parser.eat("BINARY") {
        options.push(option("format", OptionValue::Text("binary".into())));
    }
    let mut transfer = transfer(parser)?;
    let endpoint = endpoint(parser)?;

    if parser.eat("USING DELIMITERS") || parser.eat("DELIMITERS") {
        options.push(option("delimiter", string(parser)?));
    }
    parser.eat("WITH");
    if parser.peek_token_ref().token == Token::LParen {
        options.extend(parser.parenthesized(listed_option)?);
    } else {
        while let Some(option) = old_option(parser)? {
            options.push(option);
        }
    }
    if let Transfer::IntoTable { condition: filter, .. } = &mut transfer {
        *filter = condition(parser)?.map(Box::new);
    }
    Ok(Some(Statement { transfer, endpoint, options }))
}

fn transfer(parser: &mut Parser) -> Result<Transfer> {
    if parser.consume_token(&Token::LParen) {
        let transfer = match write::parse(parser)? {
            Some(statement) => Transfer::OutOfWrite(statement),
            None => Transfer::OutOfQuery(parser.parse_query().sql()?),
        };
        parser.expect_token(&Token::RParen).sql()?;
        parser.require("TO")?;
        return Ok(transfer);
    }
    let table = parser.parse_object_name(false).sql()?;
    let mut columns = Vec::new();
    if parser.consume_token(&Token::LParen) {
        columns = parser.list(|parser| parser.parse_object_name(false).sql())?;
        parser.expect_token(&Token::RParen).sql()?;
    }
    Ok(match parser.expect_one_of_keywords(&[Keyword::FROM, Keyword::TO]).sql()? {
        Keyword::FROM => Transfer::IntoTable { table, columns, condition: None },
        _ => Transfer::OutOfTable { table, columns },
    })
}

fn endpoint(parser: &mut Parser) -> Result<Endpoint> {
    if parser.parse_one_of_keywords(&[Keyword::STDIN, Keyword::STDOUT]).is_some() {
        return Ok(Endpoint::Client);
    }
    let endpoint = if parser.eat("PROGRAM") { Endpoint::Program } else { Endpoint::File };
    string(parser)?;
    Ok(endpoint)
}

fn listed_option(parser: &mut Parser) -> Result<CopyOption> {
    let name = parser.parse_identifier().sql()?.value.to_lowercase();
    let value = match &parser.peek_token_ref().token {
        Token::Comma | Token::RParen => OptionValue::Absent,
        Token::LParen => OptionValue::Columns(parser.parenthesized(Words::name)?),
        Token::Mul => columns(parser)?,
        Token::Number(text, _) => {
            let text = text.clone();
            parser.advance_token();
            OptionValue::Text(text)
        }
        Token::Word(word) => {
            let text = if word.quote_style.is_some() { word.value.clone() } else { word.value.to_lowercase() };
            parser.advance_token();
            OptionValue::Text(text)
        }
        _ => string(parser)?,
    };
    Ok(CopyOption { name, value })
}

fn old_option(parser: &mut Parser) -> Result<Option<CopyOption>> {
    let mut next_of = |words: &[&'static str]| words.iter().copied().find(|word| parser.eat(word));
    if let Some(format) = next_of(&["binary", "csv"]) {
        return Ok(Some(option("format", OptionValue::Text(format.into()))));
    }
    if let Some(flag) = next_of(&["header", "freeze", "upsert"]) {
        return Ok(Some(option(flag, OptionValue::Absent)));
    }
    if let Some(name) = next_of(&["delimiter", "null", "quote", "escape", "encoding"]) {
        parser.eat("AS");
        return Ok(Some(option(name, string(parser)?)));
    }
    let name = if parser.eat("FORCE QUOTE") {
        "force_quote"
    } else if parser.eat("FORCE NOT NULL") {
        "force_not_null"
    } else if parser.eat("FORCE NULL") {
        "force_null"
    } else {
        return Ok(None);
    };
    Ok(Some(option(name, columns(parser)?)))
}

fn option(name: &str, value: OptionValue) -> CopyOption {
    CopyOption { name: name.to_owned(), value }
}

fn columns(parser: &mut Parser) -> Result<OptionValue> {
    match parser.consume_token(&Token::Mul) {
        true => Ok(OptionValue::AllColumns),
        false => parser.list(Words::name).map(OptionValue::Columns),
    }
}

fn string(parser: &mut Parser) -> Result<OptionValue> {
    let token = parser.next_token();
    match token.token {
        Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) | Token::UnicodeStringLiteral(text) => {
            Ok(OptionValue::Text(text))
        }
        Token::DollarQuotedString(text) => Ok(OptionValue::Text(text.value)),
        _ => Err(unexpected(&token)),
    }
}
