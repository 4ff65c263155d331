//! The grammar of statements that change the catalog, in PostgreSQL's forms and in Phoenix's.
//!
//! Invariant: every clause that is read either reaches the tree, cannot change any result, or is refused here.

mod access;
mod alter;
mod index;
mod pieces;
mod sequence;
mod show;
mod table;
mod view;

use bennu_pg::{Error, Result, error};
use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

pub use self::access::{GrantScope, GrantTarget, Grants, RoleName, RoleOption, SettingChange};
pub use self::alter::{Alteration, ColumnChange, Retype};
pub use self::index::{CreateIndex, IndexElement};
pub(super) use self::pieces::Pieces;
pub use self::pieces::{ColumnName, OptionValue, TableOption};
pub use self::sequence::{CreateSequence, SequenceOption};
pub use self::show::show;
pub use self::table::{
    ColumnDefinition, ConstraintDefinition, CreateTable, DefaultDefinition, KeyColumn, Like, References,
    RuleDefinition, TableContents, TableElement,
};
pub use self::view::CreateView;
use super::words::Words;
use crate::syntax::QualifiedName;

#[derive(Clone, Debug)]
pub enum Ddl {
    CreateTable(Box<CreateTable>),
    CreateIndex(Box<CreateIndex>),
    CreateView(Box<CreateView>),
    CreateSequence(CreateSequence),
    /// With no name, the schema takes its owner's.
    CreateSchema {
        name: Option<String>,
        owner: Option<RoleName>,
        if_not_exists: bool,
    },
    CreateDatabase {
        name: String,
        options: Vec<TableOption>,
    },
    CreateRole {
        name: String,
        options: Vec<RoleOption>,
    },
    AlterRole {
        role: RoleName,
        options: Vec<RoleOption>,
    },
    Alter {
        kind: ObjectKind,
        name: QualifiedName,
        if_exists: bool,
        alterations: Vec<Alteration>,
    },
    Drop {
        kind: ObjectKind,
        names: Vec<QualifiedName>,
        if_exists: bool,
        cascade: bool,
    },
    /// Phoenix's form, which names the table too.
    DropIndexOn {
        index: QualifiedName,
        table: QualifiedName,
        if_exists: bool,
    },
    Truncate {
        tables: Vec<QualifiedName>,
        restart_identity: bool,
        cascade: bool,
    },
    Comment {
        target: CommentTarget,
        text: Option<String>,
    },
    Lock {
        tables: Vec<QualifiedName>,
        strength: LockStrength,
        nowait: bool,
    },
    Reindex(QualifiedName),
    Grant(Grants),
    /// REASSIGN OWNED, or with no heir DROP OWNED.
    Owned {
        roles: Vec<RoleName>,
        heir: Option<RoleName>,
        cascade: bool,
    },
}

impl Ddl {
    /// The command tag, which is also what messages call the statement.
    pub fn tag(&self) -> &'static str {
        const ALTER: [&str; 7] = [
            "ALTER TABLE",
            "ALTER VIEW",
            "ALTER INDEX",
            "ALTER SEQUENCE",
            "ALTER SCHEMA",
            "ALTER DATABASE",
            "ALTER ROLE",
        ];
        const DROP: [&str; 7] =
            ["DROP TABLE", "DROP VIEW", "DROP INDEX", "DROP SEQUENCE", "DROP SCHEMA", "DROP DATABASE", "DROP ROLE"];
        match self {
            Self::CreateTable(table) if table.has_query() => "CREATE TABLE AS",
            Self::CreateTable(_) => "CREATE TABLE",
            Self::CreateIndex(_) => "CREATE INDEX",
            Self::CreateView(_) => "CREATE VIEW",
            Self::CreateSequence(_) => "CREATE SEQUENCE",
            Self::CreateSchema { .. } => "CREATE SCHEMA",
            Self::CreateDatabase { .. } => "CREATE DATABASE",
            Self::CreateRole { .. } => "CREATE ROLE",
            Self::AlterRole { .. } => "ALTER ROLE",
            Self::Alter { kind, .. } => ALTER[*kind as usize],
            Self::Drop { kind, .. } => DROP[*kind as usize],
            Self::DropIndexOn { .. } => "DROP INDEX",
            Self::Truncate { .. } => "TRUNCATE TABLE",
            Self::Comment { .. } => "COMMENT",
            Self::Lock { .. } => "LOCK TABLE",
            Self::Reindex(_) => "REINDEX",
            Self::Grant(grants) => grants.tag(),
            Self::Owned { heir: Some(_), .. } => "REASSIGN OWNED",
            Self::Owned { .. } => "DROP OWNED",
        }
    }

    /// Whether a read-only transaction must refuse it.
    pub fn writes(&self) -> bool {
        !matches!(self, Self::Lock { .. })
    }

    /// Whether it runs only inside a transaction block.
    pub fn needs_block(&self) -> bool {
        matches!(self, Self::Lock { .. })
    }

    /// Whether it runs only outside a transaction block.
    pub fn needs_own_transaction(&self) -> bool {
        matches!(self, Self::CreateDatabase { .. } | Self::Drop { kind: ObjectKind::Database, .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Table,
    View,
    Index,
    Sequence,
    Schema,
    Database,
    Role,
}

#[derive(Clone, Debug)]
pub enum CommentTarget {
    Object(ObjectKind, QualifiedName),
    /// `[schema.]relation.[family.]column`, which only the catalog can take apart.
    Column(Vec<String>),
    Constraint {
        name: String,
        table: QualifiedName,
    },
}

/// PostgreSQL's eight lock modes, by whom they make wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockStrength {
    /// Nobody: a snapshot protects its reader.
    Read,
    /// DDL, and those who hold one of the two below.
    Write,
    /// DDL and writers.
    Share,
    Exclusive,
}

const KINDS: [(&str, ObjectKind); 9] = [
    ("TABLE", ObjectKind::Table),
    ("VIEW", ObjectKind::View),
    ("INDEX", ObjectKind::Index),
    ("SEQUENCE", ObjectKind::Sequence),
    ("SCHEMA", ObjectKind::Schema),
    ("DATABASE", ObjectKind::Database),
    ("ROLE", ObjectKind::Role),
    ("USER", ObjectKind::Role),
    ("GROUP", ObjectKind::Role),
];

const NO_FUNCTIONS: &str = "Use a view, or compute the value in the application.";

/// What PostgreSQL or Phoenix can create and Bennu cannot, each with the nearest thing to use.
const MISSING_KINDS: [(&str, &str); 28] = [
    ("CDC", "changes('table', since) lists the changes of any table."),
    ("MATERIALIZED VIEW", "Use CREATE TABLE AS, or a view."),
    ("FUNCTION", NO_FUNCTIONS),
    ("PROCEDURE", "Send the statements in one transaction."),
    ("TRIGGER", "Poll changes('table', since), or use a generated column."),
    ("TYPE", "Use text with a CHECK for an enum, and jsonb for a composite."),
    ("DOMAIN", "Use the base type with a CHECK."),
    ("POLICY", "Use MULTI_TENANT, or a view."),
    ("PUBLICATION", "Poll changes('table', since)."),
    ("RECURSIVE VIEW", "Use a view over WITH RECURSIVE."),
    ("EXTENSION", "gen_random_uuid() and sha256() are built in."),
    ("ACCESS METHOD", ""),
    ("AGGREGATE", ""),
    ("CAST", ""),
    ("COLLATION", ""),
    ("CONSTRAINT TRIGGER", ""),
    ("CONVERSION", ""),
    ("EVENT TRIGGER", ""),
    ("EXTERNAL TABLE", ""),
    ("FOREIGN", ""),
    ("LANGUAGE", ""),
    ("OPERATOR", ""),
    ("RULE", ""),
    ("SERVER", ""),
    ("STATISTICS", ""),
    ("SUBSCRIPTION", ""),
    ("SYSTEM", ""),
    ("TABLESPACE", ""),
];

/// Reads a statement if it is DDL, and otherwise consumes nothing.
pub fn parse(parser: &mut Parser) -> Result<Option<Ddl>> {
    type Rest = fn(&mut Parser) -> Result<Ddl>;
    let verbs: [(&str, Rest); 18] = [
        ("ALTER DEFAULT PRIVILEGES", access::default_grants),
        ("DROP OWNED BY", |parser| access::owned(parser, false)),
        ("REASSIGN OWNED BY", |parser| access::owned(parser, true)),
        ("TRACE", |_| Err(Error::unsupported("TRACE").with_hint("Use EXPLAIN ANALYZE."))),
        ("ADD JARS", |_| Err(Error::unsupported("ADD JARS").with_hint(NO_FUNCTIONS))),
        ("LIST JARS", |_| Err(Error::unsupported("LIST JARS").with_hint(NO_FUNCTIONS))),
        ("DELETE JAR", |_| Err(Error::unsupported("DELETE JAR").with_hint(NO_FUNCTIONS))),
        ("OPEN", |_| Err(Error::unsupported("OPEN").with_hint("DECLARE opens its cursor, within a transaction."))),
        ("ALTER SESSION", |_| Err(Error::unsupported("ALTER SESSION").with_hint("Every read is consistent. Use SET."))),
        ("CREATE", create),
        ("ALTER", alter::parse),
        ("DROP", drop),
        ("TRUNCATE", truncate),
        ("COMMENT ON", comment),
        ("LOCK", lock),
        ("REINDEX", reindex),
        ("GRANT", |parser| access::grants(parser, true)),
        ("REVOKE", |parser| access::grants(parser, false)),
    ];
    let start = parser.index();
    let statement = parser.eat_one_of(&verbs).map(|rest| rest(parser)).transpose()?;
    (start..parser.index()).try_for_each(|index| check_printable(&parser.token_at(index).token))?;
    Ok(statement)
}

/// Definitions are stored as text, and sqlparser prints these names as others.
fn check_printable(token: &Token) -> Result<()> {
    match token {
        Token::Word(word) if word.value.is_empty() => Err(error!(SyntaxError, "zero-length delimited identifier")),
        Token::Word(word) if word.value.contains("\"\"") || word.value.contains("\\\"") => {
            Err(Error::unsupported("a name in which a double quote follows another, or a backslash,"))
        }
        _ => Ok(()),
    }
}

/// The CREATE TABLE that a query stands for, if it has an INTO clause.
pub fn select_into(query: &mut ast::Query) -> Result<Option<Ddl>> {
    let mut first = &mut *query.body;
    while let ast::SetExpr::SetOperation { left, .. } = first {
        first = left;
    }
    let into = if let ast::SetExpr::Select(select) = first { select.into.take() } else { None };
    let Some(ast::SelectInto { temporary, name, .. }) = into else { return Ok(None) };
    let query = Box::new(query.clone());
    let (name, contents) =
        (QualifiedName::from_ast(&name)?, TableContents::Query { names: Vec::new(), query, with_data: true });
    let table = CreateTable { name, if_not_exists: false, temporary, contents, options: Vec::new(), on_commit: None };
    Ok(Some(Ddl::CreateTable(Box::new(table))))
}

/// The word after CREATE, ALTER, DROP or COMMENT ON.
fn object_kind(parser: &mut Parser, verb: &str) -> Result<ObjectKind> {
    parser.eat_one_of(&KINDS).ok_or_else(|| missing_kind(parser, verb))
}

fn missing_kind(parser: &Parser, verb: &str) -> Error {
    match MISSING_KINDS.iter().find(|(kind, _)| parser.sees(kind)) {
        Some((kind, "")) => Error::unsupported(format!("{verb} {kind}")),
        Some((kind, hint)) => Error::unsupported(format!("{verb} {kind}")).with_hint(*hint),
        None => parser.unexpected(),
    }
}

fn create(parser: &mut Parser) -> Result<Ddl> {
    if index::starts(parser) {
        return index::parse(parser);
    }
    let replace = parser.eat("OR REPLACE");
    let _ = parser.eat("GLOBAL") || parser.eat("LOCAL");
    let temporary = parser.eat("TEMPORARY") || parser.eat("TEMP");
    // An unlogged table may lose its rows in a crash, and a logged one serves as well. IMMUTABLE is Phoenix's tuning.
    let _ = parser.eat("UNLOGGED") || parser.eat("IMMUTABLE");
    let is_user = parser.sees("USER");
    match (object_kind(parser, "CREATE")?, replace, temporary) {
        (ObjectKind::View, ..) => view::parse(parser, replace, temporary),
        (ObjectKind::Table, false, _) => table::parse(parser, temporary),
        (ObjectKind::Sequence, false, _) => sequence::parse(parser, temporary),
        (ObjectKind::Schema, false, false) => create_schema(parser),
        (ObjectKind::Database, false, false) => create_database(parser),
        (ObjectKind::Role, false, false) => access::create_role(parser, is_user),
        _ => {
            parser.prev_token();
            Err(parser.unexpected())
        }
    }
}

fn create_schema(parser: &mut Parser) -> Result<Ddl> {
    let if_not_exists = parser.eat("IF NOT EXISTS");
    let name = if parser.sees("AUTHORIZATION") { None } else { Some(parser.name()?) };
    let owner = parser.after("AUTHORIZATION", access::role_name)?;
    if parser.sees("CREATE") || parser.sees("GRANT") {
        return Err(Error::unsupported("CREATE SCHEMA with statements inside it"));
    }
    Ok(Ddl::CreateSchema { name, owner, if_not_exists })
}

fn create_database(parser: &mut Parser) -> Result<Ddl> {
    let name = parser.name()?;
    parser.eat("WITH");
    let mut options = Vec::new();
    while !parser.at_statement_end() {
        let name = if parser.eat("CONNECTION LIMIT") { "connection_limit".to_owned() } else { parser.name()? };
        let _ = parser.consume_token(&Token::Eq);
        options.push(TableOption { family: None, name, value: Some(parser.option_value()?) });
    }
    Ok(Ddl::CreateDatabase { name, options })
}

fn drop(parser: &mut Parser) -> Result<Ddl> {
    let kind = object_kind(parser, "DROP")?;
    if kind == ObjectKind::Index {
        parser.eat("CONCURRENTLY");
    }
    let if_exists = parser.eat("IF EXISTS");
    let mut names = parser.list(|parser| parser.object_name(kind))?;
    if let (ObjectKind::Index, [index]) = (kind, names.as_mut_slice())
        && let Some(table) = index::on_table(parser, index)?
    {
        return Ok(Ddl::DropIndexOn { index: index.clone(), table, if_exists });
    }
    let cascade = if kind == ObjectKind::Database { forces(parser)? } else { parser.cascades() };
    Ok(Ddl::Drop { kind, names, if_exists, cascade })
}

/// `[WITH] (FORCE)`, which ends the database's connections as CASCADE drops dependents.
fn forces(parser: &mut Parser) -> Result<bool> {
    if !parser.eat("WITH") && !parser.sees_token(&Token::LParen) {
        return Ok(false);
    }
    parser.parenthesized(|parser| parser.require("FORCE")).map(|_| true)
}

fn truncate(parser: &mut Parser) -> Result<Ddl> {
    parser.eat("TABLE");
    let tables = parser.list(Pieces::table_name)?;
    let restart_identity = parser.eat_one_of(&[("RESTART IDENTITY", true), ("CONTINUE IDENTITY", false)]);
    Ok(Ddl::Truncate { tables, restart_identity: restart_identity == Some(true), cascade: parser.cascades() })
}

fn comment(parser: &mut Parser) -> Result<Ddl> {
    let target = if parser.eat("COLUMN") {
        CommentTarget::Column(parser.dotted_names()?)
    } else if parser.eat("CONSTRAINT") {
        let name = parser.name()?;
        parser.require("ON")?;
        CommentTarget::Constraint { name, table: parser.qualified_name()? }
    } else {
        let kind = object_kind(parser, "COMMENT ON")?;
        CommentTarget::Object(kind, parser.object_name(kind)?)
    };
    parser.require("IS")?;
    let text = if parser.eat("NULL") { None } else { Some(parser.string()?) };
    Ok(Ddl::Comment { target, text: text.filter(|text| !text.is_empty()) })
}

fn lock(parser: &mut Parser) -> Result<Ddl> {
    const MODES: [(&str, LockStrength); 8] = [
        ("ACCESS SHARE MODE", LockStrength::Read),
        ("ROW SHARE MODE", LockStrength::Write),
        ("ROW EXCLUSIVE MODE", LockStrength::Write),
        ("SHARE UPDATE EXCLUSIVE MODE", LockStrength::Write),
        ("SHARE MODE", LockStrength::Share),
        ("SHARE ROW EXCLUSIVE MODE", LockStrength::Exclusive),
        ("EXCLUSIVE MODE", LockStrength::Exclusive),
        ("ACCESS EXCLUSIVE MODE", LockStrength::Exclusive),
    ];
    parser.eat("TABLE");
    let tables = parser.list(Pieces::table_name)?;
    let strength = parser.after("IN", |parser| parser.one_of(&MODES))?.unwrap_or(LockStrength::Exclusive);
    Ok(Ddl::Lock { tables, strength, nowait: parser.eat("NOWAIT") })
}

fn reindex(parser: &mut Parser) -> Result<Ddl> {
    if !parser.eat("INDEX") && !parser.eat("TABLE") {
        return Err(Error::unsupported("REINDEX of anything but one INDEX or TABLE"));
    }
    parser.eat("CONCURRENTLY");
    Ok(Ddl::Reindex(parser.qualified_name()?))
}
