//! Sequences of integers, in whichever nesting of four encodings is smallest.
//!
//! ```text
//! integers := 00 packed                                     see `packing`
//!           | 01 count of runs, integers, integers          each run's value, and its length
//!           | 02 first value, integers                      the steps from each value to the next
//!           | 03 count of outliers, integers x 3            the common values; the outliers' rows and values
//! ```
//!
//! Regular timestamps become a constant step, a status that seldom changes a few runs, and a counter that starts
//! again with each host small steps with outliers. The reader knows how many values there are.

use std::borrow::Cow;

use super::Result;
use super::packing::{self, Frame, bit_width};
use crate::value::{FormatError, Input, write_signed, write_unsigned};

const PACKED: u8 = 0;
const RUNS: u8 = 1;
const STEPS: u8 = 2;
const OUTLIERS: u8 = 3;

/// Runs of values whose steps have outliers is the deepest nesting that pays.
const DEPTH_MAX: usize = 3;

/// Shorter sequences are simply packed: the headers of a nesting would outweigh what it saves.
const NESTED_COUNT_MIN: usize = 32;

/// Enough values to see a sequence's shape, and few enough to sort in no time.
const SAMPLES: usize = 32;

pub(super) fn write(values: &[i64], out: &mut Vec<u8>) {
    Encoding::choose(values.into(), 0).write(out);
}

pub(super) fn read(input: &mut &[u8], count: usize) -> Result<Vec<i64>> {
    read_nested(input, count, 0)
}

enum Encoding<'a> {
    Packed { frame: Frame, values: Cow<'a, [i64]> },
    Runs { count: usize, parts: Box<[Encoding<'static>; 2]> },
    Steps { first: i64, steps: Box<Encoding<'static>> },
    Outliers { count: usize, parts: Box<[Encoding<'static>; 3]> },
}

impl<'a> Encoding<'a> {
    fn choose(values: Cow<'a, [i64]>, depth: usize) -> Self {
        let frame = Frame::of(&values);
        if frame.width > 0 && values.len() >= NESTED_COUNT_MIN && depth < DEPTH_MAX {
            let nested = runs(&values, depth + 1).or_else(|| {
                let candidates = [steps(&values, frame, depth + 1), outliers(&values, frame, depth + 1)];
                candidates.into_iter().flatten().min_by_key(Encoding::size)
            });
            // Nesting makes decoding slower, so it has to save an eighth.
            if let Some(nested) = nested.filter(|nested| nested.size() * 8 < frame.size(values.len()) * 7) {
                return nested;
            }
        }
        Self::Packed { frame, values }
    }

    fn size(&self) -> usize {
        match self {
            Self::Packed { frame, values } => frame.size(values.len()),
            Self::Runs { parts, .. } => parts.iter().map(Encoding::size).sum(),
            Self::Steps { steps, .. } => size_of::<i64>() + steps.size(),
            Self::Outliers { parts, .. } => parts.iter().map(Encoding::size).sum(),
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        let mut write_parts = |tag, count: usize, parts: &[Encoding]| {
            out.push(tag);
            write_unsigned(count as u64, out);
            parts.iter().for_each(|part| part.write(out));
        };
        match self {
            Self::Runs { count, parts } => write_parts(RUNS, *count, &parts[..]),
            Self::Outliers { count, parts } => write_parts(OUTLIERS, *count, &parts[..]),
            Self::Packed { frame, values } => {
                out.push(PACKED);
                frame.write(values, out);
            }
            Self::Steps { first, steps } => {
                out.push(STEPS);
                write_signed(*first, out);
                steps.write(out);
            }
        }
    }
}

/// Worth a try if the average run has four values.
fn runs(values: &[i64], depth: usize) -> Option<Encoding<'static>> {
    let count = 1 + values.windows(2).filter(|pair| pair[0] != pair[1]).count();
    (count * 4 <= values.len()).then(|| {
        let (run_values, lengths): (Vec<_>, Vec<_>) =
            values.chunk_by(|left, right| left == right).map(|run| (run[0], run.len() as i64)).unzip();
        let parts = [run_values, lengths].map(|part| Encoding::choose(part.into(), depth));
        Encoding::Runs { count, parts: Box::new(parts) }
    })
}

/// Worth a try if most steps are much smaller than the range.
fn steps(values: &[i64], frame: Frame, depth: usize) -> Option<Encoding<'static>> {
    let widths = sorted_sample(values.len() - 1, |row| bit_width(values[row + 1].abs_diff(values[row])).into());
    (widths[SAMPLES * 3 / 4] + 3 < frame.range_width().into()).then(|| {
        let steps: Vec<_> = values.windows(2).map(|pair| pair[1].wrapping_sub(pair[0])).collect();
        Encoding::Steps { first: values[0], steps: Box::new(Encoding::choose(steps.into(), depth)) }
    })
}

/// Worth a try if nearly all values lie in a small part of the range.
fn outliers(values: &[i64], frame: Frame, depth: usize) -> Option<Encoding<'static>> {
    let sample = sorted_sample(values.len(), |row| values[row]);
    let (low, high) = (sample[2], sample[SAMPLES - 3]);
    let spread = high.abs_diff(low);
    (bit_width(spread) + 3 < frame.range_width()).then(|| {
        let usual = low.saturating_sub_unsigned(spread / 2)..=high.saturating_add_unsigned(spread / 2);
        let (mut common, mut rows, mut unusual) = (values.to_vec(), Vec::new(), Vec::new());
        for (row, value) in common.iter_mut().enumerate().filter(|(_, value)| !usual.contains(value)) {
            rows.push(row as i64);
            unusual.push(std::mem::replace(value, low));
        }
        let count = rows.len();
        let parts = [common, rows, unusual].map(|part| Encoding::choose(part.into(), depth));
        Encoding::Outliers { count, parts: Box::new(parts) }
    })
}

fn sorted_sample(count: usize, value_at: impl Fn(usize) -> i64) -> [i64; SAMPLES] {
    // A prime stride does not fall in step with data that repeats.
    const STRIDE: usize = 1_000_003;
    let mut sample = std::array::from_fn(|index| value_at(index * STRIDE % count));
    sample.sort_unstable();
    sample
}

fn read_nested(input: &mut &[u8], count: usize, depth: usize) -> Result<Vec<i64>> {
    const MALFORMED: FormatError = FormatError::Damaged("a sequence of integers is malformed");
    let part = |input: &mut &[u8], part_count: usize| {
        if depth == DEPTH_MAX || part_count > count {
            return Err(MALFORMED);
        }
        read_nested(input, part_count, depth + 1)
    };
    match input.byte()? {
        PACKED => packing::read(input, count),
        RUNS => {
            let runs = input.length()?;
            let mut values = Vec::with_capacity(count);
            for (value, length) in part(input, runs)?.into_iter().zip(part(input, runs)?) {
                let length = usize::try_from(length).ok().filter(|length| *length <= count - values.len());
                values.resize(values.len() + length.ok_or(MALFORMED)?, value);
            }
            if values.len() == count { Ok(values) } else { Err(MALFORMED) }
        }
        STEPS => {
            let mut value = input.signed()?;
            let steps = part(input, count.checked_sub(1).ok_or(MALFORMED)?)?;
            let mut values = Vec::with_capacity(count);
            values.push(value);
            values.extend(steps.into_iter().map(|step| {
                value = value.wrapping_add(step);
                value
            }));
            Ok(values)
        }
        OUTLIERS => {
            let outliers = input.length()?;
            let mut values = part(input, count)?;
            for (row, value) in part(input, outliers)?.into_iter().zip(part(input, outliers)?) {
                *usize::try_from(row).ok().and_then(|row| values.get_mut(row)).ok_or(MALFORMED)? = value;
            }
            Ok(values)
        }
        _ => Err(MALFORMED),
    }
}
