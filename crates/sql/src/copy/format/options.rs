//! COPY's options: checked against each other as PostgreSQL checks them, with the defaults filled in.

use bennu_pg::{Error, Result, SqlState};

use super::encoding::Encoding;
use super::{Forced, Format, Header, Lines, Quoting};
use crate::syntax::copy::{CopyOption, OptionValue};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
}

pub struct Options {
    pub format: Format,
    pub upsert: bool,
}

const NAMES: [&str; 12] = [
    "format",
    "freeze",
    "upsert",
    "delimiter",
    "null",
    "header",
    "quote",
    "escape",
    "encoding",
    "force_quote",
    "force_not_null",
    "force_null",
];

impl Options {
    /// `columns` are the names of the columns copied.
    pub fn new(options: &[CopyOption], direction: Direction, columns: &[String]) -> Result<Self> {
        let given = Given::new(options)?;
        // FREEZE only spares PostgreSQL's vacuum some work.
        given.flag("freeze")?;
        let upsert = given.flag("upsert")?;
        if upsert && direction == Direction::Out {
            return Err(unsupported("COPY upsert only available using COPY FROM"));
        }
        let format_name = given.text("format")?.unwrap_or("text");
        if format_name != "csv" {
            let csv_only = ["quote", "escape", "force_quote", "force_not_null", "force_null"];
            if let Some(name) = csv_only.iter().find(|name| given.value(name).is_some()) {
                return Err(unsupported(format!("COPY {} available only in CSV mode", name.replace('_', " "))));
            }
        }
        let format = match format_name {
            "text" => Format::Lines(Lines::new(&given, None, direction, columns)?),
            "csv" => {
                let quote = given.byte("quote")?.unwrap_or(b'"');
                let quoting = Quoting { quote, escape: given.byte("escape")?.unwrap_or(quote) };
                Format::Lines(Lines::new(&given, Some(quoting), direction, columns)?)
            }
            "binary" => binary(&given)?,
            other => return Err(invalid(format!("COPY format \"{other}\" not recognized"))),
        };
        Ok(Self { format, upsert })
    }
}

fn binary(given: &Given) -> Result<Format> {
    if let Some(name) = ["delimiter", "null"].iter().find(|name| given.value(name).is_some()) {
        return Err(syntax(format!("cannot specify {} in BINARY mode", name.to_uppercase())));
    }
    if given.header()? != Header::Absent {
        return Err(unsupported("cannot specify HEADER in BINARY mode"));
    }
    Ok(Format::Binary)
}

impl Lines {
    fn new(given: &Given, quoting: Option<Quoting>, direction: Direction, columns: &[String]) -> Result<Self> {
        let (delimiter, null) = if quoting.is_some() { (b',', "") } else { (b'\t', "\\N") };
        let quoted = given.columns("force_quote", direction == Direction::Out, columns)?;
        let not_null = given.columns("force_not_null", direction == Direction::In, columns)?;
        let nulled = given.columns("force_null", direction == Direction::In, columns)?;
        let forced = |at: usize| Forced { quote: quoted[at], not_null: not_null[at], null: nulled[at] };
        let lines = Self {
            delimiter: given.byte("delimiter")?.unwrap_or(delimiter),
            null: given.text("null")?.unwrap_or(null).to_owned(),
            header: given.header()?,
            encoding: given.text("encoding")?.map_or(Ok(Encoding::Utf8), Encoding::named)?,
            quoting,
            forced: (0..columns.len()).map(forced).collect(),
        };
        if lines.header == Header::Match && direction == Direction::Out {
            return Err(unsupported("cannot use \"match\" with HEADER in COPY TO"));
        }
        lines.check_unambiguous()?;
        Ok(lines)
    }

    fn check_unambiguous(&self) -> Result<()> {
        let (delimiter, null) = (self.delimiter, self.null.as_bytes());
        if matches!(delimiter, b'\r' | b'\n') {
            return Err(invalid("COPY delimiter cannot be newline or carriage return"));
        }
        if self.null.contains(['\r', '\n']) {
            return Err(invalid("COPY null representation cannot use newline or carriage return"));
        }
        match self.quoting {
            None if matches!(delimiter, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9') => {
                Err(invalid(format!("COPY delimiter cannot be \"{}\"", char::from(delimiter))))
            }
            Some(Quoting { quote, .. }) if quote == delimiter => {
                Err(invalid("COPY delimiter and quote must be different"))
            }
            _ if null.contains(&delimiter) => {
                Err(unsupported("COPY delimiter must not appear in the NULL specification"))
            }
            Some(Quoting { quote, .. }) if null.contains(&quote) => {
                Err(unsupported("CSV quote character must not appear in the NULL specification"))
            }
            _ => Ok(()),
        }
    }
}

/// The options as written: each one known, and none twice.
struct Given<'a>(&'a [CopyOption]);

impl<'a> Given<'a> {
    fn new(options: &'a [CopyOption]) -> Result<Self> {
        for (position, option) in options.iter().enumerate() {
            if !NAMES.contains(&option.name.as_str()) {
                return Err(syntax(format!("option \"{}\" not recognized", option.name)));
            }
            if options[..position].iter().any(|earlier| earlier.name == option.name) {
                return Err(syntax("conflicting or redundant options"));
            }
        }
        Ok(Self(options))
    }

    fn value(&self, name: &str) -> Option<&'a OptionValue> {
        self.0.iter().find(|option| option.name == name).map(|option| &option.value)
    }

    fn text(&self, name: &str) -> Result<Option<&'a str>> {
        match self.value(name) {
            None => Ok(None),
            Some(OptionValue::Text(text)) => Ok(Some(text)),
            Some(_) => Err(syntax(format!("{name} requires a parameter"))),
        }
    }

    fn byte(&self, name: &str) -> Result<Option<u8>> {
        match self.text(name)?.map(str::as_bytes) {
            None => Ok(None),
            Some(&[byte]) => Ok(Some(byte)),
            Some(_) => Err(unsupported(format!("COPY {name} must be a single one-byte character"))),
        }
    }

    fn flag(&self, name: &str) -> Result<bool> {
        let is_one_of = |text: &str, words: [&str; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
        match self.value(name) {
            None => Ok(false),
            Some(OptionValue::Absent) => Ok(true),
            Some(OptionValue::Text(text)) if is_one_of(text, ["true", "on", "1"]) => Ok(true),
            Some(OptionValue::Text(text)) if is_one_of(text, ["false", "off", "0"]) => Ok(false),
            Some(_) => Err(syntax(format!("{name} requires a Boolean value"))),
        }
    }

    fn header(&self) -> Result<Header> {
        match self.value("header") {
            Some(OptionValue::Text(text)) if text.eq_ignore_ascii_case("match") => Ok(Header::Match),
            _ => match self.flag("header") {
                Ok(present) => Ok(if present { Header::Present } else { Header::Absent }),
                Err(_) => Err(syntax("header requires a Boolean value or \"match\"")),
            },
        }
    }

    /// For each column copied, whether the option names it. `applies` says if the option suits this direction.
    fn columns(&self, name: &str, applies: bool, copied: &[String]) -> Result<Vec<bool>> {
        match self.value(name) {
            None => Ok(vec![false; copied.len()]),
            Some(_) if !applies => {
                let direction = if name == "force_quote" { "TO" } else { "FROM" };
                Err(unsupported(format!("COPY {} only available using COPY {direction}", name.replace('_', " "))))
            }
            Some(OptionValue::AllColumns) => Ok(vec![true; copied.len()]),
            Some(OptionValue::Columns(named)) => match named.iter().find(|column| !copied.contains(column)) {
                Some(column) => Err(Error::new(
                    SqlState::InvalidColumnReference,
                    format!("{} column \"{column}\" not referenced by COPY", name.to_uppercase()),
                )),
                None => Ok(copied.iter().map(|column| named.contains(column)).collect()),
            },
            Some(_) => Err(invalid(format!("argument to option \"{name}\" must be a list of column names"))),
        }
    }
}

fn syntax(message: impl Into<String>) -> Error {
    Error::new(SqlState::SyntaxError, message)
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::InvalidParameterValue, message)
}

fn unsupported(message: impl Into<String>) -> Error {
    Error::new(SqlState::FeatureNotSupported, message)
}
