//! The kinds of value that settings take, and the one spelling that SHOW gives to each value.

use std::time::Duration;

use bennu_pg::datetime::TimeZone;
use bennu_pg::{Error, Result, bail, error};

use crate::syntax::QualifiedName;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    ReadOnly,
    Bool,
    BoolOr(&'static [&'static str]),
    Choice(&'static [&'static str]),
    /// PostgreSQL has other values, which Bennu does not support.
    Only(&'static [&'static str]),
    Integer(i32, i32),
    Real,
    Milliseconds,
    Size,
    Text,
    Names,
    Encoding,
    DateStyle,
    TimeZone,
    /// A role, which cannot become another.
    Identity,
    /// A timestamptz, or nothing.
    Moment,
    /// A bigint, or nothing.
    EpochMilliseconds,
}

/// From the largest, with the milliseconds in each.
const TIME_UNITS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1_000), ("ms", 1)];
/// From the largest, with the kilobytes in each.
const SIZE_UNITS: [(&str, u64); 4] = [("TB", 1 << 30), ("GB", 1 << 20), ("MB", 1 << 10), ("kB", 1)];

impl Kind {
    /// `pg_settings.vartype`.
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::BoolOr(_) | Self::Choice(_) => "enum",
            Self::Integer(..) | Self::Milliseconds | Self::Size => "integer",
            Self::Real => "real",
            _ => "string",
        }
    }

    /// `pg_settings.context`.
    pub fn context(self) -> &'static str {
        if matches!(self, Self::ReadOnly) { "internal" } else { "user" }
    }

    /// `pg_settings.setting` and `unit`, for a value as SHOW spells it.
    pub fn in_base_unit(self, value: &str) -> (String, Option<&'static str>) {
        let units: &[_] = match self {
            Self::Milliseconds => &TIME_UNITS,
            Self::Size => &SIZE_UNITS,
            _ => return (value.to_owned(), None),
        };
        (quantity(value, units).unwrap_or_default().to_string(), units.last().map(|(name, _)| *name))
    }

    /// Checks a value of the named setting, and spells it as SHOW does.
    pub fn normalize(self, name: &str, value: &str) -> Result<String> {
        let among =
            |choices: &[&str]| choices.iter().find(|it| it.eq_ignore_ascii_case(value)).map(|it| it.to_string());
        let unsupported = || Error::unsupported(format!("{name} = '{value}'"));
        let spelt = match self {
            Self::ReadOnly => bail!(CantChangeRuntimeParam, "parameter \"{name}\" cannot be changed"),
            Self::Bool => {
                let refusal = || error!(InvalidParameterValue, "parameter \"{name}\" requires a Boolean value");
                Some(boolean(value).ok_or_else(refusal)?.to_owned())
            }
            Self::BoolOr(choices) => among(choices).or(boolean(value).map(str::to_owned)),
            Self::Choice(choices) => among(choices),
            Self::Only(choices) => {
                let as_boolean = boolean(value).filter(|word| choices.contains(word)).map(str::to_owned);
                Some(among(choices).or(as_boolean).ok_or_else(unsupported)?)
            }
            Self::Integer(least, most) => {
                value.trim().parse::<i32>().ok().filter(|it| (least..=most).contains(it)).map(|it| it.to_string())
            }
            Self::Real => value.trim().parse::<f64>().ok().filter(|it| *it >= 0.0).map(|it| it.to_string()),
            Self::Milliseconds => quantity(value, &TIME_UNITS).map(|it| in_largest_unit(it, &TIME_UNITS)),
            Self::Size => quantity(value, &SIZE_UNITS).map(|it| in_largest_unit(it, &SIZE_UNITS)),
            Self::Text | Self::Identity | Self::Moment => Some(value.to_owned()),
            Self::Names => names(value).map(|_| value.to_owned()),
            Self::Encoding => match value.replace(['-', '_', '\''], "").to_ascii_uppercase().as_str() {
                "UTF8" | "UNICODE" => Some("UTF8".to_owned()),
                // It asks for no conversion, which is what UTF8 gets.
                "SQLASCII" => Some("SQL_ASCII".to_owned()),
                _ => return Err(unsupported().with_hint("Set the client's encoding to UTF8.")),
            },
            Self::DateStyle => {
                let is_ours = |part: &str| ["iso", "mdy", "us"].contains(&part.trim().to_ascii_lowercase().as_str());
                Some(value.split(',').all(is_ours).then(|| "ISO, MDY".to_owned()).ok_or_else(unsupported)?)
            }
            Self::TimeZone => Some(TimeZone::from_setting(value)?.name().to_owned()),
            Self::EpochMilliseconds => (value.is_empty() || value.parse::<i64>().is_ok()).then(|| value.to_owned()),
        };
        spelt.ok_or_else(|| self.invalid(name, value))
    }

    fn invalid(self, name: &str, value: &str) -> Error {
        let error = error!(InvalidParameterValue, "invalid value for parameter \"{name}\": \"{value}\"");
        match self {
            Self::Choice(choices) => error.with_hint(format!("Available values: {}.", choices.join(", "))),
            Self::Integer(least, most) => error.with_hint(format!("Give an integer from {least} to {most}.")),
            Self::Milliseconds => error.with_hint("Give milliseconds, or a number with ms, s, min, h or d."),
            Self::EpochMilliseconds => error.with_hint("Give whole milliseconds since 1970."),
            _ => error,
        }
    }
}

fn boolean(value: &str) -> Option<&'static str> {
    match value.trim().to_ascii_lowercase().as_str() {
        "on" | "true" | "t" | "yes" | "y" | "1" => Some("on"),
        "off" | "false" | "f" | "no" | "n" | "0" => Some("off"),
        _ => None,
    }
}

/// A timeout, of which zero means none.
pub fn timeout(value: &str) -> Option<Duration> {
    quantity(value, &TIME_UNITS).filter(|milliseconds| *milliseconds > 0).map(Duration::from_millis)
}

/// A number and an optional unit, in the smallest unit. PostgreSQL's range is that of a 32-bit integer.
fn quantity(value: &str, units: &[(&str, u64)]) -> Option<u64> {
    let value = value.trim();
    let (number, unit) = value.split_at(value.find(char::is_alphabetic).unwrap_or(value.len()));
    let factor = if unit.is_empty() { 1 } else { units.iter().find(|(name, _)| *name == unit)?.1 };
    let amount = (number.trim().parse::<f64>().ok()? * factor as f64).round();
    (0.0..=f64::from(i32::MAX)).contains(&amount).then_some(amount as u64)
}

fn in_largest_unit(amount: u64, units: &[(&str, u64)]) -> String {
    match units.iter().find(|(_, factor)| amount > 0 && amount.is_multiple_of(*factor)) {
        Some((unit, factor)) => format!("{}{unit}", amount / factor),
        None => amount.to_string(),
    }
}

/// The names in a list such as `"$user", public`.
pub fn names(list: &str) -> Option<Vec<String>> {
    let mut quoted = false;
    let items = list.split(|character| {
        quoted ^= character == '"';
        character == ',' && !quoted
    });
    let named = items.filter(|item| !matches!(item.trim(), "" | "\"\""));
    named.map(|item| QualifiedName::parse(item).ok().map(|name| name.to_string())).collect()
}
