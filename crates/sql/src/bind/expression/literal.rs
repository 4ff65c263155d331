//! Constants and parameters.

use bennu_pg::datetime::{Interval, Unit};
use bennu_pg::{CastContext, Error, Result, Type, Typed, error};
use datafusion::common::ScalarValue;
use sqlparser::ast::{self, DataType, Value};

use crate::bind::{Binder, type_of};

impl Binder {
    pub(super) fn literal(&mut self, value: &Value) -> Result<Typed> {
        match value {
            Value::Number(digits, _) => Typed::number(digits),
            Value::SingleQuotedString(text) | Value::EscapedStringLiteral(text) | Value::UnicodeStringLiteral(text) => {
                Ok(Typed::unknown(text))
            }
            Value::DollarQuotedString(quoted) => Ok(Typed::unknown(&quoted.value)),
            Value::NationalStringLiteral(text) => {
                self.typing.cast(Typed::unknown(text), &Type::Bpchar, CastContext::Explicit)
            }
            Value::Boolean(truth) => Ok(Typed::bool(*truth)),
            Value::Null => Ok(Typed::null(Type::Unknown)),
            Value::Placeholder(name) => self.parameter(name),
            Value::HexStringLiteral(_) | Value::SingleQuotedByteStringLiteral(_) => Err(Error::unsupported("type bit")),
            _ => Err(error!(SyntaxError, "syntax error at or near \"{value}\"")),
        }
    }

    pub(in crate::bind) fn parameter(&mut self, name: &str) -> Result<Typed> {
        let number = name.strip_prefix('$').and_then(|digits| digits.parse().ok());
        let number = number.ok_or_else(|| error!(SyntaxError, "syntax error at or near \"{name}\""))?;
        if self.level().clause.is_stored() {
            return Err(error!(UndefinedParameter, "there is no parameter {name}"));
        }
        self.typing.parameter(number)
    }

    /// `DATE '2024-01-31'` and its like.
    pub(super) fn typed_literal(&mut self, literal: &ast::TypedString) -> Result<Typed> {
        let text = self.literal(&literal.value.value)?;
        let ty = match &literal.data_type {
            DataType::Interval { fields: Some(fields), precision } => {
                return self.interval_with_fields(text, fields, *precision);
            }
            // Here, unlike in a cast, `char` has no length.
            DataType::Char(None) | DataType::Character(None) => Type::Bpchar,
            name => type_of(name)?,
        };
        self.typing.cast(text, &ty, CastContext::Explicit)
    }

    /// `INTERVAL '1 2' DAY TO HOUR`: the fields say how to read bare numbers, and nothing finer than the last is kept.
    pub(super) fn interval_with_fields(
        &mut self,
        value: Typed,
        fields: &ast::IntervalFields,
        precision: Option<u64>,
    ) -> Result<Typed> {
        let fields = fields.to_string().to_ascii_lowercase();
        let (first, last) = fields.split_once(" to ").unwrap_or((&fields, &fields));
        let ty = type_of(&DataType::Interval { fields: None, precision })?;
        let value = match value.as_str().filter(|_| value.ty == Type::Unknown) {
            Some(text) => {
                let unit = |name| Unit::from_name(name).ok_or_else(|| Error::internal("unknown interval field"));
                let interval = Interval::parse_qualified(text, unit(first)?, unit(last)?)?;
                Typed::literal(ScalarValue::IntervalMonthDayNano(Some(interval.to_arrow()?)), Type::Interval)
            }
            None if last == "second" => value,
            None => {
                let interval = self.typing.cast(value, &Type::Interval, CastContext::Explicit)?;
                self.typing.function("date_trunc", vec![Typed::text(last), interval])?
            }
        };
        self.typing.cast(value, &ty, CastContext::Explicit)
    }
}
