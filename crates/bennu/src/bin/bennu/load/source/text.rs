//! What every text format starts from: the file's bytes as UTF-8, and the number of the line.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use bennu_sql::pg::{Error, Result, bail, error};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::files::{self, FileName};
use crate::load::reading::Reading;
use crate::output::progress::{self, Extent};

const BUFFER_BYTES: usize = 256 << 10;

/// A file's bytes, unzipped and turned into UTF-8, from the first line that is not skipped.
pub struct Text {
    pub reader: BufReader<Box<dyn Read>>,
    /// The line of the next byte.
    pub line: u64,
    is_converted: bool,
}

impl Text {
    pub fn open(path: &Path, name: &FileName, reading: &Reading, doing: &str) -> Result<Self> {
        let file = files::open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            bail!(UndefinedFile, "cannot read {}: it is not a plain file", path.display());
        }
        let bar = progress::bar(format!("{doing} {}", path.display()), Extent::Bytes(Some(metadata.len())));
        let file = bar.wrap_read(file);
        let bytes: Box<dyn Read> = if name.is_gzipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(reading.encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, Box::new(decoder.build(bytes)) as Box<dyn Read>);
        let mut line = 1;
        while line <= reading.skip && reader.skip_until(b'\n')? > 0 {
            line += 1;
        }
        Ok(Self { reader, line, is_converted: reading.encoding.is_some() })
    }

    /// Some of this file's bytes as a string.
    pub fn decode<'a>(&self, bytes: &'a [u8]) -> Result<&'a str> {
        let text = bennu_sql::pg::utf8(bytes).map_err(with_encoding_hint)?;
        // The converter stands this character in for bytes that mean nothing.
        if self.is_converted && text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(with_encoding_hint(error!(CharacterNotInRepertoire, "the text is not in the encoding given")));
        }
        Ok(text)
    }
}

fn with_encoding_hint(error: Error) -> Error {
    error.with_hint("Name the file's encoding, as in --encoding windows-1252 or --encoding utf-16le.")
}
