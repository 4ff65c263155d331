//! Text to tokens.
//!
//! Invariant: a token's place is on line 1, and its column counts characters from the start of the whole text. That is
//! the position that PostgreSQL's errors carry, so no later stage needs the text to point into it.

use bennu_pg::{Result, bail, error};
use sqlparser::tokenizer::{Location, TokenWithSpan, Tokenizer};

use super::dialect::{self, BennuDialect};
use super::error::at;

/// Room for several values of 10 MB, or for an IN list of millions.
const STATEMENT_BYTES_MAX: usize = 64 << 20;

pub fn tokenize(text: &str) -> Result<Vec<TokenWithSpan>> {
    if text.len() > STATEMENT_BYTES_MAX {
        bail!(ProgramLimitExceeded, "statement of {} bytes exceeds the limit of {STATEMENT_BYTES_MAX}", text.len());
    }
    let lines = LineStarts::of(text);
    let tokens = Tokenizer::new(&BennuDialect, text)
        .tokenize_with_location()
        .map_err(|failure| at(error!(SyntaxError, "{}", failure.message), lines.flatten(failure.location)))?;
    let mut tokens = dialect::rewrite(tokens);
    for token in &mut tokens {
        token.span.start = lines.flatten(token.span.start);
        token.span.end = lines.flatten(token.span.end);
    }
    dialect::check(&tokens)?;
    Ok(tokens)
}

/// How many characters precede each line after the first.
struct LineStarts(Vec<u64>);

impl LineStarts {
    fn of(text: &str) -> Self {
        Self(text.chars().zip(1..).filter(|(character, _)| *character == '\n').map(|(_, count)| count).collect())
    }

    fn flatten(&self, place: Location) -> Location {
        let before = (place.line as usize).checked_sub(2).and_then(|line| self.0.get(line));
        Location::new(1, before.unwrap_or(&0) + place.column)
    }
}
