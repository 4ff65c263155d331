//! Phoenix's hints: `SELECT /*+ INDEX(t i) SKIP_SCAN */ ..`. They steer the scans of one FROM clause.
//!
//! Invariant: a hint that no scan is given raises a notice. The scan reports those that it cannot follow.

use std::cell::Cell;

use bennu_pg::error;

use crate::bind::Binder;
use crate::scan::Hint;
use crate::session::Severity;
use crate::syntax::QualifiedName;

#[derive(Default)]
pub(super) struct Hints(Vec<Written>);

struct Written {
    text: String,
    /// `None` if Bennu has no such hint.
    hint: Option<Hint>,
    /// `None` if it is for every table.
    table: Option<String>,
    is_used: Cell<bool>,
}

impl Hints {
    pub fn of<'a>(comments: impl IntoIterator<Item = &'a String>) -> Self {
        let mut hints = Vec::new();
        for comment in comments {
            let mut rest = comment.trim();
            while !rest.is_empty() {
                let after_word =
                    rest.trim_start_matches(|next: char| !next.is_whitespace() && next != '(').trim_start();
                let after = match after_word.strip_prefix('(') {
                    Some(inside) => inside.split_once(')').map_or("", |(_, after)| after),
                    None => after_word,
                };
                hints.push(Written::parse(rest[..rest.len() - after.len()].trim_end()));
                rest = after.trim_start();
            }
        }
        Self(hints)
    }

    pub fn for_table(&self, name: &str, alias: &str) -> Vec<Hint> {
        let applying = self.0.iter().filter(|it| it.table.as_ref().is_none_or(|table| table == name || table == alias));
        applying.filter_map(|written| written.hint.clone().inspect(|_| written.is_used.set(true))).collect()
    }
}

impl Written {
    fn parse(text: &str) -> Self {
        let mut words =
            text.split(|next: char| next.is_whitespace() || "(),".contains(next)).filter(|word| !word.is_empty());
        let kind = words.next().unwrap_or_default().to_ascii_uppercase();
        let names: Vec<String> = words.filter_map(|word| Some(QualifiedName::parse(word).ok()?.name)).collect();
        let (hint, table) = match (kind.as_str(), names.as_slice()) {
            ("INDEX", [table, indexes @ ..]) if !indexes.is_empty() => {
                (Some(Hint::Index(indexes.to_vec())), Some(table.clone()))
            }
            ("NO_INDEX", []) => (Some(Hint::NoIndex), None),
            ("SKIP_SCAN", []) => (Some(Hint::SkipScan), None),
            ("RANGE_SCAN", []) => (Some(Hint::RangeScan), None),
            _ => (None, None),
        };
        Self { text: text.to_owned(), hint, table, is_used: Cell::new(false) }
    }
}

impl Binder {
    pub(super) fn report_unused(&self, hints: Hints) {
        for Written { text, hint, .. } in hints.0.into_iter().filter(|written| !written.is_used.get()) {
            let reason =
                if hint.is_some() { "FROM names no table that it applies to" } else { "there is no such hint" };
            self.session
                .notice(Severity::Notice, error!(SuccessfulCompletion, "hint {text} was not followed: {reason}"));
        }
    }
}
