//! `random` and `setseed`. The generator is PostgreSQL's, xoroshiro128**, so a seed gives the numbers that it gives there.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Type::{Float8, Void};
use crate::{Call, Result, Routines, bail};

const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;

pub(super) fn register(routines: &mut Routines) {
    routines.function("random", [], Float8).volatile().columns(|call| {
        let generator = call.session().random();
        let mut state = generator.state();
        call.map(|| (advance(&mut state) >> (u64::BITS - FRACTION_BITS)) as f64 / (1u64 << FRACTION_BITS) as f64)
    });
    routines.alias("rand", "random");
    routines.function("setseed", [Float8], Void).volatile().rows(|call: &Call, seed: f64| -> Result<_> {
        if !(-1.0..=1.0).contains(&seed) {
            bail!(InvalidParameterValue, "setseed parameter {seed} is out of allowed range [-1,1]");
        }
        *call.session().random().state() = spread((seed * ((1u64 << FRACTION_BITS) - 1) as f64) as i64 as u64);
        Ok("")
    });
}

/// A session's stream of random numbers. It starts at a random place.
#[derive(Debug)]
pub struct Random(Mutex<[u64; 2]>);

impl Random {
    fn state(&self) -> MutexGuard<'_, [u64; 2]> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Default for Random {
    fn default() -> Self {
        Self(Mutex::new(spread(rand::random())))
    }
}

/// The first two outputs of SplitMix64.
fn spread(seed: u64) -> [u64; 2] {
    [1, 2].map(|step| {
        let mixed = seed.wrapping_add(0x9e37_79b9_7f4a_7c15_u64.wrapping_mul(step));
        let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    })
}

fn advance(state: &mut [u64; 2]) -> u64 {
    let (first, mixed) = (state[0], state[0] ^ state[1]);
    *state = [first.rotate_left(24) ^ mixed ^ mixed << 16, mixed.rotate_left(37)];
    first.wrapping_mul(5).rotate_left(7).wrapping_mul(9)
}
