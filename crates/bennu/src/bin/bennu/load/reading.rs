//! The flags that say how a file is written. They are all that is known of it: nothing doubtful is guessed.

use bennu_sql::pg::{Result, bail};
use encoding_rs::Encoding;

use crate::files::FileFormat;

#[derive(clap::Args)]
pub struct Reading {
    /// [default: by the file's extension]
    #[arg(long, value_enum)]
    pub format: Option<FileFormat>,

    /// The character between fields, as in ';' or '\t'
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    pub delimiter: Option<u8>,

    /// What stands for NULL, as in NA [default: an empty field]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub null: Option<String>,

    /// The columns of a file that has no header
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    pub columns: Vec<String>,

    /// Lines to pass over at the start, such as a title above the header
    #[arg(long, value_name = "LINES", default_value_t = 0)]
    pub skip: u64,

    /// Take quotes as ordinary characters
    #[arg(long)]
    pub no_quotes: bool,

    /// How dates are written where not as 2024-12-31, in strftime's notation, as in '%d/%m/%Y %H:%M'
    #[arg(long, value_name = "FORMAT")]
    pub date_format: Option<String>,

    /// Round times that have more than six decimals to microseconds. Keys that differ only beyond that become one
    #[arg(long)]
    pub round_times: bool,

    /// As in windows-1252, shift_jis or utf-16le [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,
}

impl Reading {
    pub fn refuse_flags_foreign_to(&self, format: FileFormat) -> Result<()> {
        let is_delimited = matches!(format, FileFormat::Csv | FileFormat::Tsv);
        let is_text = format != FileFormat::Parquet;
        let flags = [
            ("--delimiter", self.delimiter.is_some(), is_delimited),
            ("--null", self.null.is_some(), is_delimited),
            ("--columns", !self.columns.is_empty(), is_delimited),
            ("--no-quotes", self.no_quotes, is_delimited),
            ("--skip", self.skip > 0, is_text),
            ("--encoding", self.encoding.is_some(), is_text),
        ];
        match flags.iter().find(|(_, is_given, applies)| *is_given && !applies) {
            Some((flag, ..)) => bail!(InvalidParameterValue, "{flag} means nothing for a file of this format"),
            None => Ok(()),
        }
    }
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"\\t" | b"tab" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("expected one ASCII character, other than a quote or a line break"),
    }
}

fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes()).ok_or("expected a name such as windows-1252 or utf-16le")
}
