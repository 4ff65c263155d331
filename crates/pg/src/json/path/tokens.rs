//! Cuts a path into tokens.

use crate::{Error, Numeric, Result, bail, error};

/// No path that people write has so many, and a tree of so many nodes can be dropped on any thread's stack.
const TOKENS_MAX: usize = 2_000;

/// A symbol comes before any that is a prefix of it.
const SYMBOLS: &str = "** == != <> <= >= && || < > ! ? $ @ . , ( ) [ ] { } + - * / %";

#[derive(PartialEq)]
pub(super) enum Token<'a> {
    Symbol(&'static str),
    /// A keyword, or a key without quotes.
    Word(&'a str),
    String(String),
    Number(Numeric),
    Variable(String),
}

pub(super) fn syntax_error() -> Error {
    error!(SyntaxError, "syntax error in jsonpath input")
}

pub(super) fn tokenize(mut text: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    while !text.trim_ascii_start().is_empty() {
        if tokens.len() == TOKENS_MAX {
            bail!(StatementTooComplex, "a jsonpath may have {TOKENS_MAX} tokens");
        }
        text = text.trim_ascii_start();
        tokens.push(take_token(&mut text).ok_or_else(syntax_error)?);
    }
    Ok(tokens)
}

fn take_token<'a>(text: &mut &'a str) -> Option<Token<'a>> {
    if let Some(name) = text.strip_prefix('$').filter(|name| name.starts_with(|c| c == '"' || is_in_word(c))) {
        *text = name;
        return Some(Token::Variable(if name.starts_with('"') { take_string(text)? } else { take_word(text)?.into() }));
    }
    if text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit()) {
        return take_number(text).map(Token::Number);
    }
    if text.starts_with('"') {
        return take_string(text).map(Token::String);
    }
    match SYMBOLS.split(' ').find(|symbol| text.starts_with(symbol)) {
        Some(symbol) => {
            *text = &text[symbol.len()..];
            Some(Token::Symbol(symbol))
        }
        None => take_word(text).map(Token::Word),
    }
}

fn is_in_word(character: char) -> bool {
    !character.is_ascii_whitespace() && !"?%$.[]{}()|&!=<>@#,*:-+/\\\"".contains(character)
}

fn take_while<'a>(text: &mut &'a str, belongs: impl Fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *text) = text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()));
    taken
}

fn take_word<'a>(text: &mut &'a str) -> Option<&'a str> {
    Some(take_while(text, is_in_word)).filter(|word| !word.is_empty())
}

fn take_number(text: &mut &str) -> Option<Numeric> {
    let (start, digits) = (*text, |c: char| c.is_ascii_digit());
    take_while(text, digits);
    *text = text.strip_prefix('.').unwrap_or(text);
    take_while(text, digits);
    if let Some(exponent) = text.strip_prefix(['e', 'E']) {
        *text = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        take_while(text, digits);
    }
    start[..start.len() - text.len()].parse().ok().filter(|_| !text.starts_with(is_in_word))
}

/// A string has JSON's escapes and a few of JavaScript's. It is gathered in UTF-16, since an escape may be half of a pair.
fn take_string(text: &mut &str) -> Option<String> {
    let (mut characters, mut units) = (text[1..].chars(), Vec::new());
    loop {
        let character = match characters.next()? {
            '"' => break,
            '\\' => match characters.next()? {
                'b' => '\x08',
                'f' => '\x0c',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'v' => '\x0b',
                letter @ ('u' | 'x') => {
                    let (digits, rest) = characters.as_str().split_at_checked(if letter == 'u' { 4 } else { 2 })?;
                    units.push(u16::from_str_radix(digits, 16).ok().filter(|unit| *unit != 0)?);
                    characters = rest.chars();
                    continue;
                }
                other => other,
            },
            other => other,
        };
        units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
    }
    *text = characters.as_str();
    String::from_utf16(&units).ok()
}
