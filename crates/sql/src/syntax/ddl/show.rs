//! Phoenix's SHOW TABLES, SHOW SCHEMAS and SHOW CREATE TABLE, each as the query of the catalogs that it stands for.

use bennu_pg::Result;
use bennu_pg::text::{quote_identifier, quote_literal};
use sqlparser::ast;
use sqlparser::parser::Parser;

use super::pieces::Pieces;
use crate::syntax::parse_query;
use crate::syntax::words::Words;

const SYSTEM_SCHEMAS: &str = "('pg_catalog', 'information_schema')";

/// Reads a statement if it is one of these, and otherwise consumes nothing.
pub fn show(parser: &mut Parser) -> Result<Option<ast::Query>> {
    let query = if parser.eat("SHOW TABLES") {
        let schemas = match parser.after("IN", Words::name)? {
            Some(schema) => format!("= {}", quote_literal(&schema)),
            None => format!("NOT IN {SYSTEM_SCHEMAS}"),
        };
        format!(
            "SELECT table_schema, table_name, table_type FROM information_schema.tables \
             WHERE table_schema {schemas} AND table_name LIKE {} ORDER BY 1, 2",
            pattern(parser)?
        )
    } else if parser.eat("SHOW SCHEMAS") {
        format!(
            "SELECT schema_name FROM information_schema.schemata \
             WHERE schema_name NOT IN {SYSTEM_SCHEMAS} AND schema_name LIKE {} ORDER BY 1",
            pattern(parser)?
        )
    } else if parser.eat("SHOW CREATE TABLE") {
        let parts: Vec<_> = parser.dotted_names()?.iter().map(|part| quote_identifier(part).into_owned()).collect();
        let table = format!("{}::regclass", quote_literal(&parts.join(".")));
        format!("SELECT {table}::text AS table_name, bennu_get_tabledef({table}) AS create_statement")
    } else {
        return Ok(None);
    };
    parse_query(&query).map(Some)
}

fn pattern(parser: &mut Parser) -> Result<String> {
    Ok(quote_literal(parser.after("LIKE", Pieces::string)?.as_deref().unwrap_or("%")))
}
