//! The block cache: decoded columns, and the masks that one run's shadows cast on another's blocks.
//!
//! Runs never change and their ids are not reused while the store is open, so nothing is ever invalidated.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::ArrayRef;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::{Ends, Part, Section};
use crate::disk::{ObjectId, Objects};
use crate::{CacheStatistics, Error, Result};

/// A typical entry: one column of a block. It only sizes the cache's tables.
const ENTRY_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Part { run: ObjectId, section: Section, block: usize, part: Part },
    Ends { run: ObjectId, block: usize, by: ObjectId },
}

#[derive(Clone)]
enum Entry {
    Array(ArrayRef),
    Ends(Option<Arc<Ends>>),
}

#[derive(Clone)]
struct Bytes;

impl Weighter<Key, Entry> for Bytes {
    fn weight(&self, _: &Key, entry: &Entry) -> u64 {
        let contents = match entry {
            Entry::Array(array) => array.get_array_memory_size(),
            Entry::Ends(ends) => ends.as_deref().map_or(0, Ends::bytes),
        };
        (size_of::<(Key, Entry)>() + contents) as u64
    }
}

pub(crate) struct BlockCache {
    entries: Cache<Key, Entry, Bytes>,
    hits: AtomicU64,
    misses: AtomicU64,
}

impl BlockCache {
    pub fn new(bytes: usize) -> Self {
        let entries = Cache::with_weighter((bytes / ENTRY_BYTES).max(1), bytes as u64, Bytes);
        Self { entries, hits: AtomicU64::new(0), misses: AtomicU64::new(0) }
    }

    pub fn statistics(&self) -> CacheStatistics {
        CacheStatistics {
            capacity_bytes: self.entries.capacity(),
            bytes: self.entries.weight(),
            entries: self.entries.len() as u64,
            hits: self.hits.load(Relaxed),
            misses: self.misses.load(Relaxed),
        }
    }
}

/// How far a read may go for its bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// For async threads: what is not cached fails with [`Reader::missed`], to be tried again on a blocking thread.
    Cache,
    Disk,
    /// Neither trusts the cache nor fills it.
    DiskOnly,
}

#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub objects: &'a Objects,
    pub cache: &'a BlockCache,
    pub reach: Reach,
}

impl Reader<'_> {
    /// Whether a read failed only for want of [`Reach::Disk`].
    pub fn missed<T>(result: &Result<T>) -> bool {
        matches!(result, Err(Error::Io { source, .. }) if source.kind() == io::ErrorKind::WouldBlock)
    }

    pub(super) fn disk(&self) -> Result<&Objects> {
        match self.reach {
            Reach::Cache => Err(Error::io("read a block without waiting", io::ErrorKind::WouldBlock.into())),
            Reach::Disk | Reach::DiskOnly => Ok(self.objects),
        }
    }

    pub(super) fn part(
        &self,
        (run, section, block, part): (ObjectId, Section, usize, Part),
        load: impl FnOnce() -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        let key = Key::Part { run, section, block, part };
        match self.get(key) {
            Some(Entry::Array(array)) => Ok(array),
            _ => load().inspect(|array| self.insert(key, Entry::Array(array.clone()))),
        }
    }

    pub(super) fn ends(
        &self,
        (run, block, by): (ObjectId, usize, ObjectId),
        compute: impl FnOnce() -> Result<Option<Arc<Ends>>>,
    ) -> Result<Option<Arc<Ends>>> {
        let key = Key::Ends { run, block, by };
        match self.get(key) {
            Some(Entry::Ends(ends)) => Ok(ends),
            _ => compute().inspect(|ends| self.insert(key, Entry::Ends(ends.clone()))),
        }
    }

    fn get(&self, key: Key) -> Option<Entry> {
        let entry = (self.reach != Reach::DiskOnly).then(|| self.cache.entries.get(&key))??;
        self.cache.hits.fetch_add(1, Relaxed);
        Some(entry)
    }

    fn insert(&self, key: Key, entry: Entry) {
        if self.reach != Reach::DiskOnly {
            self.cache.misses.fetch_add(1, Relaxed);
            self.cache.entries.insert(key, entry);
        }
    }
}
