//! A split-block Bloom filter of rowkeys, as in Parquet: a key sets one bit in each of a block's eight words, so
//! a probe touches one cache line.
//!
//! Invariant: a key that was inserted is always found.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use super::Result;
use crate::value::FormatError;

/// About one false positive in 200.
const BITS_PER_KEY: usize = 12;

type Block = [u32; 8];

/// Odd multipliers that turn one hash into eight. Like the hash, they are part of the stored format.
const MULTIPLIERS: Block =
    [0x47b6_137b, 0x4497_4d91, 0x8824_ad5b, 0xa2b7_289d, 0x7054_95c7, 0x2df1_424b, 0x9efc_4947, 0x5c6b_fb31];

/// XXH3-64 of a rowkey: computed once, and tried against the filter of every run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KeyHash(u64);

impl KeyHash {
    #[inline]
    pub fn of(rowkey: &[u8]) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(rowkey))
    }

    #[inline]
    fn bits(self) -> Block {
        MULTIPLIERS.map(|multiplier| 1 << ((self.0 as u32).wrapping_mul(multiplier) >> 27))
    }
}

/// A map whose keys hash as one [`KeyHash`], which needs no further mixing.
pub(crate) type ByHash<K, V> = HashMap<K, V, BuildHasherDefault<Unmixed>>;

#[derive(Default)]
pub(crate) struct Unmixed(u64);

impl Hasher for Unmixed {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, byte| hash.rotate_left(8) ^ u64::from(*byte));
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BloomFilter {
    /// Never empty.
    blocks: Vec<Block>,
}

impl BloomFilter {
    /// An empty filter. More than `keys` keys may be inserted, at the price of more false positives.
    pub fn with_capacity(keys: usize) -> Self {
        Self { blocks: vec![Block::default(); (keys * BITS_PER_KEY).div_ceil(8 * size_of::<Block>()).max(1)] }
    }

    #[inline]
    pub fn insert(&mut self, hash: KeyHash) {
        let block = self.block_of(hash);
        self.blocks[block].iter_mut().zip(hash.bits()).for_each(|(word, bit)| *word |= bit);
    }

    #[inline]
    pub fn may_contain(&self, hash: KeyHash) -> bool {
        self.blocks[self.block_of(hash)].iter().zip(hash.bits()).fold(0, |missing, (word, bit)| missing | bit & !word)
            == 0
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.blocks.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if bytes.is_empty() || !bytes.len().is_multiple_of(size_of::<Block>()) {
            return Err(FormatError::Damaged("a Bloom filter has the wrong length"));
        }
        let (words, _) = bytes.as_chunks();
        let (blocks, _) = words.as_chunks();
        Ok(Self { blocks: blocks.iter().map(|block| block.map(u32::from_le_bytes)).collect() })
    }

    #[inline]
    fn block_of(&self, hash: KeyHash) -> usize {
        (((hash.0 >> 32) * self.blocks.len() as u64) >> 32) as usize
    }
}
