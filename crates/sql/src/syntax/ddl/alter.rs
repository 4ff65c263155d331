//! ALTER of a table, view, index, sequence, schema or database. Which changes suit which kind is decided later.

use bennu_pg::{Error, Result};
use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::pieces::Pieces;
use super::{
    ColumnDefinition, ColumnName, ConstraintDefinition, Ddl, ObjectKind, RoleName, SequenceOption, SettingChange,
    TableOption, access, index, object_kind, sequence, table,
};
use crate::catalog::{Identity, Timing};
use crate::error::IntoSql;
use crate::syntax::words::Words;

#[derive(Clone, Debug)]
pub enum Alteration {
    Rename(String),
    SetSchema(String),
    Owner(RoleName),
    AddColumn {
        column: Box<ColumnDefinition>,
        if_not_exists: bool,
    },
    DropColumn {
        name: ColumnName,
        if_exists: bool,
        cascade: bool,
    },
    Column(ColumnName, Box<ColumnChange>),
    Retype(Box<Retype>),
    AddConstraint(Box<ConstraintDefinition>),
    DropConstraint {
        name: String,
        if_exists: bool,
        cascade: bool,
    },
    RenameConstraint {
        from: String,
        to: String,
    },
    ValidateConstraint(String),
    Options(Vec<TableOption>),
    Sequence(Vec<SequenceOption>),
    Setting(SettingChange),
    ConstraintTiming(String, Timing),
    /// A clause about PostgreSQL's storage or replication, which changes no result.
    Tuning(&'static str),
}

#[derive(Clone, Debug)]
pub struct Retype {
    pub column: ColumnName,
    pub ty: ast::DataType,
    pub using: Option<ast::Expr>,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a statement has few, and sqlparser's expressions are large")]
pub enum ColumnChange {
    Rename(String),
    Default(Option<ast::Expr>),
    Nullable(bool),
    AddIdentity(Identity, Vec<SequenceOption>),
    AlterIdentity(Option<Identity>, Vec<SequenceOption>),
    DropIdentity {
        if_exists: bool,
    },
    DropExpression {
        if_exists: bool,
    },
    /// A setting of PostgreSQL's storage or statistics, which changes no result.
    Tuning(&'static str),
}

impl ColumnChange {
    pub fn is_drop(&self) -> bool {
        matches!(
            self,
            Self::Default(None) | Self::Nullable(true) | Self::DropIdentity { .. } | Self::DropExpression { .. }
        )
    }
}

pub(super) fn parse(parser: &mut Parser) -> Result<Ddl> {
    let kind = object_kind(parser, "ALTER")?;
    if kind == ObjectKind::Role {
        return access::alter_role(parser);
    }
    let if_exists = parser.eat("IF EXISTS");
    let mut name = parser.object_name(kind)?;
    if kind == ObjectKind::Index {
        index::on_table(parser, &mut name)?;
        if parser.eat("REBUILD") {
            parser.eat("ALL");
            parser.eat("ASYNC");
            if !parser.at_statement_end() {
                return Err(Error::unsupported("an option of REBUILD").with_hint("Create the index again with it."));
            }
            return Ok(Ddl::Reindex(name));
        }
        let states = parser.refuse(&["ACTIVE", "DISABLE", "UNUSABLE", "USABLE"]);
        states.map_err(|error| error.with_hint("An index is always up to date. Drop it, or use the hint NO_INDEX."))?;
    }
    if kind == ObjectKind::View && (parser.sees("ADD") || parser.sees("DROP")) {
        return Err(Error::unsupported("adding or dropping a column of a view")
            .with_hint("Add the column to the table and replace the view, or use a dynamic column."));
    }
    let mut alterations: Vec<Alteration> = Vec::new();
    while alterations.is_empty() || parser.consume_token(&Token::Comma) {
        alterations.push(alteration(parser, kind, alterations.last())?);
    }
    // Phoenix's options may follow the columns that it adds.
    alterations.extend(Some(parser.options()?).filter(|options| !options.is_empty()).map(Alteration::Options));
    if parser.sees("CASCADE INDEX") {
        return Err(
            Error::unsupported("CASCADE INDEX").with_hint("Create the index again, with the column in INCLUDE.")
        );
    }
    Ok(Ddl::Alter { kind, name, if_exists, alterations })
}

fn alteration(parser: &mut Parser, kind: ObjectKind, previous: Option<&Alteration>) -> Result<Alteration> {
    parser.refuse(&[
        "ATTACH PARTITION",
        "DETACH PARTITION",
        "DISABLE TRIGGER",
        "ENABLE TRIGGER",
        "ENABLE ROW LEVEL SECURITY",
        "FORCE ROW LEVEL SECURITY",
        "INHERIT",
        "NO INHERIT",
    ])?;
    Ok(if parser.eat("RENAME") {
        rename(parser)?
    } else if parser.eat("SET SCHEMA") {
        Alteration::SetSchema(parser.name()?)
    } else if parser.eat("OWNER TO") {
        Alteration::Owner(access::role_name(parser)?)
    } else if let Some(clause) = tuning(parser)? {
        Alteration::Tuning(clause)
    } else if kind == ObjectKind::Database {
        Alteration::Setting(access::setting_change(parser)?.ok_or_else(|| parser.unexpected())?)
    } else if parser.eat("ALTER CONSTRAINT") {
        Alteration::ConstraintTiming(parser.name()?, table::timing(parser)?)
    } else if kind == ObjectKind::Sequence {
        Alteration::Sequence(sequence::some_options(parser)?)
    } else if parser.eat("ADD") {
        add(parser)?
    } else if parser.eat("DROP CONSTRAINT") {
        Alteration::DropConstraint {
            if_exists: parser.eat("IF EXISTS"),
            name: parser.name()?,
            cascade: parser.cascades(),
        }
    } else if parser.eat("DROP") {
        parser.eat("COLUMN");
        Alteration::DropColumn {
            if_exists: parser.eat("IF EXISTS"),
            name: parser.column_name()?,
            cascade: parser.cascades(),
        }
    } else if parser.eat("ALTER") {
        parser.eat("COLUMN");
        alter_column(parser)?
    } else if parser.eat("VALIDATE CONSTRAINT") {
        Alteration::ValidateConstraint(parser.name()?)
    } else if parser.eat("SET") {
        let listed = parser.sees_token(&Token::LParen);
        Alteration::Options(if listed { parser.parenthesized(Pieces::option)? } else { vec![parser.option()?] })
    } else if parser.eat("RESET") {
        let options = parser.parenthesized(Pieces::option)?;
        Alteration::Options(options.into_iter().map(|option| TableOption { value: None, ..option }).collect())
    } else {
        continuation(parser, previous)?
    })
}

fn tuning(parser: &mut Parser) -> Result<Option<&'static str>> {
    const WITH_A_NAME: [&str; 3] = ["CLUSTER ON", "REPLICA IDENTITY USING INDEX", "REPLICA IDENTITY"];
    const ALONE: [&str; 6] = [
        "SET LOGGED",
        "SET UNLOGGED",
        "SET WITHOUT CLUSTER",
        "SET WITHOUT OIDS",
        "SET TABLESPACE pg_default",
        "DISABLE ROW LEVEL SECURITY",
    ];
    if let Some(clause) = WITH_A_NAME.into_iter().find(|clause| parser.eat(clause)) {
        return parser.name().map(|_| Some(clause));
    }
    let clause = ALONE.into_iter().find(|clause| parser.eat(clause));
    parser.refuse(&["SET TABLESPACE"]).map(|()| clause)
}

/// Phoenix writes the verb once: `ADD a INT, b INT`, `DROP COLUMN a, b`, `SET TTL = 1, VERSIONS = 2`.
fn continuation(parser: &mut Parser, previous: Option<&Alteration>) -> Result<Alteration> {
    Ok(match previous {
        Some(&Alteration::AddColumn { if_not_exists, .. }) => {
            Alteration::AddColumn { column: Box::new(table::column(parser)?), if_not_exists }
        }
        Some(&Alteration::DropColumn { if_exists, .. }) => {
            Alteration::DropColumn { name: parser.column_name()?, if_exists, cascade: parser.cascades() }
        }
        Some(Alteration::Options(_)) => Alteration::Options(vec![parser.option()?]),
        _ => return Err(parser.unexpected()),
    })
}

fn rename(parser: &mut Parser) -> Result<Alteration> {
    let to = |parser: &mut Parser| parser.require("TO").and_then(|()| parser.name());
    Ok(if parser.sees("TO") {
        Alteration::Rename(to(parser)?)
    } else if parser.eat("CONSTRAINT") {
        Alteration::RenameConstraint { from: parser.name()?, to: to(parser)? }
    } else {
        parser.eat("COLUMN");
        Alteration::Column(parser.column_name()?, Box::new(ColumnChange::Rename(to(parser)?)))
    })
}

fn add(parser: &mut Parser) -> Result<Alteration> {
    if table::sees_constraint(parser) {
        return Ok(Alteration::AddConstraint(Box::new(table::table_constraint(parser)?)));
    }
    parser.eat("COLUMN");
    let if_not_exists = parser.eat("IF NOT EXISTS");
    Ok(Alteration::AddColumn { column: Box::new(table::column(parser)?), if_not_exists })
}

fn alter_column(parser: &mut Parser) -> Result<Alteration> {
    let column = parser.column_name()?;
    if !parser.eat("SET DATA TYPE") && !parser.eat("TYPE") {
        return Ok(Alteration::Column(column, Box::new(column_change(parser)?)));
    }
    let ty = parser.column_type()?;
    parser.collation()?;
    let using = parser.after("USING", |parser| parser.parse_expr().sql())?;
    Ok(Alteration::Retype(Box::new(Retype { column, ty, using })))
}

fn column_change(parser: &mut Parser) -> Result<ColumnChange> {
    const TUNING: [&str; 3] = ["SET STATISTICS", "SET STORAGE", "SET COMPRESSION"];
    Ok(if parser.eat("SET DEFAULT") {
        ColumnChange::Default(Some(parser.parse_expr().sql()?))
    } else if parser.eat("DROP DEFAULT") {
        ColumnChange::Default(None)
    } else if let Some(nullable) = parser.eat_one_of(&[("SET NOT NULL", false), ("DROP NOT NULL", true)]) {
        ColumnChange::Nullable(nullable)
    } else if parser.eat("DROP IDENTITY") {
        ColumnChange::DropIdentity { if_exists: parser.eat("IF EXISTS") }
    } else if parser.eat("DROP EXPRESSION") {
        ColumnChange::DropExpression { if_exists: parser.eat("IF EXISTS") }
    } else if parser.eat("ADD") {
        let (identity, options) = table::identity(parser)?.ok_or_else(|| parser.unexpected())?;
        ColumnChange::AddIdentity(identity, options)
    } else if let Some(setting) = parser.eat_one_of(&TUNING.map(|setting| (setting, setting))) {
        parser.option_value()?;
        ColumnChange::Tuning(setting)
    } else {
        alter_identity(parser)?
    })
}

fn alter_identity(parser: &mut Parser) -> Result<ColumnChange> {
    let (mut identity, mut options) = (None, Vec::new());
    while parser.eat("SET") || parser.sees("RESTART") {
        match parser
            .eat_one_of(&[("GENERATED ALWAYS", Identity::Always), ("GENERATED BY DEFAULT", Identity::ByDefault)])
        {
            Some(generated) => identity = Some(generated),
            None => options.extend(sequence::some_options(parser)?),
        }
    }
    if identity.is_none() && options.is_empty() {
        return Err(parser.unexpected());
    }
    Ok(ColumnChange::AlterIdentity(identity, options))
}
