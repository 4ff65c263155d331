//! What is refused by its tokens alone: text that sqlparser would misread, and others' syntax that Bennu lacks.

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
        (Token::Word(_), Token::Number(..) | Token::Placeholder(_))
            if is(0, &["next"]) && is(2, &["values"]) && is(3, &["for"]) =>
        {
            let hint = "Select NEXT VALUE FOR from generate_series(1, n), or give the sequence an INCREMENT of n.";
            return Some(Error::unsupported("NEXT n VALUES FOR").with_hint(hint));
        }
        (Token::Word(_), Token::Word(_)) if is(0, &["explain"]) && is(1, &["with"]) && is(2, &["regions"]) => {
            return Some(Error::unsupported("EXPLAIN WITH REGIONS").with_hint("There are no regions. Use EXPLAIN."));
        }
        (Token::Word(_), Token::Word(_))
            if is(0, &["fetch"]) && is(1, &["next"]) && !is(2, &["from"]) && (is(3, &["from"]) || is(4, &["from"])) =>
        {
            return Some(Error::unsupported("FETCH NEXT n ROWS").with_hint("Use FETCH n FROM the cursor."));
        }
        _ => return None,
    };
    Some(Error::unsupported(feature))
}
