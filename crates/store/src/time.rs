//! Points in time, and the wall clocks that a store can be given.

use std::fmt;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use arrow::temporal_conversions::timestamp_us_to_datetime;
use serde::{Deserialize, Serialize};

/// Microseconds since 1970, in UTC. Cell time and commit time are both read from this scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub const MIN: Self = Self(i64::MIN);
    pub const MAX: Self = Self(i64::MAX);
    /// The first moment of the year 1, and the least stamp that a cell may have.
    pub const FIRST_STAMP: Self = Self(-62_135_596_800_000_000);
    /// The last moment of the year 9999, and the greatest stamp that a cell may have.
    pub const LAST_STAMP: Self = Self(253_402_300_799_999_999);

    /// Where the times of uncommitted writes start: after every real time, so that they are newest wherever they go.
    pub(crate) const FIRST_PRIVATE: Self = Self(1 << 62);

    pub(crate) fn is_private(self) -> bool {
        self >= Self::FIRST_PRIVATE
    }

    /// One microsecond later.
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// `duration` earlier. A duration of `None` is forever.
    pub fn minus(self, duration: Option<Duration>) -> Self {
        match duration.map(|duration| i64::try_from(duration.as_micros())) {
            Some(Ok(micros)) => Self(self.0.saturating_sub(micros)),
            _ => Self::MIN,
        }
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match timestamp_us_to_datetime(self.0) {
            Some(time) => write!(formatter, "{time}+00"),
            None => formatter.write_str(if self.0 < 0 { "-infinity" } else { "infinity" }),
        }
    }
}

/// The times `from <= t < to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeRange {
    pub from: Timestamp,
    pub to: Timestamp,
}

impl TimeRange {
    pub const ALL: Self = Self { from: Timestamp::MIN, to: Timestamp::MAX };

    pub fn contains(self, time: Timestamp) -> bool {
        self.from <= time && time < self.to
    }

    pub fn intersect(self, other: Self) -> Self {
        Self { from: self.from.max(other.from), to: self.to.min(other.to) }
    }

    pub(crate) fn overlaps(self, times: TimeBounds) -> bool {
        self.from <= times.greatest && times.least < self.to && self.from < self.to
    }

    pub(crate) fn covers(self, times: TimeBounds) -> bool {
        self.from <= times.least && times.greatest < self.to
    }
}

/// The least and the greatest of some times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TimeBounds {
    pub least: Timestamp,
    pub greatest: Timestamp,
}

impl TimeBounds {
    /// Of no times at all, the least is [`Timestamp::MAX`] and the greatest [`Timestamp::MIN`].
    pub fn of(times: impl IntoIterator<Item = Timestamp>) -> Self {
        let none = Self { least: Timestamp::MAX, greatest: Timestamp::MIN };
        times
            .into_iter()
            .fold(none, |bounds, time| Self { least: bounds.least.min(time), greatest: bounds.greatest.max(time) })
    }
}

/// A wall clock. It may stand still or step back: the store's own clock, built on it, never does.
pub trait Clock: fmt::Debug + Send + Sync {
    fn now(&self) -> Timestamp;
}

#[derive(Debug)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Timestamp(since_epoch.as_micros() as i64)
    }
}

/// A clock that moves only when told to, so that tests need no sleeps.
#[derive(Debug)]
pub struct ManualClock(AtomicI64);

impl ManualClock {
    pub fn new(now: Timestamp) -> Self {
        Self(AtomicI64::new(now.0))
    }

    pub fn set(&self, now: Timestamp) {
        self.0.store(now.0, Ordering::SeqCst);
    }

    pub fn advance(&self, by: Duration) {
        self.0.fetch_add(by.as_micros() as i64, Ordering::SeqCst);
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        Timestamp(self.0.load(Ordering::SeqCst))
    }
}
