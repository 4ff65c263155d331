//! Types by name: every spelling that PostgreSQL or Phoenix reads, and the one that `format_type` writes.

use std::fmt;

use super::{Modifier, Type, TypeEntry};
use crate::{Error, Result, bail};

/// PostgreSQL's limits on what a type may declare.
const LENGTH_MAX: i32 = 10_485_760;
const PRECISION_MAX: i32 = 1000;
const FRACTION_DIGITS_MAX: i32 = 6;

/// Types that PostgreSQL has and Bennu does not, so that naming one is not mistaken for a slip.
const UNSUPPORTED: &str = "bit,bit varying,box,cid,cidr,circle,daterange,inet,int4range,int8range,line,lseg,\
    macaddr,macaddr8,money,numrange,path,pg_lsn,point,polygon,refcursor,tid,time with time zone,timetz,tsquery,\
    tsrange,tstzrange,tsvector,varbit,xid8,xml";

impl Type {
    /// The type with this name (lower case, single spaces) and these modifiers, as in `("character varying", [20])`.
    ///
    /// `char` is SQL's `char(1)`. The catalogs' one-byte type is `"char"`, with the quotes.
    pub fn from_name(name: &str, modifiers: &[i64]) -> Result<Self> {
        let modifiers: Vec<i32> = modifiers.iter().map(|&value| i32::try_from(value).unwrap_or(i32::MAX)).collect();
        if let Some(signed) = name.strip_prefix("unsigned_") {
            let base = match signed {
                "tinyint" | "smallint" => Self::Int2,
                "int" => Self::Int4,
                "long" => Self::Int8,
                "float" => Self::Float4,
                "double" => Self::Float8,
                "date" => Self::Date,
                "time" => Self::Time,
                "timestamp" => Self::Timestamp,
                _ => bail!(UndefinedObject, "type \"{name}\" does not exist"),
            };
            if !modifiers.is_empty() {
                bail!(SyntaxError, "type modifier is not allowed for type \"{name}\"");
            }
            return Ok(base.modified(Modifier::Unsigned));
        }
        let base = match (name, modifiers.as_slice()) {
            ("int", _) => Self::Int4,
            ("tinyint", _) => Self::Int2,
            ("double", _) | ("float", []) => Self::Float8,
            ("float", [1..=24]) => return Ok(Self::Float4),
            ("float", [25..=53]) => return Ok(Self::Float8),
            ("float", _) => bail!(InvalidParameterValue, "precision for type float must be between 1 and 53 bits"),
            ("decimal" | "dec", _) => Self::Numeric,
            ("char varying", _) => Self::Varchar,
            ("char" | "character" | "nchar", []) => return Ok(Self::Bpchar.modified(Modifier::Length(1))),
            ("char" | "nchar", _) => Self::Bpchar,
            ("binary" | "varbinary" | "varbinary_encoded", [] | [_]) => return Ok(Self::Bytea),
            _ => Self::from_catalog_name(name)?,
        };
        base.with_modifiers(&modifiers)
    }

    fn from_catalog_name(name: &str) -> Result<Self> {
        let entries = TypeEntry::all();
        if let Some(entry) = entries.iter().find(|entry| entry.name == name || entry.sql_name == name) {
            return Ok(entry.ty.clone());
        }
        let element = name.strip_prefix('_');
        if let Some(entry) = entries.iter().find(|entry| entry.array_oid != 0 && Some(entry.name) == element) {
            return Ok(entry.ty.clone().array());
        }
        if UNSUPPORTED.split(',').any(|unsupported| unsupported == name) {
            return Err(Error::unsupported(format_args!("type {name}")));
        }
        bail!(UndefinedObject, "type \"{name}\" does not exist")
    }

    /// The type that a whole spelling names, as in `pg_catalog.timestamp(3) with time zone[]`.
    pub fn parse(text: &str) -> Result<Self> {
        let lowered = text.trim().to_ascii_lowercase();
        let spelling = lowered.strip_prefix("pg_catalog.").unwrap_or(&lowered);
        if let Some(element) = spelling.strip_suffix("[]") {
            return Self::parse(element.trim_end_matches("[]")).map(Self::array);
        }
        let (before, rest) = spelling.split_once('(').unwrap_or((spelling, ")"));
        let (inside, after) = rest.split_once(')').unwrap_or(("?", ""));
        let Ok(modifiers) = inside.split_terminator(',').map(|n| n.trim().parse()).collect::<Result<Vec<_>, _>>()
        else {
            bail!(SyntaxError, "invalid type name \"{text}\"");
        };
        let name = before.split_whitespace().chain(after.split_whitespace()).collect::<Vec<_>>().join(" ");
        Self::from_name(if name == "\"char\"" { &name } else { name.trim_matches('"') }, &modifiers)
    }

    pub(super) fn with_modifiers(self, modifiers: &[i32]) -> Result<Self> {
        let modifier = match (&self, modifiers) {
            (_, []) => return Ok(self),
            (Self::Varchar | Self::Bpchar, &[length]) => {
                let name = if self == Self::Varchar { "varchar" } else { "char" };
                match length {
                    1..=LENGTH_MAX => Modifier::Length(length as u32),
                    ..=0 => bail!(InvalidParameterValue, "length for type {name} must be at least 1"),
                    _ => bail!(InvalidParameterValue, "length for type {name} cannot exceed {LENGTH_MAX}"),
                }
            }
            (Self::Numeric, &[precision]) => return self.with_modifiers(&[precision, 0]),
            (Self::Numeric, &[precision, scale]) => {
                if !(1..=PRECISION_MAX).contains(&precision) {
                    bail!(InvalidParameterValue, "NUMERIC precision {precision} must be between 1 and {PRECISION_MAX}");
                }
                if !(-PRECISION_MAX..=PRECISION_MAX).contains(&scale) {
                    bail!(InvalidParameterValue, "NUMERIC scale {scale} must be between -1000 and 1000");
                }
                Modifier::Digits { precision: precision as u16, scale: scale as i16 }
            }
            (Self::Time | Self::Timestamp | Self::Timestamptz | Self::Interval, &[digits @ 0..=i32::MAX]) => {
                Modifier::Precision(digits.min(FRACTION_DIGITS_MAX) as u8)
            }
            (Self::Varchar | Self::Bpchar | Self::Numeric | Self::Time | Self::Timestamp | Self::Timestamptz, _) => {
                bail!(InvalidParameterValue, "invalid type modifier")
            }
            _ => bail!(SyntaxError, "type modifier is not allowed for type \"{}\"", self.name()),
        };
        Ok(self.modified(modifier))
    }

    /// `typname`, such as `int4` or `_text`.
    pub fn name(&self) -> String {
        match self {
            Self::Array(_) => format!("_{}", self.entry().name),
            _ => self.entry().name.to_owned(),
        }
    }
}

/// As `format_type` writes it, modifiers included. Messages mostly show [`Type::plain`].
impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let name = self.entry().sql_name;
        match (self, self.modifier()) {
            (Self::Array(element), _) => write!(formatter, "{element}[]"),
            (_, Some(Modifier::Length(length))) => write!(formatter, "{name}({length})"),
            (_, Some(Modifier::Digits { precision, scale })) => write!(formatter, "{name}({precision},{scale})"),
            (_, Some(Modifier::Precision(digits))) => {
                let (first_word, zone) = name.split_at(name.find(' ').unwrap_or(name.len()));
                write!(formatter, "{first_word}({digits}){zone}")
            }
            _ => formatter.write_str(name),
        }
    }
}
