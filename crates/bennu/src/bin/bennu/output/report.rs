//! Errors and notices as a person reads them: the message, the place in the statement, and what to try.

use std::io::{self, Write};

use bennu_sql::pg::Error;
use unicode_width::UnicodeWidthStr;

/// Of a long line, this many characters are shown on each side of the place.
const CONTEXT_CHARACTERS: usize = 50;

/// The SQL that a report is about.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub file: Option<&'a str>,
    /// The line of the input, from 1, on which `sql` starts.
    pub first_line: usize,
    pub sql: &'a str,
}

pub fn print(severity: &str, report: &Error, origin: Option<Origin>) {
    let mut text = match origin {
        Some(Origin { file: Some(file), first_line, .. }) => format!("{file}:{first_line}: "),
        _ => String::new(),
    };
    text += &format!("{severity} {}: {}\n", report.state, report.message);
    if let Some((origin, position)) = origin.zip(report.position) {
        text += &pointer(origin, position);
    }
    for (label, more) in [("DETAIL", &report.detail), ("HINT", &report.hint), ("CONTEXT", &report.context)] {
        text.extend(more.as_ref().map(|more| format!("{label}: {more}\n")));
    }
    // With standard error closed there is nowhere left to complain.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// The line that holds the character at `position`, counted from 1, and a caret under it.
fn pointer(origin: Origin, position: usize) -> String {
    let offset = origin.sql.char_indices().nth(position.saturating_sub(1)).map(|(offset, _)| offset);
    let (before, after) = origin.sql.split_at(offset.unwrap_or(origin.sql.trim_end().len()));
    let line_number = origin.first_line + before.matches('\n').count();

    let before = before.rsplit('\n').next().unwrap_or_default();
    let before = match before.char_indices().nth_back(CONTEXT_CHARACTERS) {
        Some((cut, _)) => format!("...{}", &before[cut..]),
        None => before.to_owned(),
    };
    let after = after.lines().next().unwrap_or_default();
    let after = match after.char_indices().nth(CONTEXT_CHARACTERS) {
        Some((cut, _)) => format!("{}...", &after[..cut]),
        None => after.to_owned(),
    };
    let lead = format!("LINE {line_number}: {before}").replace('\t', " ");
    format!("{lead}{after}\n{}^\n", " ".repeat(lead.width()))
}
