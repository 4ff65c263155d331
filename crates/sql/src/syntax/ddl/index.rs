//! CREATE INDEX.

use bennu_pg::{Error, Result};
use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::pieces::Pieces;
use super::{ColumnName, Ddl, TableOption, table};
use crate::error::IntoSql;
use crate::syntax::QualifiedName;
use crate::syntax::words::Words;

#[derive(Clone, Debug)]
pub struct CreateIndex {
    pub name: Option<String>,
    pub table: QualifiedName,
    pub if_not_exists: bool,
    pub unique: bool,
    pub nulls_equal: bool,
    pub elements: Vec<IndexElement>,
    pub include: Vec<ColumnName>,
    pub predicate: Option<ast::Expr>,
    pub options: Vec<TableOption>,
    /// Words that ask for another way to build or keep the index, which would give the same results.
    pub ineffective: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct IndexElement {
    pub expression: ast::Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

pub(super) fn starts(parser: &Parser) -> bool {
    ["INDEX", "UNIQUE", "UNCOVERED", "LOCAL INDEX"].iter().any(|phrase| parser.sees(phrase))
}

pub(super) fn parse(parser: &mut Parser) -> Result<Ddl> {
    let mut ineffective = Vec::new();
    let mut note = |parser: &mut Parser, word: &str| ineffective.extend(parser.eat(word).then(|| word.to_owned()));
    let unique = parser.eat("UNIQUE");
    note(parser, "UNCOVERED");
    note(parser, "LOCAL");
    parser.require("INDEX")?;
    note(parser, "CONCURRENTLY");
    let if_not_exists = parser.eat("IF NOT EXISTS");
    let name = if parser.sees("ON") && !if_not_exists { None } else { Some(parser.name()?) };
    parser.require("ON")?;
    let table = parser.table_name()?;
    let method = parser.after("USING", Words::name)?.filter(|method| method != "btree");
    if let Some(method) = method.as_ref().filter(|method| !["hash", "brin"].contains(&method.as_str())) {
        return Err(Error::unsupported(format!("index method \"{method}\"")));
    }
    let elements = parser.parenthesized(element)?;
    let include = table::include(parser)?;
    let nulls_equal = table::nulls_equal(parser);
    let mut options = parser.options()?;
    parser.tablespace()?;
    let predicate = parser.after("WHERE", |parser| parser.parse_expr().sql())?;
    note(parser, "ASYNC");
    options.extend(parser.options()?);
    ineffective.extend(method.map(|method| format!("USING {method}")));
    let index = CreateIndex {
        name,
        table,
        if_not_exists,
        unique,
        nulls_equal,
        elements,
        include,
        predicate,
        options,
        ineffective,
    };
    Ok(Ddl::CreateIndex(Box::new(index)))
}

fn element(parser: &mut Parser) -> Result<IndexElement> {
    let expression = parser.parse_expr().sql()?;
    if matches!(&parser.peek_token_ref().token, Token::Word(word) if word.value.ends_with("_ops")) {
        // Text sorts by bytes already, so the pattern classes are the plain ones.
        let class = parser.name()?;
        if !class.ends_with("_pattern_ops")
            && !["text_ops", "varchar_ops", "int4_ops", "int8_ops"].contains(&class.as_str())
        {
            return Err(Error::unsupported(format!("operator class \"{class}\"")));
        }
    }
    let descending = parser.eat_one_of(&[("ASC", false), ("DESC", true)]) == Some(true);
    let nulls_first = parser.eat_one_of(&[("NULLS FIRST", true), ("NULLS LAST", false)]).unwrap_or(descending);
    Ok(IndexElement { expression, descending, nulls_first })
}

/// Phoenix's `index ON table`. Gives the table, in whose schema the index is.
pub(super) fn on_table(parser: &mut Parser, index: &mut QualifiedName) -> Result<Option<QualifiedName>> {
    let table = parser.after("ON", Pieces::qualified_name)?;
    if let Some(table) = &table {
        index.schema = table.schema.clone().or(index.schema.take());
    }
    Ok(table)
}
