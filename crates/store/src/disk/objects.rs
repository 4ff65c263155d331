//! Objects: immutable byte strings of any size, stored as numbered pieces.
//!
//! A run is an object read by checksummed [`Extent`]s. A log record or a manifest is a *document*: an object that
//! starts with its length and is read whole.
//!
//! Invariant: after one write or sync has failed, none succeeds. The kernel may have dropped the failed bytes, so a
//! later sync could report success for data that is not there.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use super::{Disk, Note, PIECE_BYTES, PieceKey, Space, seal, unseal};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ObjectId(pub u64);

/// A stretch of an object.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub offset: u64,
    pub length: u64,
    checksum: u32,
}

type Garbage = Arc<Mutex<Vec<ObjectId>>>;

/// Keeps an object of the block space alive. Whatever the manifest or the log names must be held by one.
#[derive(Debug)]
pub(crate) struct Object {
    pub id: ObjectId,
    garbage: Garbage,
}

impl Drop for Object {
    fn drop(&mut self) {
        self.garbage.lock().push(self.id);
    }
}

pub(crate) struct Objects {
    /// `None` once closed.
    disk: RwLock<Option<Arc<dyn Disk>>>,
    failure: OnceLock<Error>,
    next_id: AtomicU64,
    garbage: Garbage,
}

impl Objects {
    pub fn new(disk: Arc<dyn Disk>) -> Self {
        Self {
            disk: RwLock::new(Some(disk)),
            failure: OnceLock::new(),
            next_id: AtomicU64::new(1),
            garbage: Garbage::default(),
        }
    }

    pub fn close(&self) {
        self.disk.write().take();
    }

    /// The error that stopped all writing, if there was one.
    pub fn check_writable(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |failure| Err(failure.clone()))
    }

    fn reading<T>(&self, call: impl FnOnce(&dyn Disk) -> Result<T>) -> Result<T> {
        call(self.disk.read().as_deref().ok_or(Error::Closed)?)
    }

    fn writing(&self, call: impl FnOnce(&dyn Disk) -> Result<()>) -> Result<()> {
        self.check_writable()?;
        self.reading(call).inspect_err(|error| self.refuse_writes(error))
    }

    pub fn refuse_writes(&self, error: &Error) {
        if !matches!(error, Error::Closed) && self.failure.set(error.clone()).is_ok() {
            tracing::error!(%error, "refusing all writes until the store is opened again");
        }
    }

    pub fn sync(&self, space: Space) -> Result<()> {
        self.writing(|disk| disk.sync(space))
    }

    pub fn read_note(&self, note: Note) -> Result<Option<Vec<u8>>> {
        self.reading(|disk| disk.read_note(note))
    }

    pub fn write_note(&self, note: Note, bytes: &[u8]) -> Result<()> {
        self.writing(|disk| disk.write_note(note, bytes))
    }

    /// A note that is one number. `None` if it was never written, or a power cut has torn it.
    pub fn read_number(&self, note: Note) -> Result<Option<u64>> {
        let sealed = self.read_note(note)?.unwrap_or_default();
        Ok(unseal(&sealed).and_then(|bytes| bytes.try_into().ok()).map(u64::from_le_bytes))
    }

    pub fn write_number(&self, note: Note, number: u64) -> Result<()> {
        self.write_note(note, &seal(number.to_le_bytes().to_vec()))
    }

    /// A new, empty object in the block space.
    pub fn create(&self) -> Object {
        Object { id: ObjectId(self.next_id.fetch_add(1, Ordering::Relaxed)), garbage: self.garbage.clone() }
    }

    /// Takes charge of an object that was found on opening.
    pub fn adopt(&self, id: ObjectId) -> Object {
        self.next_id.fetch_max(id.0.saturating_add(1), Ordering::Relaxed);
        Object { id, garbage: self.garbage.clone() }
    }

    /// The first object, from `id` on, that has a piece in the space.
    pub fn first_from(&self, space: Space, id: ObjectId) -> Result<Option<ObjectId>> {
        Ok(self.reading(|disk| disk.seek(space, PieceKey { object: id.0, piece: 0 }))?.map(|key| ObjectId(key.object)))
    }

    /// Every object that has a piece in the space, in order.
    pub fn list(&self, space: Space) -> Result<Vec<ObjectId>> {
        let (mut found, mut from) = (Vec::new(), Some(ObjectId(0)));
        while let Some(id) = from.map(|from| self.first_from(space, from)).transpose()?.flatten() {
            found.push(id);
            from = id.0.checked_add(1).map(ObjectId);
        }
        Ok(found)
    }

    /// Removes the objects from `first` to `last`, both included.
    pub fn remove(&self, space: Space, first: ObjectId, last: ObjectId) -> Result<()> {
        let mut from = PieceKey { object: first.0, piece: 0 };
        while let Some(key) = self.reading(|disk| disk.seek(space, from))?.filter(|key| key.object <= last.0) {
            self.writing(|disk| disk.remove(space, key))?;
            from = key;
        }
        Ok(())
    }

    /// Removes the objects that nothing holds any more, unless `stop` says otherwise. Opening finds those left over.
    pub fn collect_garbage(&self, stop: impl Fn() -> bool) -> Result<()> {
        while !stop() {
            let Some(id) = self.garbage.lock().pop() else { break };
            self.remove(Space::Blocks, id, id)?;
        }
        Ok(())
    }

    /// `None` if the extent is missing in part, or fails its checksum.
    pub fn read_extent(&self, id: ObjectId, extent: Extent) -> Result<Option<Vec<u8>>> {
        let bytes = self.read_range(Space::Blocks, id, extent.offset, extent.length)?;
        Ok(bytes.filter(|bytes| crc32fast::hash(bytes) == extent.checksum))
    }

    /// Appends a piece of the block space, unchecked. False if there is none.
    pub fn read_piece(&self, key: PieceKey, into: &mut Vec<u8>) -> Result<bool> {
        self.reading(|disk| disk.read(Space::Blocks, key, into))
    }

    fn read_range(&self, space: Space, id: ObjectId, offset: u64, length: u64) -> Result<Option<Vec<u8>>> {
        let skipped = (offset % PIECE_BYTES as u64) as usize;
        let end = skipped.saturating_add(length as usize);
        let mut key = PieceKey { object: id.0, piece: (offset / PIECE_BYTES as u64) as u32 };
        let mut bytes = Vec::new();
        while bytes.len() < end {
            if !self.reading(|disk| disk.read(space, key, &mut bytes))? {
                return Ok(None);
            }
            key.piece += 1;
        }
        bytes.truncate(end);
        bytes.drain(..skipped);
        Ok(Some(bytes))
    }

    pub fn write_document(&self, space: Space, id: ObjectId, payload: &[u8]) -> Result<()> {
        let mut writer = ObjectWriter::new(self, space, id);
        writer.append(&seal([&(payload.len() as u64).to_le_bytes(), payload].concat()))?;
        writer.finish()
    }

    /// `None` if the document is missing in part, or fails its checksum.
    pub fn read_document(&self, space: Space, id: ObjectId) -> Result<Option<Vec<u8>>> {
        const HEADER_BYTES: usize = size_of::<u64>();
        let header = self.read_range(space, id, 0, HEADER_BYTES as u64)?;
        let Some(Ok(length)) = header.map(|header| header.try_into().map(u64::from_le_bytes)) else { return Ok(None) };
        let sealed = self.read_range(space, id, 0, length.saturating_add((HEADER_BYTES + size_of::<u32>()) as u64))?;
        Ok(sealed.and_then(|sealed| Some(unseal(&sealed)?.get(HEADER_BYTES..)?.to_vec())))
    }
}

/// Cuts a stream of bytes into pieces.
pub(crate) struct ObjectWriter<'a> {
    objects: &'a Objects,
    space: Space,
    next: PieceKey,
    piece: Vec<u8>,
}

impl<'a> ObjectWriter<'a> {
    pub fn new(objects: &'a Objects, space: Space, id: ObjectId) -> Self {
        Self { objects, space, next: PieceKey { object: id.0, piece: 0 }, piece: Vec::with_capacity(PIECE_BYTES) }
    }

    pub fn append(&mut self, mut bytes: &[u8]) -> Result<Extent> {
        let offset = u64::from(self.next.piece) * PIECE_BYTES as u64 + self.piece.len() as u64;
        let extent = Extent { offset, length: bytes.len() as u64, checksum: crc32fast::hash(bytes) };
        while !bytes.is_empty() {
            let (fitting, rest) = bytes.split_at(bytes.len().min(PIECE_BYTES - self.piece.len()));
            self.piece.extend_from_slice(fitting);
            if self.piece.len() == PIECE_BYTES {
                self.write_piece()?;
            }
            bytes = rest;
        }
        Ok(extent)
    }

    pub fn finish(mut self) -> Result<()> {
        if self.piece.is_empty() { Ok(()) } else { self.write_piece() }
    }

    fn write_piece(&mut self) -> Result<()> {
        self.objects.writing(|disk| disk.write(self.space, self.next, &self.piece))?;
        self.next.piece += 1;
        self.piece.clear();
        Ok(())
    }
}
