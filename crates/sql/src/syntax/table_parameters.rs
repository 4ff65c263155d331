//! Parameters that name a table, as in `versions($1)`.
//!
//! The table decides the statement's columns and the types of its other parameters, so such a statement cannot be
//! bound until their values have come. Each is then put in its place as a string token, which is never read as SQL.

use bennu_pg::{Result, error};
use sqlparser::tokenizer::{Token, TokenWithSpan};

const FUNCTIONS: [&str; 4] = ["versions", "time_range", "cells", "changes"];

/// For each, its place among the tokens, and its index among the parameters.
pub fn find(tokens: &[TokenWithSpan]) -> Vec<(usize, usize)> {
    let index = |call: &[TokenWithSpan]| match (&call[0].token, &call[1].token, &call[2].token) {
        (Token::Word(function), Token::LParen, Token::Placeholder(name))
            if FUNCTIONS.iter().any(|known| function.value.eq_ignore_ascii_case(known)) =>
        {
            usize::from(name.strip_prefix('$')?.parse::<u16>().ok()?).checked_sub(1)
        }
        _ => None,
    };
    tokens.windows(3).enumerate().filter_map(|(start, call)| Some((start + 2, index(call)?))).collect()
}

/// Puts each one's value in its place, and gives their indexes.
pub fn fill<'a>(tokens: &mut [TokenWithSpan], value: impl Fn(usize) -> Option<&'a [u8]>) -> Result<Vec<usize>> {
    let places = find(tokens);
    let fill = |(place, index): (usize, usize)| {
        let missing = || error!(NullValueNotAllowed, "parameter ${} must be the name of a table", index + 1);
        tokens[place].token = Token::SingleQuotedString(bennu_pg::utf8(value(index).ok_or_else(missing)?)?.to_owned());
        Ok(index)
    };
    places.into_iter().map(fill).collect()
}
