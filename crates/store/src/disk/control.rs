//! The control file: the format's version, the root of the store, and how far the log is known to reach.
//!
//! ```text
//! "BENNU\0" | format: u32 | manifest, last record: varints | CRC-32
//! ```
//!
//! sled's recovery drops a damaged end of its own log without a word. The last record noted here turns that into an error.

use serde::{Deserialize, Serialize};

use super::{ObjectId, seal, unseal};
use crate::{Error, Result};

const MAGIC: &[u8] = b"BENNU\0";
/// Raised by any change to stored bytes, even a new field in the catalog, which an earlier release would drop.
/// Every format must keep the magic, this number and the checksum in place.
const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Control {
    /// `None` until the first checkpoint.
    pub manifest: Option<ObjectId>,
    /// A log record that was once on disk. Later ones may exist.
    pub last_record: u64,
}

impl Control {
    pub fn encode(&self) -> Result<Vec<u8>> {
        Ok(seal(postcard::to_extend(self, [MAGIC, &FORMAT.to_le_bytes()].concat())?))
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let damaged = |why| Error::corrupt("the file \"control\"", why);
        let payload = unseal(bytes).ok_or_else(|| damaged("its checksum is wrong"))?;
        let header = payload.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk);
        let (format, fields) = header.ok_or_else(|| damaged("it is not Bennu's"))?;
        match u32::from_le_bytes(*format) {
            FORMAT => postcard::from_bytes(fields).map_err(|_| damaged("it cannot be decoded")),
            found => Err(Error::UnknownFormat { found, supported: FORMAT }),
        }
    }
}
