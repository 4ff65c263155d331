//! The types for a new table's columns.
//!
//! Invariant: a column gets a type only if every value in the file fits it without loss. So `007` and `+49301234` stay
//! text, and a number that a float would round is numeric.

use bennu_sql::pg::{Result, Type, error};

use super::convert::unquoted;
use super::source::{Opened, Record, Values, at_field};
use super::times::{DATE_FORMAT_HINT, looks_like_date, read_moment};
use crate::output::report;

/// Other programs' spellings of NULL. One of these among numbers or dates is asked about, and not made text.
const LIKELY_NULLS: [&str; 9] = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "\\N", "nan"];
const FLOAT_WORDS: [&str; 5] = ["NaN", "Infinity", "-Infinity", "inf", "-inf"];
/// A float keeps every number of so many digits.
const FLOAT_DIGITS: usize = 15;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Bool,
    /// An integer that a float would hold too.
    Integer,
    LongInteger,
    Float,
    Numeric,
    Date,
    Timestamp,
    Timestamptz,
    Json,
    Text,
}

/// What the values of one column have shown so far.
#[derive(Default, Clone)]
struct Evidence {
    kind: Option<Kind>,
    /// The first of the [`LIKELY_NULLS`], and its line.
    likely_null: Option<(String, u64)>,
    /// The first value that looks like a date in a form that was not named, and its line.
    likely_date: Option<(String, u64)>,
    /// How many more of its values are numbers than are not.
    lead_of_numbers: i64,
    /// The line of the first that is not.
    first_non_number: Option<u64>,
}

pub fn types(file: &mut Opened, date_format: Option<&str>) -> Result<Vec<Type>> {
    if let Values::Typed(types) = &file.values {
        return Ok(types.clone());
    }
    let (mut columns, mut record) = (vec![Evidence::default(); file.names.len()], Record::default());
    while file.source.read(&mut record)? {
        for (column, field) in columns.iter_mut().zip(record.fields()) {
            if let Some(text) = field.map(str::trim).filter(|text| !text.is_empty()) {
                column.count(text, record.line);
            }
            let kind = match (field, &file.values) {
                (None, _) => continue,
                _ if column.kind == Some(Kind::Text) => continue,
                (Some(json), Values::Json) => json_kind(json, date_format),
                (Some(text), _) if text.trim().is_empty() => continue,
                (Some(text), _) if LIKELY_NULLS.contains(&text) => {
                    column.likely_null.get_or_insert_with(|| (text.to_owned(), record.line));
                    continue;
                }
                (Some(text), _) => kind(text.trim(), date_format),
            };
            let text = field.unwrap_or_default().trim().trim_matches('"');
            if kind == Kind::Text && looks_like_date(text) {
                column.likely_date.get_or_insert_with(|| (text.to_owned(), record.line));
                continue;
            }
            column.kind = Some(column.kind.map_or(kind, |so_far| so_far.with(kind)));
        }
    }
    columns.into_iter().zip(&file.names).map(|(column, name)| column.into_type(name)).collect()
}

impl Evidence {
    fn count(&mut self, text: &str, line: u64) {
        if text.parse::<f64>().is_ok() {
            self.lead_of_numbers += 1;
        } else {
            self.lead_of_numbers -= 1;
            self.first_non_number.get_or_insert(line);
        }
    }

    fn into_type(self, name: &str) -> Result<Type> {
        if let (Some((text, line)), None | Some(Kind::Date | Kind::Timestamp | Kind::Timestamptz)) =
            (self.likely_date, self.kind)
        {
            let doubt = error!(InvalidDatetimeFormat, "\"{text}\" looks like a date, in a form that must be named");
            let hint = format!("{DATE_FORMAT_HINT} If it is text, make the table with CREATE TABLE.");
            return Err(at_field(doubt.with_hint(hint), line, name));
        }
        let ty = match self.kind.unwrap_or(Kind::Text) {
            Kind::Text => {
                // A line of totals, or one spoilt cell, would otherwise go unnoticed.
                if let Some(line) = self.first_non_number.filter(|_| self.lead_of_numbers > 0) {
                    let warning = error!(Warning, "a value is not a number, as most are, so the column becomes text");
                    report::print("WARNING", &at_field(warning, line, name), None);
                }
                return Ok(Type::Text);
            }
            Kind::Bool => Type::Bool,
            Kind::Integer | Kind::LongInteger => Type::Int8,
            Kind::Float => Type::Float8,
            Kind::Numeric => Type::Numeric,
            Kind::Date => Type::Date,
            Kind::Timestamp => Type::Timestamp,
            Kind::Timestamptz => Type::Timestamptz,
            Kind::Json => Type::Jsonb,
        };
        let Some((text, line)) = self.likely_null else { return Ok(ty) };
        let doubt = error!(InvalidTextRepresentation, "\"{text}\" stands among values of type {ty}");
        let hint = format!("If it means NULL, pass --null '{text}'. If it is text, make the table with CREATE TABLE.");
        Err(at_field(doubt.with_hint(hint), line, name))
    }
}

impl Kind {
    /// The narrowest kind that holds both.
    fn with(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (one, other) if one == other => one,
            (Self::LongInteger, Self::Float) => Self::Numeric,
            (Self::Integer | Self::LongInteger | Self::Float, wider) if wider <= Self::Numeric => wider,
            (Self::Date, Self::Timestamp) => Self::Timestamp,
            _ => Self::Text,
        }
    }
}

fn json_kind(json: &str, date_format: Option<&str>) -> Kind {
    match json.as_bytes().first() {
        Some(b'{' | b'[') => Kind::Json,
        Some(b'"') => unquoted(json).ok().and_then(|text| time_kind(&text, date_format)).unwrap_or(Kind::Text),
        _ => kind(json, None),
    }
}

fn kind(text: &str, date_format: Option<&str>) -> Kind {
    if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
        return Kind::Bool;
    }
    if FLOAT_WORDS.contains(&text) {
        return Kind::Float;
    }
    number_kind(text).or_else(|| time_kind(text, date_format)).unwrap_or(Kind::Text)
}

fn time_kind(text: &str, date_format: Option<&str>) -> Option<Kind> {
    let (_, moment) = read_moment(text, date_format)?;
    Some(match (moment.time, moment.offset) {
        (_, Some(_)) => Kind::Timestamptz,
        (Some(_), None) => Kind::Timestamp,
        (None, None) => Kind::Date,
    })
}

fn number_kind(text: &str) -> Option<Kind> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    if !matches!(unsigned.as_bytes(), [b'0'] | [b'0', b'.', ..] | [b'1'..=b'9', ..]) {
        return None;
    }
    if text.parse::<i64>().is_ok() {
        return Some(if unsigned.len() <= FLOAT_DIGITS { Kind::Integer } else { Kind::LongInteger });
    }
    let value: f64 = unsigned.parse().ok()?;
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "+0"));
    // `1e5` is likelier to be a code than a number: programs write `1e+05` or `1.0E5`.
    if !mantissa.contains('.') && !exponent.starts_with(['+', '-']) {
        return None;
    }
    let digits = |number: &str| number.replace('.', "").trim_matches('0').to_owned();
    let shortest = format!("{value:e}");
    let survives = shortest.split_once('e').is_some_and(|(shortest, _)| digits(shortest) == digits(mantissa));
    let is_whole = unsigned.bytes().all(|byte| byte.is_ascii_digit());
    Some(if survives && !is_whole { Kind::Float } else { Kind::Numeric })
}
