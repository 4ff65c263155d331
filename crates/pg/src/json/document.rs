//! Reads valid JSON text in place, without building anything.
//!
//! Text is validated once, on input. The readers here assume that, and on damaged text they give some answer without
//! panicking.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use crate::{Result, error};

/// Checks that the text is one JSON value.
pub fn validate(text: &str) -> Result<()> {
    serde_json::from_str::<IgnoredAny>(text).map(drop).map_err(invalid)
}

fn invalid(cause: serde_json::Error) -> crate::Error {
    error!(InvalidTextRepresentation, "invalid input syntax for type json").with_detail(format!("Found {cause}."))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    String,
    Number,
    Boolean,
    Array,
    Object,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::String => "string",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Array => "array",
            Self::Object => "object",
        }
    }

    pub fn is_scalar(self) -> bool {
        !matches!(self, Self::Array | Self::Object)
    }
}

/// The text of one value, with no space around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Document<'a>(pub &'a str);

impl<'a> Document<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text.trim_ascii())
    }

    pub fn kind(self) -> Kind {
        match self.0.as_bytes().first() {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'"') => Kind::String,
            Some(b't' | b'f') => Kind::Boolean,
            Some(b'n') | None => Kind::Null,
            Some(_) => Kind::Number,
        }
    }

    /// The values directly inside, if this is of the kind: an object's keys and values alternate.
    fn children(self, kind: Kind) -> impl Iterator<Item = Self> + Clone {
        let mut tokens = Tokens(if self.kind() == kind { &self.0[1..] } else { "" });
        std::iter::from_fn(move || tokens.value())
    }

    /// An array's elements. Other kinds have none.
    pub fn elements(self) -> impl Iterator<Item = Self> + Clone {
        self.children(Kind::Array)
    }

    /// An array's elements, or else the value itself.
    pub fn elements_or_self(self) -> impl Iterator<Item = Self> {
        self.elements().chain((self.kind() != Kind::Array).then_some(self))
    }

    /// An object's keys and values. Other kinds have none.
    pub fn members(self) -> impl Iterator<Item = (Self, Self)> + Clone {
        let mut children = self.children(Kind::Object);
        std::iter::from_fn(move || Some((children.next()?, children.next()?)))
    }

    /// The value of a key. Where json repeats the key, the last counts.
    pub fn field(self, name: &str) -> Option<Self> {
        self.members().filter(|(key, _)| key.is_string(name)).last().map(|(_, value)| value)
    }

    /// An element, counted from 0, or back from the end when negative.
    pub fn element(self, index: i32) -> Option<Self> {
        let from_start = match usize::try_from(index) {
            Ok(index) => index,
            Err(_) => self.elements().count().checked_sub(index.unsigned_abs() as usize)?,
        };
        self.elements().nth(from_start)
    }

    /// Follows keys through objects and numbers through arrays.
    pub fn at_path<'p>(self, path: impl IntoIterator<Item = Option<&'p str>>) -> Option<Self> {
        path.into_iter().try_fold(self, |value, step| match value.kind() {
            Kind::Array => value.element(step?.trim_start().parse().ok()?),
            _ => value.field(step?),
        })
    }

    pub fn is_string(self, expected: &str) -> bool {
        self.kind() == Kind::String && self.unquoted().is_ok_and(|text| text == expected)
    }

    /// A string's characters, or any other value's JSON text.
    pub fn unquoted(self) -> Result<Cow<'a, str>> {
        match self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            None => Ok(self.0.into()),
            Some(plain) if !plain.contains('\\') => Ok(plain.into()),
            Some(_) => match serde_json::from_str::<String>(self.0).map_err(invalid)? {
                text if text.contains('\0') => {
                    Err(error!(UntranslatableCharacter, "unsupported Unicode escape sequence")
                        .with_detail("\\u0000 cannot be converted to text."))
                }
                text => Ok(text.into()),
            },
        }
    }

    /// The value as `->>` gives it: JSON's null is SQL's NULL.
    pub fn to_text(self) -> Result<Option<Cow<'a, str>>> {
        if self.kind() == Kind::Null { Ok(None) } else { self.unquoted().map(Some) }
    }
}

/// Brackets and scalars, in order. Commas and colons say nothing in valid text, and are skipped with the spaces.
#[derive(Clone)]
pub(super) struct Tokens<'a>(pub &'a str);

impl<'a> Tokens<'a> {
    fn skip_separators(&mut self) {
        let length = self.0.bytes().take_while(|byte| is_separator(*byte)).count();
        self.0 = &self.0[length..];
    }

    /// The next whole value, or `None` at a closing bracket.
    fn value(&mut self) -> Option<Document<'a>> {
        self.skip_separators();
        let start = self.0;
        let mut depth = 0_usize;
        loop {
            match self.next()? {
                "[" | "{" => depth += 1,
                "]" | "}" => depth = depth.checked_sub(1)?,
                _ => {}
            }
            if depth == 0 {
                return Some(Document(&start[..start.len() - self.0.len()]));
            }
        }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        self.skip_separators();
        let bytes = self.0.as_bytes();
        let length = match bytes.first()? {
            b'[' | b']' | b'{' | b'}' => 1,
            b'"' => string_length(bytes)?,
            _ => bytes.iter().take_while(|byte| !is_separator(**byte) && !matches!(byte, b']' | b'}')).count(),
        };
        let (token, rest) = self.0.split_at(length);
        self.0 = rest;
        Some(token)
    }
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b',' | b':') || byte.is_ascii_whitespace()
}

/// The length of the string at the start of `bytes`, with its quotes.
fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut position = 1;
    loop {
        position += memchr::memchr2(b'"', b'\\', bytes.get(position..)?)?;
        if bytes[position] == b'"' {
            return Some(position + 1);
        }
        position += 2;
    }
}

/// Appends text as a JSON string.
pub(super) fn write_string(text: &str, out: &mut String) {
    if text.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        out.push_str(&serde_json::Value::from(text).to_string());
    } else {
        out.extend(["\"", text, "\""]);
    }
}

pub(super) fn quoted(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    write_string(text, &mut out);
    out
}
