//! Seeded mutation of sound inputs. `FUZZ_SECONDS=180` makes each fuzz test run for so long, in place of its few rounds.

use std::time::{Duration, Instant};

use rand::prelude::*;

/// How long each test is to run, if that was asked.
pub fn duration() -> Option<Duration> {
    std::env::var("FUZZ_SECONDS").ok().map(|seconds| Duration::from_secs(seconds.parse().expect("FUZZ_SECONDS")))
}

/// The number of each round, and a generator that is seeded with it.
pub fn rounds(quick: u64) -> impl Iterator<Item = (u64, StdRng)> {
    let end = duration().map(|duration| Instant::now() + duration);
    let goes_on = move |round: &u64| end.map_or(*round < quick, |end| Instant::now() < end);
    (0..).take_while(goes_on).map(|round| (round, StdRng::seed_from_u64(round)))
}

/// A few small changes to `input`. What is put in comes from `spares`, or from elsewhere in the input.
pub fn mutate<T: Clone>(input: &[T], spares: &[T], random: &mut StdRng) -> Vec<T> {
    let mut output = input.to_vec();
    for _ in 0..*[1, 1, 1, 2, 2, 3, 6].choose(random).unwrap() {
        // Binary formats have most of their structure at the start.
        let reach = *[32, usize::MAX, usize::MAX].choose(random).unwrap();
        let start = random.random_range(0..=output.len().min(reach));
        let stretch = |start: usize, length: usize, random: &mut StdRng| {
            start..length.min(start + *[1, 1, 1, 2, 4, 9].choose(random).unwrap())
        };
        let (place, spare) = (stretch(start, output.len(), random), spares.choose(random).unwrap().clone());
        let copied = &input[stretch(random.random_range(0..=input.len()), input.len(), random)];
        match random.random_range(0..12) {
            0..4 => output[place].fill(spare),
            4..6 => output.insert(start, spare),
            6..8 => drop(output.drain(place)),
            8..10 => drop(output.splice(place, copied.iter().cloned())),
            10 => drop(output.splice(start..start, copied.iter().cloned())),
            _ => output.truncate(start),
        }
    }
    output
}

/// Every byte, and more often those at which lengths and varints change their meaning.
pub fn spare_bytes() -> Vec<u8> {
    (0..=u8::MAX).chain([0, 1, 2, 0x7f, 0x80, 0xff].repeat(40)).collect()
}
