//! CREATE VIEW.

use bennu_pg::{Error, Result};
use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::pieces::Pieces;
use super::{ColumnDefinition, Ddl, TableOption, table};
use crate::catalog::CheckOption;
use crate::error::IntoSql;
use crate::syntax::QualifiedName;
use crate::syntax::words::Words;

#[derive(Clone, Debug)]
pub struct CreateView {
    pub name: QualifiedName,
    pub replace: bool,
    pub if_not_exists: bool,
    pub temporary: bool,
    /// New names for the query's first columns.
    pub names: Vec<String>,
    /// Phoenix's: further columns, which are stored in the table's rows.
    pub added: Vec<ColumnDefinition>,
    pub query: Box<ast::Query>,
    pub check_option: Option<CheckOption>,
}

pub(super) fn parse(parser: &mut Parser, replace: bool, temporary: bool) -> Result<Ddl> {
    let if_not_exists = parser.eat("IF NOT EXISTS");
    let name = parser.qualified_name()?;
    let has_types = matches!(parser.peek_tokens(), [Token::LParen, Token::Word(_), Token::Word(_) | Token::Period]);
    let added = if has_types { parser.parenthesized(added_column)? } else { Vec::new() };
    let names = if has_types { Vec::new() } else { parser.optional_list(Words::name)? };
    let mut check_option = None;
    for TableOption { name, value, .. } in parser.options()? {
        match (name.as_str(), value.map(|value| value.0.to_lowercase()).unwrap_or_default().as_str()) {
            ("check_option", "local") => check_option = Some(CheckOption::Local),
            ("check_option", "cascaded") => check_option = Some(CheckOption::Cascaded),
            ("security_barrier" | "security_invoker", "false") => {}
            _ => return Err(Error::unsupported(format!("this value of view option \"{name}\""))),
        }
    }
    if has_types && parser.at_statement_end() {
        return Err(
            Error::unsupported("a view that maps an HBase table").with_hint("Create a table, and load the rows.")
        );
    }
    parser.require("AS")?;
    let query = parser.parse_query().sql()?;
    // An option's name may have been read as the table's alias.
    if parser.peek_tokens::<2>().contains(&Token::Eq) {
        return Err(Error::unsupported("an option of a table on a view").with_hint("Set it on the table."));
    }
    let checks = [
        ("WITH CHECK OPTION", CheckOption::Cascaded),
        ("WITH CASCADED CHECK OPTION", CheckOption::Cascaded),
        ("WITH LOCAL CHECK OPTION", CheckOption::Local),
    ];
    let check_option = parser.eat_one_of(&checks).or(check_option);
    Ok(Ddl::CreateView(Box::new(CreateView {
        name,
        replace,
        if_not_exists,
        temporary,
        names,
        added,
        query,
        check_option,
    })))
}

fn added_column(parser: &mut Parser) -> Result<ColumnDefinition> {
    let refusal = || {
        Error::unsupported("a key, a constraint or a default on a column that a view adds")
            .with_hint("Add the column to the table.")
    };
    if table::sees_constraint(parser) {
        return Err(refusal());
    }
    let column = table::column(parser)?;
    let is_plain = column.constraints.is_empty() && column.default.is_none() && column.nullable != Some(false);
    if is_plain && !table::sees_constraint(parser) { Ok(column) } else { Err(refusal()) }
}
