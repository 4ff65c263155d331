//! What is refused by its tokens alone: text that sqlparser would misread, and others' syntax that Bennu lacks.

use bennu_pg::{Error, Result, error};
use sqlparser::keywords::Keyword;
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

/// What lies within one pair of parentheses, as far as it has been read.
#[derive(Default)]
struct Level {
    is_grouping_sets: bool,
    /// The joins that still lack their ON or USING.
    open_joins: usize,
    /// Whether the latest join is one of those.
    is_last_join_open: bool,
}

/// A form of PostgreSQL's that sqlparser cannot read. Only tokens that have failed to parse are searched for one.
pub fn unreadable_form(tokens: &[TokenWithSpan]) -> Option<Error> {
    use Keyword::*;
    let (mut level, mut enclosing) = (Level::default(), Vec::new());
    for (index, token) in tokens.iter().enumerate() {
        let behind = |distance| index.checked_sub(distance).map_or(&Token::EOF, |index| &tokens[index].token);
        let follows = |distance, words| is_one_of(behind(distance), words);
        let refused = |feature| Some(at(Error::unsupported(feature), token.span.start));
        match &token.token {
            Token::LParen => {
                let is_grouping_sets = follows(2, &["grouping"]) && follows(1, &["sets"]);
                if is_grouping_sets && level.is_grouping_sets {
                    return refused("GROUPING SETS within GROUPING SETS");
                }
                enclosing.push(std::mem::replace(&mut level, Level { is_grouping_sets, ..Level::default() }));
            }
            Token::RParen | Token::SemiColon => level = enclosing.pop().unwrap_or_default(),
            Token::Word(word) if *behind(1) != Token::Period && !follows(1, &["as"]) => match word.keyword {
                FROM if !follows(1, &["distinct"]) => level.open_joins = 0,
                JOIN => {
                    let is_kind = |distance: &usize| follows(*distance, &["inner", "outer", "left", "right", "full"]);
                    let start = 1 + (1..=2).take_while(is_kind).count();
                    level.is_last_join_open = !follows(start, &["cross", "natural"]);
                    level.open_joins += usize::from(level.is_last_join_open);
                }
                ON | USING if level.open_joins > 0 => {
                    if !std::mem::take(&mut level.is_last_join_open) {
                        let hint = "Put the inner join in parentheses.";
                        return refused("a join nested in another without parentheses").map(|it| it.with_hint(hint));
                    }
                    if word.keyword == USING && has_alias(&tokens[index + 1..]) {
                        return refused("an alias after a join's USING");
                    }
                    level.open_joins -= 1;
                }
                _ => {}
            },
            _ => {}
        }
    }
    None
}

/// Whether the tokens begin with a list of names in parentheses, and AS.
fn has_alias(tokens: &[TokenWithSpan]) -> bool {
    let mut rest = tokens.iter().map(|token| &token.token);
    rest.next() == Some(&Token::LParen)
        && rest.find(|token| !matches!(token, Token::Word(_) | Token::Comma)) == Some(&Token::RParen)
        && rest.next().is_some_and(|token| is_one_of(token, &["as"]))
}
