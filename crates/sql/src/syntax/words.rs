//! Reading words and names, for the statements that Bennu parses itself.
//!
//! sqlparser knows only its own list of keywords; PostgreSQL and Phoenix have more. Here any unquoted word can be one.

use bennu_pg::{Error, Result};
use sqlparser::ast::Ident;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::error::unexpected;

/// PostgreSQL cuts longer names to this many bytes.
pub const NAME_BYTES_MAX: usize = 63;

/// The name that an identifier stands for: folded to lower case unless quoted, and cut as PostgreSQL cuts it.
pub fn fold(identifier: &Ident) -> String {
    let name = &identifier.value[..identifier.value.floor_char_boundary(NAME_BYTES_MAX)];
    if identifier.quote_style.is_some() { name.to_owned() } else { name.to_ascii_lowercase() }
}

/// A phrase is one or more words with single spaces between them, as in `"IF NOT EXISTS"`. Letter case is ignored.
pub trait Words {
    /// Whether the phrase comes next.
    fn sees(&self, phrase: &str) -> bool;
    /// Consumes the phrase if all of it comes next.
    fn eat(&mut self, phrase: &str) -> bool;
    /// Consumes the first of the phrases that comes next, and gives the value paired with it.
    fn eat_one_of<T: Clone>(&mut self, choices: &[(&str, T)]) -> Option<T>;
    /// Consumes the phrase, or gives a syntax error.
    fn require(&mut self, phrase: &str) -> Result<()>;
    /// Consumes one identifier, and folds it.
    fn name(&mut self) -> Result<String>;
    /// Consumes items separated by commas.
    fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>>;
    /// Consumes a list in parentheses.
    fn parenthesized<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>>;
    fn at_statement_end(&self) -> bool;
    /// The syntax error for whatever comes next.
    fn unexpected(&self) -> Error;
}

impl Words for Parser<'_> {
    fn sees(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, wanted)| {
            matches!(&self.peek_nth_token_ref(ahead).token,
                Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted))
        })
    }

    fn eat(&mut self, phrase: &str) -> bool {
        let found = self.sees(phrase);
        if found {
            phrase.split(' ').for_each(|_| self.advance_token());
        }
        found
    }

    fn eat_one_of<T: Clone>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(phrase, _)| self.eat(phrase)).map(|(_, value)| value.clone())
    }

    fn require(&mut self, phrase: &str) -> Result<()> {
        if phrase.split(' ').all(|word| self.eat(word)) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn name(&mut self) -> Result<String> {
        let next = self.peek_token_ref();
        let Token::Word(word) = &next.token else { return Err(self.unexpected()) };
        let name = fold(&word.to_ident(next.span));
        self.advance_token();
        Ok(name)
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.consume_token(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn parenthesized<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if !self.consume_token(&Token::LParen) {
            return Err(self.unexpected());
        }
        let items = self.list(item)?;
        if self.consume_token(&Token::RParen) { Ok(items) } else { Err(self.unexpected()) }
    }

    fn at_statement_end(&self) -> bool {
        matches!(self.peek_token_ref().token, Token::SemiColon | Token::EOF)
    }

    fn unexpected(&self) -> Error {
        unexpected(self.peek_token_ref())
    }
}
