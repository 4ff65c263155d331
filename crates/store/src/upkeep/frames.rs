//! The frames that a backup is made of, after its first line: `length: u32 | payload | CRC-32`.
//!
//! The checksum covers all payloads so far, so a frame that is lost, repeated or moved shows as damage.

use std::io::{ErrorKind, Read};

use crc32fast::Hasher;

use crate::disk::PIECE_BYTES;
use crate::{Error, Result};

const MAGIC: &[u8] = b"BENNU BACKUP 1\n";
/// A frame holds this much of an object, and its id.
const FRAME_PIECES: usize = 256;
pub(super) const FRAME_BYTES_MAX: usize = size_of::<u64>() + FRAME_PIECES * PIECE_BYTES;

pub(super) struct FrameWriter {
    /// What has been written, and not yet taken.
    pub output: Vec<u8>,
    checksum: Hasher,
}

impl FrameWriter {
    pub fn new() -> Self {
        Self { output: MAGIC.to_vec(), checksum: Hasher::new() }
    }

    pub fn put(&mut self, payload: &[u8]) {
        self.checksum.update(payload);
        self.output.extend((payload.len() as u32).to_le_bytes());
        self.output.extend(payload);
        self.output.extend(self.checksum.clone().finalize().to_le_bytes());
    }
}

pub(super) struct FrameReader<R> {
    input: R,
    checksum: Hasher,
}

impl<R: Read> FrameReader<R> {
    pub fn new(input: R) -> Result<Self> {
        let mut frames = Self { input, checksum: Hasher::new() };
        match frames.bytes(MAGIC.len())? == MAGIC {
            true => Ok(frames),
            false => Err(damaged("it does not begin as a backup of Bennu does")),
        }
    }

    pub fn next(&mut self) -> Result<Vec<u8>> {
        let length = self.number()? as usize;
        if length > FRAME_BYTES_MAX {
            return Err(damaged("a frame has an impossible length"));
        }
        let payload = self.bytes(length)?;
        self.checksum.update(&payload);
        if self.number()? != self.checksum.clone().finalize() {
            return Err(damaged("a checksum is wrong"));
        }
        Ok(payload)
    }

    pub fn finish(mut self) -> Result<()> {
        match self.input.read(&mut [0]).map_err(unreadable)? {
            0 => Ok(()),
            _ => Err(damaged("something follows its end")),
        }
    }

    fn number(&mut self) -> Result<u32> {
        let mut bytes = [0; size_of::<u32>()];
        self.input.read_exact(&mut bytes).map_err(unreadable)?;
        Ok(u32::from_le_bytes(bytes))
    }

    fn bytes(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.input.read_exact(&mut bytes).map_err(unreadable)?;
        Ok(bytes)
    }
}

fn damaged(why: &str) -> Error {
    Error::corrupt("the backup", why)
}

fn unreadable(cause: std::io::Error) -> Error {
    match cause.kind() {
        ErrorKind::UnexpectedEof => damaged("it is cut short"),
        _ => Error::io("read the backup", cause),
    }
}
