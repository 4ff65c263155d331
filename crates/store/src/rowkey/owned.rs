//! One rowkey, held by itself.
//!
//! Invariant: two of them compare as their bytes do, however each is held.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// With its length and its tag, a short key then takes half a cache line.
const SHORT_BYTES_MAX: usize = 30;

/// Most keys are short, and are held in place: searching a map of them then follows no pointer for each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rowkey(Held);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Held {
    Short { padded: [u8; SHORT_BYTES_MAX], length: u8 },
    Long(Arc<[u8]>),
}

impl From<&[u8]> for Rowkey {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        let mut padded = [0; SHORT_BYTES_MAX];
        let Some(start) = padded.get_mut(..bytes.len()) else { return Self(Held::Long(bytes.into())) };
        start.copy_from_slice(bytes);
        Self(Held::Short { padded, length: bytes.len() as u8 })
    }
}

impl Deref for Rowkey {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Held::Short { padded, length } => &padded[..usize::from(*length)],
            Held::Long(bytes) => bytes,
        }
    }
}

impl Borrow<[u8]> for Rowkey {
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl Ord for Rowkey {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        // Two numbers that overlap cover the bytes, and compare without a call.
        let rank = |padded: &[u8; SHORT_BYTES_MAX], length: u8| {
            let number = |bytes: Option<&[u8; 16]>| bytes.map(|bytes| u128::from_be_bytes(*bytes));
            (number(padded.first_chunk()), number(padded.last_chunk()), length)
        };
        match (&self.0, &other.0) {
            (Held::Short { padded, length }, Held::Short { padded: other, length: other_length }) => {
                rank(padded, *length).cmp(&rank(other, *other_length))
            }
            _ => (**self).cmp(other),
        }
    }
}

impl PartialOrd for Rowkey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Serialize for Rowkey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self)
    }
}

impl<'de> Deserialize<'de> for Rowkey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_of_every_length_compare_as_their_bytes() {
        let ending_in = |length, last| [vec![0; length], vec![last]].concat();
        let keys: Vec<_> =
            (0..SHORT_BYTES_MAX + 3).flat_map(|length| [0, 1, 0xff].map(|last| ending_in(length, last))).collect();
        for left in &keys {
            assert_eq!(*Rowkey::from(&left[..]), **left);
            for right in &keys {
                assert_eq!(Rowkey::from(&left[..]).cmp(&Rowkey::from(&right[..])), left.cmp(right));
            }
        }
    }
}
