//! Statements that begin, end and shape transactions.

use bennu_pg::Result;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::words::Words;

#[derive(Debug)]
pub enum Control {
    Begin { modes: Vec<Mode>, tag: &'static str },
    Commit { chain: bool },
    Rollback { chain: bool },
    Savepoint(String),
    Release(String),
    RollbackTo(String),
}

/// A transaction mode, which is another way to write a setting.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    /// The setting for this transaction; the one for later transactions has `default_` before it.
    pub setting: &'static str,
    pub value: &'static str,
}

const MODES: [(&str, (&str, &str)); 8] = [
    ("ISOLATION LEVEL READ UNCOMMITTED", ("transaction_isolation", "read uncommitted")),
    ("ISOLATION LEVEL READ COMMITTED", ("transaction_isolation", "read committed")),
    ("ISOLATION LEVEL REPEATABLE READ", ("transaction_isolation", "repeatable read")),
    ("ISOLATION LEVEL SERIALIZABLE", ("transaction_isolation", "serializable")),
    ("READ ONLY", ("transaction_read_only", "on")),
    ("READ WRITE", ("transaction_read_only", "off")),
    ("DEFERRABLE", ("transaction_deferrable", "on")),
    ("NOT DEFERRABLE", ("transaction_deferrable", "off")),
];

pub fn parse(parser: &mut Parser) -> Result<Option<Control>> {
    let control = if parser.eat("BEGIN") {
        noise_word(parser);
        Control::Begin { modes: modes(parser), tag: "BEGIN" }
    } else if parser.eat("START TRANSACTION") {
        Control::Begin { modes: modes(parser), tag: "START TRANSACTION" }
    } else if parser.eat("COMMIT") || parser.eat("END") {
        noise_word(parser);
        Control::Commit { chain: chain(parser) }
    } else if parser.eat("ROLLBACK") || parser.eat("ABORT") {
        noise_word(parser);
        if parser.eat("TO") {
            Control::RollbackTo(savepoint_name(parser)?)
        } else {
            Control::Rollback { chain: chain(parser) }
        }
    } else if parser.eat("SAVEPOINT") {
        Control::Savepoint(parser.name()?)
    } else if parser.eat("RELEASE") {
        Control::Release(savepoint_name(parser)?)
    } else {
        return Ok(None);
    };
    Ok(Some(control))
}

/// Modes may have commas between them, or nothing.
pub fn modes(parser: &mut Parser) -> Vec<Mode> {
    let mut modes = Vec::new();
    while let Some((setting, value)) = parser.eat_one_of(&MODES) {
        modes.push(Mode { setting, value });
        let _ = parser.consume_token(&Token::Comma);
    }
    modes
}

fn noise_word(parser: &mut Parser) {
    let _ = parser.eat("WORK") || parser.eat("TRANSACTION");
}

fn chain(parser: &mut Parser) -> bool {
    parser.eat_one_of(&[("AND CHAIN", true), ("AND NO CHAIN", false)]).unwrap_or(false)
}

fn savepoint_name(parser: &mut Parser) -> Result<String> {
    if parser.eat("SAVEPOINT") && parser.at_statement_end() {
        return Ok("savepoint".to_owned());
    }
    parser.name()
}
