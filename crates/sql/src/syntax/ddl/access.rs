//! CREATE ROLE, ALTER ROLE, GRANT and REVOKE.

use bennu_pg::{Error, Result};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::pieces::Pieces;
use super::{Alteration, ColumnName, Ddl, ObjectKind};
use crate::catalog::Privilege;
use crate::syntax::QualifiedName;
use crate::syntax::setting::{self, Setting};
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
    Members(Vec<RoleName>),
    Setting(SettingChange),
}

/// A change to the settings that the connections of a role, or to a database, start with.
#[derive(Clone, Debug)]
pub enum SettingChange {
    Set(String, Vec<String>),
    Reset(String),
    ResetAll,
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
    Databases(Vec<String>),
    /// The tables or sequences that these roles, or else the current one, go on to create: anywhere, or in schemas.
    Future {
        kind: ObjectKind,
        creators: Vec<RoleName>,
        schemas: Vec<String>,
    },
    /// Membership of these roles.
    Roles(Vec<RoleName>),
}

impl Grants {
    pub fn tag(&self) -> &'static str {
        match (self.granting, &self.target) {
            (true, GrantTarget::Roles(_)) => "GRANT ROLE",
            (false, GrantTarget::Roles(_)) => "REVOKE ROLE",
            (_, GrantTarget::Future { .. }) => "ALTER DEFAULT PRIVILEGES",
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
    parser.refuse(&["IN DATABASE"])?;
    if let Some(change) = setting_change(parser)? {
        return Ok(Ddl::AlterRole { role, options: vec![RoleOption::Setting(change)] });
    }
    Ok(Ddl::AlterRole { role, options: role_options(parser)? })
}

pub(super) fn setting_change(parser: &mut Parser) -> Result<Option<SettingChange>> {
    if !parser.sees("SET") && !parser.sees("RESET") {
        return Ok(None);
    }
    Ok(Some(match setting::parse(parser)? {
        Some(Setting::Set { name, value: Some(items), local: false }) => SettingChange::Set(name, items),
        Some(Setting::Set { name, value: None, local: false } | Setting::Reset(name)) => SettingChange::Reset(name),
        Some(Setting::ResetAll) => SettingChange::ResetAll,
        _ => return Err(parser.unexpected()),
    }))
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
        parser.refuse(&["NOINHERIT", "REPLICATION", "BYPASSRLS", "ADMIN"])?;
        if parser.eat("PASSWORD") || parser.eat("ENCRYPTED PASSWORD") {
            options.push(RoleOption::Password(string_or_null(parser)?));
        } else if parser.eat("TENANT") {
            options.push(RoleOption::Tenant(string_or_null(parser)?));
        } else if parser.eat("IN ROLE") {
            options.push(RoleOption::InRoles(parser.list(role_name)?));
        } else if parser.eat("ROLE") {
            options.push(RoleOption::Members(parser.list(role_name)?));
        } else if parser.eat("CONNECTION LIMIT") {
            if parser.integer()? != -1 {
                return Err(Error::unsupported("a limit on a role's connections"));
            }
        } else if parser.eat("VALID UNTIL") {
            if parser.string()? != "infinity" {
                return Err(Error::unsupported("a password that expires"));
            }
        } else if !["INHERIT", "NOREPLICATION", "NOBYPASSRLS"].iter().any(|always| parser.eat(always)) {
            options.push(parser.one_of(&flags)?);
        }
    }
    Ok(options)
}

const PRIVILEGES: [(&str, Option<Privilege>); 14] = [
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
    ("CONNECT", Some(Privilege::Connect)),
    ("TEMPORARY", Some(Privilege::Temporary)),
    ("TEMP", Some(Privilege::Temporary)),
];

pub(super) fn grants(parser: &mut Parser, granting: bool) -> Result<Ddl> {
    grants_on(parser, granting, target)
}

/// What follows ALTER DEFAULT PRIVILEGES.
pub(super) fn default_grants(parser: &mut Parser) -> Result<Ddl> {
    let (mut creators, mut schemas) = (Vec::new(), Vec::new());
    loop {
        if parser.eat("FOR ROLE") || parser.eat("FOR USER") {
            creators.extend(parser.list(role_name)?);
        } else if parser.eat("IN SCHEMA") {
            schemas.extend(parser.list(Words::name)?);
        } else {
            break;
        }
    }
    let granting = parser.one_of(&[("GRANT", true), ("REVOKE", false)])?;
    if !PRIVILEGES.iter().any(|(phrase, _)| parser.sees(phrase)) && !parser.sees("EXECUTE") {
        return Err(parser.unexpected());
    }
    grants_on(parser, granting, |parser| {
        parser.refuse(&["FUNCTIONS", "ROUTINES", "TYPES", "SCHEMAS"])?;
        let kind = parser.one_of(&[("TABLES", ObjectKind::Table), ("SEQUENCES", ObjectKind::Sequence)])?;
        Ok(GrantTarget::Future { kind, creators, schemas })
    })
}

/// What follows DROP OWNED BY, or REASSIGN OWNED BY.
pub(super) fn owned(parser: &mut Parser, has_heir: bool) -> Result<Ddl> {
    let roles = parser.list(role_name)?;
    let heir = has_heir.then(|| parser.require("TO").and_then(|()| role_name(parser))).transpose()?;
    Ok(Ddl::Owned { roles, heir, cascade: !has_heir && parser.cascades() })
}

fn grants_on(
    parser: &mut Parser,
    granting: bool,
    target: impl FnOnce(&mut Parser) -> Result<GrantTarget>,
) -> Result<Ddl> {
    parser.refuse(&["GRANT OPTION FOR", "ADMIN OPTION FOR", "EXECUTE"])?;
    let revokes_all = !granting && (parser.sees("ON") || parser.sees("FROM"));
    if revokes_all || matches!(parser.peek_token_ref().token, Token::SingleQuotedString(_)) {
        return Err(Error::unsupported("a grant of HBase's permissions")
            .with_hint("Grant SELECT, INSERT or the like to a role."));
    }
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
    if parser.eat("DATABASE") {
        return Ok(GrantTarget::Databases(parser.list(Words::name)?));
    }
    if let Some(kind) = ["FUNCTION", "ALL FUNCTIONS", "TYPE", "LANGUAGE"].iter().find(|kind| parser.sees(kind)) {
        return Err(Error::unsupported(format!("a privilege ON {kind}")));
    }
    let _ = parser.eat("TABLE") || parser.eat("SEQUENCE");
    Ok(GrantTarget::Relations(parser.list(Pieces::qualified_name)?))
}
