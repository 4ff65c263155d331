//! What is refused by its tokens alone: text that sqlparser would misread, and PostgreSQL's syntax that Bennu lacks.

use bennu_pg::{Error, Result, error};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::is_one_of;
use crate::syntax::error::at;

pub fn check(tokens: &[TokenWithSpan]) -> Result<()> {
    (0..tokens.len()).try_for_each(|index| {
        refusal(&tokens[index..]).map_or(Ok(()), |error| Err(at(error, tokens[index].span.start)))
    })
}

fn refusal(tokens: &[TokenWithSpan]) -> Option<Error> {
    let ahead = |distance: usize| tokens.get(distance).map_or(&Token::EOF, |token| &token.token);
    let is = |distance, words| is_one_of(ahead(distance), words);
    let feature = match (ahead(0), ahead(1)) {
        // `1_000` would be 1, with an alias.
        (Token::Number(digits, _), Token::Word(word))
            if word.quote_style.is_none() && tokens[0].span.end == tokens[1].span.start =>
        {
            return Some(error!(SyntaxError, "trailing junk after numeric literal at or near \"{digits}{word}\""));
        }
        (Token::Word(word), _) if word.value.is_empty() => {
            return Some(error!(SyntaxError, "zero-length delimited identifier"));
        }
        (Token::LParen | Token::Comma, _) if is(1, &["variadic"]) => "VARIADIC",
        (Token::RParen, _) if is(1, &["search"]) && is(2, &["depth", "breadth"]) => "SEARCH in a recursive query",
        (Token::RParen, _)
            if is(1, &["cycle"]) && (is(3, &["set"]) || *ahead(3) == Token::Comma && is(5, &["set"])) =>
        {
            "CYCLE in a recursive query"
        }
        (Token::Word(_), Token::Word(_)) if is(1, &["normalized"]) && is(0, &["is"]) => "IS NORMALIZED",
        _ => return None,
    };
    Some(Error::unsupported(feature))
}
