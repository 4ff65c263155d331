//! Text to tokens.
//!
//! Invariant: a token's place is on line 1, and its column counts characters from the start of the whole text. That is
//! the position that PostgreSQL's errors carry, so no later stage needs the text to point into it.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use bennu_pg::{Error, Result, bail, error};
use sqlparser::tokenizer::{Location, TokenWithSpan, Tokenizer, TokenizerError};

use super::dialect::{self, BennuDialect};
use super::error::at;

/// Room for several values of 10 MB.
const STATEMENT_BYTES_MAX: usize = 64 << 20;
/// Room for an IN list of a million. A token takes about 90 bytes, and sqlparser makes one even of each space.
const TOKENS_MAX: usize = 4_000_000;
const TOKENS_BETWEEN_WATCHES: usize = 4_096;

pub fn tokenize(text: &str) -> Result<Vec<TokenWithSpan>> {
    tokenize_watched(text, |_| Ok(()))
}

/// `watch` is told the number of tokens so far, at the start and now and then, and may refuse to go on.
pub fn tokenize_watched(text: &str, mut watch: impl FnMut(usize) -> Result<()>) -> Result<Vec<TokenWithSpan>> {
    check_length(text)?;
    watch(0)?;
    let tokens = tokenize_until_refused(text, |count| {
        if count > TOKENS_MAX {
            let error =
                error!(ProgramLimitExceeded, "statement exceeds the limit of {TOKENS_MAX} words, signs and spaces");
            return Err(error.with_hint("Send many rows by COPY, and a long list as one array parameter."));
        }
        if count.is_multiple_of(TOKENS_BETWEEN_WATCHES) { watch(count) } else { Ok(()) }
    })?;
    let lines = LineStarts::of(text);
    let tokens =
        tokens.map_err(|failure| at(error!(SyntaxError, "{}", failure.message), lines.flatten(failure.location)))?;
    let mut tokens = dialect::rewrite(tokens);
    for token in &mut tokens {
        token.span.start = lines.flatten(token.span.start);
        token.span.end = lines.flatten(token.span.end);
    }
    dialect::check(&tokens)?;
    Ok(tokens)
}

pub fn check_length(text: &str) -> Result<()> {
    if text.len() > STATEMENT_BYTES_MAX {
        bail!(ProgramLimitExceeded, "statement of {} bytes exceeds the limit of {STATEMENT_BYTES_MAX}", text.len());
    }
    Ok(())
}

/// Unwinding is the only way to stop sqlparser's tokenizer before the end of the text.
fn tokenize_until_refused(
    text: &str,
    mut admit: impl FnMut(usize) -> Result<()>,
) -> Result<Result<Vec<TokenWithSpan>, TokenizerError>> {
    let (mut tokens, mut count) = (Vec::with_capacity(likely_tokens(text)), 0);
    let counted = |token| {
        count += 1;
        if let Err(refusal) = admit(count) {
            resume_unwind(Box::new(refusal));
        }
        token
    };
    let mut tokenizer = Tokenizer::new(&BennuDialect, text);
    match catch_unwind(AssertUnwindSafe(|| tokenizer.tokenize_with_location_into_buf_with_mapper(&mut tokens, counted)))
    {
        Ok(outcome) => Ok(outcome.map(|()| tokens)),
        Err(cause) => Err(*cause.downcast::<Error>().unwrap_or_else(|panic| resume_unwind(panic))),
    }
}

/// Room for a long list, which would otherwise be copied each time that it doubled. Room that is not used is never
/// touched, and so takes no memory.
fn likely_tokens(text: &str) -> usize {
    const TEXT_BYTES_MIN: usize = 64 << 10;
    if text.len() < TEXT_BYTES_MIN {
        return 0;
    }
    (2 * text.bytes().filter(u8::is_ascii_punctuation).count() + text.bytes().filter(u8::is_ascii_whitespace).count())
        .min(TOKENS_MAX / 4)
}

/// How many characters precede each line after the first.
struct LineStarts(Vec<u32>);

impl LineStarts {
    fn of(text: &str) -> Self {
        Self(text.chars().zip(1..).filter(|(character, _)| *character == '\n').map(|(_, count)| count).collect())
    }

    fn flatten(&self, place: Location) -> Location {
        let before = (place.line as usize).checked_sub(2).and_then(|line| self.0.get(line));
        Location::new(1, u64::from(*before.unwrap_or(&0)) + place.column)
    }
}
