//! `hashtext`, by which applications turn a name into an advisory lock's key or a shard's number.
//!
//! It is Jenkins's lookup3, as PostgreSQL seeds it on a little-endian machine, so that the numbers carry over.

use crate::Routines;
use crate::Type::{Int4, Text};

const SEED: u32 = 0x9e37_79b9 + 3_923_095;

pub(super) fn register(routines: &mut Routines) {
    routines.function("hashtext", [Text], Int4).rows(|text: &str| hash(text.as_bytes()).cast_signed());
}

fn hash(bytes: &[u8]) -> u32 {
    let mut state = [SEED.wrapping_add(bytes.len() as u32); 3];
    let (blocks, rest) = bytes.as_chunks();
    for block in blocks {
        absorb(&mut state, block);
        mix(&mut state);
    }
    // The last block leaves the low byte of its third word empty.
    let mut last = [0; 12];
    for (position, byte) in rest.iter().enumerate() {
        last[position + usize::from(position >= 8)] = *byte;
    }
    absorb(&mut state, &last);
    finish(state)
}

fn absorb(state: &mut [u32; 3], block: &[u8; 12]) {
    for (word, bytes) in state.iter_mut().zip(block.as_chunks().0) {
        *word = word.wrapping_add(u32::from_le_bytes(*bytes));
    }
}

fn mix(state: &mut [u32; 3]) {
    for rotation in [4, 6, 8, 16, 19, 4] {
        let [a, b, c] = *state;
        *state = [b, c.wrapping_add(b), a.wrapping_sub(c) ^ c.rotate_left(rotation)];
    }
}

fn finish([mut a, mut b, mut c]: [u32; 3]) -> u32 {
    for rotation in [14, 11, 25, 16, 4, 14, 24] {
        (a, b, c) = (b, (c ^ b).wrapping_sub(b.rotate_left(rotation)), a);
    }
    b
}
