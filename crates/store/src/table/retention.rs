//! Retention: which rows and versions are left at a given time.
//!
//! It is one pure function, [`Retention::apply`], of a row, the commit time at which the row was stored, and the time
//! of asking. Reads, writes and compaction all use it. It applies every set of options that the table has had between
//! the two times, each as of its last moment, so a raised limit never brings back what a lower one took.
//!
//! Invariant: each set of options keeps a prefix of a cell's versions, newest first. So applying them early, or twice,
//! changes nothing, which is why no result depends on whether compaction has run.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{FamilyId, Row, TableSpec};
use crate::Timestamp;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Retention {
    /// Oldest first. The first holds since the beginning of time.
    epochs: Vec<Epoch>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Epoch {
    since: Timestamp,
    limits: Limits,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Limits {
    ttl: Option<Duration>,
    lookback: Option<Duration>,
    families: Vec<FamilyLimits>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct FamilyLimits {
    id: FamilyId,
    versions: u32,
    min_versions: u32,
    ttl: Option<Duration>,
}

/// What retention can do to rows that were stored at some time or later, for ruling it out a block at a time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cutoffs {
    /// A row stamped later than this has not expired.
    pub rows: Timestamp,
    /// A version stamped later than this has not expired.
    pub versions: Timestamp,
}

impl Cutoffs {
    /// Whether a row or a version with this stamp may have expired.
    pub fn reach(self, stamp: Timestamp) -> bool {
        stamp <= self.rows.max(self.versions)
    }
}

impl Limits {
    fn of(spec: &TableSpec) -> Self {
        let families = spec.families.iter().map(|family| FamilyLimits {
            id: family.id,
            versions: family.versions,
            min_versions: family.min_versions,
            ttl: family.ttl,
        });
        Self { ttl: spec.ttl, lookback: spec.lookback, families: families.collect() }
    }

    fn has_ttl(&self) -> bool {
        self.ttl.is_some() || self.families.iter().any(|family| family.ttl.is_some())
    }

    fn family(&self, id: FamilyId) -> FamilyLimits {
        let listed = self.families.iter().find(|family| family.id == id);
        listed.copied().unwrap_or(FamilyLimits { id, versions: 1, min_versions: 0, ttl: None })
    }
}

impl Retention {
    pub fn new(spec: &TableSpec) -> Self {
        Self { epochs: vec![Epoch { since: Timestamp::MIN, limits: Limits::of(spec) }] }
    }

    pub fn followed_by(&self, spec: &TableSpec, since: Timestamp) -> Self {
        let mut epochs = self.epochs.clone();
        epochs.extend(self.differs_from(spec).then(|| Epoch { since, limits: Limits::of(spec) }));
        Self { epochs }
    }

    pub fn differs_from(&self, spec: &TableSpec) -> bool {
        self.epochs.last().is_none_or(|last| last.limits != Limits::of(spec))
    }

    /// Gives a transaction's own changes their commit time.
    pub fn commit_at(&mut self, commit: Timestamp) {
        self.epochs.iter_mut().for_each(|epoch| epoch.since = epoch.since.min(commit));
    }

    /// Whether the options have changed after `stored`.
    pub fn changed_after(&self, stored: Timestamp) -> bool {
        self.epochs.last().is_some_and(|epoch| epoch.since > stored)
    }

    /// Whether rows have ever had a TTL.
    pub fn ends_rows(&self) -> bool {
        self.epochs.iter().any(|epoch| epoch.limits.ttl.is_some())
    }

    /// The limits that held at some moment from `stored` to `now`, each with the last such moment.
    fn between(&self, stored: Timestamp, now: Timestamp) -> impl Iterator<Item = (&Limits, Timestamp)> {
        let first = self.epochs.partition_point(|epoch| epoch.since <= stored).saturating_sub(1);
        let ends = self.epochs.iter().skip(first + 1).map(|next| next.since).chain([Timestamp::MAX]);
        let begun = move |(epoch, _): &(&Epoch, _)| epoch.since <= now || epoch.since.is_private();
        self.epochs
            .iter()
            .skip(first)
            .zip(ends)
            .take_while(begun)
            .map(move |(epoch, end)| (&epoch.limits, end.min(now)))
    }

    /// What is left at `now` of a row that was stored at `stored`.
    pub fn apply(&self, mut row: Row, spec: &TableSpec, stored: Timestamp, now: Timestamp) -> Option<Row> {
        // A write keeps to the limit on versions, so only time or other options can take anything from its row.
        if matches!(&self.epochs[..], [only] if !only.limits.has_ttl()) {
            return Some(row);
        }
        for (limits, moment) in self.between(stored, now) {
            if row.stamp <= moment.minus(limits.ttl) {
                return None;
            }
            for (column, cell) in row.versioned_cells_mut(spec) {
                let family = limits.family(column.family);
                let cutoff = moment.minus(family.ttl);
                let unexpired = cell.partition_point(|version| version.stamp > cutoff);
                cell.truncate(unexpired.max(family.min_versions as usize).min(family.versions as usize));
            }
        }
        Some(row)
    }

    pub fn cutoffs(&self, stored: Timestamp, now: Timestamp) -> Cutoffs {
        let mut cutoffs = Cutoffs { rows: Timestamp::MIN, versions: Timestamp::MIN };
        for (limits, moment) in self.between(stored, now) {
            cutoffs.rows = cutoffs.rows.max(moment.minus(limits.ttl));
            let families = limits.families.iter().map(|family| moment.minus(family.ttl));
            cutoffs.versions = families.fold(cutoffs.versions, Timestamp::max);
        }
        cutoffs
    }

    /// The earliest commit time that LOOKBACK still reaches. It never moves back.
    pub fn horizon(&self, now: Timestamp) -> Timestamp {
        let reaches = self.between(Timestamp::MIN, now).map(|(limits, moment)| moment.minus(limits.lookback));
        reaches.fold(Timestamp::MIN, Timestamp::max)
    }
}
