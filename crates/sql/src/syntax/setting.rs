//! SET, RESET and SHOW, with the special spellings that some settings have.

use bennu_pg::Result;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::control::{self, Mode};
use super::words::Words;

#[derive(Debug)]
pub enum Setting {
    /// No `value` means the default.
    Set {
        name: String,
        value: Option<Vec<String>>,
        local: bool,
    },
    SetTransaction(Vec<Mode>),
    SetTransactionDefaults(Vec<Mode>),
    Reset(String),
    ResetAll,
    Show(String),
    ShowAll,
}

const SPELLINGS: [(&str, &str); 4] = [
    ("TIME ZONE", "timezone"),
    ("TRANSACTION ISOLATION LEVEL", "transaction_isolation"),
    ("SESSION AUTHORIZATION", "session_authorization"),
    ("XML OPTION", "xmloption"),
];

pub fn parse(parser: &mut Parser) -> Result<Option<Setting>> {
    let setting = if parser.eat("SET") {
        set(parser)?
    } else if parser.eat("RESET") {
        if parser.eat("ALL") { Setting::ResetAll } else { Setting::Reset(name(parser)?) }
    } else if parser.eat("SHOW") {
        if parser.eat("ALL") { Setting::ShowAll } else { Setting::Show(name(parser)?) }
    } else if parser.eat("USE") {
        let value = if parser.eat("DEFAULT") { None } else { Some(vec![parser.name()?]) };
        Setting::Set { name: "search_path".to_owned(), value, local: false }
    } else {
        return Ok(None);
    };
    Ok(Some(setting))
}

fn set(parser: &mut Parser) -> Result<Setting> {
    if parser.eat("SESSION CHARACTERISTICS AS TRANSACTION") {
        return Ok(Setting::SetTransactionDefaults(some_modes(parser)?));
    }
    let local = parser.eat("LOCAL");
    if !local && !parser.sees("SESSION AUTHORIZATION") {
        parser.eat("SESSION");
    }
    if parser.eat("TRANSACTION") {
        return Ok(Setting::SetTransaction(some_modes(parser)?));
    }
    let spelt = parser
        .eat_one_of(&SPELLINGS)
        .or_else(|| parser.eat_one_of(&[("SCHEMA", "search_path"), ("NAMES", "client_encoding"), ("ROLE", "role")]));
    let name = spelt.map_or_else(|| name(parser), |name| Ok(name.to_owned()))?;
    if !(parser.eat("TO") || parser.consume_token(&Token::Eq) || spelt.is_some()) {
        return Err(parser.unexpected());
    }
    let value = if parser.eat("DEFAULT") || (name == "timezone" && parser.eat("LOCAL")) {
        None
    } else if name == "timezone" && parser.eat("INTERVAL") {
        let offset = format!("INTERVAL '{}'", item(parser)?);
        let _ = parser.eat("HOUR TO MINUTE") || parser.eat("HOUR");
        Some(vec![offset])
    } else {
        Some(parser.list(item)?)
    };
    Ok(Setting::Set { name, value, local })
}

fn some_modes(parser: &mut Parser) -> Result<Vec<Mode>> {
    Some(control::modes(parser)).filter(|modes| !modes.is_empty()).ok_or_else(|| parser.unexpected())
}

fn name(parser: &mut Parser) -> Result<String> {
    if let Some(name) = parser.eat_one_of(&SPELLINGS) {
        return Ok(name.to_owned());
    }
    let mut name = parser.name()?;
    while parser.consume_token(&Token::Period) {
        name = format!("{name}.{}", parser.name()?);
    }
    Ok(name)
}

/// A word, a string or a signed number, as text.
pub fn item(parser: &mut Parser) -> Result<String> {
    let negative = parser.consume_token(&Token::Minus);
    let signed = negative || parser.consume_token(&Token::Plus);
    let text = match &parser.peek_token_ref().token {
        Token::Number(digits, _) => format!("{}{digits}", if negative { "-" } else { "" }),
        _ if signed => return Err(parser.unexpected()),
        Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) => text.clone(),
        Token::DollarQuotedString(quoted) => quoted.value.clone(),
        _ => return parser.name(),
    };
    parser.advance_token();
    Ok(text)
}
