//! The memstore: recent writes, sorted by rowkey, in memory. A transaction keeps its own writes in one too.
//!
//! Invariant: writes arrive in the order of their times, so a reader that ignores the later ones sees no change.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::load::Load;
use super::{Block, Found, NewRows, Section, Sight, Window};
use crate::column::{ByHash, KeyHash};
use crate::rowkey::{Rowkey, Span};
use crate::table::PackedRow;
use crate::{TableSpec, TimeRange, Timestamp};

/// What a write costs beyond its key and row: an allocation, and entries in the maps and the journal.
const WRITE_OVERHEAD_BYTES: usize = 160;
/// A reader holds the lock, and so holds up commits, for at most this many keys or bytes at a time.
const VISIT_KEYS_MAX: usize = 4096;
const VISIT_BYTES_MAX: usize = 4 << 20;

/// The new state of one row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Write {
    pub key: Rowkey,
    /// `None` deletes it.
    pub row: Option<PackedRow>,
    /// Whether there may be a stored row to end. It is always safe to say so.
    pub replaces: bool,
}

/// A stored row, or with no `row` a shadow.
#[derive(Clone)]
pub(crate) struct MemoryRow {
    pub key: Rowkey,
    pub commit: Timestamp,
    pub until: Timestamp,
    pub row: Option<PackedRow>,
}

/// A key's states, oldest first.
type Chain = SmallVec<[(Timestamp, Option<PackedRow>); 1]>;

#[derive(Default)]
pub(crate) struct Memstore {
    contents: RwLock<Contents>,
    bytes: AtomicUsize,
}

#[derive(Default)]
struct Contents {
    chains: BTreeMap<Rowkey, Chain>,
    /// The keys whose first write here ended a row of a lower layer.
    shadows: BTreeMap<Rowkey, Timestamp>,
    /// Every write, in order.
    journal: Vec<(Timestamp, Rowkey)>,
    /// Empty unless all else is.
    load: Load,
}

impl Memstore {
    /// Returns the bytes that the writes added.
    pub fn apply(&self, writes: impl IntoIterator<Item = (Timestamp, Write)>) -> usize {
        self.insert(&mut self.write(), writes)
    }

    /// Keeps the rows as they are if nothing else has been written, and otherwise one by one.
    pub fn load(&self, rows: &NewRows, hashes: &[KeyHash]) {
        let mut contents = self.contents.write();
        if contents.chains.is_empty() && contents.load.add(rows, hashes) {
            self.bytes.fetch_add(rows.bytes, Relaxed);
        } else {
            self.take_load_apart(&mut contents);
            self.insert(&mut contents, rows.writes());
        }
    }

    pub fn holds_load(&self) -> bool {
        !self.contents.read().load.batches.is_empty()
    }

    /// All the rows, if they are a load with the columns of `spec`.
    pub fn load_of(&self, spec: &TableSpec) -> Option<Vec<NewRows>> {
        let batches = &self.contents.read().load.batches;
        batches.first().is_some_and(|first| *first.spec == *spec).then(|| batches.clone())
    }

    /// True only if none of the keys has been written.
    pub fn lacks_all(&self, keys: &[KeyHash]) -> bool {
        let Contents { chains, load, .. } = &*self.contents.read();
        chains.is_empty() && !keys.iter().any(|key| load.keys.contains_key(key))
    }

    /// For each key of [`Self::net_writes`], whether it is left with a row.
    pub fn outcomes(&self) -> ByHash<KeyHash, bool> {
        let loaded = self.contents.read().load.keys.clone();
        let outcome = |write: &Write| (KeyHash::of(&write.key), write.row.is_some());
        if loaded.is_empty() { self.net_writes().iter().map(outcome).collect() } else { loaded }
    }

    /// The contents, with every row in its chain.
    fn read(&self) -> RwLockReadGuard<'_, Contents> {
        let chained = Some(self.contents.read()).filter(|contents| contents.load.batches.is_empty());
        chained.unwrap_or_else(|| RwLockWriteGuard::downgrade(self.write()))
    }

    fn write(&self) -> RwLockWriteGuard<'_, Contents> {
        let mut contents = self.contents.write();
        self.take_load_apart(&mut contents);
        contents
    }

    fn take_load_apart(&self, contents: &mut Contents) {
        for rows in std::mem::take(&mut contents.load).batches {
            self.insert(contents, rows.writes());
            self.bytes.fetch_sub(rows.bytes, Relaxed);
        }
    }

    fn insert(&self, contents: &mut Contents, writes: impl IntoIterator<Item = (Timestamp, Write)>) -> usize {
        let Contents { chains, shadows, journal, .. } = contents;
        let mut bytes = 0;
        for (time, Write { key, row, replaces }) in writes {
            bytes += write_bytes(&key, row.as_ref());
            let chain = chains.entry(key.clone()).or_default();
            if chain.is_empty() && replaces {
                shadows.insert(key.clone(), time);
            }
            chain.push((time, row));
            journal.push((time, key));
        }
        self.bytes.fetch_add(bytes, Relaxed);
        bytes
    }

    /// Takes back the writes that are later than `time`.
    pub fn truncate(&self, time: Timestamp) {
        let mut contents = self.contents.write();
        let Contents { chains, shadows, journal, load } = &mut *contents;
        while let Some(rows) = load.batches.pop_if(|rows| rows.time > time) {
            self.bytes.fetch_sub(rows.bytes, Relaxed);
            for key in rows.chunk.keys.iter().flatten().flatten() {
                load.keys.remove(&KeyHash::of(key));
            }
        }
        while let Some((_, key)) = journal.pop_if(|(written, _)| *written > time) {
            let Some(chain) = chains.get_mut(&key) else { continue };
            let row = chain.pop().and_then(|(_, row)| row);
            self.bytes.fetch_sub(write_bytes(&key, row.as_ref()), Relaxed);
            if chain.is_empty() {
                chains.remove(&key);
                shadows.remove(&key);
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub fn is_empty(&self) -> bool {
        self.bytes() == 0
    }

    pub fn key_count(&self) -> usize {
        let contents = self.contents.read();
        contents.chains.len() + contents.load.keys.len()
    }

    pub fn shadow_count(&self) -> usize {
        self.contents.read().shadows.len()
    }

    /// The keys in `span`, counted up to `most`.
    pub fn count_keys(&self, span: &Span, most: usize) -> usize {
        self.read().chains.range::<[u8], _>(bounds(span)).take(most).count()
    }

    /// The time of the last write up to `through`, or [`Timestamp::MIN`].
    pub fn last_write(&self, through: Timestamp) -> Timestamp {
        let journal = &self.read().journal;
        let seen = match journal.last() {
            Some((last, _)) if *last > through => &journal[..journal.partition_point(|(time, _)| *time <= through)],
            _ => journal,
        };
        seen.last().map_or(Timestamp::MIN, |(time, _)| *time)
    }

    /// The keys written in `range`, sorted and distinct.
    pub fn keys_written_in(&self, range: TimeRange) -> Vec<Rowkey> {
        let mut keys: Vec<_> = {
            let journal = &self.read().journal;
            let writes = &journal[journal.partition_point(|(time, _)| *time < range.from)..];
            writes.iter().take_while(|(time, _)| *time < range.to).map(|(_, key)| key.clone()).collect()
        };
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// Each key's last state, unless that changes nothing below.
    pub fn net_writes(&self) -> Vec<Write> {
        let contents = self.contents.read();
        let loaded = contents.load.batches.iter().flat_map(NewRows::writes).map(|(_, write)| write);
        let writes = contents.chains.iter().map(|(key, chain)| Write {
            key: key.clone(),
            row: chain.last().and_then(|(_, row)| row.clone()),
            replaces: contents.shadows.contains_key(key),
        });
        writes.filter(|write| write.row.is_some() || write.replaces).chain(loaded).collect()
    }

    /// Fills in the last write of each key that has one. Ascending keys with nothing between them share one search.
    pub fn find<'a>(&self, sought: impl Iterator<Item = (&'a [u8], &'a mut Found)>, sight: Sight) {
        let chains = &self.read().chains;
        let from = |key: &[u8]| chains.range::<[u8], _>((Bound::Included(key), Bound::Unbounded)).peekable();
        // The last key sought, and the chains after it.
        let mut finger = None;
        for (key, found) in sought.take_while(|_| !chains.is_empty()) {
            let mut rest = match finger.take() {
                Some((last, rest)) if last < key => rest,
                _ => from(key),
            };
            if rest.peek().is_some_and(|(next, _)| ***next < *key) {
                rest = from(key);
            }
            if let Some((key, chain)) = rest.next_if(|(next, _)| ***next == *key) {
                *found = match seen(chain, sight).last() {
                    None => Found::Nothing,
                    Some((time, None)) => Found::Deleted(*time),
                    Some((commit, row)) => Found::InMemory(MemoryRow {
                        key: key.clone(),
                        commit: *commit,
                        until: Timestamp::MAX,
                        row: row.clone(),
                    }),
                };
            }
            finger = Some((key, rest));
        }
    }

    /// When this layer ended the row that lower layers have for `key`.
    pub fn shadow(&self, key: &[u8], sight: Sight) -> Option<Timestamp> {
        self.read().shadows.get(key).copied().filter(|time| sight.sees(*time))
    }

    /// Calls `each` with the shadows from `least` to `greatest`, both included, until it returns false.
    pub fn shadows(&self, least: &[u8], greatest: &[u8], sight: Sight, mut each: impl FnMut(&[u8], Timestamp) -> bool) {
        let contents = self.read();
        let shadows = contents.shadows.range::<[u8], _>((Bound::Included(least), Bound::Included(greatest)));
        shadows.filter(|(_, time)| sight.sees(**time)).all(|(key, time)| each(key, *time));
    }

    /// Whether a shadow falls between the first and last key of a lower block, at a time in `range`.
    pub fn overshadows(&self, lower: &Block, range: TimeRange, sight: Sight) -> bool {
        let mut found = false;
        self.shadows(&lower.first_key, &lower.last_key, sight, |_, time| {
            found = range.contains(time);
            !found
        });
        found
    }

    /// Appends to `out`, in the order of the visit, the rows of up to `visit.keys` keys that may be in its window. They
    /// may yet be ended by higher layers. Returns the last key visited, unless the span is exhausted.
    pub fn visit(&self, span: &Span, visit: &Visit, out: &mut Vec<MemoryRow>) -> Option<Rowkey> {
        let contents = self.read();
        let mut chains = contents.chains.range::<[u8], _>(bounds(span));
        let (mut last, mut bytes) = (None, 0);
        for _ in 0..visit.keys.clamp(1, VISIT_KEYS_MAX) {
            let (key, chain) = if visit.reverse { chains.next_back() } else { chains.next() }?;
            let before = out.len();
            if visit.section == Section::Shadows {
                let shadow = contents.shadows.get(key).filter(|time| visit.sight.sees(**time));
                out.extend(shadow.map(|time| MemoryRow { key: key.clone(), commit: *time, until: *time, row: None }));
            } else {
                append_rows(key, seen(chain, visit.sight), visit.window, out);
            }
            bytes += out[before..].iter().flat_map(|row| &row.row).map(PackedRow::bytes).sum::<usize>();
            last = Some(key);
            if bytes > VISIT_BYTES_MAX {
                break;
            }
        }
        last.cloned()
    }
}

pub(crate) struct Visit {
    /// A memstore keeps its current and its past rows together, so either section stands for both.
    pub section: Section,
    pub sight: Sight,
    pub window: Window,
    pub reverse: bool,
    pub keys: usize,
}

fn append_rows(key: &Rowkey, chain: &[(Timestamp, Option<PackedRow>)], window: Window, out: &mut Vec<MemoryRow>) {
    let state_at = |time| chain.partition_point(|(commit, _)| *commit <= time).saturating_sub(1);
    let candidates = match window {
        Window::Present => chain.len().saturating_sub(1)..chain.len(),
        Window::At(time) => state_at(time)..chain.len().min(state_at(time) + 1),
        Window::ChangedIn(range) => state_at(Timestamp(range.from.0.saturating_sub(1)))..chain.len(),
        Window::EndedAfter(time) => state_at(time)..chain.len(),
    };
    for place in candidates {
        if let (commit, row @ Some(_)) = &chain[place] {
            let until = chain.get(place + 1).map_or(Timestamp::MAX, |(next, _)| *next);
            out.push(MemoryRow { key: key.clone(), commit: *commit, until, row: row.clone() });
        }
    }
}

fn seen(chain: &Chain, sight: Sight) -> &[(Timestamp, Option<PackedRow>)] {
    match chain.last() {
        Some((newest, _)) if !sight.sees(*newest) => &chain[..chain.partition_point(|(time, _)| sight.sees(*time))],
        _ => chain,
    }
}

fn bounds(span: &Span) -> (Bound<&[u8]>, Bound<&[u8]>) {
    // A map panics on a range that ends before it starts.
    let end = span.end.as_deref().map(|end| end.max(&span.start));
    (Bound::Included(&span.start), end.map_or(Bound::Unbounded, Bound::Excluded))
}

fn write_bytes(key: &[u8], row: Option<&PackedRow>) -> usize {
    WRITE_OVERHEAD_BYTES + key.len() + row.map_or(0, PackedRow::bytes)
}
