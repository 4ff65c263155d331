//! The ENCODING option. Data is converted as a whole, so the formats see only UTF-8.

use std::borrow::Cow;

use bennu_pg::{Error, Result, error};

/// What bytes 80 to 9f mean in Windows-1252, which is otherwise Latin-1. Five of them mean nothing.
const WINDOWS_1252: [char; 32] = [
    '€', '\0', '‚', 'ƒ', '„', '…', '†', '‡', 'ˆ', '‰', 'Š', '‹', 'Œ', '\0', 'Ž', '\0', //
    '\0', '‘', '’', '“', '”', '•', '–', '—', '˜', '™', 'š', '›', 'œ', '\0', 'ž', 'Ÿ',
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Latin1,
    Windows1252,
}

impl Encoding {
    pub fn named(name: &str) -> Result<Self> {
        let plain: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
        match plain.to_ascii_lowercase().as_str() {
            "utf8" | "unicode" | "sqlascii" => Ok(Self::Utf8),
            "latin1" | "iso88591" => Ok(Self::Latin1),
            "win1252" | "windows1252" => Ok(Self::Windows1252),
            _ => Err(Error::unsupported(format_args!("COPY in the encoding \"{name}\""))
                .with_hint("The encodings are UTF8, LATIN1 and WIN1252.")),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Utf8 => "UTF8",
            Self::Latin1 => "LATIN1",
            Self::Windows1252 => "WIN1252",
        }
    }

    /// The text, or else the offset of the first byte that is not text, and the error.
    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>, (usize, Error)> {
        let invalid = |at: usize| {
            let hint = match bytes {
                [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "The data is in UTF-16. Save it as UTF-8.",
                _ => "If the data is in another encoding, name it with the ENCODING option.",
            };
            let (name, byte) = (self.name(), bytes[at]);
            (
                at,
                error!(CharacterNotInRepertoire, "invalid byte sequence for encoding \"{name}\": 0x{byte:02x}")
                    .with_hint(hint),
            )
        };
        if let Some(at) = memchr::memchr(0, bytes) {
            return Err(invalid(at));
        }
        if self == Self::Utf8 {
            return str::from_utf8(bytes).map(Cow::Borrowed).map_err(|error| invalid(error.valid_up_to()));
        }
        bytes.iter().enumerate().map(|(at, &byte)| self.character(byte).ok_or_else(|| invalid(at))).collect()
    }

    /// Converts the UTF-8 that `buffer` has from `start` on.
    pub fn encode(self, buffer: &mut Vec<u8>, start: usize) -> Result<()> {
        if self == Self::Utf8 || buffer[start..].is_ascii() {
            return Ok(());
        }
        for character in String::from_utf8_lossy(&buffer.split_off(start)).chars() {
            let mut candidates = u8::try_from(character).into_iter().chain(0x80..0xa0);
            buffer.push(candidates.find(|&byte| self.character(byte) == Some(character)).ok_or_else(|| {
                error!(
                    UntranslatableCharacter,
                    "character \"{character}\" has no equivalent in encoding \"{}\"",
                    self.name()
                )
            })?);
        }
        Ok(())
    }

    /// What a byte means in an encoding of single bytes.
    fn character(self, byte: u8) -> Option<char> {
        match (self, byte) {
            (Self::Windows1252, 0x80..0xa0) => Some(WINDOWS_1252[usize::from(byte - 0x80)]).filter(|&it| it != '\0'),
            _ => Some(char::from(byte)),
        }
    }
}
