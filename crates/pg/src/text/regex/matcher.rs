//! Matching as POSIX does: of the matches that start leftmost, the longest, or the shortest for a lazy expression.
//!
//! Rust's engines take the first alternative that matches. So one search finds where the match starts, and a second,
//! anchored there and following every alternative, finds its end. Both take linear time. Only back references and
//! lookarounds backtrack, within a bound, and then the first alternative does win.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use regex_automata::{Anchored, Input, MatchKind, meta};

use super::syntax::{Flags, invalid, translate};
use crate::Result;
use crate::routine::Recent;

pub(super) enum Regex {
    Automaton { pattern: String, leftmost: meta::Regex, every_way: OnceCell<meta::Regex>, prefers_shortest: bool },
    Backtracking(fancy_regex::Regex),
}

/// Where a match and its groups lie, in bytes.
pub(super) struct Match {
    pub whole: Range<usize>,
    /// `None` for a group that took no part.
    pub groups: Vec<Option<Range<usize>>>,
}

impl Match {
    /// A group by its number, 0 being the whole match.
    pub fn group(&self, number: usize) -> Option<Range<usize>> {
        if number == 0 { Some(self.whole.clone()) } else { self.groups.get(number - 1)?.clone() }
    }
}

impl Regex {
    pub fn get(pattern: &str, flags: Flags) -> Result<Rc<Self>> {
        thread_local!(static COMPILED: Recent<Regex, Flags> = const { Recent::new() });
        COMPILED.with(|compiled| compiled.get(pattern, flags, || Self::compile(pattern, flags)))
    }

    fn compile(pattern: &str, flags: Flags) -> Result<Self> {
        let translation = translate(pattern, flags)?;
        if translation.needs_backtracking {
            return fancy_regex::Regex::new(&translation.pattern).map(Self::Backtracking).map_err(invalid);
        }
        Ok(Self::Automaton {
            leftmost: automaton(&translation.pattern, MatchKind::LeftmostFirst)?,
            every_way: OnceCell::new(),
            pattern: translation.pattern,
            prefers_shortest: translation.prefers_shortest,
        })
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        match self {
            Self::Automaton { leftmost, .. } => Ok(leftmost.is_match(text)),
            Self::Backtracking(regex) => regex.is_match(text).map_err(invalid),
        }
    }

    /// The first match that starts at or after a byte.
    pub fn find(&self, text: &str, from: usize) -> Result<Option<Match>> {
        let mut spans: Vec<_> = match self {
            Self::Backtracking(regex) => match regex.captures_from_pos(text, from).map_err(invalid)? {
                Some(captures) => captures.iter().map(|group| Some(group?.range())).collect(),
                None => return Ok(None),
            },
            Self::Automaton { pattern, leftmost, every_way, prefers_shortest } => {
                let Some(first) = leftmost.search(&Input::new(text).range(from..)) else { return Ok(None) };
                let every_way = match every_way.get() {
                    Some(compiled) => compiled,
                    None => automaton(pattern, MatchKind::All).map(|compiled| every_way.get_or_init(|| compiled))?,
                };
                let mut input = Input::new(text).range(first.start()..).anchored(Anchored::Yes);
                if *prefers_shortest && let Some(shortest) = every_way.search_half(&input.clone().earliest(true)) {
                    input.set_end(shortest.offset());
                }
                let mut captures = every_way.create_captures();
                every_way.search_captures(&input, &mut captures);
                captures.iter().map(|span| Some(span?.range())).collect()
            }
        };
        let groups = spans.split_off(spans.len().min(1));
        Ok(spans.pop().flatten().map(|whole| Match { whole, groups }))
    }

    /// The matches that do not overlap, from a byte on. An empty match may directly follow a longer one.
    pub fn find_all(&self, text: &str, from: usize) -> impl Iterator<Item = Result<Match>> {
        let mut next = Some(from);
        std::iter::from_fn(move || {
            let found = self.find(text, next.take()?).transpose()?;
            if let Ok(Match { whole, .. }) = &found {
                let step =
                    if whole.is_empty() { text[whole.end..].chars().next().map(char::len_utf8) } else { Some(0) };
                next = step.map(|step| whole.end + step);
            }
            Some(found)
        })
    }
}

fn automaton(pattern: &str, kind: MatchKind) -> Result<meta::Regex> {
    meta::Regex::builder().configure(meta::Config::new().match_kind(kind)).build(pattern).map_err(|error| {
        // The last line of a syntax error is its reason; the others show the translated pattern.
        let reason = error.syntax_error().map(ToString::to_string);
        let reason = reason.as_deref().and_then(|text| text.lines().next_back()?.strip_prefix("error: "));
        invalid(reason.unwrap_or("regular expression is too complex"))
    })
}
