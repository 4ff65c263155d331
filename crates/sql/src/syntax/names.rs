//! Names as users write them: folded, quoted and qualified.

use std::fmt;

use bennu_pg::text::quote_identifier;
use bennu_pg::{Result, bail, error};
use sqlparser::ast;

use super::words::fold;

/// The identifier that stands for a name.
pub fn to_ident(name: &str) -> ast::Ident {
    if quote_identifier(name) == name { ast::Ident::new(name) } else { ast::Ident::with_quote('"', name) }
}

/// A FROM item for a relation, or for a function of one argument.
pub fn from_item(
    name: &ast::ObjectName,
    argument: Option<&ast::Expr>,
    alias: Option<&ast::Ident>,
) -> ast::TableWithJoins {
    let argument = argument.map(|argument| ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(argument.clone())));
    let relation = ast::TableFactor::Table {
        name: name.clone(),
        alias: alias.map(|name| ast::TableAlias { explicit: true, name: name.clone(), columns: Vec::new(), at: None }),
        args: argument.map(|argument| ast::TableFunctionArgs { args: vec![argument], settings: None }),
        with_hints: Vec::new(),
        version: None,
        with_ordinality: false,
        partitions: Vec::new(),
        json_path: None,
        sample: None,
        index_hints: Vec::new(),
    };
    ast::TableWithJoins { relation, joins: Vec::new() }
}

/// `name`, `schema.name` or `database.schema.name`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QualifiedName {
    pub database: Option<String>,
    pub schema: Option<String>,
    pub name: String,
}

impl QualifiedName {
    pub fn bare(name: impl Into<String>) -> Self {
        Self { database: None, schema: None, name: name.into() }
    }

    pub fn from_ast(name: &ast::ObjectName) -> Result<Self> {
        let parts: Option<Vec<_>> = name.0.iter().map(|part| part.as_ident().map(fold)).collect();
        Self::from_parts(parts.unwrap_or_default())
    }

    pub fn from_parts(mut parts: Vec<String>) -> Result<Self> {
        if parts.is_empty() || parts.len() > 3 {
            bail!(SyntaxError, "improper qualified name (too many dotted names): {}", parts.join("."));
        }
        let name = parts.pop().unwrap_or_default();
        let schema = parts.pop();
        Ok(Self { database: parts.pop(), schema, name })
    }

    /// Reads a name that was given as a string, as in `'public."Orders"'::regclass`.
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = || error!(InvalidName, "invalid name syntax");
        let mut parts = Vec::new();
        let mut rest = text.trim();
        loop {
            let mut ident = ast::Ident::new("");
            if rest.starts_with('"') {
                ident.quote_style = Some('"');
                while let Some(quoted) = rest.strip_prefix('"') {
                    let (piece, after) = quoted.split_once('"').ok_or_else(invalid)?;
                    ident.value.push_str(piece);
                    ident.value.extend(after.starts_with('"').then_some('"'));
                    rest = after;
                }
            } else {
                let (word, after) = rest.split_at(rest.find(['.', ' ', '\t', '\n']).unwrap_or(rest.len()));
                (ident.value, rest) = (word.to_owned(), after);
            }
            if ident.value.is_empty() {
                return Err(invalid());
            }
            parts.push(fold(&ident));
            if rest.is_empty() {
                return Self::from_parts(parts);
            }
            rest = rest.trim_start().strip_prefix('.').ok_or_else(invalid)?.trim_start();
        }
    }
}

impl fmt::Display for QualifiedName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.database.iter().chain(&self.schema).try_for_each(|part| write!(f, "{part}."))?;
        f.write_str(&self.name)
    }
}
