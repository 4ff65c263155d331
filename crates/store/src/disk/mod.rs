//! Everything durable, behind a trait of a few calls.
//!
//! A [`Disk`] holds small pieces under numeric keys, in two spaces that sync independently, and three notes.
//! `Objects` builds checksummed byte strings of any size on it. Nothing above that knows of pieces or of sled.

mod control;
mod objects;
mod sled_disk;

pub(crate) use control::Control;
pub(crate) use objects::{Extent, Object, ObjectId, ObjectWriter, Objects};
pub(crate) use sled_disk::SledDisk;

use crate::Result;

/// The most bytes in a piece. Larger values defeat sled's cache, and past about 7.5 KiB it moves them to blob files,
/// which it never syncs.
pub const PIECE_BYTES: usize = 4096;

/// A commit's sync never waits for compaction's bytes, because the two go to different spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Space {
    Log,
    Blocks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PieceKey {
    pub object: u64,
    pub piece: u32,
}

/// A few bytes kept outside sled, so that they can expose what it loses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    /// Replaced atomically, and on disk when the write returns.
    Control,
    /// Written so cheaply that any thread may do it. It outlives the process, but perhaps not a power cut.
    Clock,
    /// The last record of the log that was synced. Written as `Clock` is, so a power cut may leave an earlier one.
    Synced,
}

/// After a crash, each space must hold the effect of some prefix of its calls, which includes all before its last sync.
pub trait Disk: Send + Sync {
    /// Appends the piece to `into`. False if there is none.
    fn read(&self, space: Space, key: PieceKey, into: &mut Vec<u8>) -> Result<bool>;
    fn write(&self, space: Space, key: PieceKey, piece: &[u8]) -> Result<()>;
    fn remove(&self, space: Space, key: PieceKey) -> Result<()>;
    /// The least key that is not below `from`.
    fn seek(&self, space: Space, from: PieceKey) -> Result<Option<PieceKey>>;
    fn sync(&self, space: Space) -> Result<()>;
    fn read_note(&self, note: Note) -> Result<Option<Vec<u8>>>;
    fn write_note(&self, note: Note, bytes: &[u8]) -> Result<()>;
}

/// `payload` followed by its checksum.
pub(crate) fn seal(mut payload: Vec<u8>) -> Vec<u8> {
    payload.extend(crc32fast::hash(&payload).to_le_bytes());
    payload
}

/// The payload of [`seal`], if it is intact.
pub(crate) fn unseal(sealed: &[u8]) -> Option<&[u8]> {
    let (payload, checksum) = sealed.split_last_chunk()?;
    (crc32fast::hash(payload) == u32::from_le_bytes(*checksum)).then_some(payload)
}
