//! What both directions know of the data: which format it is in, and how that is spelt.

pub mod binary;
mod encoding;
mod options;

use bennu_pg::{Error, SqlState};

use self::encoding::Encoding;
pub use self::options::{Direction, Options};

#[derive(Clone)]
pub(super) enum Format {
    Binary,
    Lines(Lines),
}

/// The text format, or CSV when there is `quoting`. Its special bytes are all ASCII, so none is part of a character.
#[derive(Clone)]
pub(super) struct Lines {
    pub delimiter: u8,
    pub null: String,
    pub header: Header,
    pub encoding: Encoding,
    pub quoting: Option<Quoting>,
    /// For each column copied.
    pub forced: Vec<Forced>,
}

#[derive(Clone, Copy)]
pub(super) struct Quoting {
    pub quote: u8,
    pub escape: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Header {
    Absent,
    Present,
    /// Present, and it must name the columns copied.
    Match,
}

/// Which of CSV's FORCE_ options name a column.
#[derive(Clone, Copy)]
pub(super) struct Forced {
    pub quote: bool,
    pub not_null: bool,
    pub null: bool,
}

pub(super) fn bad_format(message: impl Into<String>) -> Error {
    Error::new(SqlState::BadCopyFileFormat, message)
}
