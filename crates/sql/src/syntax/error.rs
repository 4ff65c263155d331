//! sqlparser's complaints as PostgreSQL's syntax errors.

use bennu_pg::{Error, error};
use sqlparser::parser::ParserError;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::depth::too_deep;

/// A token can be megabytes long, and its start is enough to find it.
const QUOTED_BYTES_MAX: usize = 200;

pub fn unexpected(found: &TokenWithSpan) -> Error {
    let error = if found.token == Token::EOF { at_end() } else { near(&found.token.to_string()) };
    at(error, found.span.start)
}

/// sqlparser gives only text, which ends in the place when it knows one.
pub fn from_parser(error: ParserError) -> Error {
    let (ParserError::ParserError(text) | ParserError::TokenizerError(text)) = error else { return too_deep() };
    let placed =
        text.rsplit_once(" at Line: 1, Column: ").and_then(|(text, column)| Some((text, column.parse().ok()?)));
    let (complaint, column) = placed.unwrap_or((&text, 0));
    let error = match complaint.split_once(", found: ") {
        Some((_, "EOF")) => at_end(),
        Some((_, found)) => near(found),
        None => error!(SyntaxError, "{}", shortened(complaint)),
    };
    at(error, Location::new(1, column))
}

/// Points an error at a token's place. Tokens that no text gave rise to have none.
pub fn at(error: Error, place: Location) -> Error {
    if place.column == 0 { error } else { error.with_position(place.column as usize) }
}

fn at_end() -> Error {
    error!(SyntaxError, "syntax error at end of input")
}

fn near(token: &str) -> Error {
    error!(SyntaxError, "syntax error at or near \"{}\"", shortened(token))
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(QUOTED_BYTES_MAX)]
}
