//! From a tree of keys to bytes: the points or spans that a scan reads, and the pattern by which it seeks in them.
//!
//! Spans can follow a tree only while its columns are single values. Below a range (`a > 1 AND b = 5`), or where
//! there would be too many, they are wider than the tree, and a [`Pattern`] skips the gaps.

use std::collections::HashMap;
use std::sync::Arc;

use bennu_store::rowkey::{Collation, Direction, KeyColumn, Span, successor};
use bennu_store::value::{Datum, FormatError};
use bennu_store::{KeyPattern, KeySet, Probe};

use super::key_tree::Step;
use super::{Cut, KeyTree};

/// IN lists multiply across key columns. Past this many spans, those of fewer columns are used, with seeks.
const SPANS_MAX: usize = 65_536;

#[derive(Clone, Debug)]
pub struct Selection {
    pub keys: KeySet,
    /// If `keys` holds more than the tree does: how many leading key columns a scan must skip from value to value of.
    pub skipped_columns: Option<usize>,
}

impl Selection {
    /// With `has_tiebreak`, the last column is empty bytes unless another is NULL, as in a unique index.
    pub fn new(tree: &KeyTree, columns: &[KeyColumn], has_tiebreak: bool) -> Result<Self, FormatError> {
        let depth = (2..=columns.len()).rev().find(|depth| spans_left(tree, *depth, SPANS_MAX).is_some()).unwrap_or(1);
        let mut walk = Walk { columns, depth, points: Vec::new(), spans: Vec::new(), skipped_columns: None };
        walk.visit(tree, 0, &mut Vec::new(), has_tiebreak)?;
        let Walk { mut points, mut spans, skipped_columns, .. } = walk;
        if spans.is_empty() && !points.is_empty() {
            points.sort_unstable();
            points.dedup();
            return Ok(Self { keys: KeySet::Points(points), skipped_columns });
        }
        spans.extend(points.iter().map(|key| Span::prefix(key)));
        Ok(Self { keys: KeySet::Spans(Span::normalize(spans)), skipped_columns })
    }
}

/// What is left of `allowed` after the spans that follow `tree` for `depth` columns.
fn spans_left(tree: &KeyTree, depth: usize, allowed: usize) -> Option<usize> {
    if depth == 0 || !matches!(tree, KeyTree::Split(_)) {
        return allowed.checked_sub(1);
    }
    tree.branches().try_fold(allowed, |allowed, (start, end, rest)| {
        spans_left(rest, if start.point(end).is_some() { depth - 1 } else { 0 }, allowed)
    })
}

struct Walk<'a> {
    columns: &'a [KeyColumn],
    depth: usize,
    points: Vec<Vec<u8>>,
    spans: Vec<Span>,
    skipped_columns: Option<usize>,
}

impl Walk<'_> {
    fn visit(
        &mut self,
        tree: &KeyTree,
        level: usize,
        prefix: &mut Vec<u8>,
        ends_empty: bool,
    ) -> Result<(), FormatError> {
        match tree {
            KeyTree::Everything if level == self.columns.len() => self.points.push(prefix.clone()),
            KeyTree::Everything if ends_empty && level + 1 == self.columns.len() => {
                let mut key = prefix.clone();
                self.columns[level].append_significant(&[], &mut key)?;
                self.points.push(key);
            }
            KeyTree::Everything => self.spans.push(Span::prefix(prefix)),
            _ => {}
        }
        for (start, end, rest) in tree.branches() {
            let column = &self.columns[level];
            let is_last = matches!(rest, KeyTree::Everything);
            match start.point(end) {
                Some(Datum::Null) if !column.nullable => {}
                Some(value) if is_last || level + 1 < self.depth => {
                    let length = prefix.len();
                    append(column, value, prefix)?;
                    self.visit(rest, level + 1, prefix, ends_empty && !value.is_null())?;
                    prefix.truncate(length);
                }
                _ => {
                    self.spans.extend(span(column, start, end)?.map(|span| span.after_prefix(prefix)));
                    if !is_last {
                        self.skipped_columns = self.skipped_columns.max(Some(level + 1 + free_levels(rest)));
                    }
                }
            }
        }
        Ok(())
    }
}

/// How many leading columns of a tree are not constrained at all.
fn free_levels(tree: &KeyTree) -> usize {
    match tree.branches().next() {
        Some((Cut::Start, Cut::After(Datum::Null), rest)) => 1 + free_levels(rest),
        _ => 0,
    }
}

pub(super) fn append(column: &KeyColumn, value: &Datum, key: &mut Vec<u8>) -> Result<(), FormatError> {
    match value {
        // Values of char(n) come trimmed, and the end of a LIKE's range may have a space that counts.
        Datum::Bytes(bytes) if column.collation == Collation::PadSpace => column.append_significant(bytes, key),
        _ => column.append(value, key),
    }
}

/// The byte strings that start with a value from `start` to `end`.
fn span(column: &KeyColumn, start: &Cut, end: &Cut) -> Result<Option<Span>, FormatError> {
    let descending = column.direction == Direction::Descending;
    // `None` is past every byte string.
    let position = |cut: &Cut| {
        Ok(match cut {
            Cut::Start => (!descending).then(Vec::new),
            Cut::After(Datum::Null) => descending.then(Vec::new),
            Cut::Before(Datum::Null) if !column.nullable => descending.then(Vec::new),
            Cut::Before(value) | Cut::After(value) => {
                let mut bytes = Vec::new();
                append(column, value, &mut bytes)?;
                if matches!(cut, Cut::Before(_)) == descending { successor(&bytes) } else { Some(bytes) }
            }
        })
    };
    let (start, end) = if descending { (end, start) } else { (start, end) };
    let end = position(end)?;
    Ok(position(start)?.map(|start| Span { start, end }).filter(|span| !span.is_empty()))
}

/// A tree of keys in bytes, which tells of any key whether it is in the tree, and where that next changes.
#[derive(Debug)]
pub struct Pattern {
    columns: Vec<KeyColumn>,
    root: Level,
}

/// Sorted spans of the key from one column on. Where there is a level below, it decides by the later columns.
#[derive(Clone, Debug)]
struct Level(Arc<[(Span, Option<Level>)]>);

impl Pattern {
    /// `tree` is a split.
    pub fn new(tree: &KeyTree, columns: &[KeyColumn]) -> Result<Self, FormatError> {
        let root = Level::new(tree, columns, &mut HashMap::new())?.ok_or(FormatError::Mismatch)?;
        Ok(Self { columns: columns.to_vec(), root })
    }
}

impl Level {
    /// `built` keeps shared subtrees shared.
    fn new(
        tree: &KeyTree,
        columns: &[KeyColumn],
        built: &mut HashMap<*const Step, Self>,
    ) -> Result<Option<Self>, FormatError> {
        let (KeyTree::Split(steps), [column, later @ ..]) = (tree, columns) else { return Ok(None) };
        if let Some(level) = built.get(&steps.as_ptr()) {
            return Ok(Some(level.clone()));
        }
        let mut branches = Vec::new();
        for (start, end, rest) in tree.branches() {
            if let Some(span) = span(column, start, end)? {
                branches.push((span, Self::new(rest, later, built)?));
            }
        }
        if column.direction == Direction::Descending {
            branches.reverse();
        }
        Ok(Some(built.entry(steps.as_ptr()).or_insert(Self(branches.into())).clone()))
    }
}

impl KeyPattern for Pattern {
    fn probe(&self, key: &[u8]) -> Probe {
        let (mut level, mut offset) = (&self.root, 0);
        for column in &self.columns {
            let (prefix, rest) = key.split_at(offset);
            let answer = |matches, until: Option<&[u8]>| Probe {
                matches,
                until: until.map(|until| [prefix, until].concat()).or_else(|| successor(prefix)),
            };
            match level.0.get(level.0.partition_point(|(span, _)| span.ends_before(rest))) {
                None => return answer(false, None),
                Some((span, _)) if rest < span.start.as_slice() => return answer(false, Some(&span.start)),
                Some((span, None)) => return answer(true, span.end.as_deref()),
                Some((_, Some(below))) => (level, offset) = (below, offset + column.encoded_length(rest)),
            }
        }
        unreachable!("the last column's level has none below it")
    }
}
