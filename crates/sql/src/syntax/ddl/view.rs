//! CREATE VIEW.

use bennu_pg::{Error, Result};
use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::Ddl;
use super::pieces::Pieces;
use crate::catalog::QualifiedName;
use crate::error::IntoSql;
use crate::syntax::words::Words;

#[derive(Clone, Debug)]
pub struct CreateView {
    pub name: QualifiedName,
    pub replace: bool,
    pub if_not_exists: bool,
    pub temporary: bool,
    /// New names for the query's first columns.
    pub names: Vec<String>,
    pub query: Box<ast::Query>,
}

pub(super) fn parse(parser: &mut Parser, replace: bool, temporary: bool) -> Result<Ddl> {
    let if_not_exists = parser.eat("IF NOT EXISTS");
    let name = parser.qualified_name()?;
    if matches!(parser.peek_tokens(), [Token::LParen, Token::Word(_), Token::Word(_) | Token::Period]) {
        return Err(Error::unsupported("a view that adds columns").with_hint("Add them to the table with ALTER TABLE."));
    }
    let names = parser.optional_list(Words::name)?;
    if let Some(option) = parser.options()?.first() {
        return Err(Error::unsupported(format!("view option \"{}\"", option.name)));
    }
    parser.require("AS")?;
    let query = parser.parse_query().sql()?;
    parser.refuse(&["WITH CHECK OPTION", "WITH LOCAL CHECK OPTION", "WITH CASCADED CHECK OPTION"])?;
    Ok(Ddl::CreateView(Box::new(CreateView { name, replace, if_not_exists, temporary, names, query })))
}
