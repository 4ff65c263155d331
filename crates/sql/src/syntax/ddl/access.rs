//! CREATE ROLE, ALTER ROLE, GRANT and REVOKE.

use bennu_pg::{Error, Result};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::pieces::Pieces;
use super::{Alteration, ColumnName, Ddl, ObjectKind};
use crate::catalog::{Privilege, QualifiedName};
use crate::syntax::words::Words;

#[derive(Clone, Debug)]
pub enum RoleName {
    Current,
    Named(String),
}

#[derive(Clone, Debug)]
pub enum RoleOption {
    Superuser(bool),
    Login(bool),
    CreateDatabase(bool),
    CreateRole(bool),
    Password(Option<String>),
    Tenant(Option<String>),
    InRoles(Vec<RoleName>),
}

/// A GRANT, or the REVOKE that undoes one.
#[derive(Clone, Debug)]
pub struct Grants {
    pub granting: bool,
    /// `None` stands for ALL.
    pub privileges: Vec<(Option<Privilege>, Vec<GrantScope>)>,
    pub target: GrantTarget,
    pub grantees: Vec<RoleName>,
}

#[derive(Clone, Debug)]
pub enum GrantScope {
    Column(ColumnName),
    Family(String),
}

#[derive(Clone, Debug)]
pub enum GrantTarget {
    Relations(Vec<QualifiedName>),
    AllInSchemas(ObjectKind, Vec<String>),
    Schemas(Vec<String>),
    /// Membership of these roles.
    Roles(Vec<RoleName>),
}

impl Grants {
    pub fn tag(&self) -> &'static str {
        match (self.granting, &self.target) {
            (true, GrantTarget::Roles(_)) => "GRANT ROLE",
            (false, GrantTarget::Roles(_)) => "REVOKE ROLE",
            (true, _) => "GRANT",
            (false, _) => "REVOKE",
        }
    }
}

pub(super) fn role_name(parser: &mut Parser) -> Result<RoleName> {
    if ["CURRENT_USER", "CURRENT_ROLE", "SESSION_USER"].iter().any(|word| parser.eat(word)) {
        return Ok(RoleName::Current);
    }
    parser.name().map(RoleName::Named)
}

pub(super) fn create_role(parser: &mut Parser, is_user: bool) -> Result<Ddl> {
    let name = parser.name()?;
    let options = [vec![RoleOption::Login(is_user)], role_options(parser)?].concat();
    Ok(Ddl::CreateRole { name, options })
}

pub(super) fn alter_role(parser: &mut Parser) -> Result<Ddl> {
    let role = role_name(parser)?;
    if let (RoleName::Named(name), Some(to)) = (&role, parser.after("RENAME TO", Words::name)?) {
        let (kind, name) = (ObjectKind::Role, QualifiedName::bare(name));
        return Ok(Ddl::Alter { kind, name, if_exists: false, alterations: vec![Alteration::Rename(to)] });
    }
    if parser.sees("SET") || parser.sees("RESET") || parser.sees("IN DATABASE") {
        return Err(Error::unsupported("ALTER ROLE with settings"));
    }
    Ok(Ddl::AlterRole { role, options: role_options(parser)? })
}

fn role_options(parser: &mut Parser) -> Result<Vec<RoleOption>> {
    let flags = [
        ("SUPERUSER", RoleOption::Superuser(true)),
        ("NOSUPERUSER", RoleOption::Superuser(false)),
        ("LOGIN", RoleOption::Login(true)),
        ("NOLOGIN", RoleOption::Login(false)),
        ("CREATEDB", RoleOption::CreateDatabase(true)),
        ("NOCREATEDB", RoleOption::CreateDatabase(false)),
        ("CREATEROLE", RoleOption::CreateRole(true)),
        ("NOCREATEROLE", RoleOption::CreateRole(false)),
    ];
    let string_or_null = |parser: &mut Parser| (!parser.eat("NULL")).then(|| parser.string()).transpose();
    parser.eat("WITH");
    let mut options = Vec::new();
    while !parser.at_statement_end() {
        parser.refuse(&[
            "NOINHERIT",
            "REPLICATION",
            "BYPASSRLS",
            "CONNECTION LIMIT",
            "VALID UNTIL",
            "ROLE",
            "ADMIN",
        ])?;
        if parser.eat("PASSWORD") || parser.eat("ENCRYPTED PASSWORD") {
            options.push(RoleOption::Password(string_or_null(parser)?));
        } else if parser.eat("TENANT") {
            options.push(RoleOption::Tenant(string_or_null(parser)?));
        } else if parser.eat("IN ROLE") {
            options.push(RoleOption::InRoles(parser.list(role_name)?));
        } else if !["INHERIT", "NOREPLICATION", "NOBYPASSRLS"].iter().any(|always| parser.eat(always)) {
            options.push(parser.one_of(&flags)?);
        }
    }
    Ok(options)
}

const PRIVILEGES: [(&str, Option<Privilege>); 11] = [
    ("ALL PRIVILEGES", None),
    ("ALL", None),
    ("SELECT", Some(Privilege::Select)),
    ("INSERT", Some(Privilege::Insert)),
    ("UPDATE", Some(Privilege::Update)),
    ("DELETE", Some(Privilege::Delete)),
    ("TRUNCATE", Some(Privilege::Truncate)),
    ("REFERENCES", Some(Privilege::References)),
    ("TRIGGER", Some(Privilege::Trigger)),
    ("USAGE", Some(Privilege::Usage)),
    ("CREATE", Some(Privilege::Create)),
];

pub(super) fn grants(parser: &mut Parser, granting: bool) -> Result<Ddl> {
    parser.refuse(&["GRANT OPTION FOR", "ADMIN OPTION FOR", "CONNECT", "EXECUTE", "TEMPORARY"])?;
    let (privileges, target) = if PRIVILEGES.iter().any(|(phrase, _)| parser.sees(phrase)) {
        let privileges = parser.list(|parser| Ok((parser.one_of(&PRIVILEGES)?, parser.optional_list(scope)?)))?;
        parser.require("ON")?;
        (privileges, target(parser)?)
    } else {
        (Vec::new(), GrantTarget::Roles(parser.list(role_name)?))
    };
    parser.require(if granting { "TO" } else { "FROM" })?;
    let grantees = parser.list(role_name)?;
    parser.refuse(&["WITH GRANT OPTION", "WITH ADMIN OPTION", "GRANTED BY"])?;
    // Nobody can pass a privilege on, so there is nothing for CASCADE to reach.
    parser.cascades();
    Ok(Ddl::Grant(Grants { granting, privileges, target, grantees }))
}

fn scope(parser: &mut Parser) -> Result<GrantScope> {
    if !matches!(parser.peek_tokens(), [_, Token::Period, Token::Mul]) {
        return parser.column_name().map(GrantScope::Column);
    }
    let family = parser.name()?;
    let _ = parser.consume_tokens(&[Token::Period, Token::Mul]);
    Ok(GrantScope::Family(family))
}

fn target(parser: &mut Parser) -> Result<GrantTarget> {
    let all = [("ALL TABLES IN SCHEMA", ObjectKind::Table), ("ALL SEQUENCES IN SCHEMA", ObjectKind::Sequence)];
    if let Some(kind) = parser.eat_one_of(&all) {
        return Ok(GrantTarget::AllInSchemas(kind, parser.list(Words::name)?));
    }
    if parser.eat("SCHEMA") {
        return Ok(GrantTarget::Schemas(parser.list(Words::name)?));
    }
    if let Some(kind) =
        ["DATABASE", "FUNCTION", "ALL FUNCTIONS", "TYPE", "LANGUAGE"].iter().find(|kind| parser.sees(kind))
    {
        return Err(Error::unsupported(format!("a privilege ON {kind}")));
    }
    let _ = parser.eat("TABLE") || parser.eat("SEQUENCE");
    Ok(GrantTarget::Relations(parser.list(Pieces::qualified_name)?))
}
