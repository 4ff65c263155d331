//! Spans: half-open ranges of rowkeys.

use serde::{Deserialize, Serialize};

/// The rowkeys from `start` up to, but without, `end`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    /// Empty for no lower bound.
    pub start: Vec<u8>,
    /// `None` for no upper bound.
    pub end: Option<Vec<u8>>,
}

impl Span {
    pub fn all() -> Self {
        Self::default()
    }

    /// The keys that start with `prefix`. Of a whole key, that is the key alone.
    pub fn prefix(prefix: &[u8]) -> Self {
        Self { start: prefix.to_vec(), end: successor(prefix) }
    }

    pub fn is_all(&self) -> bool {
        self.start.is_empty() && self.end.is_none()
    }

    pub fn is_empty(&self) -> bool {
        self.ends_before(&self.start)
    }

    /// Whether `key`, and so every greater key, is past the end.
    pub fn ends_before(&self, key: &[u8]) -> bool {
        self.end.as_deref().is_some_and(|end| end <= key)
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.overlaps(key, key)
    }

    /// Whether the span may hold a key from `least` to `greatest`, both included.
    pub fn overlaps(&self, least: &[u8], greatest: &[u8]) -> bool {
        self.start.as_slice() <= greatest && !self.ends_before(least)
    }

    /// Whether the span holds every key from `least` to `greatest`, both included.
    pub fn covers(&self, least: &[u8], greatest: &[u8]) -> bool {
        self.start.as_slice() <= least && !self.ends_before(greatest)
    }

    /// The keys in both spans, if there can be any.
    pub fn intersect(&self, other: &Self) -> Option<Self> {
        let start = (&self.start).max(&other.start).clone();
        let end = [&self.end, &other.end].into_iter().flatten().min().cloned();
        Some(Self { start, end }).filter(|span| !span.is_empty())
    }

    /// The keys that are `prefix` followed by a key of this span.
    pub fn after_prefix(&self, prefix: &[u8]) -> Self {
        let end = self.end.as_deref().map(|end| [prefix, end].concat()).or_else(|| successor(prefix));
        Self { start: [prefix, &self.start].concat(), end }
    }

    /// This span of unsalted keys, within one salt bucket.
    pub fn in_bucket(&self, bucket: u8) -> Self {
        self.after_prefix(&[bucket])
    }

    /// The same keys as sorted spans that neither overlap nor touch.
    pub fn normalize(mut spans: Vec<Self>) -> Vec<Self> {
        spans.retain(|span| !span.is_empty());
        spans.sort_unstable_by(|left, right| left.start.cmp(&right.start));
        spans.dedup_by(|next, kept| {
            let joins = kept.end.as_ref().is_none_or(|end| next.start <= *end);
            if joins {
                kept.end = kept.end.take().zip(next.end.take()).map(|(kept, next)| kept.max(next));
            }
            joins
        });
        spans
    }
}

/// The least byte string after all that start with `prefix`; `None` if there is none.
pub fn successor(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|byte| *byte != u8::MAX)?;
    let mut next = prefix[..=last].to_vec();
    next[last] += 1;
    Some(next)
}
