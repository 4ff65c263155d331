//! Reading values from their text or binary form into an Arrow column.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewBuilder, new_null_array};
use arrow::datatypes::DataType;
use uuid::Uuid;

use super::float::parse_float;
use super::scalar::{parse_bool, parse_bytea, parse_integer, parse_oid, parse_reg, parse_uuid};
use super::{container, string, utf8};
use crate::cast::modifier;
use crate::datetime::{Date, Interval, Moment, Time, Timestamp, Timestamptz};
use crate::limits::append_bounded;
use crate::numeric::parse_decimal;
use crate::routine::ListShape;
use crate::{CastContext, Error, Modifier, Numeric, Output, Result, Session, Type, bail, error, json};

/// The version byte before the text of a binary jsonb or jsonpath.
pub(super) const JSONB_VERSION: u8 = 1;

/// Builds a column of one type, enforcing its modifier as an assignment would. After an error, drop it.
pub struct ColumnBuilder {
    reader: Box<dyn Reader>,
    data_type: DataType,
    length: usize,
}

trait Reader: Send {
    fn text(&mut self, text: &str) -> Result<()>;
    fn binary(&mut self, bytes: &[u8]) -> Result<()>;
    fn null(&mut self);
    fn finish(&mut self, data_type: &DataType) -> Result<ArrayRef>;
}

impl ColumnBuilder {
    pub fn new(ty: &Type, session: &Arc<dyn Session>, capacity: usize) -> Self {
        Self { reader: reader(ty, session, capacity), data_type: ty.arrow_type(), length: 0 }
    }

    /// The text must hold no zero byte: see [`utf8`].
    pub fn append_text(&mut self, text: &str) -> Result<()> {
        self.length += 1;
        self.reader.text(text)
    }

    pub fn append_binary(&mut self, bytes: &[u8]) -> Result<()> {
        self.length += 1;
        self.reader.binary(bytes)
    }

    pub fn append_null(&mut self) {
        self.length += 1;
        self.reader.null();
    }

    /// Appends text, or NULL for `None`.
    pub fn append_option(&mut self, text: Option<&str>) -> Result<()> {
        match text {
            Some(text) => return self.append_text(text),
            None => self.append_null(),
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Takes the column so far, and leaves the builder empty.
    pub fn finish(&mut self) -> Result<ArrayRef> {
        self.length = 0;
        self.reader.finish(&self.data_type)
    }
}

fn reader(ty: &Type, session: &Arc<dyn Session>, rows: usize) -> Box<dyn Reader> {
    let is_unsigned = ty.modifier() == Some(Modifier::Unsigned);
    let precision = modifier::fraction_digits(ty);
    let moment = || Moment { zone: session.time_zone(), now: Timestamptz(session.transaction_time()) };
    macro_rules! number {
        ($native:ty, $parse:expr) => {
            parsed(
                rows,
                $parse,
                |bytes| Ok(<$native>::from_be_bytes(sized(bytes)?)),
                move |value: $native| modifier::check_sign(value, is_unsigned),
            )
        };
    }
    macro_rules! moment {
        ($value:ident, $native:ty, $round:expr) => {{
            let moment = moment();
            parsed(
                rows,
                move |text| $value::parse(text, &moment),
                |bytes| $value::from_wire(<$native>::from_be_bytes(sized(bytes)?)),
                move |value| modifier::check_sign($round(value, precision).0, is_unsigned),
            )
        }};
    }
    match ty.base() {
        Type::Bool => parsed(rows, parse_bool, |bytes| Ok(sized(bytes)? != [0]), Ok),
        Type::Int2 => number!(i16, |text| parse_integer(text, "smallint")),
        Type::Int4 => number!(i32, |text| parse_integer(text, "integer")),
        Type::Int8 => number!(i64, |text| parse_integer(text, "bigint")),
        Type::Float4 => number!(f32, parse_float),
        Type::Float8 => number!(f64, parse_float),
        Type::Oid | Type::Xid => number!(u32, parse_oid),
        &Type::Reg(kind) => {
            let session = session.clone();
            number!(u32, move |text| parse_reg(text, kind, session.as_ref()))
        }
        Type::Numeric => numeric_reader(ty, rows),
        Type::Bytea => parsed(rows, parse_bytea, |bytes| Ok(bytes.to_vec()), Ok),
        Type::Uuid => parsed(rows, parse_uuid, |bytes| sized(bytes).map(Uuid::from_bytes), Ok),
        Type::Date => moment!(Date, i32, |date: Date, _| date),
        Type::Time => moment!(Time, i64, Time::round),
        Type::Timestamp => moment!(Timestamp, i64, Timestamp::round),
        Type::Timestamptz => moment!(Timestamptz, i64, Timestamptz::round),
        Type::Interval => parsed(rows, Interval::parse, read_interval, move |value| value.round(precision).to_arrow()),
        Type::Record(_) | Type::AnyRecord => Box::new(Records { nulls: 0 }),
        base => match base.element() {
            Some(element) => Box::new(Lists {
                element_type: element.clone(),
                lower_bound: base.lower_bound(),
                shape: ListShape::new(rows),
                elements: ColumnBuilder::new(element, session, rows),
            }),
            None => Box::new(Strings {
                ty: ty.clone(),
                builder: StringViewBuilder::with_capacity(rows),
                rewritten: String::new(),
            }),
        },
    }
}

fn numeric_reader(ty: &Type, rows: usize) -> Box<dyn Reader> {
    match (ty.decimal(), ty.modifier()) {
        (Some((precision, scale)), _) => parsed(
            rows,
            move |text| match parse_decimal(text, precision, scale) {
                Some(unscaled) => Ok(unscaled),
                None => text.parse::<Numeric>()?.fit_decimal(precision, scale),
            },
            move |bytes| Numeric::from_wire(bytes)?.fit_decimal(precision, scale),
            Ok,
        ),
        (None, Some(Modifier::Digits { precision, scale })) => {
            parsed(rows, str::parse, Numeric::from_wire, move |value| value.fit(precision, scale))
        }
        _ => parsed(rows, str::parse, Numeric::from_wire, Ok),
    }
}

fn sized<const SIZE: usize>(bytes: &[u8]) -> Result<[u8; SIZE]> {
    bytes.try_into().map_err(|_| match bytes.len() < SIZE {
        true => error!(ProtocolViolation, "insufficient data left in message"),
        false => error!(InvalidBinaryRepresentation, "incorrect binary data format"),
    })
}

fn read_interval(bytes: &[u8]) -> Result<Interval> {
    let packed = i128::from_be_bytes(sized(bytes)?);
    Ok(Interval { micros: (packed >> 64) as i64, days: (packed >> 32) as i32, months: packed as i32 })
}

/// A reader made of a function for each form, and one that fits what they read to the column.
fn parsed<Value, Out: Output<Builder: Send> + 'static>(
    rows: usize,
    text: impl Fn(&str) -> Result<Value> + Send + 'static,
    binary: impl Fn(&[u8]) -> Result<Value> + Send + 'static,
    fit: impl Fn(Value) -> Result<Out> + Copy + Send + 'static,
) -> Box<dyn Reader> {
    Box::new(Parsed::<Out, _, _> {
        builder: Out::builder(rows),
        rows,
        text: move |input: &str| fit(text(input)?),
        binary: move |input: &[u8]| fit(binary(input)?),
    })
}

struct Parsed<Out: Output, Text, Binary> {
    builder: Out::Builder,
    rows: usize,
    text: Text,
    binary: Binary,
}

impl<Out, Text, Binary> Reader for Parsed<Out, Text, Binary>
where
    Out: Output<Builder: Send>,
    Text: Fn(&str) -> Result<Out> + Send,
    Binary: Fn(&[u8]) -> Result<Out> + Send,
{
    fn text(&mut self, text: &str) -> Result<()> {
        (self.text)(text)?.append(&mut self.builder)
    }

    fn binary(&mut self, bytes: &[u8]) -> Result<()> {
        (self.binary)(bytes)?.append(&mut self.builder)
    }

    fn null(&mut self) {
        Out::append_null(&mut self.builder);
    }

    fn finish(&mut self, data_type: &DataType) -> Result<ArrayRef> {
        Out::finish(std::mem::replace(&mut self.builder, Out::builder(self.rows)), data_type)
    }
}

/// Every type that is held as text.
struct Strings {
    ty: Type,
    builder: StringViewBuilder,
    /// Room for a value that differs from its input.
    rewritten: String,
}

impl Reader for Strings {
    fn text(&mut self, text: &str) -> Result<()> {
        let value = match self.ty {
            Type::Text => text,
            Type::Json => json::validate(text).map(|()| text)?,
            Type::Jsonb => {
                self.rewritten = json::normalize(text)?;
                &self.rewritten
            }
            Type::JsonPath => {
                self.rewritten = json::normalize_path(text)?;
                &self.rewritten
            }
            _ => string::fit(text, &self.ty, CastContext::Assignment, &mut self.rewritten)?,
        };
        append_bounded(&mut self.builder, value)
    }

    fn binary(&mut self, bytes: &[u8]) -> Result<()> {
        match (&self.ty, bytes) {
            (Type::Jsonb | Type::JsonPath, [JSONB_VERSION, text @ ..]) => self.text(utf8(text)?),
            (Type::Jsonb | Type::JsonPath, _) => {
                bail!(InvalidBinaryRepresentation, "unsupported {} version number", self.ty)
            }
            (Type::Char, [0]) => self.text(""),
            _ => self.text(utf8(bytes)?),
        }
    }

    fn null(&mut self) {
        self.builder.append_null();
    }

    fn finish(&mut self, _: &DataType) -> Result<ArrayRef> {
        Ok(Arc::new(self.builder.finish()))
    }
}

struct Lists {
    element_type: Type,
    lower_bound: i32,
    shape: ListShape,
    elements: ColumnBuilder,
}

impl Reader for Lists {
    fn text(&mut self, text: &str) -> Result<()> {
        let before = self.elements.len();
        match self.lower_bound {
            0 => text.split_ascii_whitespace().try_for_each(|element| self.elements.append_text(element))?,
            _ => container::read_array_text(text, |element| self.elements.append_option(element))?,
        }
        self.shape.push(self.elements.len() - before)
    }

    fn binary(&mut self, bytes: &[u8]) -> Result<()> {
        let before = self.elements.len();
        container::read_array_binary(bytes, &self.element_type, self.lower_bound, |element| match element {
            Some(bytes) => self.elements.append_binary(bytes),
            None => self.elements.append_option(None),
        })?;
        self.shape.push(self.elements.len() - before)
    }

    fn null(&mut self) {
        self.shape.push_null();
    }

    fn finish(&mut self, data_type: &DataType) -> Result<ArrayRef> {
        std::mem::replace(&mut self.shape, ListShape::new(0)).finish(data_type, |_| self.elements.finish())
    }
}

/// As in PostgreSQL, the only anonymous record that can be read is NULL.
struct Records {
    nulls: usize,
}

impl Reader for Records {
    fn text(&mut self, _: &str) -> Result<()> {
        Err(Error::unsupported("input of anonymous composite types"))
    }

    fn binary(&mut self, _: &[u8]) -> Result<()> {
        self.text("")
    }

    fn null(&mut self) {
        self.nulls += 1;
    }

    fn finish(&mut self, data_type: &DataType) -> Result<ArrayRef> {
        Ok(new_null_array(data_type, std::mem::take(&mut self.nulls)))
    }
}
