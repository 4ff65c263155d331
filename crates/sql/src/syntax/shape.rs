//! A statement's shape: its tokens, with parameters in place of the literals that are plainly values.
//!
//! ```text
//! SELECT v FROM t WHERE k = 7 AND s = 'a' ORDER BY 1   =>   SELECT v FROM t WHERE k = $1 AND s = $2 ORDER BY 1
//! ```
//!
//! Statements of one shape share one bound plan. Invariant: each parameter has the type that its literal would have,
//! so a shape that binds means what its statement means. Literals anywhere else stay in the shape.

use bennu_pg::Type;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

/// A longer statement is unlikely to come again, and binding is a small part of its cost.
const TOKENS_MAX: usize = 8_192;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub tokens: Vec<Token>,
    /// `Unknown` stands for a quoted literal.
    pub parameter_types: Vec<Type>,
}

/// The shape and the text of each literal, if the tokens are one query or write that has no parameters of its own.
pub fn shape(tokens: &[TokenWithSpan]) -> Option<(Shape, Vec<String>)> {
    let mut rest = tokens.iter().map(|token| &token.token).peekable();
    if tokens.len() > TOKENS_MAX || !starts_query_or_write(rest.peek()?) {
        return None;
    }
    let mut shape = Shape { tokens: Vec::with_capacity(tokens.len()), parameter_types: Vec::new() };
    let mut literals = Vec::new();
    let mut lists = Lists::default();
    while let Some(token) = rest.next() {
        match token {
            Token::Placeholder(_) => return None,
            // SELECT INTO is DDL, which takes no parameters.
            _ if keyword(token) == Keyword::INTO && keyword(&tokens[0].token) == Keyword::SELECT => return None,
            Token::SemiColon => return rest.next().is_none().then_some((shape, literals)),
            _ => {}
        }
        let signed = matches!(token, Token::Number(..))
            && matches!(shape.tokens.as_slice(), [before @ .., Token::Minus] if lists.expects_value(before));
        let is_value = (signed || lists.expects_value(&shape.tokens)) && ends_value(rest.peek().copied());
        lists.pass(shape.tokens.last(), token);
        match is_value.then(|| literal(token, signed)).flatten() {
            Some((text, ty)) => {
                shape.tokens.truncate(shape.tokens.len() - usize::from(signed));
                literals.push(text);
                shape.parameter_types.push(ty);
                shape.tokens.push(Token::Placeholder(format!("${}", literals.len())));
            }
            None => shape.tokens.push(token.clone()),
        }
    }
    Some((shape, literals))
}

fn starts_query_or_write(token: &Token) -> bool {
    let verbs = ["select", "insert", "upsert", "update", "delete"];
    matches!(token, Token::Word(word) if verbs.iter().any(|verb| word.value.eq_ignore_ascii_case(verb)))
}

fn keyword(token: &Token) -> Keyword {
    if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword }
}

/// Whether nothing that follows binds to a literal more tightly than its sign does, or continues it.
fn ends_value(next: Option<&Token>) -> bool {
    matches!(next, None | Some(Token::Comma | Token::RParen | Token::SemiColon | Token::Word(_)))
}

fn literal(token: &Token, negative: bool) -> Option<(String, Type)> {
    match token {
        Token::SingleQuotedString(text) => Some((text.clone(), Type::Unknown)),
        Token::Number(digits, false) => {
            let text = if negative { format!("-{digits}") } else { digits.clone() };
            let ty = bennu_pg::Typed::number(&text).ok()?.ty;
            Some((text, ty))
        }
        _ => None,
    }
}

/// Tracks which open parentheses hold a row of VALUES or an IN list, where commas separate values.
#[derive(Default)]
struct Lists {
    open: Vec<bool>,
    just_closed: bool,
}

impl Lists {
    fn expects_value(&self, earlier: &[Token]) -> bool {
        match earlier {
            [.., Token::Eq | Token::Neq | Token::Lt | Token::LtEq | Token::Gt | Token::GtEq] => true,
            // After a name these are operators. Elsewhere they may be signs, and a sign is part of its literal.
            [.., Token::Word(name), Token::Plus | Token::Minus] => name.keyword == Keyword::NoKeyword,
            [.., Token::LParen | Token::Comma] => self.open.last() == Some(&true),
            [.., last] => matches!(keyword(last), Keyword::BETWEEN | Keyword::AND),
            [] => false,
        }
    }

    fn pass(&mut self, before: Option<&Token>, token: &Token) {
        let follows_row = self.just_closed && before == Some(&Token::Comma);
        self.just_closed &= *token == Token::Comma;
        match token {
            Token::LParen => {
                let opens_list = before.is_some_and(|word| matches!(keyword(word), Keyword::VALUES | Keyword::IN));
                self.open.push(opens_list || follows_row);
            }
            Token::RParen => self.just_closed = self.open.pop() == Some(true),
            // A subquery's commas may separate the positions of ORDER BY.
            _ if matches!(keyword(token), Keyword::SELECT | Keyword::BY) => {
                self.open.last_mut().into_iter().for_each(|is_list| *is_list = false);
            }
            _ => {}
        }
    }
}
