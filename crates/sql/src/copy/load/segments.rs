//! Cuts the bytes of COPY FROM into segments of whole records, so that segments can be decoded side by side.
//!
//! Cutting never reports bad data. It passes it on, and the decoder says what is wrong and on which line.

use bennu_pg::{Error, Result, SqlState};
use memchr::{memchr, memchr2, memrchr2};

use crate::copy::format::{Format, Lines, Quoting, binary};

/// Some thousands of typical rows: enough to make a hand-off between threads cheap, and still within the CPU's cache.
pub(super) const SEGMENT_BYTES: usize = 512 << 10;

/// Far above any real row. Without a bound, one stray quote would hold all the rest of a file in memory.
const RECORD_BYTES_MAX: usize = 256 << 20;

pub(super) struct Segment {
    pub bytes: Vec<u8>,
    pub is_first: bool,
}

pub(super) struct Segments {
    format: Format,
    column_count: usize,
    buffer: Vec<u8>,
    /// The length at which to look for a cut. It doubles while one record fills the buffer, so the work stays linear.
    due: usize,
    is_first: bool,
}

impl Segments {
    pub fn new(format: Format, column_count: usize) -> Self {
        Self { format, column_count, buffer: Vec::new(), due: SEGMENT_BYTES, is_first: true }
    }

    /// Takes more bytes, and gives a segment if they complete one.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Option<Segment>> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() < self.due {
            return Ok(None);
        }
        let cut = match &self.format {
            Format::Binary => binary::whole_records(&self.buffer, self.is_first, self.column_count),
            Format::Lines(Lines { quoting: Some(quoting), .. }) => whole_csv_records(&self.buffer, *quoting),
            Format::Lines(_) => whole_text_records(&self.buffer),
        };
        if cut > 0 {
            self.due = SEGMENT_BYTES;
            let mut rest = Vec::with_capacity(SEGMENT_BYTES + bytes.len());
            rest.extend_from_slice(&self.buffer[cut..]);
            self.buffer.truncate(cut);
            return Ok(Some(self.take(rest)));
        }
        if self.buffer.len() >= RECORD_BYTES_MAX {
            let message = format!("a row of COPY data is longer than {} MB", RECORD_BYTES_MAX >> 20);
            return Err(Error::new(SqlState::ProgramLimitExceeded, message).with_hint("Look for an unclosed quote."));
        }
        self.due = RECORD_BYTES_MAX.min(2 * self.buffer.len());
        Ok(None)
    }

    /// All that is left when the data ends.
    pub fn finish(&mut self) -> Segment {
        self.take(Vec::new())
    }

    fn take(&mut self, rest: Vec<u8>) -> Segment {
        Segment { bytes: std::mem::replace(&mut self.buffer, rest), is_first: std::mem::take(&mut self.is_first) }
    }
}

/// Leaves off a final carriage return, since a line feed may be on its way.
fn settled(bytes: &[u8]) -> &[u8] {
    bytes.strip_suffix(b"\r").unwrap_or(bytes)
}

/// The offset after the line ending that has a byte at `at`.
fn after_line_end(bytes: &[u8], at: usize) -> usize {
    at + if bytes[at..].starts_with(b"\r\n") { 2 } else { 1 }
}

fn whole_text_records(bytes: &[u8]) -> usize {
    let mut searched = settled(bytes);
    while let Some(at) = memrchr2(b'\n', b'\r', searched) {
        searched = &searched[..at];
        let backslashes = searched.iter().rev().take_while(|&&byte| byte == b'\\').count();
        if backslashes % 2 == 0 {
            return after_line_end(bytes, at);
        }
    }
    0
}

fn whole_csv_records(bytes: &[u8], Quoting { quote, escape }: Quoting) -> usize {
    let searched = settled(bytes);
    let (mut at, mut cut) = (0, 0);
    loop {
        let opening = memchr(quote, &searched[at..]).map_or(searched.len(), |found| at + found);
        if let Some(found) = memrchr2(b'\n', b'\r', &searched[at..opening]) {
            cut = after_line_end(bytes, at + found);
        }
        at = opening + 1;
        loop {
            let Some(found) = searched.get(at..).and_then(|rest| memchr2(quote, escape, rest)) else { return cut };
            at += found + 1;
            // A doubled quote closes and opens again, which comes to the same as escaping.
            if searched[at - 1] == quote {
                break;
            }
            at += usize::from(searched.get(at).is_some_and(|&next| next == quote || next == escape));
        }
    }
}
