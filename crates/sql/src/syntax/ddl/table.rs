//! CREATE TABLE, and the column and constraint definitions that ALTER TABLE shares with it.

use bennu_pg::{Error, Result, bail};
use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::pieces::Pieces;
use super::{ColumnName, Ddl, SequenceOption, TableOption, sequence};
use crate::catalog::{Identity, OnCommit, ReferentialAction, Timing};
use crate::error::IntoSql;
use crate::syntax::QualifiedName;
use crate::syntax::words::Words;

#[derive(Clone, Debug)]
pub struct CreateTable {
    pub name: QualifiedName,
    pub if_not_exists: bool,
    pub temporary: bool,
    pub contents: TableContents,
    pub options: Vec<TableOption>,
    pub on_commit: Option<OnCommit>,
}

#[derive(Clone, Debug)]
pub enum TableContents {
    Elements(Vec<TableElement>),
    Query { names: Vec<String>, query: Box<ast::Query>, with_data: bool },
}

#[derive(Clone, Debug)]
pub enum TableElement {
    Column(Box<ColumnDefinition>),
    Constraint(Box<ConstraintDefinition>),
    Like(Like),
}

#[derive(Clone, Debug)]
pub struct ColumnDefinition {
    pub name: ColumnName,
    pub ty: ast::DataType,
    /// `Some` if NULL or NOT NULL was written.
    pub nullable: Option<bool>,
    pub default: Option<DefaultDefinition>,
    /// Those written after the type, in the form that they would have after the columns.
    pub constraints: Vec<ConstraintDefinition>,
}

#[derive(Clone, Debug)]
pub enum DefaultDefinition {
    Expression(ast::Expr),
    Identity(Identity, Vec<SequenceOption>),
    Generated(ast::Expr),
}

#[derive(Clone, Debug)]
pub struct ConstraintDefinition {
    pub name: Option<String>,
    pub rule: RuleDefinition,
    pub not_valid: bool,
}

#[derive(Clone, Debug)]
pub enum RuleDefinition {
    PrimaryKey(Vec<KeyColumn>),
    Unique {
        columns: Vec<ColumnName>,
        include: Vec<ColumnName>,
        nulls_equal: bool,
    },
    /// `PRIMARY KEY USING INDEX` or `UNIQUE USING INDEX`.
    OfIndex {
        index: String,
        primary: bool,
    },
    Check(Box<ast::Expr>),
    ForeignKey(References),
}

#[derive(Clone, Debug)]
pub struct KeyColumn {
    pub name: ColumnName,
    pub descending: bool,
    pub row_timestamp: bool,
    /// The column may go on holding NULL.
    pub nullable: bool,
}

#[derive(Clone, Debug)]
pub struct References {
    pub columns: Vec<ColumnName>,
    pub parent: QualifiedName,
    /// Empty for the parent's primary key.
    pub parent_columns: Vec<ColumnName>,
    pub match_full: bool,
    pub on_delete: ReferentialAction,
    pub on_update: ReferentialAction,
    pub timing: Timing,
}

/// `LIKE source [INCLUDING ..]`.
#[derive(Clone, Debug)]
pub struct Like {
    pub source: QualifiedName,
    /// Each word after INCLUDING (true) or EXCLUDING (false), in order.
    choices: Vec<(bool, String)>,
}

impl CreateTable {
    pub fn has_query(&self) -> bool {
        matches!(self.contents, TableContents::Query { .. })
    }
}

impl Like {
    /// Whether `defaults`, `indexes` or the like are copied. The last word on it counts.
    pub fn includes(&self, what: &str) -> bool {
        self.choices.iter().rfind(|(_, word)| word == what || word == "all").is_some_and(|(included, _)| *included)
    }
}

pub(super) fn parse(parser: &mut Parser, temporary: bool) -> Result<Ddl> {
    let if_not_exists = parser.eat("IF NOT EXISTS");
    let name = parser.qualified_name()?;
    parser.refuse(&["PARTITION OF", "OF"])?;
    let names_only = matches!(parser.peek_tokens(), [Token::LParen, Token::Word(_), Token::Comma | Token::RParen]);
    let names = if names_only { parser.parenthesized(Words::name)? } else { Vec::new() };
    let elements = if parser.sees_token(&Token::LParen) { Some(elements(parser)?) } else { None };

    parser.refuse(&["INHERITS", "PARTITION BY"])?;
    if let Some(method) = parser.after("USING", Words::name)?.filter(|method| method != "heap") {
        return Err(Error::unsupported(format!("table access method \"{method}\"")));
    }
    parser.eat("WITHOUT OIDS");
    let options = parser.options()?;
    let on_commit = parser.eat_one_of(&[
        ("ON COMMIT PRESERVE ROWS", OnCommit::PreserveRows),
        ("ON COMMIT DELETE ROWS", OnCommit::DeleteRows),
        ("ON COMMIT DROP", OnCommit::Drop),
    ]);
    parser.tablespace()?;

    let contents = match elements {
        Some(elements) => TableContents::Elements(elements),
        None => {
            parser.require("AS")?;
            parser.refuse(&["EXECUTE"])?;
            let query = parser.parse_query().sql()?;
            let with_data = parser.eat("WITH DATA") || !parser.eat("WITH NO DATA");
            TableContents::Query { names, query, with_data }
        }
    };
    Ok(Ddl::CreateTable(Box::new(CreateTable { name, if_not_exists, temporary, contents, options, on_commit })))
}

fn elements(parser: &mut Parser) -> Result<Vec<TableElement>> {
    parser.require_token(&Token::LParen)?;
    let mut elements = Vec::new();
    while !parser.consume_token(&Token::RParen) {
        // Phoenix needs no comma before the key.
        if !elements.is_empty() && !sees_key_list(parser) {
            parser.require_token(&Token::Comma)?;
        }
        elements.push(if parser.eat("LIKE") {
            TableElement::Like(like(parser)?)
        } else if sees_constraint(parser) {
            TableElement::Constraint(Box::new(table_constraint(parser)?))
        } else {
            TableElement::Column(Box::new(column(parser)?))
        });
    }
    Ok(elements)
}

/// Whether `[CONSTRAINT [name]] PRIMARY KEY (` comes next.
fn sees_key_list(parser: &Parser) -> bool {
    let is = |token: &Token, text: &str| matches!(token, Token::Word(word) if word.value.eq_ignore_ascii_case(text));
    let tokens: [Token; 5] = parser.peek_tokens();
    let starts = if parser.sees("CONSTRAINT") { 1..3 } else { 0..1 };
    starts
        .into_iter()
        .any(|at| is(&tokens[at], "PRIMARY") && is(&tokens[at + 1], "KEY") && tokens[at + 2] == Token::LParen)
}

pub(super) fn sees_constraint(parser: &Parser) -> bool {
    ["CONSTRAINT", "PRIMARY KEY", "UNIQUE", "CHECK", "FOREIGN KEY", "EXCLUDE USING"]
        .iter()
        .any(|word| parser.sees(word))
}

fn like(parser: &mut Parser) -> Result<Like> {
    const PARTS: [&str; 10] = [
        "all",
        "comments",
        "compression",
        "constraints",
        "defaults",
        "generated",
        "identity",
        "indexes",
        "statistics",
        "storage",
    ];
    let mut like = Like { source: parser.qualified_name()?, choices: Vec::new() };
    while let Some(included) = parser.eat_one_of(&[("INCLUDING", true), ("EXCLUDING", false)]) {
        like.choices.push((included, parser.one_of(&PARTS.map(|part| (part, part)))?.to_owned()));
    }
    Ok(like)
}

pub(super) fn column(parser: &mut Parser) -> Result<ColumnDefinition> {
    let name = parser.column_name()?;
    let ty = parser.column_type()?;
    // Compression is chosen by family.
    parser.after("COMPRESSION", |parser| parser.one_of(&[("pglz", ()), ("lz4", ()), ("default", ())]))?;
    let mut column = ColumnDefinition { name, ty, nullable: None, default: None, constraints: Vec::new() };
    while !sees_key_list(parser) {
        parser.collation()?;
        let name = parser.after("CONSTRAINT", Words::name)?;
        if let Some(nullable) = parser.eat_one_of(&[("NOT NULL", false), ("NULL", true)]) {
            if column.nullable.replace(nullable) == Some(!nullable) {
                bail!(SyntaxError, "conflicting NULL/NOT NULL declarations for column \"{}\"", column.name);
            }
        } else if let Some(default) = default(parser)? {
            if column.default.replace(default).is_some() {
                bail!(SyntaxError, "multiple default values specified for column \"{}\"", column.name);
            }
        } else if let Some(mut rule) = column_rule(parser, &column.name)? {
            index_options(parser, &mut rule)?;
            refuse_deferring(parser)?;
            column.constraints.push(ConstraintDefinition { name, rule, not_valid: false });
        } else if name.is_some() {
            return Err(parser.unexpected());
        } else if parser.eat("ENCODED_QUALIFIER") {
            // The column's name inside HBase, which Phoenix's SHOW CREATE TABLE gives.
            parser.integer()?;
        } else {
            break;
        }
    }
    Ok(column)
}

fn default(parser: &mut Parser) -> Result<Option<DefaultDefinition>> {
    if parser.eat("DEFAULT") {
        return Ok(Some(DefaultDefinition::Expression(parser.parse_expr().sql()?)));
    }
    if let Some((identity, options)) = identity(parser)? {
        return Ok(Some(DefaultDefinition::Identity(identity, options)));
    }
    parser.after("GENERATED ALWAYS AS", |parser| {
        let expression = parser.expression_in_parentheses()?;
        parser.require("STORED")?;
        Ok(DefaultDefinition::Generated(expression))
    })
}

pub(super) fn identity(parser: &mut Parser) -> Result<Option<(Identity, Vec<SequenceOption>)>> {
    let forms =
        [("GENERATED ALWAYS AS IDENTITY", Identity::Always), ("GENERATED BY DEFAULT AS IDENTITY", Identity::ByDefault)];
    let Some(identity) = parser.eat_one_of(&forms) else { return Ok(None) };
    let mut options = Vec::new();
    if parser.consume_token(&Token::LParen) {
        options = sequence::options(parser)?;
        parser.require_token(&Token::RParen)?;
    }
    Ok(Some((identity, options)))
}

fn column_rule(parser: &mut Parser, column: &ColumnName) -> Result<Option<RuleDefinition>> {
    Ok(Some(if parser.eat("PRIMARY KEY") {
        RuleDefinition::PrimaryKey(vec![key_column(parser, column.clone())])
    } else if parser.eat("UNIQUE") {
        RuleDefinition::Unique { nulls_equal: nulls_equal(parser), columns: vec![column.clone()], include: Vec::new() }
    } else if parser.eat("CHECK") {
        check(parser)?
    } else if parser.sees("REFERENCES") {
        references(parser, vec![column.clone()])?
    } else {
        return Ok(None);
    }))
}

pub(super) fn table_constraint(parser: &mut Parser) -> Result<ConstraintDefinition> {
    let name = if parser.eat("CONSTRAINT") && !parser.sees("PRIMARY KEY") { Some(parser.name()?) } else { None };
    parser.refuse(&["EXCLUDE"])?;
    let of_index = parser.eat_one_of(&[("PRIMARY KEY USING INDEX", true), ("UNIQUE USING INDEX", false)]);
    let mut rule = if let Some(primary) = of_index {
        RuleDefinition::OfIndex { index: parser.name()?, primary }
    } else if parser.eat("PRIMARY KEY") {
        let columns = parser.parenthesized(|parser| parser.column_name().map(|name| key_column(parser, name)))?;
        // The rows are stored in key order, so the key already covers every column.
        include(parser)?;
        RuleDefinition::PrimaryKey(columns)
    } else if parser.eat("UNIQUE") {
        let nulls_equal = nulls_equal(parser);
        RuleDefinition::Unique {
            nulls_equal,
            columns: parser.parenthesized(Pieces::column_name)?,
            include: include(parser)?,
        }
    } else if parser.eat("CHECK") {
        check(parser)?
    } else {
        parser.require("FOREIGN KEY")?;
        let columns = parser.parenthesized(Pieces::column_name)?;
        references(parser, columns)?
    };
    index_options(parser, &mut rule)?;
    refuse_deferring(parser)?;
    Ok(ConstraintDefinition { name, rule, not_valid: parser.eat("NOT VALID") })
}

fn key_column(parser: &mut Parser, name: ColumnName) -> KeyColumn {
    let descending = parser.eat_one_of(&[("ASC", false), ("DESC", true)]) == Some(true);
    KeyColumn { name, descending, row_timestamp: parser.eat("ROW_TIMESTAMP"), nullable: false }
}

/// `descending = '1,3'` and the like, which mark key columns by position. pg_dump can write a key's order only so.
fn apply_key_option(columns: &mut [KeyColumn], option: &TableOption) -> Result<()> {
    let mark: fn(&mut KeyColumn) = match option.name.as_str() {
        "descending" => |column| column.descending = true,
        "row_timestamp" => |column| column.row_timestamp = true,
        "nullable" => |column| column.nullable = true,
        other => bail!(InvalidParameterValue, "unrecognized parameter \"{other}\""),
    };
    for position in option.value.iter().flat_map(|value| value.0.split(',')) {
        match position.trim().parse::<usize>().ok().and_then(|position| columns.get_mut(position.checked_sub(1)?)) {
            Some(column) => mark(column),
            None => bail!(InvalidParameterValue, "the primary key has no column at position \"{position}\""),
        }
    }
    Ok(())
}

pub(super) fn nulls_equal(parser: &mut Parser) -> bool {
    parser.eat_one_of(&[("NULLS NOT DISTINCT", true), ("NULLS DISTINCT", false)]) == Some(true)
}

pub(super) fn include(parser: &mut Parser) -> Result<Vec<ColumnName>> {
    Ok(parser.after("INCLUDE", |parser| parser.parenthesized(Pieces::column_name))?.unwrap_or_default())
}

fn check(parser: &mut Parser) -> Result<RuleDefinition> {
    let condition = parser.expression_in_parentheses()?;
    parser.eat("NO INHERIT");
    Ok(RuleDefinition::Check(Box::new(condition)))
}

fn references(parser: &mut Parser, columns: Vec<ColumnName>) -> Result<RuleDefinition> {
    parser.require("REFERENCES")?;
    let parent = parser.qualified_name()?;
    let parent_columns = parser.optional_list(Pieces::column_name)?;
    parser.refuse(&["MATCH PARTIAL"])?;
    let match_full = parser.eat_one_of(&[("MATCH FULL", true), ("MATCH SIMPLE", false)]) == Some(true);
    let (mut on_delete, mut on_update) = Default::default();
    while let Some(deletes) = parser.eat_one_of(&[("ON DELETE", true), ("ON UPDATE", false)]) {
        *if deletes { &mut on_delete } else { &mut on_update } = parser.one_of(&ReferentialAction::WORDS)?;
        if parser.sees_token(&Token::LParen) {
            return Err(Error::unsupported("a column list after SET NULL or SET DEFAULT"));
        }
    }
    let timing = timing(parser)?;
    Ok(RuleDefinition::ForeignKey(References {
        columns,
        parent,
        parent_columns,
        match_full,
        on_delete,
        on_update,
        timing,
    }))
}

pub(super) fn timing(parser: &mut Parser) -> Result<Timing> {
    let (mut deferrable, mut deferred) = (None, false);
    loop {
        if let Some(said) = parser.eat_one_of(&[("DEFERRABLE", true), ("NOT DEFERRABLE", false)]) {
            deferrable = Some(said);
        } else if let Some(said) = parser.eat_one_of(&[("INITIALLY DEFERRED", true), ("INITIALLY IMMEDIATE", false)]) {
            deferred = said;
        } else {
            break;
        }
    }
    match (deferrable, deferred) {
        (Some(false), true) => bail!(SyntaxError, "constraint declared INITIALLY DEFERRED must be DEFERRABLE"),
        (_, true) => Ok(Timing::Deferred),
        (Some(true), false) => Ok(Timing::Immediate),
        _ => Ok(Timing::NotDeferrable),
    }
}

/// The options of a constraint's index. Those that say how PostgreSQL would lay it out have no effect.
fn index_options(parser: &mut Parser, rule: &mut RuleDefinition) -> Result<()> {
    if !matches!(rule, RuleDefinition::PrimaryKey(_) | RuleDefinition::Unique { .. }) {
        return Ok(());
    }
    let options = parser.after("WITH", |parser| parser.parenthesized(Pieces::option))?.unwrap_or_default();
    for option in options.iter().filter(|option| !["fillfactor", "deduplicate_items"].contains(&&*option.name)) {
        match rule {
            RuleDefinition::PrimaryKey(columns) => apply_key_option(columns, option)?,
            _ => bail!(InvalidParameterValue, "unrecognized parameter \"{}\"", option.name),
        }
    }
    parser.after("USING INDEX", Pieces::tablespace).map(drop)
}

fn refuse_deferring(parser: &mut Parser) -> Result<()> {
    match timing(parser)? {
        Timing::NotDeferrable => Ok(()),
        _ => Err(Error::unsupported("a DEFERRABLE constraint other than a foreign key")),
    }
}
