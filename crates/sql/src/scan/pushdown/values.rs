//! Sets of the values of one column.
//!
//! NULL is treated as the greatest value, which is where rowkeys have it, so it needs no cases of its own.

use std::cmp::Ordering;

use bennu_store::column::Summary;
use bennu_store::value::Datum;

/// A place between two values. Ranges that run from cut to cut need no open and closed ends.
#[derive(Clone, Debug)]
pub enum Cut {
    Start,
    Before(Datum),
    After(Datum),
}

impl Cut {
    pub const BEFORE_NULL: Self = Self::Before(Datum::Null);
    pub const END: Self = Self::After(Datum::Null);

    fn precedes(&self, value: &Datum) -> bool {
        match self {
            Self::Start => true,
            Self::Before(own) => own.compare(value).is_le(),
            Self::After(own) => own.compare(value).is_lt(),
        }
    }

    /// The value between this cut and `end`, if they are on its two sides.
    pub fn point(&self, end: &Self) -> Option<&Datum> {
        match (self, end) {
            (Self::Before(value), Self::After(other)) if value.compare(other).is_eq() => Some(value),
            _ => None,
        }
    }
}

impl Ord for Cut {
    fn cmp(&self, other: &Self) -> Ordering {
        let is_after = |cut: &Self| matches!(cut, Self::After(_));
        match (self, other) {
            (Self::Start, Self::Start) => Ordering::Equal,
            (Self::Start, _) => Ordering::Less,
            (_, Self::Start) => Ordering::Greater,
            (Self::Before(left) | Self::After(left), Self::Before(right) | Self::After(right)) => {
                left.compare(right).then(is_after(self).cmp(&is_after(other)))
            }
        }
    }
}

impl PartialOrd for Cut {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cut {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cut {}

/// Invariant: the ranges are sorted, not empty, and do not touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ValueSet {
    ranges: Vec<(Cut, Cut)>,
}

impl ValueSet {
    /// The union of `ranges`, which may come in any order.
    pub fn new(mut ranges: Vec<(Cut, Cut)>) -> Self {
        ranges.retain(|(start, end)| start < end);
        ranges.sort_unstable();
        ranges.dedup_by(|(start, end), (_, kept_end)| {
            let joins = start <= kept_end;
            if joins && end > kept_end {
                std::mem::swap(end, kept_end);
            }
            joins
        });
        Self { ranges }
    }

    pub fn range(start: Cut, end: Cut) -> Self {
        Self::new(vec![(start, end)])
    }

    pub fn points(values: impl IntoIterator<Item = Datum>) -> Self {
        Self::new(values.into_iter().map(|value| (Cut::Before(value.clone()), Cut::After(value))).collect())
    }

    pub fn null() -> Self {
        Self::range(Cut::BEFORE_NULL, Cut::END)
    }

    pub fn ranges(&self) -> &[(Cut, Cut)] {
        &self.ranges
    }

    pub fn union(mut self, other: Self) -> Self {
        self.ranges.extend(other.ranges);
        Self::new(self.ranges)
    }

    pub fn complement(self) -> Self {
        let (starts, ends): (Vec<_>, Vec<_>) = self.ranges.into_iter().unzip();
        Self::new([Cut::Start].into_iter().chain(ends).zip(starts.into_iter().chain([Cut::END])).collect())
    }

    pub fn contains(&self, value: &Datum) -> bool {
        self.overlaps(value, value)
    }

    /// Whether a block with this summary may hold one of the values.
    pub fn may_be_in(&self, summary: &Summary) -> bool {
        let unbounded = summary.least.is_null() || summary.greatest.is_null();
        summary.nulls > 0 && self.contains(&Datum::Null)
            || summary.nulls < summary.rows && (unbounded || self.overlaps(&summary.least, &summary.greatest))
    }

    fn overlaps(&self, least: &Datum, greatest: &Datum) -> bool {
        let first = self.ranges.partition_point(|(_, end)| end.precedes(least));
        self.ranges.get(first).is_some_and(|(start, _)| start.precedes(greatest))
    }

    /// The same set for a column that holds no NULL, such that one with every value runs from start to end.
    pub(super) fn without_null(mut self) -> Self {
        self.ranges.pop_if(|(start, _)| *start == Cut::BEFORE_NULL);
        if let Some((_, end)) = self.ranges.last_mut().filter(|(_, end)| *end == Cut::BEFORE_NULL) {
            *end = Cut::END;
        }
        self
    }
}
