//! The text and binary forms of values, as clients send and receive them, a column at a time.
//!
//! Casts through text, COPY, parameters and results all use [`ColumnBuilder`] and [`ColumnEncoder`], so a type is read
//! and written in one place.
//!
//! Invariant: a builder reads back exactly what an encoder wrote.

mod builder;
mod container;
mod encoder;
mod float;
mod scalar;
pub(crate) mod string;

use std::sync::Arc;

use datafusion::common::ScalarValue;

pub use builder::ColumnBuilder;
pub use encoder::ColumnEncoder;
pub(crate) use float::{Float, parse_float};
pub use scalar::parse_bool;
pub(crate) use scalar::unescape_bytea;

use crate::{Result, Session, Type, bail};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Text,
    Binary,
}

/// Bytes from a client as text. Like PostgreSQL, it refuses a zero byte.
pub fn utf8(bytes: &[u8]) -> Result<&str> {
    let bad_byte = match str::from_utf8(bytes) {
        Ok(text) if memchr::memchr(0, bytes).is_none() => return Ok(text),
        Ok(_) => 0,
        Err(error) => bytes[error.valid_up_to()],
    };
    bail!(CharacterNotInRepertoire, "invalid byte sequence for encoding \"UTF8\": 0x{bad_byte:02x}")
}

fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t'..='\r')
}

/// Without the white space that input functions allow around a value.
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(is_space)
}

impl Type {
    pub fn read_text(&self, text: &str, session: &Arc<dyn Session>) -> Result<ScalarValue> {
        // The usual parameters, spared the making of an array.
        match self {
            Self::Int4 => scalar::parse_integer::<i32>(text, "integer").map(Into::into),
            Self::Int8 => scalar::parse_integer::<i64>(text, "bigint").map(Into::into),
            Self::Float8 => parse_float::<f64>(text).map(Into::into),
            Self::Text => Ok(ScalarValue::Utf8View(Some(text.into()))),
            _ => self.read_one(session, |builder| builder.append_text(text)),
        }
    }

    pub fn read_binary(&self, bytes: &[u8], session: &Arc<dyn Session>) -> Result<ScalarValue> {
        self.read_one(session, |builder| builder.append_binary(bytes))
    }

    fn read_one(
        &self,
        session: &Arc<dyn Session>,
        append: impl FnOnce(&mut ColumnBuilder) -> Result<()>,
    ) -> Result<ScalarValue> {
        let mut builder = ColumnBuilder::new(self, session, 1);
        append(&mut builder)?;
        Ok(ScalarValue::try_from_array(&builder.finish()?, 0)?)
    }

    /// The text form of one value; `None` for NULL.
    pub fn to_text(&self, value: &ScalarValue, session: &Arc<dyn Session>) -> Result<Option<String>> {
        ColumnEncoder::new(self, &value.to_array()?, Format::Text, session)?.text(0)
    }
}
