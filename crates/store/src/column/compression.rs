//! General compression, applied to what the light encodings leave.
//!
//! ```text
//! compressed := 00 the bytes
//!             | 01 their length, an LZ4 block
//!             | 02 their length, a Zstandard frame
//! ```

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::Result;
use crate::value::{FormatError, Input, write_unsigned};

const NONE: u8 = 0;
const LZ4: u8 = 1;
const ZSTD: u8 = 2;

/// Below this, a compressor's own header takes most of what it could save.
const COMPRESSIBLE_BYTES_MIN: usize = 64;

/// By its format, one byte of LZ4 stands for at most 255.
const LZ4_RATIO_MAX: usize = 255;

/// The fastest regular level, since flushes wait for it; whoever asks for ZSTD by name gets the library's default.
const ZSTD_LEVEL_MEASURED: i32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Compression {
    /// For each column of each block, the fastest to read unless a slower one is clearly smaller.
    #[default]
    Measured,
    None,
    Lz4,
    Zstd,
}

impl Compression {
    /// Strings are the only data on which Zstandard's entropy coding gains enough to be worth measuring.
    pub(super) fn compress(self, bytes: &[u8], has_strings: bool) -> Vec<u8> {
        let lz4 = || Some((LZ4, lz4_flex::block::compress(bytes)));
        let zstd = |level| zstd::bulk::compress(bytes, level).ok().map(|frame| (ZSTD, frame));
        let smaller_than = |size: usize| move |(_, compressed): &(u8, Vec<u8>)| compressed.len() < size;
        let chosen = match self {
            _ if bytes.len() < COMPRESSIBLE_BYTES_MIN => None,
            Self::None => None,
            Self::Lz4 => lz4().filter(smaller_than(bytes.len())),
            Self::Zstd => zstd(zstd::DEFAULT_COMPRESSION_LEVEL).filter(smaller_than(bytes.len())),
            Self::Measured => {
                let fast = lz4().filter(smaller_than(bytes.len() / 8 * 7));
                let fast_size = fast.as_ref().map_or(bytes.len(), |(_, compressed)| compressed.len());
                let small = if has_strings { zstd(ZSTD_LEVEL_MEASURED) } else { None };
                small.filter(smaller_than(fast_size / 4 * 3)).or(fast)
            }
        };
        match chosen {
            None => [&[NONE], bytes].concat(),
            Some((codec, compressed)) => {
                let mut out = vec![codec];
                write_unsigned(bytes.len() as u64, &mut out);
                out.extend_from_slice(&compressed);
                out
            }
        }
    }
}

pub(super) fn decompress(mut input: &[u8]) -> Result<Cow<'_, [u8]>> {
    let codec = input.byte()?;
    if codec == NONE {
        return Ok(input.into());
    }
    // Memory is allocated by the length, so each codec must vouch for it first.
    let length = input.length()?;
    let bytes = match codec {
        LZ4 if length / LZ4_RATIO_MAX <= input.len() => lz4_flex::block::decompress(input, length).ok(),
        ZSTD if zstd::zstd_safe::get_frame_content_size(input).is_ok_and(|size| size == Some(length as u64)) => {
            zstd::bulk::decompress(input, length).ok()
        }
        _ => None,
    };
    bytes
        .filter(|bytes| bytes.len() == length)
        .map(Cow::Owned)
        .ok_or(FormatError::Damaged("a column does not decompress"))
}
