//! The framing of COPY's binary format. All numbers are big-endian.
//!
//! ```text
//! header   signature | flags: u32 | extension's length: u32 | extension
//! row      number of fields: i16 | for each, its length: i32 (-1 is NULL) and its bytes
//! trailer  -1: i16
//! ```

use bennu_pg::{ColumnEncoder, Result, error};

use super::bad_format;

const SIGNATURE: &[u8; 11] = b"PGCOPY\n\xff\r\n\0";
pub const TRAILER: [u8; 2] = (-1_i16).to_be_bytes();
const NULL: [u8; 4] = (-1_i32).to_be_bytes();

pub fn header() -> Vec<u8> {
    [SIGNATURE.as_slice(), &[0; 8]].concat()
}

/// A cursor over binary data.
pub struct Frames<'a> {
    pub rest: &'a [u8],
    /// Whether the last error was only that the data ran out.
    is_cut_short: bool,
}

impl<'a> Frames<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, is_cut_short: false }
    }

    pub fn header(&mut self) -> Result<()> {
        self.rest =
            self.rest.strip_prefix(SIGNATURE).ok_or_else(|| bad_format("COPY file signature not recognized"))?;
        if u32::from_be_bytes(self.array()?) >> 16 != 0 {
            return Err(bad_format("unrecognized critical flags in COPY file header"));
        }
        let extension = u32::from_be_bytes(self.array()?);
        self.bytes(extension as usize).map(drop)
    }

    /// Begins a row, or meets the trailer and gives false.
    pub fn row(&mut self, field_count: usize) -> Result<bool> {
        match i16::from_be_bytes(self.array()?) {
            -1 => Ok(false),
            count if usize::try_from(count) == Ok(field_count) => Ok(true),
            count => Err(bad_format(format!("row field count is {count}, expected {field_count}"))),
        }
    }

    pub fn field(&mut self) -> Result<Option<&'a [u8]>> {
        match i32::from_be_bytes(self.array()?) {
            -1 => Ok(None),
            length => self.bytes(usize::try_from(length).map_err(|_| bad_format("invalid field size"))?).map(Some),
        }
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = self.bytes(N)?;
        Ok(std::array::from_fn(|at| bytes[at]))
    }

    fn bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        self.is_cut_short = self.rest.len() < length;
        self.rest.split_off(..length).ok_or_else(|| bad_format("unexpected EOF in COPY data"))
    }
}

/// The length of the whole rows that the bytes begin with, or of all the bytes if they hold the trailer or a fault.
pub fn whole_records(bytes: &[u8], has_header: bool, field_count: usize) -> usize {
    let (mut frames, mut cut) = (Frames::new(bytes), 0);
    if !has_header || frames.header().is_ok() {
        while frames.row(field_count) == Ok(true) && (0..field_count).all(|_| frames.field().is_ok()) {
            cut = bytes.len() - frames.rest.len();
        }
    }
    if frames.is_cut_short { cut } else { bytes.len() }
}

pub fn write_row(encoders: &[ColumnEncoder], row: usize, buffer: &mut Vec<u8>) -> Result<()> {
    let too_large = |_| error!(ProgramLimitExceeded, "a row is too large for COPY's binary format");
    buffer.extend_from_slice(&i16::try_from(encoders.len()).map_err(too_large)?.to_be_bytes());
    for encoder in encoders {
        buffer.extend_from_slice(&NULL);
        if !encoder.is_null(row) {
            let start = buffer.len();
            encoder.write(row, buffer)?;
            let length = i32::try_from(buffer.len() - start).map_err(too_large)?;
            buffer[start - NULL.len()..start].copy_from_slice(&length.to_be_bytes());
        }
    }
    Ok(())
}
