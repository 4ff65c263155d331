//! Small pieces of grammar that several DDL statements share.

use std::fmt;

use bennu_pg::{Error, Result, error};
use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::ObjectKind;
use crate::error::IntoSql;
use crate::syntax::QualifiedName;
use crate::syntax::dialect::is_reserved;
use crate::syntax::words::Words;

/// `column` or `family.column`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ColumnName {
    pub family: Option<String>,
    pub name: String,
}

impl fmt::Display for ColumnName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.family.iter().try_for_each(|family| write!(f, "{family}."))?;
        f.write_str(&self.name)
    }
}

/// `[family.]name = value`. With no value, RESET asks for the default.
#[derive(Clone, Debug)]
pub struct TableOption {
    pub family: Option<String>,
    pub name: String,
    pub value: Option<OptionValue>,
}

/// A number, string or word, as text: what it must be depends on the option.
#[derive(Clone, Debug)]
pub struct OptionValue(pub String);

pub(in crate::syntax) trait Pieces: Sized {
    fn sees_token(&self, token: &Token) -> bool;
    fn sees_number(&self) -> bool;
    fn require_token(&mut self, token: &Token) -> Result<()>;
    /// Reads `rest` if the phrase comes next.
    fn after<T>(&mut self, phrase: &str, rest: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>>;
    fn one_of<T: Clone>(&mut self, choices: &[(&str, T)]) -> Result<T>;
    /// Gives 0A000 if one of the phrases comes next.
    fn refuse(&self, phrases: &[&str]) -> Result<()>;
    /// A list in parentheses, or nothing.
    fn optional_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>>;
    fn dotted_names(&mut self) -> Result<Vec<String>>;
    fn qualified_name(&mut self) -> Result<QualifiedName>;
    /// A name that is qualified only if its kind lives in a schema.
    fn object_name(&mut self, kind: ObjectKind) -> Result<QualifiedName>;
    /// `[ONLY] name [*]`. Without inheritance, both mean the one table.
    fn table_name(&mut self) -> Result<QualifiedName>;
    fn column_name(&mut self) -> Result<ColumnName>;
    /// `[CASCADE | RESTRICT]`.
    fn cascades(&mut self) -> bool;
    fn string(&mut self) -> Result<String>;
    fn integer(&mut self) -> Result<i64>;
    fn expression_in_parentheses(&mut self) -> Result<ast::Expr>;
    /// A type, with Phoenix's and the standard's `ARRAY [n]` after it.
    fn column_type(&mut self) -> Result<ast::DataType>;
    /// `[COLLATE name]`, for a collation that sorts by bytes.
    fn collation(&mut self) -> Result<()>;
    /// `[TABLESPACE pg_default]`.
    fn tablespace(&mut self) -> Result<()>;
    fn option_value(&mut self) -> Result<OptionValue>;
    fn option(&mut self) -> Result<TableOption>;
    /// PostgreSQL's `WITH (a = 1)`, Phoenix's `a = 1, b = 2`, and `SPLIT ON (..)`, in any number.
    fn options(&mut self) -> Result<Vec<TableOption>>;
}

/// A name that queries could use as it is written. After a dot any word will do.
fn unreserved_name(parser: &mut Parser) -> Result<String> {
    if is_reserved(&parser.peek_token_ref().token) { Err(parser.unexpected()) } else { parser.name() }
}

impl Pieces for Parser<'_> {
    fn sees_token(&self, token: &Token) -> bool {
        self.peek_token_ref().token == *token
    }

    fn sees_number(&self) -> bool {
        matches!(self.peek_token_ref().token, Token::Number(..) | Token::Minus | Token::Plus)
    }

    fn require_token(&mut self, token: &Token) -> Result<()> {
        if self.consume_token(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn after<T>(&mut self, phrase: &str, rest: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.eat(phrase).then(|| rest(self)).transpose()
    }

    fn one_of<T: Clone>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        self.eat_one_of(choices).ok_or_else(|| self.unexpected())
    }

    fn refuse(&self, phrases: &[&str]) -> Result<()> {
        phrases.iter().find(|phrase| self.sees(phrase)).map_or(Ok(()), |phrase| Err(Error::unsupported(phrase)))
    }

    fn optional_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.sees_token(&Token::LParen) { self.parenthesized(item) } else { Ok(Vec::new()) }
    }

    fn dotted_names(&mut self) -> Result<Vec<String>> {
        let mut names = vec![unreserved_name(self)?];
        while self.consume_token(&Token::Period) {
            names.push(self.name()?);
        }
        Ok(names)
    }

    fn qualified_name(&mut self) -> Result<QualifiedName> {
        QualifiedName::from_parts(self.dotted_names()?)
    }

    fn object_name(&mut self, kind: ObjectKind) -> Result<QualifiedName> {
        match kind {
            ObjectKind::Schema | ObjectKind::Database | ObjectKind::Role => self.name().map(QualifiedName::bare),
            _ => self.table_name(),
        }
    }

    fn table_name(&mut self) -> Result<QualifiedName> {
        self.eat("ONLY");
        let name = self.qualified_name()?;
        let _ = self.consume_token(&Token::Mul);
        Ok(name)
    }

    fn column_name(&mut self) -> Result<ColumnName> {
        let first = unreserved_name(self)?;
        if self.consume_token(&Token::Period) {
            Ok(ColumnName { family: Some(first), name: self.name()? })
        } else {
            Ok(ColumnName { family: None, name: first })
        }
    }

    fn cascades(&mut self) -> bool {
        self.eat_one_of(&[("CASCADE", true), ("RESTRICT", false)]) == Some(true)
    }

    fn string(&mut self) -> Result<String> {
        let text = match &self.peek_token_ref().token {
            Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) | Token::UnicodeStringLiteral(text) => {
                text
            }
            Token::DollarQuotedString(quoted) => &quoted.value,
            _ => return Err(self.unexpected()),
        };
        let text = text.clone();
        self.advance_token();
        Ok(text)
    }

    fn integer(&mut self) -> Result<i64> {
        if !self.sees_number() {
            return Err(self.unexpected());
        }
        let OptionValue(text) = self.option_value()?;
        text.parse().map_err(|_| error!(NumericValueOutOfRange, "value \"{text}\" is out of range for type bigint"))
    }

    fn expression_in_parentheses(&mut self) -> Result<ast::Expr> {
        self.require_token(&Token::LParen)?;
        let expression = self.parse_expr().sql()?;
        self.require_token(&Token::RParen)?;
        Ok(expression)
    }

    fn column_type(&mut self) -> Result<ast::DataType> {
        let element = self.parse_data_type().sql()?;
        if !self.eat("ARRAY") {
            return Ok(element);
        }
        // As in PostgreSQL, a declared length limits nothing.
        if self.consume_token(&Token::LBracket) && !self.consume_token(&Token::RBracket) {
            self.integer()?;
            self.require_token(&Token::RBracket)?;
        }
        Ok(ast::DataType::Array(ast::ArrayElemTypeDef::SquareBracket(Box::new(element), None)))
    }

    fn collation(&mut self) -> Result<()> {
        match self.after("COLLATE", Self::qualified_name)? {
            Some(collation) if !["C", "POSIX", "default", "ucs_basic"].contains(&collation.name.as_str()) => {
                Err(Error::unsupported(format!("collation \"{}\"", collation.name))
                    .with_hint("Text sorts by its bytes."))
            }
            _ => Ok(()),
        }
    }

    fn tablespace(&mut self) -> Result<()> {
        match self.after("TABLESPACE", Self::name)? {
            Some(name) if name != "pg_default" => Err(error!(UndefinedObject, "tablespace \"{name}\" does not exist")),
            _ => Ok(()),
        }
    }

    fn option_value(&mut self) -> Result<OptionValue> {
        let sign = if self.consume_token(&Token::Minus) { "-" } else { "" };
        let _ = self.consume_token(&Token::Plus);
        let text = match self.peek_token().token {
            Token::Number(digits, _) => {
                self.advance_token();
                format!("{sign}{digits}")
            }
            _ if !sign.is_empty() => return Err(self.unexpected()),
            Token::Word(_) => self.name()?,
            _ => self.string()?,
        };
        Ok(OptionValue(text))
    }

    fn option(&mut self) -> Result<TableOption> {
        let ColumnName { family, name } = self.column_name()?;
        // Only the table can tell whether a name with a dot begins with a family's, whose letter case counts.
        let name = if name.contains('.') { name } else { name.to_ascii_lowercase() };
        let value = if self.consume_token(&Token::Eq) { self.option_value()? } else { OptionValue("true".into()) };
        Ok(TableOption { family, name, value: Some(value) })
    }

    fn options(&mut self) -> Result<Vec<TableOption>> {
        let bare = |name: &str| TableOption { family: None, name: name.into(), value: None };
        let mut options = Vec::new();
        loop {
            let [first, second] = self.peek_tokens();
            if self.sees("WITH") && second == Token::LParen {
                self.advance_token();
                options.extend(self.parenthesized(Self::option)?);
            } else if self.eat("SPLIT ON") {
                self.parenthesized(|parser| parser.parse_expr().sql())?;
                options.push(bare("split on"));
            } else if self.eat("COLUMN_QUALIFIER_COUNTER") {
                self.parenthesized(|parser| parser.parse_expr().sql())?;
                options.push(bare("column_qualifier_counter"));
            } else if self.eat("NOVERIFY") {
                options.push(bare("noverify"));
            } else if matches!((first, second), (Token::Word(_), Token::Eq | Token::Period)) {
                options.extend(self.list(Self::option)?);
            } else {
                return Ok(options);
            }
        }
    }
}
