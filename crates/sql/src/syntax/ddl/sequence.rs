//! CREATE SEQUENCE, and the options that ALTER SEQUENCE and identity columns share with it.

use std::mem::discriminant;

use bennu_pg::{Result, bail};
use sqlparser::ast;
use sqlparser::parser::Parser;

use super::Ddl;
use super::pieces::Pieces;
use crate::error::IntoSql;
use crate::syntax::QualifiedName;
use crate::syntax::words::Words;

#[derive(Clone, Debug)]
pub struct CreateSequence {
    pub name: QualifiedName,
    pub if_not_exists: bool,
    pub temporary: bool,
    pub options: Vec<SequenceOption>,
}

#[derive(Clone, Debug)]
pub enum SequenceOption {
    As(ast::DataType),
    Increment(i64),
    Min(Option<i64>),
    Max(Option<i64>),
    Start(i64),
    Restart(Option<i64>),
    Cache(i64),
    Cycle(bool),
    /// `[schema.]table.column`, or nothing for NONE.
    OwnedBy(Vec<String>),
    /// The name of an identity column's sequence.
    Name(QualifiedName),
}

pub(super) fn parse(parser: &mut Parser, temporary: bool) -> Result<Ddl> {
    let if_not_exists = parser.eat("IF NOT EXISTS");
    let name = parser.qualified_name()?;
    Ok(Ddl::CreateSequence(CreateSequence { name, if_not_exists, temporary, options: options(parser)? }))
}

pub(super) fn options(parser: &mut Parser) -> Result<Vec<SequenceOption>> {
    let mut options: Vec<SequenceOption> = Vec::new();
    while let Some(option) = option(parser)? {
        if options.iter().any(|earlier| discriminant(earlier) == discriminant(&option)) {
            bail!(SyntaxError, "conflicting or redundant options");
        }
        options.push(option);
    }
    Ok(options)
}

/// At least one option.
pub(super) fn some_options(parser: &mut Parser) -> Result<Vec<SequenceOption>> {
    let options = options(parser)?;
    if options.is_empty() { Err(parser.unexpected()) } else { Ok(options) }
}

fn option(parser: &mut Parser) -> Result<Option<SequenceOption>> {
    Ok(Some(if parser.eat("AS") {
        SequenceOption::As(parser.parse_data_type().sql()?)
    } else if parser.eat("INCREMENT BY") || parser.eat("INCREMENT") {
        SequenceOption::Increment(parser.integer()?)
    } else if parser.eat("MINVALUE") {
        SequenceOption::Min(Some(parser.integer()?))
    } else if parser.eat("MAXVALUE") {
        SequenceOption::Max(Some(parser.integer()?))
    } else if parser.eat("START WITH") || parser.eat("START") {
        SequenceOption::Start(parser.integer()?)
    } else if parser.eat("RESTART WITH") {
        SequenceOption::Restart(Some(parser.integer()?))
    } else if parser.eat("RESTART") {
        SequenceOption::Restart(parser.sees_number().then(|| parser.integer()).transpose()?)
    } else if parser.eat("CACHE") {
        SequenceOption::Cache(parser.integer()?)
    } else if parser.eat("OWNED BY") {
        SequenceOption::OwnedBy(if parser.eat("NONE") { Vec::new() } else { parser.dotted_names()? })
    } else if parser.eat("SEQUENCE NAME") {
        SequenceOption::Name(parser.qualified_name()?)
    } else {
        return Ok(parser.eat_one_of(&[
            ("NO MINVALUE", SequenceOption::Min(None)),
            ("NO MAXVALUE", SequenceOption::Max(None)),
            ("NO CYCLE", SequenceOption::Cycle(false)),
            ("CYCLE", SequenceOption::Cycle(true)),
        ]));
    }))
}
